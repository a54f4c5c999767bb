"""How a commit reaches the engine: directly on SQLite, and through Procrastinate on Postgres."""

import asyncio
from collections.abc import Iterable
from functools import partial

from ram.host import Host, Service
from ram.runs.engine import Engine
from ram.store import driving

WATCH_SECONDS = 0.25


def connect(host: Host, engine: Engine) -> list[Service]:
    """Returns the services that dispatching needs."""
    if host.db.is_sqlite:
        host.db.after_commit = engine.wake
        return [engine.sweep]

    from ram.store.job_queue import JobQueue

    def wake_own(conversation_ids: Iterable[int]) -> None:
        engine.wake(found for found in conversation_ids if found in engine.driving)

    queue = JobQueue(host.settings.database_url, engine.wake)
    host.db.before_commit, host.db.after_commit = queue.defer, wake_own
    return [engine.sweep, queue.work, partial(_watch, host, engine)]


async def _watch(host: Host, engine: Engine) -> None:
    """Tells a drive of a Stop or a message that another replica took, and of being replaced."""
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        if drives := {found: entry.drive for found, entry in engine.driving.items() if entry.drive}:
            for row in await host.db.read(driving.counters, list(drives)):
                if row.wakes > drives[row.id].wakes or row.epoch > drives[row.id].lease.epoch:
                    engine.wake([row.id] if row.id in engine.driving else [])
