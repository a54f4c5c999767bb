"""Uses Slack's native streaming and agent status. Not every workspace has them."""

import asyncio
from collections.abc import Mapping

from ram.agent.messages import Json
from ram.slack.client.api import OutcomeUnknown, RateLimited, SlackClient, SlackError
from ram.slack.formatting.blocks import LIVE, MessageDraft
from ram.slack.formatting.markdown import MAX_BYTES
from ram.slack.sending.posting import ThreadPoster, log_refusal

START, APPEND, STOP = "chat.startStream", "chat.appendStream", "chat.stopStream"
STATUS = "agents.sessions.setStatus"
MAX_SECONDS = 240  # Slack ends a stream after about five minutes
TASK_BYTES = 100  # what a task card costs beside its title
NOT_IN_WORKSPACE = {
    "feature_disabled",
    "feature_not_enabled",
    "missing_scope",
    "not_allowed_token_type",
    "unknown_method",
}
NOT_IN_CHANNEL = {"channel_type_not_supported", "not_authorized"}

Tasks = Mapping[int, tuple[str, str]]  # title and status, by step


def can_stream(poster: ThreadPoster) -> bool:
    """Whether a stream may start here now, with room in the rate limit to end it too."""
    starts, stops = poster.api.limit(START), poster.api.limit(STOP)
    return not starts.is_absent(poster.channel) and starts.has_spare() and stops.has_spare()


async def probe_streaming(api: SlackClient) -> None:
    """Find out whether the workspace lacks streams. The call names no channel, so it can post nothing."""
    try:
        await api.call(START)
    except SlackError as error:
        if error.code in NOT_IN_WORKSPACE:
            api.limit(START).mark_absent()


class NativeStream:
    """A streamed message, which can only be appended to. Once `fits` is False, Ram edits it instead."""

    def __init__(self, poster: ThreadPoster, recipient: Json) -> None:
        self.ts = ""
        self.is_open = False
        self.is_lost = (
            False  # the outcome of the start is unknown, and only a search of the thread can find it
        )
        self.started_at = 0.0  # on the event loop's clock
        self._poster = poster
        self._recipient = recipient
        self._text = ""
        self._tasks: dict[int, tuple[str, str]] = {}
        self._bytes = 0

    def fits(self, text: str, tasks: Tasks) -> bool:
        if self.is_open and asyncio.get_running_loop().time() - self.started_at > MAX_SECONDS:
            return False
        if not self._tasks.keys() <= tasks.keys():  # A stream cannot take a card away.
            return False
        return text.startswith(self._text) and self._bytes + _size(self._chunks(text, tasks)) <= MAX_BYTES

    def has_task(self, step_id: int) -> bool:
        return step_id in self._tasks

    def can_become(self, draft: MessageDraft) -> bool:
        """Whether the stream shows the beginning of this message and nothing else."""
        return not (self._tasks or draft.extra) and self.fits(draft.markdown, {})

    async def show(self, text: str, tasks: Tasks) -> None:
        """Start or extend the stream. Only after `RateLimited` is it safe to try again."""
        tasks = dict(tasks)
        if not (chunks := self._chunks(text, tasks)):
            return
        if self.is_open:
            await self._call(APPEND, ts=self.ts, chunks=chunks)
        else:
            started = await self._call(
                START, thread_ts=self._poster.thread_ts, chunks=chunks, **self._recipient
            )
            self.ts, self.is_open, self.started_at = started["ts"], True, asyncio.get_running_loop().time()
        self._text, self._tasks, self._bytes = text, tasks, self._bytes + _size(chunks)

    def ending(self, draft: MessageDraft | None) -> Json:
        """The arguments that end the stream: as this message, or else marked as unfinished."""
        end, chunks = (draft, self._chunks(draft.markdown, {})) if draft else (MessageDraft(LIVE, ""), None)
        return {"ts": self.ts, "chunks": chunks or None, "blocks": end.tail, "metadata": end.metadata}

    async def stop(self, draft: MessageDraft | None) -> bool:
        """Make one try at ending the stream, so that an answer never waits for this call's rate limit."""
        try:
            await self._call(STOP, **self.ending(draft))
        except SlackError:
            return False
        self.is_open = False
        return True

    async def abandon(self, session_status: str) -> bool:
        """End the stream, even if that takes a while. False if Slack had ended it already."""
        was_open = await self._poster.abandon_stream(self.ts, session_status)
        self.is_open = False
        return was_open

    async def _call(self, method: str, **arguments: object) -> Json:
        try:
            return await self._poster.api.call(method, channel=self._poster.channel, **arguments)
        except SlackError as error:
            self.is_lost |= method == START and isinstance(error, OutcomeUnknown)
            _note_failure(self._poster, method, error, feature=START)
            raise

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


async def set_status(poster: ThreadPoster, status: str) -> None:
    """Set the thread's agent status. A failure is only logged.

    "processing" is tried once. Other statuses are retried, so that a thread does not look busy for ever.
    """
    if poster.api.limit(STATUS).is_absent(poster.channel) or not poster.thread_ts:
        return
    arguments: Json = {"channel_id": poster.channel, "thread_ts": poster.thread_ts, "status": status}
    try:
        if status == "processing":
            await poster.api.call(STATUS, **arguments)
        else:
            await poster.api.persistently(STATUS, tries=5, **arguments)
    except SlackError as error:
        _note_failure(poster, STATUS, error, feature=STATUS)


def _note_failure(poster: ThreadPoster, method: str, error: SlackError, feature: str) -> None:
    """Log the failure, and remember where the feature is missing, so that it is not tried for each run."""
    if not isinstance(error, RateLimited):
        log_refusal(method, poster.channel, error)
    if error.code in NOT_IN_WORKSPACE:
        poster.api.limit(feature).mark_absent()
    elif error.code in NOT_IN_CHANNEL:
        poster.api.limit(feature).mark_absent(poster.channel)
