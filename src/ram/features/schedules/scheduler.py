"""Starts the tasks that are due. Every replica runs this, and the database lets only one start a task."""

import asyncio
import math
import time
from contextlib import suppress

from ram import automations, clock
from ram.automations import AutomationKind, owner_language, reason_not_to_run
from ram.features.schedules import queries
from ram.features.schedules.queries import Task, tasks
from ram.features.schedules.timing import occurrences, zone_named
from ram.host import Host
from ram.i18n import N_, _, set_language, speaking
from ram.language_detection import detect
from ram.logs import log
from ram.store.database import Connection
from ram.wording import RESTORE_REASON

TASKS = AutomationKind(
    tasks,
    noun=N_("task"),
    plural=N_("tasks"),
    per_person=25,
    approval_title=N_("Schedule this task?"),
    example=N_("every weekday at 9, summarise the failed builds here"),
)
POLL_SECONDS = 5  # polling finds other replicas' changes, and tasks whose previous run has ended
REVIEW_SECONDS = 60


class Scheduler:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._changed = asyncio.Event()
        self._reviewed_at = math.inf

    def wake(self) -> None:
        self._changed.set()

    async def serve(self) -> None:
        while True:
            self._changed.clear()
            again_at = await self.fire_due(clock.now())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), again_at - clock.now())

    async def fire_due(self, now: float) -> float:
        """Start the tasks that are due, and return the time at which to check again."""
        if not 0 <= now - self._reviewed_at < REVIEW_SECONDS:
            await self._review(now)
        upcoming = await self._host.db.read(queries.upcoming)
        fired = await asyncio.gather(*(self._fire(task, now) for task in upcoming if task.due_at <= now))
        if any(fired):
            return now
        return min([now + POLL_SECONDS, *(task.due_at for task in upcoming if task.due_at > now)])

    async def _review(self, now: float) -> None:
        """Correct due times that are too late because they were set while a clock was ahead."""
        for task in await self._host.db.read(queries.repeating_after, now + POLL_SECONDS):
            if (due_at := next_due(task, now + POLL_SECONDS)) and due_at < task.due_at:
                await self._host.db.write(tasks.change, task, due_at=due_at)
        self._reviewed_at = now

    async def _fire(self, task: Task, now: float) -> bool:
        try:
            set_language(await owner_language(self._host, task))  # `gather` gives each call its own context.
            refusal = await reason_not_to_run(self._host, task)
        except Exception:
            # Slack is out of reach. The task stays due, and the others get their turn.
            log.exception("owner's rights not checked", schedule=task.id)
            return False
        if refusal:
            await self._host.db.write(automations.pause, TASKS, task, refusal)
        elif following := next_due(task, now):
            await self._host.db.write(queries.fire, task, task.due_at, due_at=following)
        else:
            await self._host.db.write(queries.fire, task, task.due_at, status="done")
        return True


def next_due(task: Task, now: float) -> float | None:
    """The next due time, or None for a one-off task.

    It counts from `now`, so that downtime causes only one late run.
    """
    return next(occurrences(task.cron, zone_named(task.timezone), now), None) if task.cron else None


def skip_overdue(conn: Connection) -> None:
    """After a restore, do not run the tasks that are due: they may have run since the backup."""
    now = time.time()
    for task in (task for task in tasks.find(conn, status="active") if task.due_at <= now):
        if following := next_due(task, now):
            tasks.change(conn, task, due_at=following)
            continue
        with speaking(detect(task.prompt)):
            message = _(
                "I was restored from a backup, and cannot tell whether your task {id} in"
                " <#{channel}> has run. If it has not, `/ram tasks resume {id}` runs it now.",
                id=task.id,
                channel=task.channel,
            )
            tasks.suspend(conn, task, _(RESTORE_REASON), message)
