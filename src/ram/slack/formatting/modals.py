"""Converts a dialog to a Slack modal, and a submitted modal to the dialog's values."""

from ram.agent.dialogs import QUOTE, Checkboxes, Dialog, OpenDialog, TextField, Values
from ram.agent.messages import Json
from ram.agent.truncation import truncate
from ram.i18n import _
from ram.secrets import clean
from ram.slack.formatting.markdown import defuse

TITLE_CHARACTERS = 24
OPTION_CHARACTERS = 75
CHECKBOXES_PER_BLOCK = 10
QUOTE_CHARACTERS = 3000  # in one block


def dialog_button(request: OpenDialog) -> Json:
    """A button for an `actions` block."""
    label = _plain(request.label, OPTION_CHARACTERS)
    return {"type": "button", "text": label, "action_id": f"dialog_{request.name}", "value": request.key}


def modal(dialog: Dialog, metadata: str = "") -> Json:
    from ram.slack.formatting.mrkdwn import sections  # Its parser is loaded by the first dialog.

    blocks = sections(defuse(clean(dialog.text))) if dialog.text else []
    if dialog.link:
        label, url = dialog.link
        button = {"type": "button", "action_id": "link", "text": _plain(label, OPTION_CHARACTERS), "url": url}
        blocks.append({"type": "actions", "elements": [button | {"style": "primary"}]})
    for field in dialog.fields:
        blocks += [_text_input(field)] if isinstance(field, TextField) else _checkbox_inputs(field)
    blocks += _quote_blocks(clean(dialog.quote))
    view: Json = {"type": "modal", "callback_id": "dialog", "private_metadata": metadata, "blocks": blocks}
    view |= {"title": _plain(dialog.title, TITLE_CHARACTERS), "close": _plain(_("Close"))}
    return (
        view | {"submit": _plain(dialog.submit or _("Submit"), TITLE_CHARACTERS)} if dialog.fields else view
    )


def values_of(view: Json) -> Values:
    values: dict[str, list[str]] = {}
    for block in view["state"]["values"].values():
        for name, entry in block.items():
            given = [option["value"] for option in entry.get("selected_options") or ()]
            values.setdefault(name, []).extend([entry["value"]] if entry.get("value") else given)
    for block in view["blocks"]:
        if block.get("block_id", "").startswith(f"{QUOTE}."):
            values.setdefault(QUOTE, []).extend(each["text"] for each in block["elements"][0]["elements"])
    return values


def _quote_blocks(text: str) -> list[Json]:
    """Slack does not parse rich text, so a submission brings it back as it was."""
    blocks = []
    for start in range(0, len(text), QUOTE_CHARACTERS):
        part = {"type": "text", "text": text[start : start + QUOTE_CHARACTERS]}
        quote = {"type": "rich_text_quote", "elements": [part]}
        blocks.append({"type": "rich_text", "block_id": f"{QUOTE}.{start}", "elements": [quote]})
    return blocks


def _text_input(field: TextField) -> Json:
    element = {"type": "plain_text_input", "action_id": field.name, "multiline": field.multiline}
    element |= {"initial_value": clean(field.value)} if field.value else {}
    element |= {"focus_on_load": True} if field.has_focus else {}
    block = _input(field.name, field.label, element, optional=field.optional)
    return block | {"hint": _plain(field.hint)} if field.hint else block


def _checkbox_inputs(field: Checkboxes) -> list[Json]:
    options = [
        {"value": value, "text": _plain(label, OPTION_CHARACTERS)} for value, label in field.options.items()
    ]
    blocks = []
    for index in range(0, len(options), CHECKBOXES_PER_BLOCK):
        group = options[index : index + CHECKBOXES_PER_BLOCK]
        element: Json = {"type": "checkboxes", "action_id": field.name, "options": group}
        if checked := [option for option in group if option["value"] in field.checked]:
            element["initial_options"] = checked
        label = _("{label} (continued)", label=field.label) if index else field.label
        blocks.append(_input(f"{field.name}.{index}", label, element, optional=True))
    return blocks


def _input(block_id: str, label: str, element: Json, *, optional: bool) -> Json:
    return {
        "type": "input",
        "block_id": block_id,
        "label": _plain(label),
        "element": element,
        "optional": optional,
    }


def _plain(text: str, limit: int = 2000) -> Json:
    return {"type": "plain_text", "text": truncate(text, limit)}
