"""The table of scheduled tasks.

One transaction starts a task's run and sets its next due time, so each due time starts one run.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Column, Connection, Double, Index, Table, delete, select

from ram.agent.triggers import ScheduleTrigger
from ram.store import inbox
from ram.store.automations import Automation, AutomationTable, is_busy, shared_columns
from ram.store.records import records
from ram.store.tables import metadata, words

KEEP_DONE_SECONDS = 7 * 86400

schedule = Table(
    "schedule",
    metadata,
    *shared_columns(),
    words("cron"),  # empty for a task that runs once
    words("timezone"),
    Column("due_at", Double, nullable=False),
    Index("schedule_due", "status", "due_at"),
    sqlite_autoincrement=True,  # the id is a part of each firing's key
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Task(Automation):
    cron: str
    timezone: str
    due_at: float


tasks = AutomationTable(schedule, Task, "scheduler", versioned_by=("due_at", "last_event"))

# A task waits for its previous run, so that slow runs or unanswered approvals do not pile up.
_upcoming = (
    tasks.with_last_run.where(schedule.c.status == "active", ~is_busy).order_by(schedule.c.due_at).limit(50)
)


def forget_done(conn: Connection) -> None:
    """Delete the one-off tasks that ran long ago."""
    long_ago = time.time() - KEEP_DONE_SECONDS
    conn.execute(delete(schedule).where(schedule.c.status == "done", schedule.c.due_at < long_ago))


def upcoming(conn: Connection) -> Sequence[Task]:
    return records(Task, conn.execute(_upcoming))


def repeating_after(conn: Connection, moment: float) -> Sequence[Task]:
    """The active repeating tasks that are not due until after this moment."""
    wanted = schedule.c.status == "active", schedule.c.cron != "", schedule.c.due_at > moment
    return records(Task, conn.execute(select(schedule).where(*wanted)))


def fire(conn: Connection, task: Task, due_at: float, /, **columns: float | str) -> bool:
    """Start the run for this due time, and change these columns. False if another replica was first."""
    name = f"schedule:{task.id}:{due_at:.3f}"
    if not tasks.change(conn, task, last_event=name, **columns):
        return False
    trigger = ScheduleTrigger(schedule=task.id, due_at=due_at, timezone=task.timezone)
    inbox.submit(conn, tasks.new_thread(task, name), inbox.Event.of(trigger, name, task.user_id, task.prompt))
    return True
