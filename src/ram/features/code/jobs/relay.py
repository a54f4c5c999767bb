"""Relays a coding CLI's model calls. It adds the key, sets the model, and traces and limits the calls."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from math import ceil
from pathlib import Path

import httpx2
from aiohttp import web

from ram.budgets import over_budget
from ram.features.code.jobs.queries import Job
from ram.features.code.jobs.relay_filter import filter_headers, filter_request
from ram.features.code.projects.config import ProjectsConfig
from ram.host import Host
from ram.i18n import N_, _, english
from ram.llm.apis import READERS
from ram.llm.catalog import ModelSpec
from ram.llm.config import PATHS, Api
from ram.llm.errors import AttemptError
from ram.llm.markup import NoFilter
from ram.llm.prices import PriceList
from ram.llm.transport import Transport
from ram.secrets import redact
from ram.store import blobs, trace
from ram.store.database import Connection

MAX_BODY = 16 << 20
MAX_AT_ONCE = 4
BYTES_PER_TOKEN = 4
JSON = "application/json"
NO_PRICE = N_(
    'A daily cost budget is set, but `{model}` has no known price. An admin can give it a "price" in'
    " models.json, or cap tokens instead."
)
NO_RESPONSES = N_(
    "Codex needs the Responses API, which {host} does not offer for {model}. Use OpenCode, or set"
    " `coding.model` in config.json to a model whose provider has it."
)


class RelayedCall:
    """One request of the CLI. The reply is passed on unchanged, and also read for the trace."""

    def __init__(self, request: web.Request, api: Api) -> None:
        self.reader = READERS[api](NoFilter(), lambda _: None, None)
        self.response = web.StreamResponse()
        self.first_chunk_at: float | None = None
        self.error = ""
        self._request = request

    async def forward(self, upstream: httpx2.Response, chunk: bytes) -> None:
        with suppress(ConnectionError):  # If the CLI has disconnected, aiohttp cancels the handler.
            if not self.response.prepared:
                self.first_chunk_at = time.time()
                self.response.headers["Content-Type"] = upstream.headers.get("Content-Type", JSON)
                await self.response.prepare(self._request)
            await self.response.write(chunk)

    async def end_last_event(self) -> None:
        """Sends the blank line that ends the last event. The reader may have stopped just before it."""
        with suppress(ConnectionError):
            await self.response.write(b"\n\n")

    async def hang_up(self) -> None:
        """The reply has begun, so only a broken connection can tell the CLI that it failed."""
        await self.end_last_event()
        if self._request.transport:
            self._request.transport.close()


class Relay:
    """Serves the model's API on a socket in the sandbox, for one run of a CLI."""

    def __init__(self, host: Host, job: Job, spec: ModelSpec, api: Api, prices: PriceList) -> None:
        # This gets the reason when no further call can work, so that the job ends and the CLI stops retrying.
        self.halted: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._host, self._job, self._spec, self._api, self._prices = host, job, spec, api, prices
        self._requests = self._tokens = 0
        self._stored: set[str] = set()
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)

    @asynccontextmanager
    async def serving(self, path: Path) -> AsyncIterator[None]:
        app = web.Application(client_max_size=MAX_BODY)
        app.router.add_post(f"/v1{PATHS[self._api]}", self._serve)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        async with AsyncExitStack() as stack:
            self._transport = Transport(self._spec.provider)
            stack.push_async_callback(self._transport.close)
            stack.push_async_callback(runner.cleanup)
            await web.UnixSite(runner, path).start()
            yield

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        async with self._slots:
            self._requests += 1
            if reason := await self._limit(self._requests):
                return self._halt(reason)
            try:
                raw = await request.read()
                body, parts = await asyncio.to_thread(filter_request, raw, self._spec, self._api)
            except (ValueError, TypeError, AttributeError, RecursionError) as error:
                return _error(400, str(error))
            call_id = await self._begin(parts)
            call = RelayedCall(request, self._api)
            try:
                deadline = time.monotonic() + self._spec.config.call_seconds
                spec = replace(self._spec, api=self._api)
                headers = filter_headers(request.headers)
                await self._transport.stream(spec, body, call.reader, deadline, call.forward, headers)
                await call.end_last_event()
                return call.response
            except AttemptError as failure:
                return await self._fail(call, failure)
            finally:
                self._end(call_id, call, len(body))

    async def _limit(self, number: int) -> str | None:
        config, job = self._host.config.get(), self._job
        coding = config.section(ProjectsConfig).coding
        if number > coding.max_requests:
            return _(
                "It reached its cap of {cap:,} model calls. Ask me to go on, or raise `coding.max_requests`.",
                cap=coding.max_requests,
            )
        if self._tokens >= coding.max_tokens:
            return _(
                "It reached its cap of {cap:,} tokens. Ask me to go on, or raise `coding.max_tokens`.",
                cap=coding.max_tokens,
            )
        caps_cost = any(budget.cost is not None for _, budget in config.budgets)
        if caps_cost and self._prices.is_unpriced(self._spec):
            return _(NO_PRICE, model=self._spec.name)
        return await self._host.db.read(over_budget, config.budgets, job.user_id, job.channel)

    async def _fail(self, call: RelayedCall, failure: AttemptError) -> web.StreamResponse:
        """Pass a failure on to the CLI, and end the job if no later call can work."""
        call.error = str(failure.to_model_error(self._spec))
        response = _error(502, call.error)
        if failure.status in (404, 405, 501) and self._api != self._spec.api:
            response = self._halt(_(NO_RESPONSES, host=self._spec.provider.host, model=self._spec.name))
        elif failure.kind in ("auth", "money"):
            response = self._halt(call.error)
        elif failure.status:
            wait = {} if failure.retry_after is None else {"Retry-After": str(ceil(failure.retry_after))}
            response = web.json_response(text=redact(failure.body), status=failure.status, headers=wait)
        if not call.response.prepared:
            return response
        await call.hang_up()
        return call.response

    def _halt(self, reason: str) -> web.Response:
        if not self.halted.done():
            self.halted.set_result(reason)
        return _error(400, reason)

    async def _begin(self, parts: list[bytes]) -> int:
        digests = [blobs.sha(part) for part in parts]
        new = [part for digest, part in zip(digests, parts, strict=True) if digest not in self._stored]
        columns = {"model": self._spec.name, "api": self._api, "request": {"parts": digests}}
        call_id = await self._host.db.write(_begin, self._job, new, started_at=time.time(), **columns)
        self._stored.update(digests)
        return call_id

    def _end(self, call_id: int, call: RelayedCall, size: int) -> None:
        """Record the call. A reply that broke off, or that reports no usage, is charged by an estimate."""
        reader = call.reader
        text = "\n".join([reader.markup.text, *(f"{c.name} {c.arguments}" for c in reader.calls())]).strip()
        estimate = {"input_tokens": size // BYTES_PER_TOKEN, "output_tokens": len(text) // BYTES_PER_TOKEN}
        refused = call.error and not call.first_chunk_at
        usage = self._prices.usage(self._spec, reader.usage or ({} if refused else estimate))
        self._tokens += usage.input + usage.output
        error = english(call.error) or ("" if reader.finish or reader.done else "The reply was cut off.")
        finish = "" if error else reader.finish or "stop"
        columns = {"reply": text, "finish": finish, "error": error, "first_token_at": call.first_chunk_at}
        self._host.db.write(trace.end_llm_call, self._job.run_id, call_id, usage, step=False, **columns)


def _begin(conn: Connection, job: Job, parts: list[bytes], /, **columns: object) -> int:
    for part in parts:
        blobs.put(conn, part)
    return trace.begin_llm_call(conn, job.run_id, purpose="relay", parent_id=job.step_id, **columns)


def _error(status: int, message: str) -> web.Response:
    error = {"message": redact(english(message)), "type": "relay_error"}
    return web.json_response({"type": "error", "error": error}, status=status)
