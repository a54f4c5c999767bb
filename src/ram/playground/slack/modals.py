"""Modals: the methods that open and update them, and their state."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ram.i18n import _
from ram.playground.loopback import Json
from ram.playground.slack import content, limits
from ram.playground.slack.arguments import Method, structured
from ram.playground.slack.directory import MethodError
from ram.playground.slack.workspace import FakeWorkspace

TRIGGER_SECONDS = 3


@dataclass(eq=False)
class FakeModal:
    id: str
    user: str
    view: Json
    errors: dict[str, str] = field(default_factory=dict)  # by block

    @property
    def inputs(self) -> list[Json]:
        return [block for block in self.view["blocks"] if block["type"] == "input"]

    @property
    def links(self) -> dict[str, str]:
        """The URL of each link button, by label."""
        buttons = content.buttons(self.view["blocks"])
        return {button["text"]["text"]: button["url"] for button in buttons if "url" in button}

    def state(self, values: Mapping[str, str | Sequence[str]]) -> Json:
        """What Slack sends for these values, by action id. A field that is not given stays as it was."""
        return {"values": {block["block_id"]: _entry(block, values) for block in self.inputs}}


class ModalMethods:
    modal_type = FakeModal

    def __init__(self, workspace: FakeWorkspace) -> None:
        self.shown: dict[str, FakeModal] = {}  # by user
        self.methods: dict[str, Method] = {"views.open": self._open, "views.update": self._update}
        self._workspace = workspace
        self._triggers: dict[str, tuple[str, float]] = {}

    def trigger(self, user: str) -> str:
        self._triggers[trigger_id := uuid.uuid4().hex] = user, self._workspace.monotonic() + TRIGGER_SECONDS
        return trigger_id

    def close(self, user: str) -> None:
        self.shown.pop(user, None)
        self._workspace.view_changed()

    def acknowledged(self, modal: FakeModal, ack: Json) -> None:
        """Apply the app's acknowledgement of a submission."""
        match ack:
            case {"response_action": "update", "view": view}:
                self._show(modal, view)
            case {"response_action": "errors", "errors": dict(errors)}:
                modal.errors = {
                    b["block_id"]: errors[b["block_id"]] for b in modal.inputs if b["block_id"] in errors
                }
                self._workspace.view_changed()
            case _:
                self.close(modal.user)

    def _open(self, args: Json) -> Json:
        if args["trigger_id"] not in self._triggers:
            raise MethodError("invalid_trigger_id")
        user, expires_at = self._triggers.pop(args["trigger_id"])
        if self._workspace.monotonic() > expires_at:
            raise MethodError("expired_trigger_id")
        limits.check_view(view := structured(args["view"]), "modal")
        self.shown[user] = self.modal_type(f"V{uuid.uuid4().hex[:10].upper()}", user, view)
        return self._show(self.shown[user], view)

    def _update(self, args: Json) -> Json:
        for modal in self.shown.values():
            if modal.id == args["view_id"]:
                return self._show(modal, structured(args["view"]))
        raise MethodError("not_found")

    def _show(self, modal: FakeModal, view: Json) -> Json:
        limits.check_view(view, "modal")
        modal.view, modal.errors = view, {}
        self._workspace.view_changed()
        return {"view": view | {"id": modal.id}}


def _entry(block: Json, values: Mapping[str, str | Sequence[str]]) -> Json:
    element = block["element"]
    given = values.get(element["action_id"])
    if element["type"] == "checkboxes":
        chosen = [option for option in element["options"] if option["value"] in (given or ())]
        entry: Json = {"selected_options": element.get("initial_options", []) if given is None else chosen}
    else:
        entry = {"value": element.get("initial_value") if given is None else given or None}
    if not (block.get("optional") or any(entry.values())):
        raise ValueError(_("Fill in “{field}”.", field=block["label"]["text"]))
    return {element["action_id"]: {"type": element["type"]} | entry}
