"""Whether this process still has Slack and its database. The heartbeat tells others, and tests both."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from importlib.metadata import version

from ram.host import Host
from ram.logs import log
from ram.slack.api import Api, SlackError
from ram.store import nodes
from ram.store.database import UNAVAILABLE

STALE_SECONDS = 4 * nodes.HEARTBEAT_SECONDS
PROBE_SECONDS = 10


class Health:
    def __init__(
        self, host: Host, api: Api, is_listening: Callable[[], bool], active_runs: Callable[[], int]
    ) -> None:
        self._host = host
        self._api = api
        self._is_listening = is_listening
        self._active_runs = active_runs
        self._started_at = time.time()
        self._written_at: float | None = time.monotonic()
        transport = "socket" if host.settings.slack_app_token else "http"
        self._about = {"version": version("ram-agent"), "transport": transport}

    def slack(self) -> bool:
        return self._is_listening() and self._api.reachable

    @property
    def database(self) -> bool:
        return self._written_at is not None and time.monotonic() - self._written_at < STALE_SECONDS

    async def beat(self) -> None:
        status = self._about | {
            "slack": self.slack(),
            "active_runs": self._active_runs(),
            "tasks": len(asyncio.all_tasks()),
        }
        try:
            await self._host.db.write_urgently(
                lambda conn: nodes.beat(conn, self._host.node_id, self._started_at, status)
            )
            self._written_at = time.monotonic()
        except UNAVAILABLE as error:
            if self._written_at is not None:
                log.error("the database takes no writes, so new events are refused", reason=error)
            self._written_at = None

    async def keep_beating(self) -> None:
        while True:
            await self.beat()
            await asyncio.sleep(nodes.HEARTBEAT_SECONDS)

    async def keep_probing(self) -> None:
        """Without traffic, nothing else would notice that Slack is back."""
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            if not self._api.reachable:
                with contextlib.suppress(SlackError):
                    await self._api.call("auth.test")

    async def leave(self) -> None:
        with contextlib.suppress(*UNAVAILABLE):
            await self._host.db.write(nodes.leave, self._host.node_id)
