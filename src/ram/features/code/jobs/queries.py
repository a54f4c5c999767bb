"""Queries for coding and publishing jobs. `ram.store.jobs` has their table."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, exists, func, select, text, update

from ram.agent.excerpts import DELETED
from ram.agent.messages import Json
from ram.i18n import _, speaking
from ram.secrets import clean, clean_json
from ram.store import conversations, outbox, waits
from ram.store.dialects import Upsert
from ram.store.jobs import OPEN, code_job
from ram.store.records import records
from ram.store.tables import agent_run, conversation, llm_call, tool_call
from ram.wording import RESTORE_NOTICE

Kind = Literal["code", "publish"]
Ending = Literal["done", "failed", "stopped", "interrupted"]


@dataclass(frozen=True, slots=True)
class Job:
    conversation_id: int
    run_id: int
    step_id: int
    kind: Kind
    project: str
    user_id: str
    channel: str
    node: str
    request: Json
    status: str = "queued"
    attempts: int = 0
    id: int = 0  # The database sets this.


_add = Upsert(code_job, lambda insert: insert.on_conflict_do_nothing().returning(code_job.c.id))
_open = select(*(code_job.c[name] for name in Job.__slots__)).where(text(OPEN)).order_by(code_job.c.id)


def is_idle(conversation_id: ColumnElement[int]) -> ColumnElement[bool]:
    """An SQL condition: no run or job is at work in the conversation.

    It is one condition, because two queries could both miss work that passes from a job to a run.
    """
    has_run = exists().where(conversation.c.id == conversation_id, conversation.c.due_at.is_not(None))
    return ~has_run & ~exists().where(code_job.c.conversation_id == conversation_id, text(OPEN))


def add(conn: Connection, job: Job) -> int | None:
    """Adds the job and returns its id. Returns None if this tool call already has a job."""
    columns = clean_json(asdict(job)) | {"created_at": time.time()}
    del columns["id"]
    return _add(conn, columns).scalar()


def unfinished(conn: Connection, conversation_id: int | None = None) -> list[Job]:
    query = _open if conversation_id is None else _open.where(code_job.c.conversation_id == conversation_id)
    return [Job(*row) for row in conn.execute(query)]


def claim(conn: Connection, job: Job, node_id: str) -> bool:
    """Gives the job to this node. False if it changed after it was read, as when another node took it."""
    unchanged = code_job.c.status == job.status, code_job.c.attempts == job.attempts
    status = "running" if job.status == "queued" else job.status
    values = {"status": status, "node": node_id, "attempts": job.attempts + 1, "started_at": time.time()}
    claimed = conn.execute(update(code_job).where(code_job.c.id == job.id, *unchanged).values(values))
    if claimed.rowcount and job.attempts:
        waits.record_pause(conn, job.run_id)
    return bool(claimed.rowcount)


def send_to(conn: Connection, conversation_id: int, machine: str) -> None:
    """Assigns the thread's queued jobs to the machine that now has its copy."""
    waiting = code_job.c.conversation_id == conversation_id, code_job.c.status == "queued"
    conn.execute(update(code_job).where(*waiting).values(node=machine))


def ask_to_stop(conn: Connection, conversation_id: int, owners: Sequence[str] | None) -> bool:
    mine = update(code_job).where(code_job.c.conversation_id == conversation_id, text(OPEN))
    if owners is not None:
        mine = mine.where(code_job.c.user_id.in_(owners))
    return bool(conn.execute(mine.values(status="stopping")).rowcount)


def set_checkpoint(conn: Connection, job: Job, checkpoint: tuple[str, int] | None) -> None:
    """Records the CLI's summary and the number of repairs while no CLI runs. A restart goes on from there."""
    held = code_job.c.id == job.id, code_job.c.attempts == job.attempts
    request = clean_json(job.request | {"checkpoint": checkpoint and list(checkpoint)})
    conn.execute(update(code_job).where(*held).values(request=request))


def is_running(conn: Connection, job: Job) -> bool:
    return bool(conn.scalar(select(code_job.c.status).where(code_job.c.id == job.id)) == "running")


def is_withdrawn(conn: Connection, job: Job) -> bool:
    """Whether the question that led to the job was deleted."""
    return bool(conn.scalar(select(agent_run.c.question).where(agent_run.c.id == job.run_id)) == DELETED)


def finish(conn: Connection, job: Job, status: Ending, report: str) -> bool:
    """Ends the job and its running steps. False if it has already ended, or another node took it over."""
    now = time.time()
    held = code_job.c.id == job.id, code_job.c.attempts == job.attempts, text(OPEN)
    ended = update(code_job).where(*held).values(status=status, report=clean(report), finished_at=now)
    if not conn.execute(ended).rowcount:
        return False
    for table in (llm_call, tool_call):
        steps = table.c.run_id == job.run_id, table.c.parent_id == job.step_id, table.c.status == "running"
        conn.execute(update(table).where(*steps).values(status="interrupted", finished_at=now))
    return True


def interrupt_all(conn: Connection) -> None:
    """Ends every open job after a restore, and tells its thread."""
    for job in unfinished(conn):
        finish(conn, job, "interrupted", RESTORE_NOTICE)
        with speaking(conversations.language_of(conn, job.conversation_id)):
            outbox.say(conn, job.conversation_id, _(RESTORE_NOTICE))


@dataclass(frozen=True, slots=True)
class JobCount:
    project: str
    channel: str
    kind: str
    status: str
    jobs: int


def totals(conn: Connection) -> list[JobCount]:
    by = code_job.c.project, code_job.c.channel, code_job.c.kind, code_job.c.status
    return records(JobCount, conn.execute(select(*by, func.count().label("jobs")).group_by(*by)))
