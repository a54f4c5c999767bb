"""Bounds how many runs work at once, fairly between people."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from ram.agent.run import Run

LOW_PRIORITY_SLOTS = 4
POST_PAUSE_SECONDS = 3  # Slack takes about one post a second in a channel, so people keep two in three.


class RunSlots:
    """A free slot goes to the person who holds the fewest. One person can use at most 90% of the slots."""

    def __init__(self, limit: Callable[[], int]) -> None:
        self.active = 0
        self._limit = limit
        self._held: Counter[str] = Counter()
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def hold(self, person: str) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(person, deque()).append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self.active -= 1
                self._held[person] -= 1
                self._admit()

    def _admit(self) -> None:
        limit = self._limit()
        share = max(1, limit - max(1, limit // 10))
        while self._queues and self.active < limit:
            person = min(self._queues, key=self._held.__getitem__)
            if self._held[person] >= share:
                return
            queue = self._queues.pop(person)
            turn = queue.popleft()
            if queue:
                self._queues[person] = queue  # The person moves to the end, so equals take turns.
            if not turn.cancelled():
                self.active += 1
                self._held[person] += 1
                turn.set_result(None)


class SlotPools:
    """Low-priority runs have a few slots of their own, so that a storm of alerts takes none from people."""

    def __init__(self, limit: Callable[[], int]) -> None:
        self._main = RunSlots(limit)
        self._low_priority = RunSlots(lambda: min(LOW_PRIORITY_SLOTS, limit()))
        self._next_post_at: dict[str, float] = {}

    @property
    def active(self) -> int:
        return self._main.active + self._low_priority.active

    def hold(self, run: Run) -> AbstractAsyncContextManager[None]:
        pool = self._low_priority if run.trigger.low_priority else self._main
        return pool.hold(run.principal.user_id)

    async def wait_for_turn_to_post(self, channel: str) -> None:
        """Space out the answers that low-priority runs post in one channel."""
        now = time.monotonic()
        turn_at = max(now, self._next_post_at.get(channel, now))
        self._next_post_at[channel] = turn_at + POST_PAUSE_SECONDS
        await asyncio.sleep(turn_at - now)
