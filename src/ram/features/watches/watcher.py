"""Hears the messages and reactions of watched channels, and fires the watches that they match."""

import asyncio
from collections import defaultdict

from ram import automations, clock
from ram.features.watches import queries
from ram.features.watches.config import WatchesConfig
from ram.features.watches.firing import WATCHES, Verdict, fire, judge
from ram.features.watches.matching import fingerprint, matches
from ram.features.watches.queries import Firing, Watch
from ram.host import Host
from ram.i18n import speaking
from ram.listening import ChannelMessage, Reaction

POLL_SECONDS = 1  # On Postgres, this is how a replica learns of a watch that another one made.


class Watcher:
    """Implements `ram.listening.ChannelListener`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._channels: set[str] = set()  # Messages in other channels then need no query.
        self._stale = asyncio.Event()
        self._loading = asyncio.Lock()
        # One message of a channel is handled at a time, so a storm never fills the database's queue.
        self._channel_locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._owner_checked_at: dict[int, float] = {}

    def listens_in(self, channel: str) -> bool:
        return channel in self._channels

    def changed(self) -> None:
        self._stale.set()

    async def load(self) -> None:
        async with self._loading:
            self._channels = await self._host.db.read(queries.channels)

    async def serve(self) -> None:
        while True:
            await (self._stale.wait() if self._host.db.is_sqlite else asyncio.sleep(POLL_SECONDS))
            self._stale.clear()
            await self.load()

    async def until_heard_everywhere(self) -> None:
        """Return once every replica listens for a watch that was just made."""
        await self.load()
        if not self._host.db.is_sqlite:
            await asyncio.sleep(2 * POLL_SECONDS)

    async def on_message(self, message: ChannelMessage) -> None:
        async with self._channel_locks[message.channel]:
            active = await self._host.db.read(queries.active_in, message.channel)
            if not (matching := [watch for watch in active if matches(watch, message)]):
                return
            if not message.from_app and await self._host.team.refusal(message.author, message.channel):
                return
            for watch in matching:
                await self._fire(watch, message, Firing(message.ts, fingerprint(message), float(message.ts)))

    async def on_reaction(self, reaction: Reaction) -> None:
        async with self._channel_locks[reaction.channel]:
            active = await self._host.db.read(queries.active_in, reaction.channel)
            if not (matching := [watch for watch in active if watch.emoji == reaction.emoji]):
                return
            if await self._host.team.refusal(reaction.user, reaction.channel):
                return
            for watch in matching:
                # The reaction asks for this very message, so without a fingerprint it is never a repeat.
                await self._fire(watch, reaction, Firing(reaction.ts, "", reaction.added_at))

    async def _fire(self, watch: Watch, cause: ChannelMessage | Reaction, new: Firing) -> None:
        """Judge the message first, because checking the owner's rights costs calls to Slack."""
        db, limits = self._host.db, self._host.config.get().section(WatchesConfig).watches
        verdict = await db.read(judge, watch, new, limits)
        if verdict == Verdict.IGNORE:
            return
        with speaking(await automations.owner_language(self._host, watch)):
            if verdict != Verdict.RUN:
                await db.write(fire, watch.id, None, new, limits)
            elif reason := await self._reason_not_to_run(watch, new):
                await db.write(automations.pause, WATCHES, watch, reason)
            elif message := await cause.fetch_message() if isinstance(cause, Reaction) else cause:
                await db.write(fire, watch.id, message, new, limits)

    async def _reason_not_to_run(self, watch: Watch, new: Firing) -> str | None:
        """A check holds for all earlier messages, so a backlog of alerts needs only one."""
        if self._owner_checked_at.get(watch.id, 0) >= new.happened_at:
            return None
        now = clock.now()
        if not (reason := await automations.reason_not_to_run(self._host, watch)):
            self._owner_checked_at[watch.id] = now
        return reason
