"""The questions and approvals that wait for one person."""

from dataclasses import dataclass

from ram.agent.run import Place
from ram.runs.transitions import asking
from ram.slack.tools import links
from ram.slack.workspace import Workspace
from ram.store import asks, conversations, outbox
from ram.store.asks import Decision, StoredAsk
from ram.store.conversations import Conversation
from ram.store.database import Connection
from ram.store.outbox import Post


@dataclass(frozen=True)
class Request:
    ask: StoredAsk
    choices: list[int]  # These are the indexes of the options that this person may choose.
    link: str  # It leads to the card that this person can see.

    @property
    def key(self) -> str:
        """A restored database gives the same ids out again, so the key also has the time."""
        return f"{self.ask.id}:{self.ask.created_at}"


async def open_requests(slack: Workspace, dm: Place) -> list[Request]:
    """The person's own requests and, for an admin, those that need one. The newest come first.

    A request is listed only if one of its cards is in a place that the person is in now, and where Ram
    answers them. So the Home never shows more than Slack does.
    """
    is_admin = (await slack.team.person(dm.user)).admin
    found = await slack.db.read_in_thread(_with_cards, dm.user, is_admin)
    places = {channel for *_rest, cards in found for channel, _ts in cards}
    if places - {dm.channel}:
        joined = await slack.tools.sources.access.joined(dm.user)
        places &= {dm.channel, *(channel["id"] for channel in joined)}
    places = {channel for channel in places if not await slack.team.channel_refusal(channel)}
    requests = []
    for ask, choices, conversation, cards in found:
        if card := next((card for card in cards if card[0] in places), None):
            root = conversation.thread_ts if card[0] == conversation.channel else None
            requests.append(Request(ask, choices, links.to_message(slack.url, *card, root or "")))
    return requests


def _with_cards(
    conn: Connection, user_id: str, is_admin: bool
) -> list[tuple[StoredAsk, list[int], Conversation, list[Post]]]:
    found = []
    for ask in asks.open_for(conn, user_id, is_admin):
        choices = [
            index
            for index, option in enumerate(ask.options)
            if not asking.refusal(conn, ask, option, user_id, is_admin)
            # An admin need not forward a request, and nobody forwards one twice.
            and not (ask.kind == "approval" and option == Decision.FORWARD and (is_admin or ask.answer))
        ]
        cards = outbox.posts_about(conn, ask.conversation_id, "ask", str(ask.id))
        cards += outbox.posts_about(conn, ask.conversation_id, "ask_forwarded", str(ask.id))
        found.append((ask, choices, conversations.get(conn, ask.conversation_id), cards))
    return found
