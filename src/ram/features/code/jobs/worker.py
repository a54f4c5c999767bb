"""Takes jobs from the database and runs them. It also ends the jobs that a crash left behind."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace

from ram.features.code.jobs import queries as jobs
from ram.features.code.jobs.queries import Job
from ram.features.code.projects.storage import ProjectStorage
from ram.logs import log
from ram.store import nodes, state
from ram.store.database import UNAVAILABLE, Connection

POLL_SECONDS = 2
TAKE_OVER_SECONDS = 20  # A node counts as dead after this long. A mistake would end its coding jobs.
MACHINES = "machines"  # This scope of `store.state` maps each machine to its node.

# This runs one job. The event is set when the job should stop.
Attempt = Callable[[Job, asyncio.Event], Coroutine[None, None, None]]


class JobWorker:
    """Runs this node's jobs, one at a time for each conversation."""

    def __init__(self, storage: ProjectStorage, changed: asyncio.Event, attempt: Attempt) -> None:
        self._changed, self._attempt = changed, attempt
        self._storage, self._host = storage, storage.host
        self._running: dict[int, tuple[Job, asyncio.Event, asyncio.Task[None]]] = {}

    async def serve(self) -> None:
        """Runs until cancelled. Open jobs then stay in the database, for the next start or another node."""
        if not self._host.db.is_sqlite:
            await self._host.db.write(state.put, MACHINES, self._storage.machine, self._host.node_id)
        try:
            while True:
                self._changed.clear()
                try:
                    busy = await self._claim_jobs()
                except UNAVAILABLE as error:  # A short outage must not end the running jobs.
                    busy = True
                    log.warning("jobs not read", reason=error)
                with suppress(TimeoutError):
                    # On SQLite, only this process adds jobs.
                    async with asyncio.timeout(POLL_SECONDS if busy or not self._host.db.is_sqlite else None):
                        await self._changed.wait()
        finally:
            tasks = [task for _, _, task in self._running.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def stop(self, conversation_id: int, owners: Sequence[str] | None) -> bool:
        found = await self._host.db.write(jobs.ask_to_stop, conversation_id, owners)
        self._changed.set()
        return found

    async def _claim_jobs(self) -> bool:
        unfinished, others = await self._host.db.read(self._read_jobs)
        current = {(job.id, job.attempts) for job in unfinished if job.status != "stopping"}
        for job, stopping, _ in self._running.values():
            if (job.id, job.attempts) not in current:
                stopping.set()
        firsts = {job.conversation_id: job for job in reversed(unfinished)}
        for job in sorted(firsts.values(), key=lambda job: job.id):
            if job.id in self._running or job.node in others or not self._has_room(job):
                continue
            if await self._host.db.write(jobs.claim, job, self._host.node_id):
                self._start(job)
        return bool(unfinished)

    def _read_jobs(self, conn: Connection) -> tuple[list[Job], set[str]]:
        """The open jobs, and the other live nodes and machines. Their jobs must not be taken over."""
        if not (unfinished := jobs.unfinished(conn)) or self._host.db.is_sqlite:
            return unfinished, set()
        alive = nodes.alive(conn, TAKE_OVER_SECONDS)
        machines = {machine for machine, node in state.in_scope(conn, MACHINES).items() if node in alive}
        return unfinished, (alive | machines) - {self._host.node_id, self._storage.machine}

    def _has_room(self, job: Job) -> bool:
        """Each kind of job has its own slots, so publishing never waits for a long coding run."""
        at_work = sum(own.kind == job.kind for own, _, _ in self._running.values())
        return job.status != "queued" or at_work < self._storage.config.coding.max_jobs

    def _start(self, found: Job) -> None:
        job, stopping = replace(found, attempts=found.attempts + 1), asyncio.Event()
        task = asyncio.create_task(self._attempt(job, stopping))
        self._running[job.id] = job, stopping, task
        task.add_done_callback(lambda _: self._forget(job, task))

    def _forget(self, job: Job, task: asyncio.Task[None]) -> None:
        del self._running[job.id]
        if not task.cancelled() and (error := task.exception()):
            log.error("job not concluded", job=job.id, exc_info=error)  # The next poll retries it.
        else:
            self._changed.set()
