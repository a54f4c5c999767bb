"""Parses a Slack message into the text that a person sees, with blocks, tables, forwards and alerts."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from typing import cast

from ram.agent.messages import Json
from ram.slack.reading.block_text import blocks_text, link, shown_files
from ram.store.inbox import StoredPost

SPOKEN = (None, "file_share", "thread_broadcast", "bot_message", "me_message")  # the rest are notices
MAX_CHARACTERS = 100_000
FILE_FIELDS = (
    *("id", "name", "title", "mimetype", "size", "mode", "subtype", "file_access", "alt_txt"),
    *("url_private", "url_private_download", "is_external", "external_url"),
)
UNNAMED = re.compile(r"<[@#]([A-Z0-9]+)\|?>")  # a person or a channel, given by id alone
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_MARKUP = re.compile(r"[\W_]+")
_DATE = re.compile(r"!date\^([0-9]{1,11})(?![0-9])")


@dataclass(frozen=True)
class SlackMessage:
    ts: str
    user: str
    text: str  # still with Slack's tokens and escapes
    thread_ts: str = ""
    bot_id: str = ""
    bot_name: str = ""
    files: Sequence[Json] = ()
    quotes: bool = False  # holds a forward or a preview, which its sender did not write
    edited: str = ""  # the `ts` of its latest edit; a preview or a new reply is not an edit

    @property
    def root(self) -> str:
        return self.thread_ts or self.ts

    @property
    def stored(self) -> StoredPost:
        return cast(StoredPost, vars(self))


def parse(message: Json) -> SlackMessage:
    text, attachments = message.get("text") or "", message.get("attachments") or ()
    blocks = message.get("blocks") or ()
    # What a person types is in `text`, and again in a rich_text block. But `text` may be a mere summary.
    rich_text = [block for block in blocks if block.get("type") == "rich_text"]
    typed = text and not message.get("bot_id") and _has_every_word(text, blocks_text(rich_text))
    shown = blocks_text(block for block in blocks if not (typed and block.get("type") == "rich_text"))
    repeated = not typed and shown and _MARKUP.sub("", text) in _MARKUP.sub("", shown)
    parts = ["" if repeated else text, shown, *map(_attachment, attachments)]
    files = [*(message.get("files") or ()), *(file for a in attachments for file in a.get("files") or ())]
    known = {file.get("id") for file in files}
    files += [{"id": found} for found in shown_files([blocks, attachments]) if found not in known]
    return SlackMessage(
        ts=message["ts"],
        user=message.get("user") or "",
        text="\n".join(filter(None, parts))[:MAX_CHARACTERS],
        thread_ts=message.get("thread_ts") or "",
        bot_id=message.get("bot_id") or "",
        bot_name=message.get("username") or (message.get("bot_profile") or {}).get("name") or "",
        files=tuple({field: file[field] for field in FILE_FIELDS if file.get(field)} for file in files),
        quotes=bool(attachments),
        edited=(message.get("edited") or {}).get("ts") or "",
    )


def parse_all(messages: Iterable[Json]) -> dict[str, SlackMessage]:
    """Parse the messages, by `ts`. Slack's notices, such as "joined the channel", are left out."""
    return {message["ts"]: parse(message) for message in messages if message.get("subtype") in SPOKEN}


def plain(text: str, name_of: Callable[[str], str]) -> str:
    """Convert Slack's format to plain text. The order matters: tokens, then escapes, with `&amp;` last."""

    def spell(token: re.Match[str]) -> str:
        target, label = token.groups()
        if target[0] in "@#":
            return target[0] + (label or escape(name_of(target[1:]), quote=False))
        if date := _DATE.match(target):
            moment = f"{datetime.fromtimestamp(int(date[1]), UTC):%Y-%m-%d %H:%M} UTC"
            return f"{label} ({moment})" if label else moment
        if target.startswith("!subteam^"):
            return label or f"@{target.partition('^')[2]} (a user group)"
        if target[0] == "!":
            return label or f"@{target[1:]}"
        # Slack makes a link of whatever looks like an address, even inside a command or a path.
        if not label or target.partition(":")[2].removeprefix("//") == label or target == label:
            return label or target
        return f"[{label}]({target})"

    return _TOKEN.sub(spell, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _has_every_word(text: str, other: str) -> bool:
    letters = _MARKUP.sub("", text)
    return all(word in letters for word in set(_MARKUP.split(other)))


def _attachment(attachment: Json) -> str:
    nested = (part.get("message", {}).get("blocks") or () for part in attachment.get("message_blocks") or ())
    text, original = attachment.get("text") or "", "\n".join(map(blocks_text, nested))
    forwarded = attachment.get("is_share") or attachment.get("is_msg_unfurl")
    lines = [
        attachment.get("pretext"),
        link(attachment.get("title_link"), attachment.get("title") or ""),
        text,
        "" if _has_every_word(text, original) else original,
        *(f"{field.get('title', '')}: {field.get('value', '')}" for field in attachment.get("fields") or ()),
        blocks_text(attachment.get("blocks") or ()),
    ]
    around = [
        "" if forwarded else link(attachment.get("author_link"), attachment.get("author_name") or ""),
        "\n".join(filter(None, lines)) or attachment.get("fallback"),
        link(attachment.get("image_url"), "image") if attachment.get("image_url") else "",
        blocks_text(attachment.get("actions") or ()),
        attachment.get("footer"),
    ]
    body = "\n".join(filter(None, around))
    if not forwarded:
        return body
    author = f"<@{attachment['author_id']}>" if attachment.get("author_id") else attachment.get("author_name")
    files = "".join(f"\n(forwarded file: {file.get('name')})" for file in attachment.get("files") or ())
    source = f", {link(attachment['from_url'])}" if attachment.get("from_url") else ""
    return (
        f"[Forwarded message from {author or 'someone'}{source}]\n{body}{files}\n[End of forwarded message]"
    )
