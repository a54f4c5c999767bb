"""Slack's limits on a message. If the unit is unclear, this counts bytes, which is stricter."""

import json
import re
from collections.abc import Hashable, Sequence
from itertools import groupby

from ram.playground.loopback import Json
from ram.playground.slack.content import CODE, nodes, texts
from ram.playground.slack.directory import MethodError

POST_CHARACTERS, POST_CUT = 4000, 40_000
UPDATE_BYTES = 4000
MARKDOWN_CHARACTERS = 12_000
BLOCKS, BLOCK_BYTES = 50, 13_200
VIEW_BYTES = 250_000
STREAM_BYTES, STREAM_SECONDS = 10_600, 300
TASK_CHARACTERS = 256
TASK_STATUSES = ("pending", "in_progress", "complete", "error")
ELEMENTS = {"context": 10, "actions": 25, "context_actions": 5}
OWN_BLOCK = re.compile(r" {0,3}(#{1,6}\s|([-*_] *){3,}$)")  # a heading or a rule


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def check_blocks(blocks: list[Json]) -> None:
    try:
        for block in blocks:
            _check_block(block)
        _unique([block["block_id"] for block in blocks if "block_id" in block], "block_id")
        _within(sum(map(_drawn_blocks, blocks)), 0, BLOCKS, "blocks, with headings, rules and tables")
        tables = [block for block in blocks if block["type"] == "table"]
        _within(len(tables), 0, 1, "tables")
    except (KeyError, TypeError) as error:
        raise MethodError("invalid_blocks", f"missing or malformed: {error}") from None
    markdown = sum(len(block["text"]) for block in blocks if block["type"] == "markdown")
    if markdown > MARKDOWN_CHARACTERS or sum(map(size, texts(blocks))) > BLOCK_BYTES:
        raise MethodError("msg_blocks_too_long")


def check_view(view: Json, kind: str) -> None:
    """`kind` is "modal" or "home". Only a modal has a title and the two buttons."""
    if len(json.dumps(view)) > VIEW_BYTES:
        raise MethodError("view_too_large")
    try:
        labels = {key: view[key] for key in ("title", "submit", "close") if key in view}
        if view["type"] != kind or not ("title" in labels if kind == "modal" else not labels):
            raise MethodError("invalid_arguments", f"this is no {kind} view")
        for label in labels.values():
            _check_label(label, 24)
        focused = [node for node in nodes(view["blocks"]) if node.get("focus_on_load")]
        _within(len(focused), 0, 1, "elements with focus_on_load")
        _within(len(view.get("private_metadata", "")), 0, 3000, "characters of private_metadata")
        _within(len(view["blocks"]), 1, 100, "blocks")
        _unique([block["block_id"] for block in view["blocks"] if "block_id" in block], "block_id")
        for block in view["blocks"]:
            if block["type"] == "markdown" or (block["type"] == "input" and "submit" not in view):
                raise MethodError("invalid_arguments", f"this view takes no {block['type']} block")
            _check_block(block)
    except (KeyError, TypeError) as error:
        raise MethodError("invalid_arguments", f"missing or malformed: {error}") from None


def check_chunk(chunk: Json) -> None:
    match chunk:
        case {"type": "markdown_text", "text": str()}:
            return
        case {"type": "blocks", "blocks": list(blocks)}:
            check_blocks(blocks)
            return
        case {"type": "plan_update", "title": str()}:
            pass
        case {"type": "task_update", "id": str(), "title": str(), "status": state} if state in TASK_STATUSES:
            pass
        case _:
            raise MethodError("invalid_chunks", f"malformed: {chunk}")
    if any(len(chunk.get(key, "")) > TASK_CHARACTERS for key in ("title", "details", "output")):
        raise MethodError("invalid_chunks", f"more than {TASK_CHARACTERS} characters")


def _check_block(block: Json) -> None:
    kind = block["type"]
    _within(len(block.get("block_id", "unset")), 1, 255, "characters of block_id")
    if kind == "markdown":
        _within(len(block["text"].strip()), 1, 1 << 30, "characters of markdown")
    elif kind == "section":
        _within(len(block.get("fields", ())), 0 if "text" in block else 1, 10, "fields")
        for field in block.get("fields", ()):
            _within(len(field["text"]), 1, 2000, "characters of a field")
    elif kind == "header":
        _check_label(block["text"], 150)
    elif kind == "input":
        _check_label(block["label"], 2000)
    elif kind == "table":
        _within(len(block["rows"]), 1, 100, "rows")
        _within(max(map(len, block["rows"])), 1, 20, "columns")
        _within(sum(map(len, texts(block))), 0, 10_000, "characters of cells")
    elif kind in ELEMENTS:
        _within(len(block["elements"]), 1, ELEMENTS[kind], f"elements of {kind}")
        _unique([each["action_id"] for each in block["elements"] if "action_id" in each], "action_id")
    elif kind not in ("divider", "image", "rich_text"):
        raise MethodError("invalid_blocks", f"unknown block type {kind!r}")
    for node in nodes(block):
        _check_element(node, kind)


def _check_element(element: Json, block_kind: str) -> None:
    _within(len(element.get("action_id", "unset")), 1, 255, "characters of action_id")
    match element.get("type"):
        case "plain_text" | "mrkdwn":
            _within(len(element["text"]), 1, 3000, "characters of text")
        case "button":
            _check_label(element["text"], 75)
            _within(len(element.get("value", "unset")), 1, 2000, "characters of value")
            _within(len(element.get("url", "unset")), 1, 3000, "characters of url")
        case "checkboxes":
            _within(len(element["options"]), 1, 10, "options")
            _within(len(element.get("initial_options", "unset")), 1, 10, "initial options")
            for option in element["options"]:
                _within(len(option["text"]["text"]), 1, 75, "characters of an option")
                _within(len(option["value"]), 1, 150, "characters of value")
        case "feedback_buttons":
            if block_kind != "context_actions":
                raise MethodError("invalid_blocks", "feedback_buttons belong in context_actions")
            for button in (element["positive_button"], element["negative_button"]):
                _check_label(button["text"], 75)
                _within(len(button["value"]), 1, 2000, "characters of value")


def _check_label(label: Json, most: int) -> None:
    if label["type"] != "plain_text":
        raise MethodError("invalid_blocks", "a label must be plain_text")
    _within(len(label["text"]), 1, most, "characters of a label")


def _drawn_blocks(block: Json) -> int:
    """Slack makes a block of each heading, rule and table, and of the text between them."""
    if block["type"] != "markdown":
        return 1
    lines = [line for line in CODE.sub("code", block["text"]).splitlines() if line.strip()]
    kinds = (
        index if OWN_BLOCK.match(line) else "table" if line.lstrip().startswith("|") else "text"
        for index, line in enumerate(lines)
    )
    return len(list(groupby(kinds)))


def _within(count: int, least: int, most: int, what: str) -> None:
    if not least <= count <= most:
        raise MethodError("invalid_blocks", f"{count} {what}; allowed are {least} to {most}")


def _unique(values: Sequence[Hashable], what: str) -> None:
    if len(set(values)) < len(values):
        raise MethodError("invalid_blocks", f"a repeated {what}")
