"""A run in a few fields, as lists show it. A run counts as failed if a job that it ordered failed."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self

from sqlalchemy import ColumnElement, Connection, case, func, select

from ram import wording
from ram.store.jobs import code_job
from ram.store.reports.messages import Event, select_events
from ram.store.reports.reading import Record, preview
from ram.store.tables import agent_run, event

RunStatus = Literal["running", "waiting", "answered", "failed", "stopped"]

JOB_FAILED = code_job.c.status.in_(["failed", "interrupted"])
# A job ends after its run, so the run's own row still says "answered".
FAILED_BY_JOB = (agent_run.c.status == "answered") & agent_run.c.id.in_(
    select(code_job.c.run_id).where(JOB_FAILED)
)


def _job_error() -> ColumnElement[str]:
    return (
        select(case(wording.translated(wording.JOB_FAILURES), value=code_job.c.kind) + code_job.c.report)
        .where(code_job.c.run_id == agent_run.c.id, JOB_FAILED)
        .order_by(code_job.c.id.desc())
        .limit(1)
        .scalar_subquery()
    )


class RunSummary(Record):
    id: int
    conversation_id: int
    status: RunStatus
    user_id: str
    channel: str
    question: str
    answer: str
    error: str
    model: str
    steps: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    started_at: float
    finished_at: float | None
    waited: float
    retry_at: float | None  # when it next asks a model that is down
    # These describe the event that started the run.
    files: Sequence[str] = ()
    origin: str = ""

    @classmethod
    def find(cls, conn: Connection, ids: Iterable[int], *, whole: bool = False) -> list[Self]:
        """Read these runs, newest first. Their texts are truncated unless `whole` is set."""
        run = agent_run.c
        texts: dict[str, ColumnElement[str]] = {"question": run.question, "answer": run.answer}
        texts["error"] = func.coalesce(case((run.status == "answered", _job_error())), run.error)
        shown = texts if whole else {name: preview(text) for name, text in texts.items()}
        query = cls.select(agent_run, status=case((FAILED_BY_JOB, "failed"), else_=run.status), **shown)
        found = {
            each.id: each for each in cls.all(conn, query.where(run.id.in_(ids)).order_by(run.id.desc()))
        }
        for cause in Event.all(
            conn, select_events(event.c.run_id.in_(found) & (event.c.decision == "started"))
        ):
            started = found[cause.run_id or 0]
            started.files, started.origin = cause.files, cause.origin
        return list(found.values())


def has_status(status: RunStatus) -> ColumnElement[bool]:
    stored = agent_run.c.status == status
    return stored | FAILED_BY_JOB if status == "failed" else stored & ~FAILED_BY_JOB
