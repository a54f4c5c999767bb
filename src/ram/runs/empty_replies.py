"""What follows a reply without text or calls. Models often give one when they have answered already."""

from collections.abc import Sequence

from ram.agent.checklist import without_checklist
from ram.agent.messages import Message
from ram.agent.tools import Toolbox


class EmptyReply(Exception):
    """The model wrote nothing that could be used."""


def after_empty_reply(turns: Sequence[Message], toolbox: Toolbox, nudge: str) -> Message:
    """The answer that the model wrote beside an earlier call, or else one nudge to write it.

    `turns` are the messages since the question. Text from before a look-up, such as "Let me check",
    was written without its result, so it is used only if the nudge brings nothing better.
    """
    # A reply that holds only a plan is in the history, unlike an empty one.
    turns = [turn for turn in turns if turn.role != "assistant" or turn.calls or _has_text(turn)]
    nudged = bool(turns) and turns[-1].text == nudge
    for message in reversed(turns):
        if message.role == "user" and message.text != nudge:
            break  # Earlier text cannot answer a message that joined the run after it.
        if not nudged and any(map(toolbox.is_read_only, message.calls)):
            break
        if message.role == "assistant" and _has_text(message):
            return Message("assistant", message.text)
    if nudged:
        raise EmptyReply
    return Message("user", nudge, composed=True)


def _has_text(message: Message) -> bool:
    return bool(without_checklist(message.text).strip())
