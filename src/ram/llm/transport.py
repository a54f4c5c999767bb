"""Sends one request to a provider and feeds the reply to a reader. Runs and coding jobs both use it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from functools import partial

import aiohttp
import httpx2

from ram.i18n import N_, _
from ram.llm import sdks
from ram.llm.catalog import ModelSpec, Provider
from ram.llm.config import Api, ModelConfig
from ram.llm.errors import AttemptError, from_status
from ram.llm.http import LINGERS, http_client
from ram.llm.reader import ReplyReader

HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "ram-agent"}
SILENCE_CHECKS = 4
CHECK_CERTIFICATE = N_(
    "If the server has a private CA, an admin should name its certificate in SSL_CERT_FILE."
)

OnChunk = Callable[[httpx2.Response, bytes], Awaitable[None]]


class Transport:
    """One provider's connections. Bodies pass through the SDK as bytes, which saves its parsing."""

    def __init__(self, provider: Provider) -> None:
        login = {"Authorization": f"Bearer {provider.key}"} if provider.key else {}
        self._connect = partial(http_client, provider.endpoint, HEADERS | login)
        self._http = self._connect()
        self._requests = 0
        self._is_closed = False
        self._clients: dict[Api, tuple[sdks.Sdk, sdks.Client]] = {}

    async def stream(
        self,
        spec: ModelSpec,
        body: bytes,
        reader: ReplyReader,
        deadline: float,
        on_chunk: OnChunk | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """Feed the response to `reader` until either ends. `on_chunk` gets each chunk before the reader.

        `deadline` is a value of `time.monotonic`. `headers` may name Anthropic's API version and betas.
        Raises AttemptError.
        """
        sdk = self._clients[spec.api][0] if spec.api in self._clients else await sdks.load(spec.api)
        try:
            async with self._client(spec, sdk) as client, _time_limits(spec.config, reader, deadline):
                response = await sdks.post(client, spec.url, body, headers)
                async with aclosing(response):
                    # No compression was asked for, so httpx2's decoders can be skipped.
                    assert isinstance(response.stream, httpx2.AsyncByteStream)
                    async for chunk in response.stream:
                        if on_chunk:
                            await on_chunk(response, chunk)
                        reader.feed(chunk)
                        if reader.is_cut_off or (reader.done and LINGERS in response.extensions):
                            break
            reader.end()
        except sdk.status_error as error:
            raise from_status(error.status_code, error.response.text, error.response.headers) from None
        except aiohttp.ClientHttpProxyError as error:
            raise AttemptError("outage", _("the proxy answered HTTP {status}", status=error.status)) from None
        except (aiohttp.ClientError, httpx2.HTTPError, sdk.connection_error, OSError) as error:
            cause = error.__cause__ or error
            fix = CHECK_CERTIFICATE if "CERTIFICATE_VERIFY_FAILED" in str(cause) else ""
            detail = _("the connection failed: {error}", error=str(cause) or type(cause).__name__)
            raise AttemptError("outage", detail, fix=fix) from None

    async def close(self) -> None:
        """Close the connections once no request is under way.

        A run that still has this transport may go on: each later request opens and closes a connection.
        """
        self._is_closed = True
        if not self._requests:
            await self._http.aclose()

    @asynccontextmanager
    async def _client(self, spec: ModelSpec, sdk: sdks.Sdk) -> AsyncIterator["sdks.Client"]:
        if self._http.is_closed:
            self._http, self._clients = self._connect(), {}
        if spec.api not in self._clients:
            self._clients[spec.api] = sdk, sdk.client(spec.provider.endpoint, self._http)
        self._requests += 1
        try:
            yield self._clients[spec.api][1]
        finally:
            self._requests -= 1
            if self._is_closed:
                await self.close()


@asynccontextmanager
async def _time_limits(config: ModelConfig, reader: ReplyReader, deadline: float) -> AsyncIterator[None]:
    """Raise a timeout at `deadline`, or when `reader` gets no event for `silence_seconds`.

    One timer checks the progress a few times, because a timer for each chunk would cost more CPU.
    """
    loop, interval = asyncio.get_running_loop(), config.silence_seconds / SILENCE_CHECKS
    reason = _("no whole reply within {call_seconds:g} s", call_seconds=config.call_seconds)
    timer: asyncio.TimerHandle

    def check(events: int, silent_checks: int) -> None:
        nonlocal timer, reason
        silent_checks = silent_checks + 1 if reader.events == events else 0
        if silent_checks < SILENCE_CHECKS:
            timer = loop.call_later(interval, check, reader.events, silent_checks)
        elif not limit.expired():
            reason = _("it sent nothing for {silence_seconds:g} s", silence_seconds=config.silence_seconds)
            limit.reschedule(0)

    timer = loop.call_later(interval, check, 0, 0)
    try:
        async with asyncio.timeout(deadline - time.monotonic()) as limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        raise AttemptError("timeout", reason) from None
    finally:
        timer.cancel()
