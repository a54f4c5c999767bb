"""Posts each message exactly once.

Slack has no idempotency key, so when the outcome of a post is unknown, Ram looks for the post's marker.
"""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import orjson

from ram.agent.messages import Json
from ram.i18n import _
from ram.logs import log
from ram.slack.client import files
from ram.slack.client.api import TOKEN_CODES, CallRefused, OutcomeUnknown, SlackClient, SlackError, backoff
from ram.slack.formatting.blocks import LIVE, MessageDraft, marker_of

T = TypeVar("T")
PAGE_SIZE = 500
SEARCH_MARGIN_SECONDS = 3600  # this allows for a corrected clock, and for two crashes in a row
GIVE_UP_SECONDS = 6 * 3600
UPLOAD_TRIES = 9
QUIET = {"unfurl_links": False, "unfurl_media": False}  # a preview would fetch a URL that the model chose
# These errors are about the token or the app. The same message goes through once an admin has fixed that.
APP_ERRORS = TOKEN_CODES | {
    "access_denied",
    "accesslimited",
    "app_access_restricted",
    "ekm_access_denied",
    "enterprise_is_restricted",
    "message_limit_exceeded",
    "not_allowed_token_type",
    "org_login_required",
    "team_access_not_granted",
    "team_added_to_org",
    "two_factor_setup_required",
}


async def when_authorized(call: Callable[[], Awaitable[T]], *also: str) -> T:
    """Repeat a call while Slack refuses the app or its token, so that the message is not lost."""
    for attempt in itertools.count():
        try:
            return await call()
        except CallRefused as error:
            if error.code not in APP_ERRORS and error.code not in also:
                raise
            if not attempt:
                fix = "Run `ram doctor slack`. The message is kept, and is sent once Slack accepts the app."
                log.error("Slack refuses the app", reason=error.code, fix=fix)
            await asyncio.sleep(backoff(attempt))
    raise AssertionError


def log_refusal(method: str, channel: str, error: SlackError) -> None:
    log.warning("Slack did not take a call", method=method, channel=channel, reason=error.code)


