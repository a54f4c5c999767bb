"""Tables and queries for the stage of each GitHub issue, and how far Ram has read each repository."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Index,
    Table,
    Text,
    delete,
    exists,
    select,
    text,
    update,
)

from ram.features.code.jobs import queries as jobs
from ram.secrets import clean, clean_json
from ram.store.dialects import Upsert
from ram.store.records import records
from ram.store.spending import DAY
from ram.store.tables import Id, count, event, metadata, words

Stage = Literal[
    "new", "skipped", "classifying", "waiting", "triaged", "fixing", "review", "clean", "human", "done"
]
WORKING = ("classifying", "fixing")
IN_REVIEW = ("review", "clean")
ISSUE = "triage_issue"  # This key of a conversation's state holds [repository, number, a random mark].

triage_repo = Table(
    "triage_repo",
    metadata,
    Column("repo", Text, primary_key=True),
    words("since"),  # Triage was switched on at this time. Both times are in GitHub's format.
    words("cursor"),  # Ram has read the changes up to this time.
    count("day"),
    count("spent"),  # This counts the classifications on `day`.
    words("problem"),  # why the last poll failed
)

triage_issue = Table(
    "triage_issue",
    metadata,
    Column("repo", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    # The row stays when its conversation is deleted. Otherwise an old issue would look new.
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
class WatchedRepo:
    repo: str
    since: str
    cursor: str
    day: int
    spent: int
    problem: str


@dataclass(frozen=True, slots=True)
class TrackedIssue:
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
    version: int = 0  # This counts updates, so that only one of two replicas makes each update.
    changes: int = 0  # This counts the polls that saw activity on GitHub.
    changes_seen: int = 0
    updated_at: float = 0


_issue = triage_issue.c
_select_issues = select(*(_issue[name] for name in TrackedIssue.__slots__))
_add_repo = Upsert(triage_repo, lambda insert: insert.on_conflict_do_nothing())
_add_issue = Upsert(triage_issue, lambda insert: insert.on_conflict_do_nothing())
_idle = jobs.is_idle(_issue.conversation_id)


def watch_only(conn: Connection, repos: Sequence[str], now: str) -> None:
    """Sets the watched repositories. One that is added again skips the issues opened in the meantime."""
    conn.execute(delete(triage_repo).where(triage_repo.c.repo.not_in(repos)))
    for repo in repos:
        _add_repo(conn, {"repo": repo, "since": now, "cursor": now})


def watched(conn: Connection) -> dict[str, WatchedRepo]:
    return {row.repo: row for row in records(WatchedRepo, conn.execute(select(triage_repo)))}


def set_repo(conn: Connection, repo: str, /, **columns: object) -> None:
    conn.execute(update(triage_repo).where(triage_repo.c.repo == repo).values(clean_json(columns)))


def spent_today(row: WatchedRepo) -> int:
    return row.spent if row.day == time.time() // DAY else 0


def has_budget(conn: Connection, repo: str, budget: int) -> bool:
    row = watched(conn).get(repo)
    return row is not None and spent_today(row) < budget


def spend(conn: Connection, repo: str) -> None:
    today, before = int(time.time() // DAY), watched(conn)[repo]
    set_repo(conn, repo, day=today, spent=spent_today(before) + 1)


def add(conn: Connection, repo: str, number: int, title: str, url: str) -> None:
    values = {"repo": repo, "number": number, "title": clean(title), "url": url}
    _add_issue(conn, values | {"stage": "new", "updated_at": time.time()})


def note_changes(conn: Connection, repo: str, numbers: Sequence[int]) -> None:
    """Records activity on GitHub for the issues that have these numbers, or whose pull requests do."""
    touched = _issue.number.in_(numbers) | _issue.pull.in_(numbers)
    conn.execute(update(triage_issue).where(_issue.repo == repo, touched).values(changes=_issue.changes + 1))


def mark_seen(conn: Connection, tracked: TrackedIssue) -> None:
    issue = update(triage_issue).where(_is(tracked.repo, tracked.number))
    conn.execute(issue.values(changes_seen=tracked.changes))


def get(conn: Connection, repo: str, number: int) -> TrackedIssue:
    return TrackedIssue(*conn.execute(_select_issues.where(_is(repo, number))).one())


def is_idle(conn: Connection, tracked: TrackedIssue) -> bool:
    return conn.execute(_select_issues.where(_is(tracked.repo, tracked.number), _idle)).first() is not None


def due(conn: Connection, repo: str) -> list[TrackedIssue]:
    """The issues to read, oldest first. One in review is always due, as its checks change unannounced."""
    changed = (_issue.changes > _issue.changes_seen) & (_issue.stage != "done")
    wanted = changed | _issue.stage.in_(["new", *WORKING, *IN_REVIEW])
    query = _select_issues.where(_issue.repo == repo, wanted, _idle).order_by(_issue.number)
    return [TrackedIssue(*row) for row in conn.execute(query)]


def stalled(conn: Connection, repo: str) -> list[TrackedIssue]:
    """The issues whose work has ended, for any reason, without moving them to the next stage."""
    query = _select_issues.where(_issue.repo == repo, _issue.stage.in_(WORKING), _idle)
    return [TrackedIssue(*row) for row in conn.execute(query)]


def active_conversations(conn: Connection) -> Sequence[int]:
    """The conversations of the issues that Ram is working on or has in review."""
    return conn.scalars(select(_issue.conversation_id).where(_issue.stage.in_([*WORKING, *IN_REVIEW]))).all()


def latest(conn: Connection, limit: int) -> list[TrackedIssue]:
    query = _select_issues.order_by(_issue.updated_at.desc()).limit(limit)
    return [TrackedIssue(*row) for row in conn.execute(query)]


def lock(conn: Connection, tracked: TrackedIssue) -> bool:
    """Locks the repository's budget and the issue. False if the issue has changed since it was read."""
    conn.execute(select(triage_repo.c.repo).where(triage_repo.c.repo == tracked.repo).with_for_update())
    query = select(_issue.version).where(_is(tracked.repo, tracked.number)).with_for_update()
    return bool(conn.scalar(query) == tracked.version)


def advance(conn: Connection, tracked: TrackedIssue, /, **columns: object) -> None:
    """Updates the issue and raises its version, so that `lock` fails for an older copy."""
    values = clean_json(columns) | {"version": _issue.version + 1, "updated_at": time.time()}
    conn.execute(update(triage_issue).where(_is(tracked.repo, tracked.number)).values(values))


def _is(repo: str, number: int) -> ColumnElement[bool]:
    return (_issue.repo == repo) & (_issue.number == number)


def has_team_messages(conn: Connection, conversation_id: int) -> bool:
    """Whether a run has read a Slack message. The model has then seen the thread before it too."""
    read = event.c.kind == "message", event.c.run_id.is_not(None)
    return bool(conn.scalar(select(exists().where(event.c.conversation_id == conversation_id, *read))))
