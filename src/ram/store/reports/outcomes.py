"""What became of a message: its event, its run and its deliveries."""

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection

from ram.store import asks, conversations, jobs, runs
from ram.store.reports.lists import Paging
from ram.store.reports.messages import Delivery, Event, deliveries, events, select_events
from ram.store.reports.reading import Page, preview
from ram.store.reports.runs import awaited
from ram.store.reports.summaries import RunSummary
from ram.store.tables import event, outgoing


class MessageOutcome(BaseModel):
    event: Event | None = None
    run: RunSummary | None = None  # This is the message's run, or the run that it is queued behind.
    deliveries: list[Delivery] = []
    open_ask: str = ""  # "question", "approval" or "private approval", if the thread waits for one
    open_job: str = ""  # the status of an unfinished job that the run ordered


def of_message(conn: Connection, channel: str, ts: str) -> MessageOutcome:
    found = next(iter(events(conn, event.c.key == f"slack:{channel}:{ts}")), None)
    if watched := conversations.in_thread(conn, channel, ts):  # A watch's event has a key of its own.
        found = next(iter(events(conn, (event.c.conversation_id == watched.id) & (event.c.ts == ts))), found)
    if not found or not (thread := found.conversation_id):
        return MessageOutcome(event=found)
    # Retry submits the message again, and the last try says what became of it.
    found = [found, *events(conn, (event.c.conversation_id == thread) & (event.c.ts == ts))][-1]
    run_id, in_thread = found.run_id, outgoing.c.conversation_id == thread
    posts: ColumnElement[bool]
    if found.decision == "pending":
        last = runs.latest(conn, thread)
        run_id = last.id if last and last.status in runs.UNFINISHED else None
        posts = in_thread & (outgoing.c.status == "pending")
    elif run_id:
        posts = outgoing.c.run_id == run_id
    else:
        posts = in_thread & (outgoing.c.data["reply_to"].as_integer() == found.id)
    return MessageOutcome(
        event=found,
        run=RunSummary.find(conn, [run_id])[0] if run_id else None,
        deliveries=deliveries(conn, posts),
        open_ask=next((_awaited(conn, row) for row in asks.open_in(conn, thread)), ""),
        open_job=next((job.status for job in jobs.unfinished(conn, thread) if job.run_id == run_id), ""),
    )


def _awaited(conn: Connection, ask: asks.StoredAsk) -> str:
    return "private approval" if awaited(conn, ask.run_id)[ask.id] == "consent" else ask.kind


def refusals(conn: Connection, paging: Paging) -> Page[Event]:
    query = select_events(event.c.decision == "refused")
    query = query.order_by(event.c.id.desc()).offset(paging.offset).limit(paging.limit + 1)
    return Page.of(Event.all(conn, query), paging.limit)


def failed_deliveries(conn: Connection, paging: Paging) -> Page[Delivery]:
    query = Delivery.select(outgoing, text=preview(outgoing.c.text)).where(outgoing.c.status == "failed")
    query = query.order_by(outgoing.c.id.desc()).offset(paging.offset).limit(paging.limit + 1)
    return Page.of(Delivery.all(conn, query), paging.limit)
