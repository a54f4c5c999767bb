"""What became of a message: its event, its run and its deliveries."""

from pydantic import BaseModel
from sqlalchemy import Connection

from ram.store.reports.lists import Paging
from ram.store.reports.reading import (
    Delivery,
    Event,
    Page,
    RunSummary,
    deliveries,
    events,
    preview,
    run_summaries,
)
from ram.store.tables import event, outgoing


class Fate(BaseModel):
    event: Event | None
    run: RunSummary | None
    deliveries: list[Delivery]


def fate(conn: Connection, channel: str, ts: str) -> Fate:
    found = next(iter(events(conn, event.c.key == f"slack:{channel}:{ts}")), None)
    if not found or not found.run_id:
        return Fate(event=found, run=None, deliveries=[])
    posts = deliveries(conn, outgoing.c.run_id == found.run_id)
    return Fate(event=found, run=run_summaries(conn, [found.run_id])[0], deliveries=posts)


def refusals(conn: Connection, paging: Paging) -> Page[Event]:
    query = Event.select(event).where(event.c.decision == "refused")
    query = query.order_by(event.c.id.desc()).offset(paging.offset).limit(paging.limit + 1)
    return Page.of(Event.all(conn, query), paging.limit)


def failed_deliveries(conn: Connection, paging: Paging) -> Page[Delivery]:
    query = Delivery.select(outgoing, text=preview(outgoing.c.text)).where(outgoing.c.status == "failed")
    query = query.order_by(outgoing.c.id.desc()).offset(paging.offset).limit(paging.limit + 1)
    return Page.of(Delivery.all(conn, query), paging.limit)
