"""Asks the model, with each attempt written to the trace."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import orjson

from ram.agent.messages import Json
from ram.agent.model import Attempt, Model, ModelError, Reply, Request, Usage
from ram.i18n import english
from ram.runs.chat import Progress
from ram.runs.journal import Journal
from ram.store import blobs, trace
from ram.store.database import Connection

# A call's row is written this long after the request starts, so the write does not delay the request.
ANNOUNCE_SECONDS = 0.02


@dataclass
class _Row:
    id: int = 0  # The insert sets this.


class TracedCall:
    """Makes one model call and records its attempts. It is a step with a `window`, and else a summary.

    `check_history` runs before each retry, and raises if the request is out of date.
    """

    def __init__(
        self,
        journal: Journal,
        request: Request,
        check_history: Callable[[], Awaitable[None]],
        window: Json | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.written: list[str] = []
        self.finished = False
        self._journal = journal
        self._request = request
        self._check_history = check_history
        self._is_retry = False
        self._window = window
        self._progress = progress
        self._row = _Row()
        self._first_token_at: float | None = None
        self._announcement: asyncio.TimerHandle | None = None

    async def make(self, model: Model) -> Reply:
        try:
            reply = await model.reply(self._request, self)
        finally:
            self._cancel_announcement()
        self.finished = True
        if self._window:
            # Providers refuse a history that holds an empty message.
            seq = None if reply.message.is_empty else self._journal.add(reply.message).seq
            self._end(reply.usage, step=True, finish=reply.finish, reply_seq=seq)
        else:
            self._end(reply.usage, finish=reply.finish, reply=reply.message.text)
        return reply

    async def began(self, attempt: Attempt) -> None:
        if self._is_retry:
            await self._check_history()
        self._is_retry = True
        self._row, self._first_token_at = _Row(), None
        self._journal.record(self._insert, self._row, attempt, time.time())
        self._announcement = asyncio.get_running_loop().call_later(ANNOUNCE_SECONDS, self._journal.flush)

    def wrote(self, text: str) -> None:
        self._first_token_at = self._first_token_at or time.time()
        self.written.append(text)
        if self._progress:
            self._progress.wrote(text)

    def failed(self, error: ModelError) -> None:
        self._cancel_announcement()
        self._end(
            error.usage or Usage(), error_kind=error.kind, error=english(error), reply="".join(self.written)
        )
        self._journal.flush()
        self.written.clear()
        if self._progress:
            self._progress.attempt_failed()

    def cancelled(self, usage: Usage) -> None:
        self._end(usage, status="interrupted")

    def _cancel_announcement(self) -> None:
        if self._announcement:
            self._announcement.cancel()

    def _insert(self, conn: Connection, row: _Row, attempt: Attempt, started_at: float) -> None:
        stored: Json = {
            "options": attempt.options,
            "system": blobs.put(conn, self._request.system.encode()),
            "tools": blobs.put(conn, orjson.dumps(self._request.tools)),
        }
        if self._window:
            stored["window"] = self._window
        else:
            stored["prompt"] = blobs.put(conn, self._request.messages[0].text.encode())
        purpose = "step" if self._window else "summary"
        columns = {"model": attempt.model, "api": attempt.api, "request": stored, "started_at": started_at}
        row.id = trace.begin_llm_call(conn, self._journal.run_id, purpose=purpose, **columns)

    def _end(self, usage: Usage, **columns: Any) -> None:
        row = self._row
        self._journal.tokens += usage.input + usage.output
        columns |= {"first_token_at": self._first_token_at, "finished_at": time.time()}
        self._journal.record(
            lambda conn: trace.end_llm_call(conn, self._journal.run_id, row.id, usage, **columns)
        )
