"""Calls Slack's Web API. The type of an error tells the caller whether it may try again."""

import asyncio
import itertools
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from ram import clock, net, secrets
from ram.agent.messages import Json
from ram.slack.client.rate_limits import RateLimit

TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=10)
RETRY_SECONDS = (0.5, 1, 2, 5, 10, 30)
UNSURE_CODES = {"internal_error", "fatal_error", "service_unavailable", "request_timeout"}
TOKEN_CODES = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
JSON_METHODS = ("chat.", "agents.", "assistant.", "views.")
POSTING_METHODS = ("chat.postMessage", "chat.startStream")  # their reply holds a new `ts`


class SlackError(Exception):
    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class CallRefused(SlackError):
    """Slack refused the call, and would refuse it again."""


class InvalidToken(CallRefused):
    """Slack no longer accepts the token. The same call can work once Ram has a new one."""


class RateLimited(SlackError):
    """Slack did not carry out the call, so it is safe to send it again later."""


class OutcomeUnknown(SlackError):
    """Slack gave no clear reply, so the call may or may not have taken effect."""


def backoff(attempt: int) -> float:
    return RETRY_SECONDS[min(attempt, len(RETRY_SECONDS) - 1)]


def granted_scopes(headers: Mapping[str, str]) -> set[str] | None:
    """The token's scopes, which Slack lists in the headers of its replies. None if it did not."""
    listed = next((value for name, value in headers.items() if name.lower() == "x-oauth-scopes"), None)
    return None if listed is None else set(listed.replace(",", " ").split())


class SlackClient:
    """Calls Web API methods and tracks their rate limits. Each way to call retries differently."""

    def __init__(self, base_url: str, token: str) -> None:
        self.reachable = True
        self._scopes: set[str] | None = None
        self.tidying = asyncio.Lock()  # clean-up calls run one at a time, so answers are not delayed
        secrets.register(token)
        self.session = net.aiohttp_session(base_url, TIMEOUT)
        # The SDK's own retry would post twice when a connection breaks after Slack took the post.
        self.client = AsyncWebClient(token, base_url=base_url, session=self.session, retry_handlers=[])
        self.client.proxy = net.proxy_for(base_url)  # the SDK does not read NO_PROXY
        self._limits: dict[str, dict[str, RateLimit]] = defaultdict(dict)

    def limit(self, method: str, channel: str = "") -> RateLimit:
        """Return a method's rate limit. Slack counts posts by channel, and other calls by workspace."""
        limits, key = self._limits[method], channel if method == "chat.postMessage" else ""
        return limits.get(key) or limits.setdefault(key, RateLimit(method))

    async def call(self, method: str, **arguments: Any) -> Json:
        """Call the method once, without a retry."""
        limit = self.limit(method, arguments.get("channel", ""))
        if limit.closed_for() > 0:
            raise RateLimited("ratelimited")
        limit.spend()
        given = {name: value for name, value in arguments.items() if value is not None}
        body: Json = {"json" if method.startswith(JSON_METHODS) else "data": given}
        sent_at = time.monotonic()
        try:
            response = await self.client.api_call(method, **body)
        except SlackApiError as error:
            raise self._classify(error, limit) from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            self.reachable = False
            raise OutcomeUnknown(type(error).__name__) from None
        self.reachable = True
        if not isinstance(response.data, dict):
            raise OutcomeUnknown("not JSON")
        if method == "auth.test":
            self._scopes = granted_scopes(response.headers)
        round_trip = time.monotonic() - sent_at
        if method in POSTING_METHODS and (ts := response.data.get("ts")):
            clock.correct(float(ts), float(ts) + round_trip)
        elif date := parsedate_tz(response.headers.get("Date", "")):  # the header has whole seconds
            clock.correct(mktime_tz(date), mktime_tz(date) + 1 + round_trip)
        return response.data

    async def call_rate_limited(self, method: str, **arguments: Any) -> Json:
        """Call the method, waiting while it is rate limited. Waiting calls are sent in order."""
        limit = self.limit(method, arguments.get("channel", ""))
        if not limit.queue.locked():
            try:
                return await self.call(method, **arguments)
            except RateLimited:
                pass
        async with limit.queue:
            while True:
                await asyncio.sleep(limit.closed_for())
                try:
                    return await self.call(method, **arguments)
                except RateLimited:
                    continue

    async def persistently(self, method: str, *, tries: int | None = None, **arguments: Any) -> Json:
        """Also retry when the outcome is unknown. Use this only for calls that are safe to repeat."""
        for attempt in itertools.count():
            try:
                return await self.call_rate_limited(method, **arguments)
            except OutcomeUnknown:
                if attempt + 1 == tries:
                    raise
                await asyncio.sleep(backoff(attempt))
        raise AssertionError

    async def pages(
        self, method: str, key: str, *, tries: int | None = 3, **arguments: Any
    ) -> AsyncIterator[Any]:
        """Yield the items of every page. Pages can be short, so only an empty cursor ends the list."""
        cursor = None
        while True:
            page = await self.persistently(method, tries=tries, cursor=cursor, **arguments)
            for item in page.get(key) or ():
                yield item
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    def has_scope(self, scope: str) -> bool:
        """Whether Slack listed this scope when it was last asked."""
        return scope in (self._scopes or ())

    async def lacks_scope(self, scope: str) -> bool:
        """Ask Slack again before saying yes, because a reinstall adds scopes to the same token."""
        if self._scopes is not None and scope not in self._scopes:
            await self.persistently("auth.test", tries=3)
        return self._scopes is not None and scope not in self._scopes

    async def close(self) -> None:
        await self.session.close()

    def _classify(self, error: SlackApiError, limit: RateLimit) -> SlackError:
        response = error.response
        data = getattr(response, "data", None)
        code = data.get("error") if isinstance(data, dict) else None
        status = getattr(response, "status_code", None) or response.status
        if status == 429 or code in ("ratelimited", "rate_limited"):
            seconds = str(response.headers.get("Retry-After", "1"))
            limit.close_until(time.monotonic() + (int(seconds) if seconds.isdigit() else 1))
            return RateLimited("ratelimited")
        if not code or code in UNSURE_CODES or status >= 500:
            return OutcomeUnknown(code or f"HTTP {status}")
        self.reachable = code not in TOKEN_CODES
        return CallRefused(code) if self.reachable else InvalidToken(code)
