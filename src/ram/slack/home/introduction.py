"""Ram introduces itself in a channel, the first time that it is invited there."""

from ram import i18n
from ram.agent.messages import Json
from ram.agent.run import Place
from ram.host import Host
from ram.i18n import _
from ram.runs.help import Help
from ram.slack.workspace import Workspace
from ram.store import inbox, outbox, state
from ram.store.database import Connection

INTRODUCED = "introduced"  # This is in the channel's state, which outlives the retention of events.


async def introduce(host: Host, slack: Workspace, event: Json) -> None:
    """Handle `member_joined_channel` for Ram itself."""
    channel, inviter = event["channel"], event.get("inviter") or ""
    stored = await host.db.read(state.of_place, inviter, channel, 0)
    if stored.get(INTRODUCED) or await slack.team.channel_refusal(channel):
        return
    i18n.set_language((await slack.team.person(inviter)).language)
    place = Place(inviter, channel, await slack.team.channel_kind(channel), state=stored)
    greeting = _(
        "Hello, I am Ram, this team's AI agent. I answer in a thread, and `/ram help` tells you more."
    )
    await host.db.write(_post_once, place, f"{greeting}\n\n{await Help(host).how_to_ask(place)}")


def _post_once(conn: Connection, place: Place, text: str) -> None:
    """The event's key is unique, so of all retries and replicas only one queues the message."""
    invitation = inbox.Event(f"invited:{place.channel}", place.user, "/invite @ram", "command")
    thread = inbox.Thread(invitation.key, place.channel, place.kind)
    conversation_id = inbox.open_conversation(conn, thread, place.user, invitation.text)
    if inbox.record(conn, invitation, place.channel, "command", conversation_id=conversation_id):
        outbox.say(conn, conversation_id, text)
        state.put(conn, state.channel(place.channel), INTRODUCED, True)
