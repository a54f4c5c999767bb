"""Messages and modals that give their text as a person would read it."""

import html

from ram.playground.slack import content
from ram.playground.slack.modals import TRIGGER_SECONDS, FakeModal, ModalMethods
from ram.playground.slack.workspace import FakeMessage


def visible_text(blocks):
    """Slack decodes the escapes of mrkdwn."""
    nodes = [node for node in content.nodes(blocks) if isinstance(node.get("text"), str)]
    return "\n".join(html.unescape(n["text"]) if n.get("type") == "mrkdwn" else n["text"] for n in nodes)


class ReadableMessage(FakeMessage):
    @property
    def markdown(self):
        """The body, without footer and buttons."""
        return "\n\n".join(b["text"] for b in self.blocks if b["type"] == "markdown") or self.text

    @property
    def visible_text(self):
        """Slack shows blocks in place of `text` when there are any."""
        return visible_text(self.blocks) if self.blocks else self.text


class ReadableModal(FakeModal):
    @property
    def visible_text(self):
        return "\n".join([*content.texts(self.view["blocks"]), *self.errors.values()])


class ReadableModals(ModalMethods):
    modal_type = ReadableModal

    def trigger(self, user):
        """A faster clock raises the rate limits, but leaves the app as long to open a modal."""
        trigger_id, clock = super().trigger(user), self._workspace.clock
        self._triggers[trigger_id] = user, clock.now() + TRIGGER_SECONDS * clock.speed
        return trigger_id
