"""Finds the mentions and DMs that were sent while Ram was not listening."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from ram.agent.messages import Json
from ram.logs import log
from ram.slack.api import Refused
from ram.slack.intake import Intake
from ram.slack.posts import SPOKEN, parse
from ram.slack.team import kind_of
from ram.slack.workspace import Workspace
from ram.store import state, threads

MARK_SECONDS = 30
OVERLAP_SECONDS = 60  # a dead socket looks alive for a while, and a repeat costs nothing
HEAD_START_SECONDS = 1  # for the events that Slack sends again by itself
ROOTS_READ = 200  # at least so many of a channel's messages are checked for new replies
KNOWN_THREADS, KNOWN_DAYS = 100, 14  # and so many of Ram's own threads, however old their first message


class CatchUp:
    def __init__(self, slack: Workspace, intake: Intake) -> None:
        self._slack = slack
        self._intake = intake
        self._gap = asyncio.Event()
        self._gap.set()

    def missed_events(self) -> None:
        self._slack.recent.forget()
        self._gap.set()

    async def run(self, is_listening: Callable[[], bool]) -> None:
        db = self._slack.db
        if not (heard := await db.read(state.get, state.SLACK, "heard")):
            heard = {"from": time.time(), "until": time.time()}  # on the first start nothing was missed
            self._gap.clear()
            await db.write(state.put, state.SLACK, "heard", heard)
        while True:
            now = time.time()
            if self._gap.is_set():
                await asyncio.sleep(HEAD_START_SECONDS)
                self._gap.clear()
                hours = self._slack.config.get().catch_up_hours
                try:
                    if hours:
                        await self._scan(
                            max(heard["from"], heard["until"] - OVERLAP_SECONDS, now - 3600 * hours)
                        )
                except BaseException:
                    self._gap.set()
                    raise
            if is_listening() and not self._gap.is_set():
                heard["until"] = now
                await db.write(state.put, state.SLACK, "heard", heard)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._gap.wait(), MARK_SECONDS)

    async def _scan(self, since: float) -> None:
        known: dict[str, set[str]] = {}
        for row in await self._slack.db.read(threads.recent, since - KNOWN_DAYS * 86400, KNOWN_THREADS):
            known.setdefault(row.channel, set()).add(row.thread_ts)
        oldest, unchecked = f"{since:.6f}", []
        for channel in dict.fromkeys([*known, *await self._channels()]):
            try:
                roots = await self._scan_channel(channel, oldest, known.get(channel, set()))
                unchecked += [(ts, channel) for ts in roots]
            except Refused as error:
                log.warning("channel not checked for missed messages", channel=channel, reason=error.code)
        for ts, channel in sorted(unchecked, reverse=True):  # last, as each costs a call
            await self._scan_thread(channel, ts, oldest)

    async def _channels(self) -> list[str]:
        found = []
        kinds = "public_channel,private_channel,mpim,im"
        with contextlib.suppress(Refused):  # without the scopes, the channels that Ram knows have to do
            async for channel in self._slack.api.pages(
                "users.conversations", "channels", types=kinds, limit=200, exclude_archived="true"
            ):
                self._slack.team.saw_channel(channel["id"], kind_of(channel))
                found.append(channel["id"])
        return found

    async def _scan_channel(self, channel: str, since: str, known: set[str]) -> set[str]:
        """Returns the threads that may hold a missed reply."""
        api, roots = self._slack.api, []
        await self._leave_room("conversations.history")
        async for message in api.pages(
            "conversations.history", "messages", channel=channel, limit=ROOTS_READ
        ):
            roots.append(message)
            if message["ts"] <= since and len(roots) >= ROOTS_READ:
                break
        await self._take(channel, roots, since)
        threaded = {root["ts"]: root for root in roots if root.get("latest_reply")}
        active = [ts for ts, root in threaded.items() if root["latest_reply"] > since]
        # A thread needs no call if Slack counts just the replies that Ram took or wrote itself.
        seen = await self._slack.db.read(threads.replies_on_record, channel, active)
        return known - threaded.keys() | {
            ts
            for ts in active
            if threaded[ts]["latest_reply"] not in seen[ts]
            or threaded[ts].get("reply_count") != len(seen[ts])
        }

    async def _scan_thread(self, channel: str, ts: str, since: str) -> None:
        await self._leave_room("conversations.replies")
        with contextlib.suppress(Refused):  # the thread may have been deleted
            pages = self._slack.api.pages(
                "conversations.replies", "messages", channel=channel, ts=ts, oldest=since, limit=1000
            )
            await self._take(channel, [message async for message in pages], since)

    async def _take(self, channel: str, messages: list[Json], since: str) -> None:
        for message in sorted(messages, key=lambda message: message["ts"]):
            if message["ts"] > since and message.get("subtype") in SPOKEN:
                await self._intake.message(channel, message, parse(message))

    async def _leave_room(self, method: str) -> None:
        """New questions need these calls too, and come first."""
        while not self._slack.api.limit(method).has_spare(3):  # noqa: ASYNC110
            await asyncio.sleep(1)
