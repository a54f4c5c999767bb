"""Which messages a watch fires on, and which of them are repeats."""

import hashlib
import re
from collections.abc import Sequence

from ram.features.watches.queries import Watch
from ram.i18n import N_, _
from ram.listening import ChannelMessage

# Longer messages are matched by their start, which bounds the time that one takes on the event loop.
MAX_MATCHED = 20_000
SOURCES = {
    "apps": N_("each message from an app"),
    "anyone": N_("each message"),
    "questions": N_("each person's question"),
}
_CODE_OR_URL = re.compile(r"`[^`]*`|https?://\S+")
_QUESTION = re.compile(
    r"[?？]|请问|怎么|如何|为什么|为啥|有没有|是不是|能不能|哪[里个儿些]|[吗呢][。\s]*\Z"
    r"|\A(?:how|why|where|which|who|what|does|is there|can (?:i|we|you|someone|anyone)|any(?:one|body))\b",
    re.IGNORECASE,
)
_FOR_ONE_PERSON = re.compile(r"@(?!here\b|channel\b|everyone\b)")
# These differ between the repeats of one alert. A bare number stays, because it may name a host or a build.
_CHANGING = re.compile(
    r"""(?<![\d.])(?:
        \d{4}[-/]\d\d[-/]\d\d(?:t\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?)?   # a date
      | \d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?!\d)                       # a time
      | (?<=[=:^])1\d{9}(?:\d{3})?(?!\d)                               # a Unix time in a link
      # a measurement, but not "500s"
      | (?<![a-z_#/-])(?![45]\d\ds\b)\d[\d.,]{0,20}\ ?
        (?:%|[秒次]|分钟|(?:ms|s|m|h|secs?|mins?|seconds?|minutes?|hours?|times|[kmgt]i?b)(?![a-z\d]))
    )
    | \b(?:value|current|count|firing)\ ?[:=]\ ?-?\d[\d.,]{0,20}""",
    re.VERBOSE | re.ASCII,
)


def matches(watch: Watch, message: ChannelMessage) -> bool:
    """Whether a top-level message fires this watch."""
    if watch.emoji or (watch.fires_on == "apps" and not message.from_app):
        return False
    text = message.text[:MAX_MATCHED]
    if watch.fires_on == "questions" and (message.from_app or not is_question(text)):
        return False
    return not watch.words or any(has_word(text, word) for word in watch.words)


def is_question(text: str) -> bool:
    """Whether the text asks the channel something. A message that begins with a name asks that person."""
    prose = _CODE_OR_URL.sub("", text.replace("```", "`")).strip()
    return not _FOR_ONE_PERSON.match(prose) and bool(_QUESTION.search(prose))


def has_word(text: str, word: str) -> bool:
    """Match a whole word in any case, so "down" is not in "download". Chinese needs no spaces around it."""
    word = word.casefold()
    before, after = (edge.isascii() and edge.isalnum() for edge in (word[0], word[-1]))
    pattern = "(?<![a-z0-9])" * before + re.escape(word) + "(?![a-z0-9])" * after
    return bool(re.search(pattern, text.casefold()))


def fingerprint(message: ChannelMessage) -> str:
    """A hash that is the same for the repeats of one alert, whatever their times and measurements."""
    start, rest = message.text[:MAX_MATCHED], message.text[MAX_MATCHED:]
    stable = _CHANGING.sub("#", " ".join(start.lower().split()))
    files = (str(file.get("id")) for file in message.post["files"])
    return hashlib.sha256(
        "\n".join((message.author, stable, rest, *files)).encode(errors="replace")
    ).hexdigest()


def in_words(fires_on: str, words: Sequence[str], emoji: str) -> str:
    if emoji:
        return _("each message that gets a :{emoji}: reaction", emoji=emoji)
    if not words:
        return _(SOURCES[fires_on])
    quoted = _(" or ").join(f"“{word}”" for word in words)
    return _("{messages} that contains {words}", messages=_(SOURCES[fires_on]), words=quoted)
