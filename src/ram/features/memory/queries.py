"""The memory tables, and the search of earlier runs. Each query reads one channel only."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Double,
    Index,
    Table,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
)

from ram.agent.run import ChannelKind
from ram.store import search, state
from ram.store.inbox import EventData
from ram.store.records import records
from ram.store.tables import Id, agent_run, conversation, event, key, metadata, words

HAS_MEMORIES = "has_memories"  # a flag in the channel's state; without it, a run skips the query
MAX_HITS = 1000  # the most texts that one search ranks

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
    Index("memory_text", "channel", "text"),
    sqlite_autoincrement=True,  # people forget a memory by its id
)

# Every answer waits for this search. This table serves it in two queries, where a TextIndex needs one a term.
keyword = Table(
    "memory_keyword",
    metadata,
    Column("channel", Text, primary_key=True),
    Column("keyword", Text, primary_key=True),
    Column("memory_id", Id, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)


@dataclass(frozen=True, slots=True)
class Memory:
    id: int
    channel: str
    channel_kind: ChannelKind
    user_id: str
    always: bool
    created_at: float
    text: str


@dataclass(frozen=True, slots=True)
class EarlierRun:
    id: int
    question: str
    answer: str
    started_at: float
    cause: EventData | None  # This is the data of the event that started the run.
    thread_ts: str | None
    holds_outside_text: bool


_here = memory.c.channel == bindparam("channel")
_first = (
    select(memory).where(_here).order_by(memory.c.always.desc(), memory.c.id.desc()).limit(bindparam("most"))
)
_count = select(func.count()).where(_here)
_by_id = select(memory).where(_here, memory.c.id.in_(bindparam("ids")))
_wanted = keyword.c.channel == bindparam("channel"), keyword.c.keyword.in_(bindparam("keywords"))
_frequencies = (
    select(keyword.c.keyword, func.count()).where(*_wanted).group_by(keyword.c.keyword).order_by(func.count())
)
_holders = (
    select(keyword.c.keyword, keyword.c.memory_id)
    .where(*_wanted)
    .order_by(keyword.c.memory_id.desc())
    .limit(MAX_HITS)
)


def add(
    conn: Connection,
    channel: str,
    text: str,
    keywords: Iterable[str],
    *,
    channel_kind: ChannelKind,
    user_id: str,
    always: bool,
) -> int:
    """Store a memory, unless the channel has the same text already. Return its id."""
    same = select(memory.c.id, memory.c.always).where(_here, memory.c.text == text)
    if known := conn.execute(same, {"channel": channel}).first():
        if known.always == always:
            return int(known.id)
        forget(conn, channel, known.id)
    row = {"channel": channel, "text": text, "created_at": time.time()}
    row |= {"channel_kind": channel_kind, "user_id": user_id, "always": always}
    memory_id: int = conn.execute(insert(memory).returning(memory.c.id), row).scalar_one()
    if entries := [{"channel": channel, "keyword": word, "memory_id": memory_id} for word in keywords]:
        conn.execute(insert(keyword), entries)
    state.put(conn, state.channel(channel), HAS_MEMORIES, True)
    return memory_id


def forget(conn: Connection, channel: str, memory_id: int | None = None) -> int:
    """Delete one memory, or all of the channel's. Return how many were deleted."""
    for column in keyword.c.memory_id, memory.c.id:
        every = delete(column.table).filter_by(channel=channel)
        gone = conn.execute(every if memory_id is None else every.where(column == memory_id)).rowcount
    if not first(conn, channel, 1):
        state.put(conn, state.channel(channel), HAS_MEMORIES, None)
    return gone


def count(conn: Connection, channel: str) -> int:
    return conn.execute(_count, {"channel": channel}).scalar_one()


def first(conn: Connection, channel: str, most: int) -> Sequence[Memory]:
    """Return the memories that always apply, then the newest ones."""
    return records(Memory, conn.execute(_first, {"channel": channel, "most": most}))


def by_id(conn: Connection, channel: str, ids: Sequence[int]) -> list[Memory]:
    rows = records(Memory, conn.execute(_by_id, {"channel": channel, "ids": ids}))
    return sorted(rows, key=lambda row: ids.index(row.id))


def ids_by_keyword(conn: Connection, channel: str, keywords: Sequence[str]) -> list[list[int]]:
    """For each keyword, return the ids of its memories, newest first.

    Common keywords are skipped once the rare ones have enough hits.
    """
    sizes = conn.execute(_frequencies, {"channel": channel, "keywords": keywords}).all()
    totals = accumulate(size for _, size in sizes)
    rare = [
        row.keyword for row, total in zip(sizes, totals, strict=True) if total <= MAX_HITS or row is sizes[0]
    ]
    found: dict[str, list[int]] = {word: [] for word in rare}
    for word, memory_id in conn.execute(_holders, {"channel": channel, "keywords": rare}).all():
        found[word].append(memory_id)
    return list(found.values())


def counts(conn: Connection) -> list[dict[str, object]]:
    size = func.count().label("memories")
    latest = func.max(memory.c.created_at).label("latest_at")
    query = select(memory.c.channel, size, latest).group_by(memory.c.channel)
    return [row._asdict() for row in conn.execute(query.order_by(size.desc(), memory.c.channel))]


def runs_with_term(conn: Connection, channel: str, term: str) -> Sequence[int]:
    found = search.runs.table.c.rowid
    here = select(agent_run.c.id).where(agent_run.c.id == found, agent_run.c.channel == channel).exists()
    query = search.runs.matching(conn, [term]).where(here)
    return conn.scalars(query.order_by(found.desc()).limit(MAX_HITS)).all()


def runs_by_id(conn: Connection, channel: str, ids: Sequence[int]) -> list[EarlierRun]:
    columns = (agent_run.c[name] for name in ("id", "question", "answer", "started_at"))
    cause = (event.c.run_id == agent_run.c.id) & (event.c.decision == "started")
    query = select(
        *columns, event.c.data.label("cause"), conversation.c.thread_ts, conversation.c.holds_outside_text
    )
    rows = conn.execute(
        query.join_from(agent_run, conversation)
        .outerjoin(event, cause)
        .where(agent_run.c.channel == channel, agent_run.c.id.in_(ids))
    )
    return sorted(records(EarlierRun, rows), key=lambda row: ids.index(row.id))
