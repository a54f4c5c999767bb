"""Prepares text for a code host, and formats a code host's text for the model."""

import re
from collections.abc import Iterable

from ram.agent.truncation import truncate, truncate_with_count
from ram.secrets import clean

LOG_LINES = 60
FAILURES = 3

# Link definitions, which Markdown hides even where it allows no HTML comment.
OWN_START = "[//]: # (Ram rewrites this section. Add your text above or below it.)"
OWN_END = "[//]: # (End of the section that Ram rewrites.)"
MIN_OWN = 100

INERT_AT = "@\u200b"
_LOG_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[\d;]*[A-Za-z]")
# Text counts as code only in the forms on which all Markdown renderers agree. A stray backtick is escaped,
# and so is a link that could contain one. Otherwise a renderer could show our "code" as live Markdown.
_MARKUP = re.compile(
    r"(?P<code>^(?P<indent> {0,3})(?P<fence>`{3,})[^`\n]*\n"
    r"(?:(?![ \t]*(?P=fence))(?:(?P=indent)[^\n]*)?\n)*(?P=indent)(?P=fence) *$"
    r"|(?<![\\`/])`[^`\n|]+`(?!`))"
    r"|(?P<escaped>\\[\\`])"
    r"|(?P<mention>(?<![A-Za-z0-9])@|&(?:#0*64|#[xX]0*40|commat);)"
    r"|(?P<mark>\\?(?:<|`|~(?=~~))|(?<=[!\]])\[|(?<=\])\((?![^\s`()\\]*\)))",
    re.MULTILINE,
)


def public(markdown: str, limit: int) -> str:
    """Makes text safe to post. It masks secrets, and disables mentions, images and HTML outside code."""
    source, room = clean(markdown).replace("\r\n", "\n").replace("\r", "\n"), limit
    # Cutting comes first, because it may turn code into prose.
    while len(text := _MARKUP.sub(_escape, truncate(source, room))) > limit:
        room = room * limit // len(text)
    return text


def description(present: str | None, markdown: str, limit: int, closing: str = "") -> str:
    """Rewrites or adds Ram's section in the `present` description. Only that section is cut to fit."""
    before, _, rest = (present or "").rpartition(OWN_START)
    _, ended, after = rest.partition(OWN_END)
    if not ended or OWN_START not in (present or ""):  # No part is known to be Ram's.
        before, after = present or "", ""

    def around(own: str) -> str:
        return page(before.rstrip(), OWN_START, own, closing, OWN_END, after.lstrip("\r\n"))

    if (room := limit - len(around(" "))) < MIN_OWN:
        return present or ""
    # The markers must not occur inside the section, even in code. Their replacement has the same length.
    return around(public(markdown, room).replace("[//]:", "[..]:"))


def _escape(match: re.Match[str]) -> str:
    if match["mention"]:
        return INERT_AT
    return f"\\{match[0][-1]}" if match["mark"] else match[0]


def title(text: str, limit: int) -> str:
    return truncate(" ".join(clean(text).split()).replace(INERT_AT, "@").replace("@", INERT_AT), limit)


def excerpt(text: str | None, limit: int) -> str:
    """Shortens text and says so, because the model must know when it has not seen everything."""
    return truncate_with_count(clean(text or "").strip(), limit)


def log_tail(log: str) -> str:
    """The end of a build log, without time stamps and colours."""
    lines = [truncate(_LOG_NOISE.sub("", line), 300) for line in clean(log).splitlines()]
    lines = [line for line in lines if line.strip()]
    note = ["[Earlier lines of the log are left out.]"] if len(lines) > LOG_LINES else []
    return "\n".join([*note, *lines[-LOG_LINES:]])


def section(heading: str, entries: Iterable[str]) -> str:
    body = joined(*entries, by="\n")
    return f"## {heading}\n{body}" if body else ""


def joined(*parts: object, by: str = " · ") -> str:
    return by.join(str(part) for part in parts if part)


def comment(author: str, when: str, body: str | None, about: str = "") -> str:
    return f"- {joined(author, when[:10], about)}: {(body or '').strip()}"


def discussion(heading: str, entries: list[str], total: int = 0) -> str:
    """`total` also counts the earlier entries that were not downloaded."""
    left_out = total - len(entries)
    return section(heading, [f"[{left_out} earlier ones left out]", *entries] if left_out > 0 else entries)


def diff(patches: list[str], files: int) -> str:
    """`files` also counts the changed files that have no patch here."""
    hint = "[This is not the whole diff. Give `diff` one path to see more of it.]"
    return section("Diff", patches if files == len(patches) else [*patches, hint]) or "No such file changed."


def under(path: str, wanted: str) -> bool:
    """Whether `path` is the wanted file or in the wanted folder; "/" and "*" want every file."""
    wanted = wanted.strip("/*")
    return not wanted or f"{path}/".startswith(f"{wanted}/")


def limited(entries: list[str], most: int) -> list[str]:
    return entries if len(entries) <= most else [*entries[:most], f"[{len(entries) - most} more left out]"]


def listing(entries: list[str], most: int) -> str:
    """Formats up to `most` entries. Pass one more, if there is one, to add a note that the list continues."""
    more = ["[There are more. Narrow the search or raise `limit`.]"] if len(entries) > most else []
    return "\n".join([*entries[:most], *more]) or "Nothing matches."


def page(*sections: str) -> str:
    return joined(*sections, by="\n\n")
