"""Work of several steps that people do during a fault run."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack

LOOK_SECONDS = 0.3  # between a person's looks at Slack


class Errand:
    """A subclass plays the people in `run` and the model in `next_call`, and judges in `problems`."""

    kind: str  # the word in its mentions
    every: int  # One begins for so many ordinary mentions.

    def __init__(self, ram, crowd):
        self.ram, self.slack, self.crowd = ram, ram.slack, crowd
        self.done = Counter()
        self.stack = AsyncExitStack()
        self._tasks = []
        crowd.next_call[self.kind] = self.next_call

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.stack.aclose()

    def start(self):
        self._tasks.append(asyncio.create_task(self.run(len(self._tasks))))

    @property
    def jobs(self):
        return [job for job in self.crowd.jobs.values() if job.kind == self.kind]

    @property
    def unfinished(self):
        """The numbers of those who still wait or have given up. An error of their own is raised."""
        return [str(number) for number, task in enumerate(self._tasks) if not (task.done() and task.result())]
