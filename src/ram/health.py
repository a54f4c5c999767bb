"""Tracks whether this process can reach Slack and its database, for `/api/health` and the heartbeat."""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from importlib.metadata import version

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from ram import disk
from ram.host import Host
from ram.logs import log
from ram.slack.client.api import SlackClient, SlackError
from ram.store import nodes
from ram.store.damage import is_damage
from ram.store.database import UNAVAILABLE
from ram.wording import DAMAGED

STALE_SECONDS = 4 * nodes.HEARTBEAT_SECONDS
PROBE_SECONDS = 10
CHECK_SECONDS = 86400
FORGET_NODE_SECONDS = 3600
REFUSAL_SECONDS = 600  # a file that was refused for lack of disk space is reported for this long
NO_WRITES = "The database takes no writes. Ram's log has the reason."


class Report(BaseModel):
    status: str
    slack: bool
    database: bool
    problem: str = ""  # with the database or the disk


class Health:
    """The heartbeat is a row of `node`. The dashboard and other replicas read it, and it tests writing."""

    def __init__(
        self, host: Host, api: SlackClient, is_listening: Callable[[], bool], active_runs: Callable[[], int]
    ) -> None:
        self._host = host
        self._api = api
        self._is_listening = is_listening
        self._active_runs = active_runs
        self._started_at = time.time()
        self._written_at: float | None = time.monotonic()
        self._folder = host.db.file.parent if host.db.file else host.data_folder
        self._ballast = disk.Ballast(self._folder)
        self._logged_damage = False
        transport = "socket" if host.settings.slack_app_token else "http"
        self._about = {"version": version("ram-agent"), "transport": transport}

    def slack(self) -> bool:
        return self._is_listening() and self._api.reachable

    @property
    def database(self) -> bool:
        return not self.failure()

    def failure(self) -> str:
        """Say why Ram cannot store its work, now or soon. The text is empty if all is well."""
        if self._host.db.damaged:
            return DAMAGED
        if self._host.db.file and disk.free(self._folder) < disk.MIN_RESERVE:
            return disk.shortage(self._folder)
        written = self._written_at is not None and time.monotonic() - self._written_at < STALE_SECONDS
        return "" if written else NO_WRITES

    def warning(self) -> str:
        """Say so if Ram can answer, but has no disk space for files."""
        refused = time.time() - self._host.files.refused_at < REFUSAL_SECONDS
        folder = self._host.data_folder
        return disk.shortage(folder) if refused or disk.spare(folder) < 0 else ""

    def router(self) -> APIRouter:
        router = APIRouter()
        # The schema is given directly. A response model makes FastAPI import pydantic.v1, which takes 2 MB.
        body = {"content": {"application/json": {"schema": Report.model_json_schema()}}}

        @router.get("/api/health", responses={200: body, 503: body})
        async def check_health() -> JSONResponse:
            """503 when the process lives but has lost Slack or its database."""
            slack, database = self.slack(), self.database
            status, problem = "ok" if slack and database else "degraded", self.failure() or self.warning()
            report = Report(status=status, slack=slack, database=database, problem=problem)
            return JSONResponse(report.model_dump(exclude_defaults=True), 200 if status == "ok" else 503)

        return router

    async def join(self) -> None:
        """Remove the rows of nodes that are gone, and write this node's first heartbeat."""
        db = self._host.db
        # On SQLite this is the only node, so every earlier one is gone.
        await db.write(nodes.forget_silent, -math.inf if db.is_sqlite else FORGET_NODE_SECONDS)
        await self.beat()

    async def beat(self) -> None:
        if self._host.db.file:
            await asyncio.to_thread(self._ballast.adjust)
        failure = self.failure()
        status = self._about | {
            "slack": self.slack(),
            "active_runs": self._active_runs(),
            "tasks": len(asyncio.all_tasks()),
            "failure": ""
            if failure == NO_WRITES
            else failure,  # If this row gets written, writes work again.
            "warning": self.warning(),
        }
        try:
            await self._host.db.write_urgently(
                lambda conn: nodes.beat(conn, self._host.node_id, self._started_at, status)
            )
            self._written_at = time.monotonic()
        except Exception as error:
            if not (isinstance(error, UNAVAILABLE) or is_damage(error)):
                raise
            if self._written_at is not None:
                log.error("the database takes no writes, so new events are refused", reason=error)
            self._written_at = None
        if self._host.db.damaged and not self._logged_damage:
            log.error(DAMAGED)
            self._logged_damage = True

    async def keep_beating(self) -> None:
        while True:
            # `join` has just written one. A second could land after the one that says Slack is connected.
            await asyncio.sleep(nodes.HEARTBEAT_SECONDS)
            await self.beat()

    async def keep_checking(self) -> None:
        while True:
            await self._host.db.check()
            await asyncio.sleep(CHECK_SECONDS)

    async def keep_probing(self) -> None:
        """Call Slack while it is unreachable. Without traffic, nothing else would notice its return."""
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            if not self._api.reachable:
                with contextlib.suppress(SlackError):
                    await self._api.call("auth.test")

    async def leave(self) -> None:
        self._ballast.close()
        with contextlib.suppress(*UNAVAILABLE):
            await self._host.db.write(nodes.leave, self._host.node_id)
