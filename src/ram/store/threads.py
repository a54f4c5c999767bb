"""What Ram already knows about a channel's threads."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from ram.store import asks, conversations
from ram.store.inbox import StoredPost
from ram.store.outbox import OutgoingData
from ram.store.tables import conversation, event, outgoing


class LastAnswer(NamedTuple):
    text: str
    data: OutgoingData


class ActiveThread(NamedTuple):
    channel: str
    thread_ts: str
    updated_at: float


def last_answers(conn: Connection, channel: str, roots: Sequence[str]) -> dict[str, LastAnswer]:
    """Ram's latest answer, finished or stopped, in each of these threads."""
    latest = (
        select(conversation.c.thread_ts, func.max(outgoing.c.id).label("id"))
        .join(outgoing)
        .where(
            conversation.c.channel == channel,
            conversation.c.thread_ts.in_(roots),
            (outgoing.c.kind == "answer") | outgoing.c.data["stopped"].as_boolean(),
        )
        .group_by(conversation.c.thread_ts)
        .subquery()
    )
    rows = conn.execute(
        select(latest.c.thread_ts, *outgoing.c["text", "data"]).join(outgoing, outgoing.c.id == latest.c.id)
    )
    return {row.thread_ts: LastAnswer(row.text, row.data) for row in rows}


def joined_before(
    conn: Connection, channel: str, thread_ts: str, ts: str
) -> tuple[bool, Sequence[asks.StoredAsk]]:
    """Whether Ram was part of this thread when the message `ts` was written, and what it waits for."""
    if not (found := conversations.in_thread(conn, channel, thread_ts)):
        return False, ()
    # A watch that has posted nothing has not made Ram a part of the thread.
    is_seen = (event.c.kind != "trigger") | exists().where(outgoing.c.conversation_id == found.id)
    earlier = select(event.c.id).where(event.c.conversation_id == found.id, event.c.ts < ts, is_seen).limit(1)
    return conn.scalar(earlier) is not None, asks.open_in(conn, found.id)


def posts_by(conn: Connection, conversation_id: int, user_id: str) -> list[StoredPost]:
    """The Slack messages that this person wrote to Ram in the conversation."""
    theirs = event.c.conversation_id == conversation_id, event.c.user_id == user_id, event.c.kind == "message"
    return [data["post"] for data in conn.scalars(select(event.c.data).where(*theirs)) if "post" in data]


def recent(conn: Connection, since: float, limit: int) -> list[ActiveThread]:
    """The latest conversations that were active since then."""
    query = select(*conversation.c["channel", "thread_ts", "updated_at"])
    active = conversation.c.updated_at >= since, conversation.c.thread_ts.is_not(None)
    rows = conn.execute(query.where(*active).order_by(conversation.c.updated_at.desc()).limit(limit))
    return [ActiveThread(*row) for row in rows]


def bot_turns(conn: Connection, channel: str, thread_ts: str) -> int:
    here = conversation.c.channel == channel, conversation.c.thread_ts == thread_ts
    from_bots = (
        select(func.count())
        .select_from(event.join(conversation))
        .where(event.c.data["bot_id"].as_string() != "")
    )
    return conn.execute(from_bots.where(*here)).scalar_one()


def replies_on_record(conn: Connection, channel: str, roots: Sequence[str]) -> dict[str, set[str]]:
    """The `ts` of each reply in these threads that is an event, or a message that Ram delivered."""
    found: dict[str, set[str]] = {root: set() for root in roots}
    root, here = (
        conversation.c.thread_ts,
        (conversation.c.channel == channel, conversation.c.thread_ts.in_(roots)),
    )
    for thread_ts, ts in conn.execute(select(root, event.c.ts).join(event).where(*here, event.c.ts > root)):
        found[thread_ts].add(ts)
    for thread_ts, posts in conn.execute(select(root, outgoing.c.posts).join(outgoing).where(*here)):
        found[thread_ts].update(ts for place, ts in posts if place == channel and ts > thread_ts)
    return found
