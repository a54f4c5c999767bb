"""A conversation as its people saw it: what they sent to Ram, and what Ram posted."""

from collections.abc import Sequence

from pydantic import BaseModel
from sqlalchemy import Connection, func, literal, select, union_all

from ram.store.reports.messages import IS_HEARD, IS_MESSAGE, Delivery, Event, deliveries, events
from ram.store.reports.reading import NotFound, Record, preview
from ram.store.reports.summaries import RunSummary
from ram.store.tables import agent_run, conversation, event, message, outgoing


class Conversation(Record):
    id: int
    source: str
    channel: str
    channel_kind: str
    thread_ts: str | None
    user_id: str
    title: str
    created_at: float
    runs: int
    tokens: int
    cost: float | None


class Thread(BaseModel):
    """One page of a conversation's messages. Pages are counted back from the newest message."""

    conversation: Conversation
    events: list[Event]
    deliveries: list[Delivery]
    runs: list[RunSummary]
    summary: str  # This replaces the early turns in the prompt when they no longer fit.
    more: bool


class Summary(Record):
    conversation_id: int
    title: str
    channel: str
    text: str
    created_at: float


def conversations(conn: Connection, ids: Sequence[int]) -> dict[int, Conversation]:
    run = agent_run.c
    query = Conversation.select(
        conversation,
        runs=func.count(run.id),
        tokens=func.coalesce(func.sum(run.input_tokens + run.output_tokens), 0),
        cost=func.sum(run.cost),
    )
    query = query.select_from(conversation.outerjoin(agent_run)).where(conversation.c.id.in_(ids))
    found = {each.id: each for each in Conversation.all(conn, query.group_by(conversation.c.id))}
    # Their first message had files but no text.
    untitled = [each.id for each in found.values() if not each.title]
    first = select(func.min(event.c.id)).where(event.c.conversation_id.in_(untitled))
    for heard in events(conn, event.c.id.in_(first.group_by(event.c.conversation_id))):
        found[heard.conversation_id or 0].title = ", ".join(heard.files)
    return found


def one(conn: Connection, conversation_id: int) -> Conversation:
    if found := conversations(conn, [conversation_id]):
        return found[conversation_id]
    raise NotFound("conversation", conversation_id)


def messages(conn: Connection, conversation_id: int) -> tuple[list[Event], list[Delivery]]:
    heard = events(conn, event.c.conversation_id == conversation_id)
    return heard, deliveries(conn, outgoing.c.conversation_id == conversation_id)


def thread(conn: Connection, conversation_id: int, offset: int, limit: int) -> Thread:
    heard = select(
        literal("event").label("side"), event.c.id, event.c.run_id, event.c.received_at.label("at")
    )
    said = select(literal("outgoing"), outgoing.c.id, outgoing.c.run_id, outgoing.c.created_at)
    both = union_all(
        heard.where(event.c.conversation_id == conversation_id, IS_HEARD),
        said.where(outgoing.c.conversation_id == conversation_id, IS_MESSAGE),
    ).subquery()
    newest_first = select(both).order_by(both.c.at.desc(), both.c.side.desc(), both.c.id.desc())
    rows = conn.execute(newest_first.offset(offset).limit(limit + 1)).all()
    shown = rows[:limit]
    summary = select(message.c.text).select_from(_current_summaries)
    return Thread(
        conversation=one(conn, conversation_id),
        events=events(conn, event.c.id.in_([row.id for row in shown if row.side == "event"])),
        deliveries=deliveries(conn, outgoing.c.id.in_([row.id for row in shown if row.side == "outgoing"])),
        runs=RunSummary.find(conn, {row.run_id for row in shown if row.run_id}),
        summary=conn.scalar(summary.where(conversation.c.id == conversation_id)) or "",
        more=len(rows) > limit,
    )


def summaries(conn: Connection, limit: int) -> list[Summary]:
    """The summaries in use, of the newest conversations."""
    query = Summary.select(
        message, text=preview(message.c.text), title=conversation.c.title, channel=conversation.c.channel
    )
    query = query.select_from(_current_summaries).where(conversation.c.summary_seq > 0)
    return Summary.all(conn, query.order_by(conversation.c.id.desc()).limit(limit))


_current_summaries = conversation.join(
    message, (message.c.conversation_id == conversation.c.id) & (message.c.seq == conversation.c.summary_seq)
)
