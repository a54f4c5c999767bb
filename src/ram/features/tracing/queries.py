"""Finds the finished runs and calls that the collector has not had yet, and reads them."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, TypeVar

from sqlalchemy import Connection, Table, exists, literal, select, union_all

from ram.store import nodes, state
from ram.store.reports.reading import Record
from ram.store.reports.totals import SETTLE_SECONDS
from ram.store.tables import agent_run, ask, conversation, llm_call, node, pause, tool_call

Kind = Literal["run", "model", "tool"]
TABLES: dict[Kind, Table] = {"run": agent_run, "model": llm_call, "tool": tool_call}
BACKLOG_SECONDS = 86400  # What finished longer ago is no longer sent.
CURSOR = "tracing", "cursor"  # its scope and name in `state`


class Finished(NamedTuple):
    kind: Kind
    id: int
    run_id: int
    finished_at: float

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.id}"


@dataclass(frozen=True)
class Cursor:
    """How far the export has come. Rows are not committed in order of time, so a time alone is not enough."""

    since: float  # All that finished before this time has been sent.
    sent: dict[str, float]  # These later rows have been sent too. Each key has its row's finishing time.


class Run(Record):
    id: int
    conversation_id: int
    conversation_key: str
    is_private: bool
    status: str
    user_id: str
    channel: str
    agent: str
    question: str
    answer: str
    error: str
    error_kind: str
    started_at: float
    waited: float


class Step(Record):
    parent_id: int | None  # the tool call that it belongs to
    status: str
    started_at: float


class ModelCall(Step):
    purpose: str
    model: str
    api: str
    first_token_at: float | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    reasoning_tokens: int
    cost: float | None
    finish: str
    error: str
    error_kind: str


class ToolCall(Step):
    name: str
    call_id: str


class Wait(Record):
    id: int
    parent_id: int | None = None
    reason: str
    started_at: float
    finished_at: float


S = TypeVar("S", bound=Step)


def begin(conn: Connection) -> None:
    """Start the export at this moment, unless it has started before."""
    if not state.get(conn, *CURSOR):
        state.put(conn, *CURSOR, asdict(Cursor(time.time(), {})))


def unsent(conn: Connection, node_id: str, limit: int) -> list[Finished]:
    """The oldest rows to send. Only the newest replica gets any, so that each row is sent once."""
    newest = select(node.c.id).where(nodes.heard_lately).order_by(node.c.started_at.desc(), node.c.id)
    if conn.scalar(newest, nodes.lately(conn)) != node_id:
        return []
    cursor = _cursor(conn)
    query = union_all(
        *(
            select(literal(kind), table.c.id, table.c.get("run_id", table.c.id), table.c.finished_at).where(
                table.c.finished_at >= cursor.since
            )
            for kind, table in TABLES.items()
        )
    )
    rows = conn.execute(query.order_by("finished_at").limit(len(cursor.sent) + limit))
    return [row for row in map(Finished._make, rows) if row.key not in cursor.sent][:limit]


def mark_sent(conn: Connection, rows: Sequence[Finished]) -> None:
    cursor = _cursor(conn)
    since = max(cursor.since, min(rows[-1].finished_at, time.time() - SETTLE_SECONDS))
    sent = cursor.sent | {row.key: row.finished_at for row in rows}
    state.put(conn, *CURSOR, asdict(Cursor(since, {key: at for key, at in sent.items() if at >= since})))


def _cursor(conn: Connection) -> Cursor:
    stored = Cursor(**state.get(conn, *CURSOR))
    return Cursor(max(stored.since, time.time() - BACKLOG_SECONDS), stored.sent)


def runs(conn: Connection, ids: set[int]) -> dict[int, Run]:
    thread, other = conversation.c, conversation.alias().c
    # An older thread or a scheduled task does not know that its channel has been made private.
    is_private = exists().where(other.channel == thread.channel, other.channel_kind != "channel")
    query = Run.select(agent_run, conversation_key=thread.key, is_private=is_private).join(conversation)
    return {run.id: run for run in Run.all(conn, query.where(agent_run.c.id.in_(ids)))}


def step(conn: Connection, shape: type[S], row: Finished) -> S:
    table = TABLES[row.kind]
    return shape.all(conn, shape.select(table).where(table.c.id == row.id))[0]


def waits(conn: Connection, run_id: int) -> list[Wait]:
    """The times in which the run waited for a person, a restart or a model."""
    asked = Wait.select(
        ask,
        parent_id=ask.c.tool_call_id,
        reason=ask.c.kind,
        started_at=ask.c.created_at,
        finished_at=ask.c.closed_at,
    ).where(ask.c.run_id == run_id, ask.c.closed_at.is_not(None))
    return [*Wait.all(conn, asked), *Wait.all(conn, Wait.select(pause).where(pause.c.run_id == run_id))]
