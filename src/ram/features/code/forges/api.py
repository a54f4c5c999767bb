"""The base of the code hosts' REST clients: retries, throttling and bounded replies."""

import asyncio
import base64
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import orjson

from ram import secrets
from ram.features.code.forges.forge import ForgeError, Unavailable
from ram.i18n import _

if TYPE_CHECKING:
    import httpx

ATTEMPTS = 3
TIMEOUT_SECONDS = 45  # Azure DevOps delays a throttled request by up to 30 s
LONGEST_WAIT_SECONDS = 30
MAX_BYTES = 16_000_000


@dataclass(frozen=True, slots=True)
class ApiResponse:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", errors="replace")

    @property
    def data(self) -> Any:
        """The parsed body, or None if it is not JSON."""
        try:
            return orjson.loads(self.text)
        except orjson.JSONDecodeError:
            return None


def basic(user: str, token: str) -> str:
    """Builds a Basic header. The encoded form is registered as a secret, because it reveals the token."""
    encoded = base64.b64encode(f"{user}:{token}".encode()).decode()
    secrets.register(token)
    secrets.register(encoded)
    return f"Basic {encoded}"


class ApiClient:
    """The base class of a code host's REST client."""

    service: ClassVar[str]
    url_setting: ClassVar[str]
    follow_redirects: ClassVar[bool]

    def __init__(self, headers: dict[str, str], cleanup: AsyncExitStack) -> None:
        self._headers = headers
        self._cleanup = cleanup
        self._paused_until = 0.0

    def throttled(self, reply: ApiResponse) -> bool:
        """Whether the host rejected the request without running it. Then even a write can be sent again."""
        return reply.status == 429

    def pause(self, reply: ApiResponse) -> float:
        """Seconds to wait before the next request. A successful response may also ask for a wait."""
        asked = reply.headers.get("retry-after", "")
        return int(asked) if asked.isdecimal() else 60 * self.throttled(reply)

    async def send(self, method: str, url: str, *, repeatable: bool, **options: Any) -> ApiResponse:
        """Sends a request, with retries. A write that may have succeeded is never sent again."""
        for attempt in range(ATTEMPTS):
            await self._wait_out_throttling()
            try:
                reply = await self._exchange(method, url, **options)
            except Unavailable as error:
                if not repeatable:
                    raise Unavailable(
                        _("{error} The change may have gone through, so look first.", error=error.for_people)
                    ) from None
                if attempt == ATTEMPTS - 1:
                    raise
                await asyncio.sleep(0.25 * 4**attempt)
                continue
            self._paused_until = max(self._paused_until, time.monotonic() + self.pause(reply))
            if not self.throttled(reply):
                return reply
        raise Unavailable(
            _("{service} is throttling Ram's requests. Try again in a few minutes.", service=self.service),
            429,
        )

    async def _wait_out_throttling(self) -> None:
        wait = self._paused_until - time.monotonic()
        if wait > LONGEST_WAIT_SECONDS:
            raise Unavailable(
                _(
                    "{service} is throttling Ram's requests. Try again in {wait:.0f} s.",
                    service=self.service,
                    wait=wait,
                ),
                429,
            )
        if wait > 0:
            await asyncio.sleep(wait)

    async def _exchange(
        self, method: str, url: str, *, limit: int = MAX_BYTES, tail: bool = False, **options: Any
    ) -> ApiResponse:
        """Sends one request. A reply over `limit` bytes is an error, unless `tail` asks for its end."""
        import httpx

        body = bytearray()
        try:
            async with self._client.stream(method, url, **options) as response:
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > limit and not tail:
                        raise ForgeError(f"{self.service} sent more than {limit:,} bytes. Ask for less.", 413)
                    del body[:-limit]
        except httpx.RequestError as error:
            raise Unavailable(
                _(
                    "{service} did not answer ({reason}). If that lasts, check {setting} and the network.",
                    service=self.service,
                    reason=str(error) or type(error).__name__,
                    setting=self.url_setting,
                )
            ) from None
        if (status := response.status_code) >= 500:
            raise Unavailable(
                _(
                    "{service} failed with HTTP {status}. Try again later.",
                    service=self.service,
                    status=status,
                ),
                status,
            )
        return ApiResponse(status, response.headers, bytes(body))

    @cached_property
    def _client(self) -> "httpx.AsyncClient":
        from ram.net import http_client

        client = http_client(
            headers=self._headers, timeout=TIMEOUT_SECONDS, follow_redirects=self.follow_redirects
        )
        self._cleanup.push_async_callback(client.aclose)
        return client
