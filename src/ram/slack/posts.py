"""A Slack message, read as a person sees it: text, blocks, tables, forwards and alerts."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

from ram.agent.messages import Json

SPOKEN = (None, "file_share", "thread_broadcast", "bot_message", "me_message")  # the rest are notices
MAX_CHARACTERS = 100_000
MAX_DEPTH = 12
FILE_FIELDS = ("id", "name", "mimetype", "size", "url_private", "url_private_download", "is_external", "mode")
PEOPLE = re.compile(r"<@([A-Z0-9]+)(?:\|[^<>]*)?>")
UNNAMED = re.compile(r"<[@#]([A-Z0-9]+)\|?>")  # a person or a channel, given by id alone
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_MARKUP = re.compile(r"[\W_]+")
_SHOWN = ("title", "text", "fields", "elements", "accessory", "alt_text")


@dataclass(frozen=True)
class Post:
    ts: str
    user: str
    text: str  # still with Slack's tokens and escapes
    thread_ts: str = ""
    bot_id: str = ""
    bot_name: str = ""
    files: tuple[Json, ...] = ()
    quotes: bool = False  # holds a forward or a preview, which its sender did not write


def parse(message: Json) -> Post:
    text, attachments = message.get("text") or "", message.get("attachments") or ()
    blocks = message.get("blocks") or ()
    # What a person types is in `text`, and again in a rich_text block. An app's `text` may be a mere summary.
    typed = text and not message.get("bot_id")
    shown = _lines(block for block in blocks if not (typed and block.get("type") == "rich_text"))
    repeated = not typed and shown and _MARKUP.sub("", text) in _MARKUP.sub("", shown)
    parts = ["" if repeated else text, shown, *map(_attachment, attachments)]
    files = [*(message.get("files") or ()), *(file for a in attachments for file in a.get("files") or ())]
    return Post(
        ts=message["ts"],
        user=message.get("user") or "",
        text="\n".join(filter(None, parts))[:MAX_CHARACTERS],
        thread_ts=message.get("thread_ts") or "",
        bot_id=message.get("bot_id") or "",
        bot_name=message.get("username") or (message.get("bot_profile") or {}).get("name") or "",
        files=tuple({field: file[field] for field in FILE_FIELDS if file.get(field)} for file in files),
        quotes=bool(attachments),
    )


def plain(text: str, name_of: Callable[[str], str]) -> str:
    """Tokens first, then the escapes, with `&amp;` last."""

    def spell(token: re.Match[str]) -> str:
        target, label = token.groups()
        if target[0] in "@#":
            return target[0] + (label or escape(name_of(target[1:]), quote=False))
        if target[0] == "!":
            return label or f"@{target[1:]}"
        # Slack makes a link of whatever looks like an address, even inside a command or a path.
        if not label or target.partition(":")[2].removeprefix("//") == label or target == label:
            return label or target
        return f"[{label}]({target})"

    return _TOKEN.sub(spell, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _attachment(attachment: Json) -> str:
    nested = (part.get("message", {}).get("blocks") or () for part in attachment.get("message_blocks") or ())
    title, link = attachment.get("title"), attachment.get("title_link")
    lines = [
        attachment.get("pretext"),
        f"<{link}|{title}>" if title and link else title,
        attachment.get("text") or "\n".join(map(_lines, nested)),
        *(f"{field.get('title', '')}: {field.get('value', '')}" for field in attachment.get("fields") or ()),
        _lines(attachment.get("blocks") or ()),
    ]
    body = "\n".join(filter(None, lines)) or attachment.get("fallback") or ""
    if not (attachment.get("is_share") or attachment.get("is_msg_unfurl")):
        return body
    author = f"<@{attachment['author_id']}>" if attachment.get("author_id") else attachment.get("author_name")
    files = "".join(f"\n(forwarded file: {file.get('name')})" for file in attachment.get("files") or ())
    return f"[Forwarded message from {author or 'someone'}]\n{body}{files}\n[End of forwarded message]"


def _lines(blocks: Iterable[Json]) -> str:
    return "\n".join(filter(None, (_text(block, 0) for block in blocks)))


def _text(node: Any, depth: int) -> str:
    if not isinstance(node, dict) or depth > MAX_DEPTH:
        return escape(node, quote=False) if isinstance(node, str) else ""
    children = _children(node, depth + 1)
    match node.get("type"):
        case "mrkdwn":
            return str(node.get("text", ""))
        case "user" | "channel" as kind:
            return f"<{'@' if kind == 'user' else '#'}{node.get(f'{kind}_id')}>"
        case "link":
            return f"<{node.get('url')}|{_text(node.get('text'), depth)}>"
        case "emoji":
            return f":{node.get('name')}:"
        case "raw_number":
            return str(node.get("text", node.get("value", "")))
        case "table":
            rows = (
                [_text(cell, depth + 1).replace("\n", " ") for cell in row] for row in node.get("rows") or ()
            )
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case "rich_text_section" | "rich_text_quote":
            return "".join(children)
        case "rich_text_preformatted":
            return f"```\n{''.join(children)}\n```"
        case "rich_text_list":
            return "\n".join(f"- {item}" for item in children)
        case "context_actions":
            return ""
    return "\n".join(filter(None, children))


def _children(node: Json, depth: int) -> Iterator[str]:
    for key in _SHOWN:
        value = node.get(key)
        for child in value if isinstance(value, list) else [value]:
            yield _text(child, depth)
