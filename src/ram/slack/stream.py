"""Slack's native stream and agent status, which not every workspace has."""

import contextlib
import time
from collections.abc import Mapping

from ram.agent.messages import Json
from ram.slack.api import Refused, SlackError, Throttled
from ram.slack.blocks import Draft
from ram.slack.markdown import MAX_BYTES
from ram.slack.posting import Target

START, APPEND, STATUS = "chat.startStream", "chat.appendStream", "agents.sessions.setStatus"
MAX_SECONDS = 240  # Slack ends a stream after about five minutes
TASK_BYTES = 100  # what a task card costs beside its title
ABSENT = {"feature_disabled", "not_authorized", "unknown_method", "missing_scope", "not_allowed_token_type"}

Tasks = Mapping[int, tuple[str, str]]  # title and status, by step


class Stream:
    """Can only grow. When that is no longer enough, `fits` says so and edits take over."""

    def __init__(self, target: Target, recipient: Json) -> None:
        self.ts = ""
        self._target = target
        self._recipient = recipient
        self._text = ""
        self._tasks: dict[int, tuple[str, str]] = {}
        self._bytes = 0
        self._broken = False
        self._started_at = time.monotonic()

    def fits(self, text: str, tasks: Tasks) -> bool:
        if (
            self._broken
            or not text.startswith(self._text)
            or time.monotonic() - self._started_at > MAX_SECONDS
        ):
            return False
        return self._bytes + _size(self._chunks(text, tasks)) <= MAX_BYTES

    async def show(self, text: str, tasks: Tasks) -> None:
        api, tasks = self._target.api, dict(tasks)
        if not (chunks := self._chunks(text, tasks)):
            return
        try:
            if self.ts:
                await api.call(APPEND, channel=self._target.channel, ts=self.ts, chunks=chunks)
            else:
                self.ts = (await api.call(START, **self._target.address, **self._recipient, chunks=chunks))[
                    "ts"
                ]
        except SlackError as error:
            self._broken = not isinstance(error, Throttled)  # a repeated append would repeat its text
            if error.code in ABSENT:
                api.limit(START).mark_absent()
            raise
        self._text, self._tasks, self._bytes = text, tasks, self._bytes + _size(chunks)

    async def complete(self, draft: Draft) -> bool:
        """End it as this message, if what it shows is the beginning of that and nothing else."""
        if self._tasks or draft.extra or not self.fits(draft.markdown, {}):
            return False
        end = {
            "chunks": self._chunks(draft.markdown, {}) or None,
            "blocks": draft.tail,
            "metadata": draft.metadata,
        }
        try:
            await self._target.api.patiently(
                "chat.stopStream", channel=self._target.channel, ts=self.ts, **end
            )
        except SlackError:
            return False
        return True

    def _chunks(self, text: str, tasks: Tasks) -> list[Json]:
        rest = text[len(self._text) :]
        return [{"type": "markdown_text", "text": rest}] * bool(rest) + [
            {"type": "task_update", "id": str(step_id), "title": title, "status": status}
            for step_id, (title, status) in tasks.items()
            if self._tasks.get(step_id) != (title, status)
        ]


def _size(chunks: list[Json]) -> int:
    return sum(
        len(c["text"].encode()) if "text" in c else TASK_BYTES + len(c["title"].encode()) for c in chunks
    )


async def set_status(target: Target, status: str) -> None:
    """Never fails a run. "processing" is tried once; what clears it is tried harder."""
    limit = target.api.limit(STATUS)
    if limit.absent or not target.thread_ts:
        return
    arguments: Json = {"channel_id": target.channel, "thread_ts": target.thread_ts, "status": status}
    with contextlib.suppress(SlackError):
        try:
            if status == "processing":
                await target.api.call(STATUS, **arguments)
            else:
                await target.api.persistently(STATUS, tries=5, **arguments)
        except Refused as error:
            if error.code in ABSENT:
                limit.mark_absent()
