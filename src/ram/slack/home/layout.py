"""Builds the blocks of the App Home. Each list shows its first few items, to stay within Slack's limits."""

from collections.abc import Sequence

from ram.agent.messages import Json
from ram.agent.truncation import one_line, truncate
from ram.host import HomeItem, HomeSection
from ram.i18n import _
from ram.secrets import clean
from ram.slack.formatting.blocks import BUTTON_CHARACTERS, STYLES, button, preformatted
from ram.slack.formatting.markdown import defuse
from ram.slack.formatting.mrkdwn import sections
from ram.slack.home.requests import Request
from ram.wording import APPROVAL_LABELS

MAX_BLOCKS = 100
SHOWN = 8  # in each list
MAX_REQUEST_CHARACTERS = 1000
MAX_ITEM_CHARACTERS = 1000
DIVIDER: Json = {"type": "divider"}


def view(blocks: Sequence[Json], dm_channel: str) -> Json:
    """A click in the Home names no channel, so the view keeps the person's DM."""
    return {"type": "home", "private_metadata": dm_channel, "blocks": blocks[:MAX_BLOCKS]}


def text(markdown: str) -> list[Json]:
    return sections(defuse(clean(markdown)))


def section(content: HomeSection) -> list[Json]:
    if not (content.items or content.hint):
        return []
    items = map(_item, content.items[:SHOWN])
    return [_header(content.title), *items, *_footer(len(content.items), content.hint)]


def requests(found: Sequence[Request]) -> list[Json]:
    if not found:
        return []
    shown = (block for request in found[:SHOWN] for block in _request(request))
    return [_header(_("Open requests")), *shown, *_footer(len(found), ""), DIVIDER]


def _item(item: HomeItem) -> Json:
    block = text(truncate(item.text, MAX_ITEM_CHARACTERS))[0]
    if not item.button:
        return block
    label, command = item.button
    return block | {"accessory": button(label, "home_command", command)}


def _request(request: Request) -> list[Json]:
    """Nobody should decide what they cannot read, so a request that is shortened has only its link."""
    ask, is_approval = request.ask, request.ask.kind == "approval"
    link = {"type": "button", "action_id": "link", "text": _plain(_("Open")), "url": request.link}
    title = text(truncate(ask.title, MAX_REQUEST_CHARACTERS))
    is_long = len(ask.title + ask.detail) > MAX_REQUEST_CHARACTERS or len(title) > 1
    if is_long or ask.dialog or any(len(option) > BUTTON_CHARACTERS for option in ask.options):
        return [text(one_line(ask.title, 200))[0] | {"accessory": link}]
    blocks = [title[0] | {"accessory": link}, *([preformatted(ask.detail)] if ask.detail else [])]
    buttons = []
    for index in request.choices:
        option = ask.options[index]
        label, style = (_(APPROVAL_LABELS[option]), STYLES.get(option)) if is_approval else (option, None)
        buttons.append(button(label, f"home_answer_{index}", request.key, style))
    return [*blocks, {"type": "actions", "elements": buttons}] if buttons else blocks


def _header(title: str) -> Json:
    return {"type": "header", "text": _plain(title)}


def _footer(count: int, hint: str) -> list[Json]:
    more = _("{count} more are not shown.", count=count - SHOWN) if count > SHOWN else ""
    note = f"{more} {hint}".strip()
    return [{"type": "context", "elements": [text(note)[0]["text"]]}] if note else []


def _plain(label: str) -> Json:
    return {"type": "plain_text", "text": label}
