"""Titles a new thread in a DM, because an agent app lists a person's threads by their titles."""

from ram.agent.truncation import one_line
from ram.slack.client.api import SlackError
from ram.slack.formatting.markdown import defuse
from ram.slack.manifest import AGENT_SCOPE
from ram.slack.sending.live_message import RESERVED_EDITS
from ram.slack.sending.posting import ThreadPoster, log_refusal
from ram.slack.sending.stream import STATUS
from ram.store.conversations import Conversation

TITLE_CHARACTERS = 60


def title_of(conversation: Conversation) -> str:
    """The start of the first question; empty unless this is a DM thread that has had no run yet."""
    is_new = conversation.channel_kind == "im" and conversation.thread_ts and not conversation.last_seq
    return defuse(one_line(conversation.title, TITLE_CHARACTERS)) if is_new else ""


def can_set_title(poster: ThreadPoster) -> bool:
    limit = poster.api.limit(STATUS)
    is_agent = poster.api.has_scope(AGENT_SCOPE) and not limit.is_absent(poster.channel)
    return is_agent and limit.has_spare(RESERVED_EDITS)


async def set_title(poster: ThreadPoster, title: str) -> None:
    """Slack takes a title only with a thread's first status, so a person's own title is never replaced."""
    thread = {"channel_id": poster.channel, "thread_ts": poster.thread_ts}
    try:
        await poster.api.call(STATUS, **thread, status="processing", title=title)
    except SlackError as error:
        log_refusal(STATUS, poster.channel, error)
