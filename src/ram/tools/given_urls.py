"""Whether the model was given a URL. One that it composed itself could carry data out."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from ram.agent.messages import Message
from ram.agent.tools import parse_arguments

# The model cannot make these tools say what it likes, as it can with a shell, a file or a memory.
SOURCES = ("web_fetch", "web_search", "ask_user", "load_skill", "ado_*", "github_*")
# Punctuation may follow a URL, but nothing that would continue it.
BEFORE = r"(?<![A-Za-z0-9.@_-])"
AFTER = r"/?(?=[.,;:!?*_~'\]]*(?:[\s<>|\"`)#]|[^\x00-\x7f]|\Z))"


def is_given(url: str, history: Sequence[Message]) -> bool:
    """True if it stands whole in a person's message or a source's result before the model wrote it."""
    bare = unquote(re.sub(r"(?i)\Ahttps?://|#.*", "", url)).removesuffix("/")
    whole = re.compile(BEFORE + re.escape(bare) + AFTER)
    sources: set[str] = set()
    for message in history:
        if message.role in ("assistant", "summary"):
            if bare.lower() in unquote(_written(message)).lower():
                return False
            if message.calls:  # some providers use the same ids in every turn
                sources = _source_ids(message)
        elif message.role == "user" or message.call_id in sources:
            text = unquote(message.text)
            if bare in text and whole.search(text):
                return True
    return False


def _written(message: Message) -> str:
    return "\n".join([message.text, *(str(parse_arguments(call)) for call in message.calls)])


def _source_ids(message: Message) -> set[str]:
    others = {c.id for c in message.calls if not any(fnmatchcase(c.name, name) for name in SOURCES)}
    return {call.id for call in message.calls} - others
