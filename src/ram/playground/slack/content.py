"""Reads and builds a message's content as Slack does."""

import html
import re
from collections.abc import Iterator

from ram.playground.loopback import Json

TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
CODE = re.compile(r"(`{3,}|~{3,}).*?(?:\1|\Z)|`[^`\n]+`", re.DOTALL)


def nodes(tree: object) -> Iterator[Json]:
    """Every object in a Block Kit tree, in order."""
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from nodes(child)


def texts(tree: object) -> Iterator[str]:
    return (node["text"] for node in nodes(tree) if isinstance(node.get("text"), str))


def buttons(tree: object) -> list[Json]:
    return [node for node in nodes(tree) if node.get("type") == "button"]


def escape(text: str) -> str:
    return html.escape(text, quote=False)


def rich_text(*elements: Json) -> Json:
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}


def typed(text: str) -> Json:
    """The block in which Slack's client repeats what a person typed."""
    parts = TOKEN.split(text)
    elements: list[Json] = []
    for index in range(0, len(parts), 3):
        if parts[index]:
            elements.append({"type": "text", "text": html.unescape(parts[index])})
        if index + 1 < len(parts):
            elements.append(_element(parts[index + 1], parts[index + 2]))
    return rich_text(*elements)


def _element(target: str, label: str | None) -> Json:
    match target[0]:
        case "@":
            return {"type": "user", "user_id": target[1:]}
        case "#":
            return {"type": "channel", "channel_id": target[1:]}
        case "!":
            return {"type": "broadcast", "range": target[1:]}
    return {"type": "link", "url": html.unescape(target)} | ({"text": html.unescape(label)} if label else {})