@dataclass(frozen=True)
class ThreadPoster:
    """Posts, edits and deletes messages in a thread or, without `thread_ts`, in the channel itself."""

    api: SlackClient
    bot_id: str
    channel: str
    thread_ts: str | None = None

    @property
    def address(self) -> Json:
        return {"channel": self.channel, "thread_ts": self.thread_ts}

    async def post(self, draft: MessageDraft, since: float, *, unsure: bool = False) -> str:
        """Post the message and return its `ts`. `unsure` means that an earlier try may have succeeded."""
        send = partial(
            self.api.call_rate_limited, "chat.postMessage", **self.address, **draft.content, **QUIET
        )
        give_up_at = time.monotonic() + GIVE_UP_SECONDS
        for attempt in itertools.count():
            if unsure:
                await asyncio.sleep(backoff(attempt))  # an earlier post may still be on its way to Slack
                if found := await self.keep_one(await self.own_messages(since), draft.marker):
                    return found
            try:
                # Without the scope for posting, Ram cannot even report the error, so it waits.
                posted = await when_authorized(send, "missing_scope")
            except OutcomeUnknown:
                if time.monotonic() > give_up_at:
                    raise
                unsure = True
                continue
            # The earlier try may have arrived after the search.
            first = await self.keep_one(await self.own_messages(since), draft.marker) if unsure else None
            return first or str(posted["ts"])
        raise AssertionError

    async def share(self, name: str, content: bytes, *, earlier: int = 0, unsure: bool = False) -> None:
        """Upload a file to the thread, which already holds `earlier` files of this name.

        A file's message cannot carry a marker, so Ram counts the files to learn whether it arrived.
        """
        for attempt in range(1, UPLOAD_TRIES + 1):
            if unsure:
                await asyncio.sleep(backoff(attempt))
                shared = [file for m in await self.own_messages(0) for file in m.get("files") or ()]
                sizes = [file.get("size") for file in shared if name in (file.get("name"), file.get("title"))]
                if len(content) in sizes[earlier:]:
                    return
            try:
                await when_authorized(partial(self.upload, name, content))
                return
            except OutcomeUnknown:
                if attempt == UPLOAD_TRIES:
                    raise
                unsure = True

    async def upload(self, name: str, content: bytes) -> None:
        """Make one try at sharing a file."""
        listing = orjson.dumps([{"id": await files.upload(self.api, name, content), "title": name}]).decode()
        await self.api.call_rate_limited(
            "files.completeUploadExternal", files=listing, channel_id=self.channel, thread_ts=self.thread_ts
        )

    async def own_messages(self, since: float, is_stray: Callable[[Json], bool] | None = None) -> list[Json]:
        """Return Ram's messages here, oldest first, including all since the local time `since`.

        This machine's clock may be wrong, so it gives only the length of the period to search. The period
        ends at the newest message, by Slack's own timestamp.

        Slack shows a reply to a deleted thread in the channel. `is_stray` picks this thread's messages there.
        """
        seconds = max(0, time.time() - since) + SEARCH_MARGIN_SECONDS
        method = "conversations.replies" if self.thread_ts else "conversations.history"
        try:
            return await when_authorized(partial(self._read_back, method, seconds))
        except CallRefused as error:
            if error.code == "thread_not_found" and is_stray:
                return list(filter(is_stray, await replace(self, thread_ts=None).own_messages(since)))
            log_refusal(method, self.channel, error)  # Ram may not read here, so it cannot find its messages.
            return []

    async def _read_back(self, method: str, seconds: float) -> list[Json]:
        query: Json = {"channel": self.channel, "ts": self.thread_ts, "include_all_metadata": "true"}
        own: dict[str, Json] = {}
        count, newest = 0, 0.0
        async for message in self.api.pages(method, "messages", tries=None, limit=PAGE_SIZE, **query):
            count, newest = count + 1, max(newest, float(message["ts"]))
            if message.get("bot_id") == self.bot_id:
                own[message["ts"]] = message
            # A thread is read whole. A channel comes newest first, and is read for at least one page.
            if not self.thread_ts and count >= PAGE_SIZE and float(message["ts"]) < newest - seconds:
                break
        # Skip old messages without a marker: another program may have posted them with this Slack app.
        return [m for ts, m in sorted(own.items()) if float(ts) > newest - seconds or not _is_unmarked(m)]

    async def keep_one(self, own: Sequence[Json], marker: str) -> str | None:
        """Delete all copies of a message but the first, and return that one's `ts`."""
        copies = [str(message["ts"]) for message in own if marker_of(message) == marker]
        for ts in copies[1:]:
            await self.delete(ts)
        return copies[0] if copies else None

    async def clear_unfinished(self, own: Sequence[Json]) -> None:
        """Delete the live messages and streams among `own`. Only a stream starts without a marker."""
        for message in own:
            if _is_unmarked(message) and message["ts"] != self.thread_ts:
                await self.abandon_stream(message["ts"])
                await self.delete(message["ts"])
            elif marker_of(message) == LIVE:
                await self.delete(message["ts"])

    async def abandon_stream(self, ts: str, session_status: str = "active") -> bool:
        """End a stream that will not become an answer. Return False on failure, as when it has expired.

        The message is marked as unfinished, so that its partial text never looks like an answer.
        """
        end: Json = {"blocks": MessageDraft(LIVE, "", _("Working…")).tail, "session_status": session_status}
        try:
            await self.api.persistently("chat.stopStream", tries=3, channel=self.channel, ts=ts, **end)
        except SlackError as error:
            log_refusal("chat.stopStream", self.channel, error)
            return False
        return True

    async def edit(self, ts: str, draft: MessageDraft) -> bool:
        """Edit a message. Return False if Slack refuses, as it does when someone has deleted it."""
        return await self._change("chat.update", ts, **draft.content)

    async def delete(self, ts: str) -> None:
        await self._change("chat.delete", ts)

    async def _change(self, method: str, ts: str, **arguments: Any) -> bool:
        call = partial(self.api.persistently, method, channel=self.channel, ts=ts, **arguments)
        try:
            await when_authorized(call)
        except CallRefused as error:
            log_refusal(method, self.channel, error)
            return False
        return True


def _is_unmarked(message: Json) -> bool:
    return marker_of(message) is None and not message.get("files")
