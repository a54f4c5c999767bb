"""Builds the Block Kit blocks of Ram's messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from ram.agent.dialogs import OpenDialog
from ram.agent.messages import Json
from ram.agent.truncation import truncate
from ram.i18n import N_, _, catalogue, current
from ram.slack.formatting.markdown import INVISIBLE, defuse, for_slack
from ram.slack.formatting.modals import dialog_button
from ram.slack.formatting.pings import PERSON
from ram.store.asks import Decision
from ram.store.outbox import Outgoing
from ram.wording import APPROVAL_LABELS

LIVE = "live"  # the marker of a message that is not final
PREFIX = "ram:"
NOTIFICATION_CHARACTERS = 300
BUTTON_CHARACTERS = 75
# An approval's buttons depend on where its card stands.
ADMIN_BUTTONS = (Decision.APPROVE, Decision.APPROVE_FOR_THREAD, Decision.APPROVE_ALWAYS, Decision.DENY)
THREAD_BUTTONS = (*ADMIN_BUTTONS, Decision.WITHDRAW)
CONSENT_BUTTONS = (Decision.FORWARD, Decision.WITHDRAW)
CONSENT_HINT = N_(
    "This needs an admin, and none is here. If you send it, they see your name and this request."
)
STYLES: dict[str, str] = {Decision.APPROVE: "primary", Decision.DENY: "danger"}


@dataclass(frozen=True)
class MessageDraft:
    """A message that is ready to post.

    The marker is an id by which Ram finds the message again. It is sent in the metadata and in a block id,
    because Slack may silently drop metadata.
    """

    marker: str
    markdown: str  # Its pings are already disabled, except those of people who may be notified.
    footer: str = ""
    extra: Sequence[Json] = ()  # between the text and the footer
    last: Sequence[Json] = ()
    run_id: int | None = None
    notify: str = ""  # pings that Ram adds on purpose
    as_plain_text: bool = False

    @property
    def tail(self) -> list[Json]:
        footer = {
            "type": "context",
            "block_id": PREFIX + self.marker,
            "elements": [_plain(self.footer or INVISIBLE)],
        }
        return [*self.extra, footer, *self.last]

    @property
    def pings(self) -> list[str]:
        return list(dict.fromkeys(PERSON.findall(self.markdown)))

    @property
    def metadata(self) -> Json:
        payload = {"marker": self.marker} | ({"run_id": self.run_id} if self.run_id else {})
        return {"event_type": "ram_message", "event_payload": payload}

    @property
    def content(self) -> Json:
        """The arguments that posting and editing share."""
        body: Json = {"type": "markdown", "text": self.markdown}
        if self.as_plain_text:
            body = {"type": "section", "text": _plain(self.markdown)}
        start = PERSON.sub("", self.markdown)[:NOTIFICATION_CHARACTERS].strip()
        summary = " ".join([*self.pings, escape(defuse(start or self.footer), quote=False)])
        blocks = [body, *self.tail] if self.markdown else self.tail
        return {"text": f"{self.notify} {summary}".strip(), "blocks": blocks, "metadata": self.metadata}


def marker_of(message: Json) -> str | None:
    for block in message.get("blocks") or ():
        if block.get("block_id", "").startswith(PREFIX):
            return str(block["block_id"].removeprefix(PREFIX))
    marker: str | None = ((message.get("metadata") or {}).get("event_payload") or {}).get("marker")
    return marker


def footer(message: Outgoing) -> str:
    if (seconds := message.data.get("seconds")) is None:
        return ""
    took = _("{seconds:.1f} s", seconds=seconds)
    if seconds >= 60:
        took = _("{minutes:.0f} min {seconds:.0f} s", minutes=seconds // 60, seconds=seconds % 60)
    return defuse(" · ".join((*message.data["notes"], took)))


def stop_button(conversation_id: int) -> Json:
    return {"type": "actions", "elements": [button(_("Stop"), "stop", str(conversation_id))]}


def retry_button(failure: Outgoing) -> Json:
    return {
        "type": "actions",
        "elements": [button(_("Retry"), "retry", f"{failure.run_id}:{failure.marker}")],
    }


def thumbs(run_id: int) -> Json:
    buttons = {
        "type": "feedback_buttons",
        "action_id": "feedback",
        "positive_button": {"text": _plain("👍"), "value": f"{run_id}:1"},
        "negative_button": {"text": _plain("👎"), "value": f"{run_id}:-1"},
    }
    return {"type": "context_actions", "elements": [buttons]}


def card(
    message: Outgoing,
    *,
    intro: str = "",
    notify: Sequence[str] = (),
    answered_by: str = "",
    decisions: Sequence[str] = THREAD_BUTTONS,
) -> MessageDraft:
    """Build a question or an approval. It has buttons while it is open, and then shows the outcome."""
    data, text = message.data, intro + message.text
    labels, styles = (APPROVAL_LABELS, STYLES) if data["type"] == "approval" else ({}, {})
    extra: list[Json] = []

    def label(option: str) -> str:
        if (
            data.get("dialog") and option
        ):  # A dialog's handler answers with a marked text, such as "Signed in".
            return catalogue(current()).gettext(option)
        return _(labels[option]) if option in labels else option

    pings = " ".join(f"<@{user_id}>" for user_id in notify)
    if data["detail"]:
        extra.append(preformatted(data["detail"]))
    if data["status"] != "open":
        outcome = {
            "answered": _("{name}: {answer}", name=answered_by, answer=label(data["answer"])[:200]),
            "expired": _("This expired without an answer. Ask me again if it is still needed."),
            "withdrawn": _("Withdrawn: this needs no answer any more."),
        }
        if data["answer"] == Decision.WITHDRAW:
            outcome["withdrawn"] = _("Withdrawn by {name}.", name=answered_by)
        return MessageDraft(message.marker, for_slack(text), defuse(outcome[data["status"]]), extra)
    options = data["options"]
    if any(len(option) > BUTTON_CHARACTERS for option in options):
        text += "".join(f"\n- {option}" for option in options)
    if pings:
        extra.append({"type": "section", "text": {"type": "mrkdwn", "text": pings, "verbatim": True}})
    if options:
        buttons = [
            button(label(option), f"answer_{n}", f"{data['key']}:{n}", styles.get(option))
            for n, option in enumerate(options)
            if data["type"] == "question" or option in decisions
        ]
        if dialog := data.get("dialog"):
            buttons.insert(0, dialog_button(OpenDialog(**dialog)) | {"style": "primary"})
        extra.append({"type": "actions", "elements": buttons})
    hint = _("The person who asked, or an admin, decides.") if data["asker"] else _("An admin decides.")
    if data["type"] == "question":
        hint = _("Press a button, or reply in this thread.") if options else _("Reply in this thread.")
    elif data.get("asker_only"):
        hint = _("The person who asked decides.")
    elif Decision.FORWARD in decisions:
        hint = _(CONSENT_HINT)
    elif data.get("answer") == Decision.FORWARD and Decision.WITHDRAW in decisions:
        hint = _("Sent to the admins. One of them decides.")
    return MessageDraft(message.marker, for_slack(text), hint, extra, notify=pings)


def preformatted(text: str) -> Json:
    """Slack does not parse rich text, so people see exactly what will run."""
    code = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [code]}


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text[:3000]}


def button(label: str, action_id: str, value: str, style: str | None = None) -> Json:
    text = _plain(truncate(defuse(label), BUTTON_CHARACTERS))
    element = {"type": "button", "text": text, "action_id": action_id, "value": value}
    return element | {"style": style} if style else element
