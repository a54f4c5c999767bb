"""How far each GitHub issue has come, and how far Ram has read each repository."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Row,
    Table,
    Text,
    delete,
    exists,
    select,
    text,
    update,
)

from ram.secrets import clean, clean_json
from ram.store import jobs
from ram.store.dialects import Upsert
from ram.store.tables import Id, conversation, count, event, metadata, words

Stage = Literal[
    "new", "skipped", "classifying", "waiting", "triaged", "fixing", "review", "clean", "human", "done"
]
WORKING = ("classifying", "fixing")
IN_REVIEW = ("review", "clean")
DAY = 86400

triage_repo = Table(
    "triage_repo",
    metadata,
    Column("repo", Text, primary_key=True),
    words("since"),  # when triage was switched on; like `cursor`, in GitHub's form
    words("cursor"),  # the latest change that has been read
    count("day"),
    count("spent"),  # classifications on that day
    words("problem"),  # why the last poll failed
)

triage_issue = Table(
    "triage_issue",
    metadata,
    Column("repo", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    # The row outlives its trace, or an old issue would be taken for a new one.
    Column("conversation_id", Id, ForeignKey("conversation.id", ondelete="SET NULL")),
    *map(words, ("title", "url", "stage", "kind", "note")),
    *map(count, ("pull", "rounds", "classifications", "version", "changes", "changes_seen")),
    Column("closed_by_ram", Boolean, nullable=False, server_default=text("false")),
    Column("handled", JSON, nullable=False, server_default="[]"),
    Column("updated_at", Double, nullable=False),
    Index("triage_issue_conversation", "conversation_id"),
    Index("triage_issue_stage", "repo", "stage"),
)


@dataclass(frozen=True, slots=True)
class Case:
    """An issue under triage."""

    repo: str
    number: int
    stage: Stage = "new"
    conversation_id: int | None = None
    title: str = ""
    url: str = ""
    kind: str = ""
    note: str = ""  # why it was skipped, or what went wrong
    pull: int = 0
    rounds: int = 0
    classifications: int = 0
    closed_by_ram: bool = False
    handled: list[str] = field(default_factory=list)  # the comments and checks that Ram has acted on
    version: int = 0  # counts moves, so that of two replicas only one makes each
    changes: int = 0  # counts signs of activity on GitHub
    changes_seen: int = 0
    updated_at: float = 0


_issue = triage_issue.c
_cases = select(*(_issue[name] for name in Case.__slots__))
_add_repo = Upsert(triage_repo, lambda insert: insert.on_conflict_do_nothing())
_add_issue = Upsert(triage_issue, lambda insert: insert.on_conflict_do_nothing())
# Work passes from a job to an event to a run, each time in one commit. One statement sees no gap.
_idle = ~exists().where(conversation.c.id == _issue.conversation_id, conversation.c.due_at.is_not(None)) & ~(
    exists().where(jobs.code_job.c.conversation_id == _issue.conversation_id, text(jobs.OPEN))
)


def watch_only(conn: Connection, repos: Sequence[str], now: str) -> None:
    """A repository that comes back starts afresh, without the issues that were opened meanwhile."""
    conn.execute(delete(triage_repo).where(triage_repo.c.repo.not_in(repos)))
    for repo in repos:
        _add_repo(conn, {"repo": repo, "since": now, "cursor": now})


def watched(conn: Connection) -> dict[str, Row[Any]]:
    return {row.repo: row for row in conn.execute(select(triage_repo))}


def set_repo(conn: Connection, repo: str, /, **columns: Any) -> None:
    conn.execute(update(triage_repo).where(triage_repo.c.repo == repo).values(clean_json(columns)))


def spent_today(row: Row[Any]) -> int:
    return int(row.spent) if row.day == time.time() // DAY else 0


def has_budget(conn: Connection, repo: str, budget: int) -> bool:
    row = conn.execute(select(triage_repo).where(triage_repo.c.repo == repo)).first()
    return row is not None and spent_today(row) < budget


def spend(conn: Connection, repo: str) -> None:
    today, before = int(time.time() // DAY), watched(conn)[repo]
    set_repo(conn, repo, day=today, spent=spent_today(before) + 1)


def add(conn: Connection, repo: str, number: int, title: str, url: str) -> None:
    values = {"repo": repo, "number": number, "title": clean(title), "url": url}
    _add_issue(conn, values | {"stage": "new", "updated_at": time.time()})


def note_changes(conn: Connection, repo: str, numbers: Sequence[int]) -> None:
    """The numbers are those of issues and of pull requests."""
    touched = _issue.number.in_(numbers) | _issue.pull.in_(numbers)
    conn.execute(update(triage_issue).where(_issue.repo == repo, touched).values(changes=_issue.changes + 1))


def mark_seen(conn: Connection, case: Case) -> None:
    conn.execute(update(triage_issue).where(*_is(case.repo, case.number)).values(changes_seen=case.changes))


def get(conn: Connection, repo: str, number: int) -> Case:
    return Case(*conn.execute(_cases.where(*_is(repo, number))).one())


def is_idle(conn: Connection, case: Case) -> bool:
    return conn.execute(_cases.where(*_is(case.repo, case.number), _idle)).first() is not None


def due(conn: Connection, repo: str) -> list[Case]:
    """Oldest first. A check's result does not count as a change, so a review is always due."""
    changed = (_issue.changes > _issue.changes_seen) & (_issue.stage != "done")
    wanted = changed | _issue.stage.in_(["new", *WORKING, *IN_REVIEW])
    query = _cases.where(_issue.repo == repo, wanted, _idle).order_by(_issue.number)
    return [Case(*row) for row in conn.execute(query)]


def stalled(conn: Connection, repo: str) -> list[Case]:
    """Their work has ended, in whatever way, without taking them to the next stage."""
    query = _cases.where(_issue.repo == repo, _issue.stage.in_(WORKING), _idle)
    return [Case(*row) for row in conn.execute(query)]


def latest(conn: Connection, limit: int) -> list[Case]:
    return [Case(*row) for row in conn.execute(_cases.order_by(_issue.updated_at.desc()).limit(limit))]


def hold(conn: Connection, case: Case) -> bool:
    """Lock the repository, and so its budget, and the issue. False if that has moved since it was read."""
    conn.execute(select(triage_repo.c.repo).where(triage_repo.c.repo == case.repo).with_for_update())
    query = select(_issue.version).where(*_is(case.repo, case.number)).with_for_update()
    return bool(conn.scalar(query) == case.version)


def move(conn: Connection, case: Case, /, **columns: Any) -> None:
    values = clean_json(columns) | {"version": _issue.version + 1, "updated_at": time.time()}
    conn.execute(update(triage_issue).where(*_is(case.repo, case.number)).values(values))


def _is(repo: str, number: int) -> tuple[Any, Any]:
    return _issue.repo == repo, _issue.number == number


def holds_team_talk(conn: Connection, conversation_id: int) -> bool:
    """Whether a run has read a message from Slack, which brings the thread before it along."""
    read = event.c.kind == "message", event.c.run_id.is_not(None)
    return bool(conn.scalar(select(exists().where(event.c.conversation_id == conversation_id, *read))))
