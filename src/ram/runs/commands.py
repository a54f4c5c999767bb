"""Finds and runs a command, whether it came as `/ram …` or as a mention."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from itertools import pairwise

from ram.agent.dialogs import OpenDialog
from ram.agent.run import Place
from ram.config import ConfigError
from ram.host import Command, Host, Refusal
from ram.i18n import TRANSLATED, _, catalogue
from ram.language_detection import HAN
from ram.logs import log
from ram.store.database import UNAVAILABLE

MAX_LENGTH = 4000
SENTENCE_ENDS = ".!。！"
_AS_CODE = re.compile(r"\A`+([^`]+)`+\Z")
_PREFIX = re.compile(r"\A/ram(?![!-~])")
_QUOTED = re.compile(r"""\A(?:"([^"`]*)"|`([^"`]*)`|“([^“”]*)”)\Z""")
_QUESTION_WORD = "(?:什么|怎么|如何|啥|干嘛|哪|能不能|是不是|可不可以|有没有)"
# A question word in the middle proves nothing, as in "不管别人问什么都用中文回答".
_IS_QUESTION = re.compile(rf"\A.{{0,4}}{_QUESTION_WORD}|(?:{_QUESTION_WORD}.{{0,2}}|[吗呢？?])\W*\Z")
_JOINED_TO_VERB = re.compile(rf"{HAN.pattern}{{2}}[!-~：]")


def _is_argument(word: str) -> bool:
    return word[0] in "<["


def name_of(usage: str) -> str:
    """The usage without its arguments."""
    return " ".join(word for word in usage.split() if not _is_argument(word))


def _usages(commands: Sequence[Command], text: str) -> dict[str, Command]:
    """The commands by each usage that the text could match. Only Chinese text loads the catalogue."""
    languages = TRANSLATED if HAN.search(text) else ()
    translated = {catalogue(language).gettext(c.usage): c for language in languages for c in commands}
    return translated | {command.usage: command for command in commands}


@cache
def _pattern(usage: str, original: str) -> re.Pattern[str]:
    """`usage` may be a translation. The `original` then says what kind each argument is."""
    arguments = iter(filter(_is_argument, original.split()))
    parts, is_chinese = [], bool(HAN.search(usage))
    for previous, word in pairwise(["", *usage.split()]):
        gap, value = r"\s*" if is_chinese else r"\s+", re.escape(word)
        if _is_argument(word):
            kind = next(arguments)
            value = r"(\S.*)" if "..." in kind else r'("[^"]*"|“[^”]*”|[^\s。！]+)'
            value = r"(#?[0-9０-９]{1,12})" if kind == "<number>" else value
            # Chinese needs no space where the script changes, as in "删除任务3".
            after_chinese = HAN.match(previous[-1:]) and not _is_argument(previous)
            gap = r"(?:\s*[:：]\s*|\s+|(?=[!-~０-９“]))" if after_chinese else r"\s+"
        parts.append(f"(?:{gap}{value})?" if word[0] == "[" else gap + value)
    return re.compile("".join(parts) + f"[{SENTENCE_ENDS}]*", re.IGNORECASE | re.DOTALL)


def bare(text: str) -> str:
    """Remove "/ram", and the backticks that a command has when it is copied from Ram's messages."""
    return _PREFIX.sub("", _AS_CODE.sub(r"\1", text.strip()).strip()).strip()


def _match(commands: Sequence[Command], text: str) -> tuple[Command, list[str]] | None:
    if len(text) > MAX_LENGTH or not (text := bare(text)):
        return None
    usages = _usages(commands, text)
    candidates = (usage for usage in usages if usage[:2].lower() == text[:2].lower())
    # The most specific first: "memory forget all" is not "memory forget <id>".
    for usage in sorted(candidates, key=lambda usage: -len(name_of(usage))):
        if match := _pattern(usage, usages[usage].usage).fullmatch(f" {text}"):
            return usages[usage], [argument for argument in match.groups() if argument is not None]
    return None


def find(commands: Sequence[Command], text: str) -> tuple[Command, list[str]] | None:
    """The command that matches the whole text, and its arguments. "help me with this" matches none."""
    if not (found := _match(commands, text)):
        return None
    return found[0], [_QUOTED.sub(r"\1\2\3", argument) for argument in found[1]]


def is_command(commands: Sequence[Command], text: str) -> bool:
    """Whether a message to Ram is a command.

    A Chinese sentence has no spaces, so it could pass for a name and one argument. Unless "/ram" comes first,
    these go to the model: "连接 数据库失败了", "连接timeout", "切换模型 qwen？" and "设置人设 是干嘛的".
    """
    if not (found := _match(commands, text)):
        return False
    command, arguments = found
    if _PREFIX.match(text.strip().lstrip("`")) or not HAN.search(text):
        return True
    unquoted = [argument for argument in arguments if not _QUOTED.match(argument)]
    if any(map(_IS_QUESTION.search, unquoted)) or (unquoted and _JOINED_TO_VERB.match(bare(text))):
        return False
    return "..." in command.usage or not any(map(HAN.search, unquoted))


async def run_command(host: Host, place: Place, text: str) -> str | OpenDialog:
    if not (found := find(host.commands, text.strip() or "help")):
        return _suggestion(host.commands, text)
    command, arguments = found
    try:
        if command.admin and not (await host.team.person(place.user)).admin:
            return _("Only an admin can use `{usage}`. Ask one of them to run it.", usage=_(command.usage))
        return await command.handler(place, *arguments)
    except Exception as error:
        return explain_failure(error, command.usage)


def explain_failure(error: Exception, command: str) -> str:
    """What to tell the person whose command or dialog raised this error. A fault is also logged."""
    if isinstance(error, Refusal | ConfigError):
        return str(error)
    log.error("command failed", command=command, exc_info=error)
    if isinstance(error, UNAVAILABLE):
        return _("My database is not available just now. Try again in a moment.")
    return _(
        "I hit a fault of my own ({error}). An admin can find it in the log.", error=type(error).__name__
    )


def _suggestion(commands: Sequence[Command], text: str) -> str:
    names = {name_of(usage).lower(): command for usage, command in _usages(commands, text).items()}
    words = text[:100].lower().split()
    cutoff = 0.5 if HAN.match(text) else 0.6  # One wrong character is half of a short Chinese name.
    for guess in (" ".join(words[:2]), " ".join(words[:1])):
        if close := get_close_matches(guess, names, n=1, cutoff=cutoff):
            return _("That is not a command. Did you mean `/ram {usage}`?", usage=_(names[close[0]].usage))
    return _("That is not a command. `/ram help` lists them; to ask me something, mention me.")
