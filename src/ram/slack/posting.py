"""Posting exactly once. Slack has no idempotency key, so Ram looks for its marker when in doubt."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from ram.agent.messages import Json
from ram.slack import files
from ram.slack.api import Api, Refused, SlackError, Unsure, backoff
from ram.slack.blocks import LIVE, Draft, marker_of

CLOCK_MARGIN = 120  # seconds by which Slack's clock may be behind this machine's
GIVE_UP_SECONDS = 6 * 3600
QUIET = {"unfurl_links": False, "unfurl_media": False}  # a preview would fetch a URL that the model chose


@dataclass(frozen=True)
class Target:
    api: Api
    bot_id: str
    channel: str
    thread_ts: str | None = None

    async def post(self, draft: Draft, since: float, *, unsure: bool = False) -> str:
        """Returns the message's `ts`. With `unsure`, an earlier try may have gone through."""
        for attempt in itertools.count():
            if unsure:
                await asyncio.sleep(backoff(attempt))  # lets a post that is still on its way land
                if found := await self.keep_one(await self.own_messages(since), draft.marker):
                    return found
            try:
                posted = await self.api.patiently(
                    "chat.postMessage", **self.address, **draft.content, **QUIET
                )
            except Unsure:
                if time.time() - since > GIVE_UP_SECONDS:
                    raise
                unsure = True
                continue
            # The earlier try may have landed after the look.
            first = await self.keep_one(await self.own_messages(since), draft.marker) if unsure else None
            return first or str(posted["ts"])
        raise AssertionError

    async def share(self, name: str, content: bytes, since: float, *, unsure: bool = False) -> None:
        """A file's message can carry no marker, so it is known by its name, size and time."""
        for attempt in itertools.count():
            if unsure:
                await asyncio.sleep(backoff(attempt + 1))
                shared = (
                    f
                    for m in await self.own_messages(since)
                    if float(m["ts"]) > since - 2
                    for f in m.get("files") or ()
                )
                if any((file.get("name"), file.get("size")) == (name, len(content)) for file in shared):
                    return
            try:
                listing = orjson.dumps(
                    [{"id": await files.upload(self.api, name, content), "title": name}]
                ).decode()
                where = {"channel_id": self.channel, "thread_ts": self.thread_ts}
                await self.api.patiently("files.completeUploadExternal", files=listing, **where)
                return
            except Unsure:
                if attempt == 8:
                    raise
                unsure = True

    @property
    def address(self) -> Json:
        return {"channel": self.channel, "thread_ts": self.thread_ts}

    async def own_messages(self, since: float) -> list[Json]:
        """Oldest first. Where Slack will not let Ram read, nothing can be found."""
        method = "conversations.replies" if self.thread_ts else "conversations.history"
        oldest = f"{since - CLOCK_MARGIN:.6f}"
        query = {
            "channel": self.channel,
            "ts": self.thread_ts,
            "oldest": oldest,
            "include_all_metadata": "true",
        }
        try:
            pages = self.api.pages(method, "messages", tries=None, limit=500, **query)
            found = {m["ts"]: m async for m in pages if m.get("bot_id") == self.bot_id and m["ts"] > oldest}
        except Refused:
            return []
        return [found[ts] for ts in sorted(found)]

    async def keep_one(self, own: Sequence[Json], marker: str) -> str | None:
        """Of several copies the first stays, whoever does the tidying."""
        copies = [str(message["ts"]) for message in own if marker_of(message) == marker]
        for ts in copies[1:]:
            await self.delete(ts)
        return copies[0] if copies else None

    async def clear_unfinished(self, own: Sequence[Json]) -> None:
        for message in own:
            if (
                (marker := marker_of(message)) is None
                and not message.get("files")
                and message["ts"] != self.thread_ts
            ):
                await self.end_stream(message["ts"])  # only a stream starts without a marker
                await self.delete(message["ts"])
            elif marker == LIVE:
                await self.delete(message["ts"])

    async def end_stream(self, ts: str) -> None:
        with contextlib.suppress(SlackError):  # it may have ended by itself
            await self.api.persistently("chat.stopStream", tries=3, channel=self.channel, ts=ts)

    async def delete(self, ts: str) -> None:
        with contextlib.suppress(Refused):  # it may be gone already
            await self.api.persistently("chat.delete", channel=self.channel, ts=ts)
