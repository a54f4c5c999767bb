"""Tells whether the model was given a URL. A URL that the model composed itself could leak data."""

import asyncio
import re
from collections.abc import Sequence
from string import punctuation
from urllib.parse import quote, unquote

from ram.agent.messages import Message
from ram.agent.results import read_result
from ram.agent.tools import Context, parse_arguments

# The model cannot choose the output of these tools. With a shell, a file or a comment, it can.
SOURCES = ("web_fetch", "web_search", "ask_user", "load_skill")
ONE_URL = re.compile(r"[\w!$%&'()*+,./:;=?@~\[\]-]+")  # a URL alone, without words after it
# Punctuation may follow a URL, but nothing that would continue it.
BEFORE = r"(?<![A-Za-z0-9.@_-])"
AFTER = r"/?(?=[.,;:!?*_~'\]]*(?:[\s<>|\"`)#]|[^\x00-\x7f]|\Z))"


async def was_given(url: str, ctx: Context) -> bool:
    """Like `is_given`, but also search the full text of each result that the model has paged through."""
    history = list(ctx.history)
    if await asyncio.to_thread(is_given, url, history):
        return True
    reads = (parse_arguments(c) or {} for m in history for c in m.calls if c.name == read_result.name)
    numbers = {str(arguments.get("result")) for arguments in reads}
    for index, message in enumerate(history):
        if message.role == "tool" and str(message.seq) in numbers:
            with_whole = [*history[:index], await ctx.result(message.seq)]
            if await asyncio.to_thread(is_given, url, with_whole):
                return True
    return False


def is_given(url: str, history: Sequence[Message]) -> bool:
    """Whether the exact URL was in a person's message or a SOURCES result before the model wrote it."""
    bare = re.sub(r"(?i)\Ahttps?://|#.*", "", url).removesuffix("/")
    patterns = {one: re.compile(BEFORE + re.escape(one) + AFTER) for one in _spellings(bare)}
    plain = unquote(bare).lower()
    sources: set[str] = set()
    for message in history:
        if message.role in ("assistant", "summary"):
            if plain in unquote(_written(message)).lower():
                return False
            if message.calls:  # some providers use the same ids in every turn
                sources = _source_ids(message)
        elif ((message.role == "user" and not message.composed) or message.call_id in sources) and any(
            one in message.text and whole.search(message.text) for one, whole in patterns.items()
        ):
            return True
    return False


def _spellings(url: str) -> set[str]:
    """The spellings of a URL that send the same bytes.

    Other spellings do not count, because a choice such as which characters to escape could encode data.
    """
    sent = quote(url, punctuation, errors="replace")
    same = {one for one in (url, sent, unquote(url)) if quote(one, punctuation, errors="replace") == sent}
    return {one for one in same if ONE_URL.fullmatch(one)}


def _written(message: Message) -> str:
    return "\n".join([message.text, *(str(parse_arguments(call)) for call in message.calls)])


def _source_ids(message: Message) -> set[str]:
    others = {c.id for c in message.calls if c.name not in SOURCES}
    return {call.id for call in message.calls} - others
