"""One provider's connections: the `openai` SDK's client on top of aiohttp, with raw bytes both ways."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from functools import cache
from typing import cast

import aiohttp
import httpx2
import openai
from openai._models import FinalRequestOptions

from ram.llm.catalog import Provider
from ram.llm.errors import Failure, from_status
from ram.llm.reader import Reader
from ram.net import proxy_for, ssl_context

CONNECT_SECONDS = 10
TIMEOUT = httpx2.Timeout(None, connect=CONNECT_SECONDS)
KEEP_ALIVE_SECONDS = 55  # load balancers commonly drop an idle connection after a minute
MAX_COMPLAINT = 2**16
HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "ram-agent"}
CHECK_CERTIFICATE = "If the server has a private CA, an admin should name its certificate in SSL_CERT_FILE."

_parsed = cache(httpx2.URL)


class _Client(openai.AsyncOpenAI):
    def __init__(self, endpoint: str, key: str, transport: httpx2.AsyncBaseTransport) -> None:
        http = httpx2.AsyncClient(transport=transport, trust_env=False)
        super().__init__(base_url=endpoint, api_key=key, http_client=http, max_retries=0, timeout=TIMEOUT)
        self._platform = "Unknown"  # else the first request waits for a thread that finds it out

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's own would carry the OPENAI_* variables to every provider."""
        return {**HEADERS}

    def _build_request(self, options: FinalRequestOptions, *, retries_taken: int = 0) -> httpx2.Request:
        """The SDK's own merges headers, queries and URLs for each request, and here nothing varies."""
        headers = HEADERS | {"Authorization": f"Bearer {self.api_key}"}
        extensions = {"timeout": TIMEOUT.as_dict()}
        return httpx2.Request(
            "POST",
            _parsed(options.url),
            headers=headers,
            content=cast(bytes, options.content),
            extensions=extensions,
        )

    async def send(self, url: str, body: bytes) -> httpx2.Response:
        return await self.post(url, cast_to=httpx2.Response, content=body, stream=True)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Only an error is read this way, and its start says enough."""
        size = 0
        while size < MAX_COMPLAINT and (chunk := await self._response.content.readany()):
            size += len(chunk)
            yield chunk

    async def aclose(self) -> None:
        self._response.release()


class _Aiohttp(httpx2.AsyncBaseTransport):
    """Unlike the SDK's own adapter, it hands out the response, which saves three layers a chunk."""

    def __init__(self, proxy: str | None, tls: ssl.SSLContext | bool) -> None:
        self._proxy = proxy
        self._tls = tls
        self._session: aiohttp.ClientSession | None = None

    def session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS, ssl=self._tls),
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=self._proxy,
            )
        return self._session

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {**HEADERS, "Authorization": request.headers["authorization"]}
        response = await self.session().post(
            str(request.url), data=request.content, headers=headers, allow_redirects=False
        )
        waits = [pair for pair in response.raw_headers if pair[0].lower().startswith(b"retry-after")]
        return httpx2.Response(
            response.status, headers=waits, stream=_Body(response), extensions={"aiohttp": response}
        )

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


class Transport:
    def __init__(self, provider: Provider) -> None:
        proxy = proxy_for(provider.endpoint)
        tls = ssl_context() if provider.endpoint.startswith("https:") else True
        inner: httpx2.AsyncBaseTransport = _Aiohttp(proxy, tls)
        if proxy and proxy.startswith("socks"):  # which aiohttp does not speak
            inner = httpx2.AsyncHTTPTransport(tls, proxy=proxy, limits=httpx2.Limits(max_connections=None))
        self._client = _Client(provider.endpoint, provider.key or "none", inner)

    async def stream(self, url: str, body: bytes, reader: Reader) -> None:
        """Feed the response to `reader`, until either of them ends."""
        try:
            response = await self._client.send(url, body)
            if direct := response.extensions.get("aiohttp"):
                await _read_directly(direct, reader)
            else:
                await _read(response, reader)
        except openai.APIStatusError as error:
            raise from_status(error.status_code, error.response.text, error.response.headers) from None
        except aiohttp.ClientHttpProxyError as error:
            raise Failure("outage", f"the proxy answered HTTP {error.status}") from None
        except (aiohttp.ClientError, httpx2.HTTPError, openai.APIConnectionError, OSError) as error:
            raise _unreachable(error.__cause__ or error) from None

    async def close(self) -> None:
        await self._client.close()


async def rehearse() -> None:
    """The SDK loads much on its first request, so make that one to nowhere, before a person waits."""
    client = _Client("http://localhost", "none", httpx2.MockTransport(lambda _: httpx2.Response(200)))
    await client.send("http://localhost/", b"{}")
    await client.close()


async def _read_directly(response: aiohttp.ClientResponse, reader: Reader) -> None:
    try:
        while not reader.done and (chunk := await response.content.readany()):
            reader.feed(chunk)
    except BaseException:
        response.close()
        raise
    if not response.content.is_eof():
        # The body's last bytes free the connection for reuse, but the answer need not wait for them.
        asyncio.get_running_loop().call_later(1, response.release)


async def _read(response: httpx2.Response, reader: Reader) -> None:
    try:
        async for chunk in response.aiter_bytes():
            reader.feed(chunk)
    finally:
        await response.aclose()


def _unreachable(cause: BaseException) -> Failure:
    fix = CHECK_CERTIFICATE if "CERTIFICATE_VERIFY_FAILED" in str(cause) else ""
    return Failure("outage", f"the connection failed: {str(cause) or type(cause).__name__}", fix=fix)
