"""Converts typed text to Slack's wire format, as Slack's client does."""

import re

from ram.i18n import _
from ram.playground.slack.content import escape
from ram.playground.slack.directory import BOT_USER

MAX_CHARACTERS = 40_000
MENTION = re.compile(r"(?<![\w@/])@ram\b", re.IGNORECASE | re.ASCII)
URL = re.compile(r"https?://[!#-;=?-_a-z~]*[\w/#=&%+-]", re.ASCII)
COMMAND = re.compile(r"/ram(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)


def to_wire(typed: str) -> str:
    """Escape the text, and make tokens of its links and of "@Ram". Raises ValueError if it is too long."""
    if len(typed) > MAX_CHARACTERS:
        raise ValueError(
            _("Slack takes at most {limit:,} characters. Shorten it, or attach a file.", limit=MAX_CHARACTERS)
        )
    parts = CODE.split(typed.replace("\r\n", "\n").strip())
    return "".join(escape(part) if index % 2 else _prose(part) for index, part in enumerate(parts))


def slash_command(text: str) -> str | None:
    """Return the text after `/ram`, or None for an ordinary message."""
    found = COMMAND.fullmatch(text)
    return (found[1] or "") if found else None


def _prose(text: str) -> str:
    words = [MENTION.sub(f"<@{BOT_USER}>", escape(part)) for part in URL.split(text)]
    links = [f"<{escape(url)}>" for url in URL.findall(text)]
    return "".join(part + link for part, link in zip(words, [*links, ""], strict=True))
