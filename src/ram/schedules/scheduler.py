"""Fires the tasks that are due. It runs on every replica; the store lets one of them win."""

import asyncio
import time
from contextlib import suppress

from ram.host import Host
from ram.logs import log
from ram.schedules.timing import occurrences, zone_named
from ram.store import schedules
from ram.store.schedules import Task

POLL_SECONDS = 5  # for what another replica changed, and for tasks that wait for their previous run


class Scheduler:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._changed = asyncio.Event()

    def wake(self) -> None:
        self._changed.set()

    async def serve(self) -> None:
        while True:
            self._changed.clear()
            again_at = await self.fire_due(time.time())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), again_at - time.time())

    async def fire_due(self, now: float) -> float:
        """Returns when to look again."""
        tasks = await self._host.db.read(schedules.upcoming)
        fired = [await self._fire(task, now) for task in tasks if task.due_at <= now]
        if any(fired):
            return now
        return min([now + POLL_SECONDS, *(task.due_at for task in tasks if task.due_at > now)])

    async def _fire(self, task: Task, now: float) -> bool:
        try:
            refusal = await self._host.team.refusal(task.user_id, task.channel)
        except Exception:
            # Slack is out of reach. The task stays due, and the others get their turn.
            log.exception("owner's rights not checked", schedule=task.id)
            return False
        if refusal:
            message = (
                f"I paused your task {task.id} in <#{task.channel}>, because I may not work for you there:"
                f" {refusal}\nOnce that is settled, `/ram tasks resume {task.id}` starts it again."
            )
            await self._host.db.write(schedules.suspend, task, refusal, message)
        elif following := next_due(task, now):
            await self._host.db.write(schedules.fire, task, task.due_at, due_at=following)
        else:
            await self._host.db.write(schedules.fire, task, task.due_at, status="done")
        return True


def next_due(task: Task, now: float) -> float | None:
    """Counted from now, not from the last due time, so that downtime leads to one late run."""
    return next(occurrences(task.cron, zone_named(task.timezone), now), None) if task.cron else None
