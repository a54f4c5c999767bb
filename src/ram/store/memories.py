"""What Ram was asked to remember, and the search of earlier runs. Each query is for one channel."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Row,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
)

from ram.store import search, state
from ram.store.tables import agent_run, conversation, key, metadata, words

FLAG = "has_memories"  # in the channel's state, so that a run elsewhere needs no query
MAX_HITS = 1000  # the newest texts with a term; one that is more common says little anyway

memory = Table(
    "memory",
    metadata,
    key(),
    Column("channel", Text, nullable=False),  # a person's memory is that of their DM
    words("channel_kind"),
    words("user_id"),  # who asked for it
    Column("always", Boolean, nullable=False),  # recalled whatever the question
    Column("created_at", Double, nullable=False),
    words("text"),
    Index("memory_channel", "channel", "always", "id"),
    sqlite_autoincrement=True,  # people forget a memory by its id
)
index = search.TextIndex("memory_search")

_here = memory.c.channel == bindparam("channel")
_first = (
    select(memory).where(_here).order_by(memory.c.always.desc(), memory.c.id.desc()).limit(bindparam("most"))
)
_count = select(func.count()).where(_here)


def add(conn: Connection, channel: str, text: str, indexed: str, /, **columns: Any) -> int:
    """Takes `channel_kind`, `user_id` and `always`. The same text again is the same memory."""
    same = select(memory.c.id, memory.c.always).where(_here, memory.c.text == text)
    if known := conn.execute(same, {"channel": channel}).first():
        if known.always == columns["always"]:
            return int(known.id)
        forget(conn, channel, known.id)
    row = {"channel": channel, "text": text, "created_at": time.time()} | columns
    memory_id: int = conn.execute(insert(memory).returning(memory.c.id), row).scalar_one()
    index.add(conn, memory_id, f"{_tag(channel)} {indexed}")
    state.put(conn, state.channel(channel), FLAG, True)
    return memory_id


def forget(conn: Connection, channel: str, memory_id: int | None = None) -> int:
    """One memory, or all of them. Returns how many went."""
    gone = delete(memory).where(memory.c.channel == channel).returning(memory.c.id)
    ids = list(conn.scalars(gone if memory_id is None else gone.where(memory.c.id == memory_id)))
    for start in range(0, len(ids), MAX_HITS):
        index.remove(conn, ids[start : start + MAX_HITS])
    if ids and not first(conn, channel, 1):
        state.put(conn, state.channel(channel), FLAG, None)
    return len(ids)


def count(conn: Connection, channel: str) -> int:
    return conn.execute(_count, {"channel": channel}).scalar_one()


def first(conn: Connection, channel: str, most: int) -> Sequence[Row[Any]]:
    """Those that always apply, then the newest."""
    return conn.execute(_first, {"channel": channel, "most": most}).all()


def by_id(conn: Connection, channel: str, ids: Sequence[int]) -> list[Row[Any]]:
    rows = conn.execute(select(memory).where(memory.c.channel == channel, memory.c.id.in_(ids)))
    return sorted(rows, key=lambda row: ids.index(row.id))


def holding(conn: Connection, channel: str, term: str) -> Sequence[int]:
    query = index.matching(conn, [_tag(channel), term])
    return conn.scalars(query.order_by(index.table.c.rowid.desc()).limit(MAX_HITS)).all()


def counts(conn: Connection) -> list[dict[str, Any]]:
    size = func.count().label("memories")
    place = memory.c.channel, memory.c.channel_kind
    query = select(*place, size, func.max(memory.c.created_at).label("latest_at")).group_by(*place)
    return [row._asdict() for row in conn.execute(query.order_by(size.desc(), memory.c.channel))]


def runs_holding(conn: Connection, channel: str, term: str) -> Sequence[int]:
    found = search.runs.table.c.rowid
    here = select(agent_run.c.id).where(agent_run.c.id == found, agent_run.c.channel == channel).exists()
    query = search.runs.matching(conn, [term]).where(here)
    return conn.scalars(query.order_by(found.desc()).limit(MAX_HITS)).all()


def runs_by_id(conn: Connection, channel: str, ids: Sequence[int]) -> list[Row[Any]]:
    columns = (agent_run.c[name] for name in ("id", "question", "answer", "started_at"))
    query = select(*columns, conversation.c.thread_ts, conversation.c.holds_outside_text)
    rows = conn.execute(
        query.join_from(agent_run, conversation).where(
            agent_run.c.channel == channel, agent_run.c.id.in_(ids)
        )
    )
    return sorted(rows, key=lambda row: ids.index(row.id))


def _tag(channel: str) -> str:
    """A word in each memory's index entry, so that a search skips other channels' at no cost."""
    return f"in{channel}"
