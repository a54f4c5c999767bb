"""Converts a message to the JSON that the page draws."""

import html
import itertools

from ram.playground.loopback import Json
from ram.playground.page import markup
from ram.playground.slack import content
from ram.playground.slack.directory import BOT_USER
from ram.playground.slack.modals import FakeModal
from ram.playground.slack.workspace import FakeMessage, FakeWorkspace


def view(message: FakeMessage, workspace: FakeWorkspace) -> Json:
    place = {"channel": message.channel, "ts": message.ts, "thread": message.root}
    if (message.channel, message.ts) not in workspace.messages:
        return place | {"deleted": True}
    from_ram = message.user == BOT_USER
    blocks = message.blocks if from_ram else []
    text = {"type": "section", "text": {"type": "mrkdwn", "text": message.text}}
    return place | {
        "author": "Ram" if from_ram else message.extra.get("username") or workspace.users[message.user].name,
        "fromRam": from_ram,
        "onlyFor": message.only_for and workspace.users[message.only_for].name,
        "parts": [part for block in blocks or [text] if (part := _part(block, workspace))["html"]],
        "buttons": [_button(each) | {"label": label} for label, each in message.buttons.items()],
        "tasks": list(message.tasks.values()),
        "files": [{key: file[key] for key in ("id", "name", "size")} for file in message.files],
        "streaming": message.streaming,
        "working": workspace.statuses.get((message.channel, message.ts)) == "processing",
        "title": workspace.titles.get((message.channel, message.ts)),
        "run": message.payload.get("run_id"),
    }


def dialog_view(modal: FakeModal, workspace: FakeWorkspace) -> Json:
    return {
        "id": modal.id,
        "title": modal.view["title"]["text"],
        "parts": [part for block in modal.view["blocks"] if (part := _part(block, workspace))["html"]],
        "links": modal.links,
        "inputs": modal.inputs,
        "submit": modal.view.get("submit", {}).get("text"),
        "error": " ".join(modal.errors.values()),
    }


def home_view(home: Json, workspace: FakeWorkspace) -> list[Json]:
    """Each button has its index among all of the Home's buttons, by which the page presses it."""
    indexes = itertools.count()
    return [
        _part(block, workspace)
        | {"buttons": [_button(each) | {"index": next(indexes)} for each in content.buttons(block)]}
        for block in home["blocks"]
    ]


def _button(button: Json) -> Json:
    return {"label": button["text"]["text"]} | {key: button.get(key) for key in ("style", "url", "action_id")}


def _part(block: Json, workspace: FakeWorkspace) -> Json:
    kind = block["type"]
    if kind == "rich_text":
        return {"kind": kind, "html": markup.rich_text(block, workspace)}
    readable = [block.get("text"), block.get("fields"), block.get("elements") if kind == "context" else None]
    nodes = [block] if kind == "markdown" else content.nodes(readable)
    return {"kind": kind, "html": " ".join(_html(node, workspace) for node in nodes if "text" in node)}


def _html(node: Json, workspace: FakeWorkspace) -> str:
    if node["type"] == "plain_text":
        return html.escape(node["text"])
    return (markup.markdown if node["type"] == "markdown" else markup.mrkdwn)(node["text"], workspace)
