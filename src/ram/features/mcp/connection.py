"""One MCP server: a task that connects, and connects again whenever the server hangs or dies."""

import asyncio
import hashlib
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from ram.agent.messages import Json
from ram.agent.tools import ToolError
from ram.config import ConfigError
from ram.features.mcp.config import McpServerConfig
from ram.features.mcp.queries import Account
from ram.host import Host
from ram.i18n import N_
from ram.logs import log
from ram.secrets import clean, clean_json
from ram.store import state

if TYPE_CHECKING:
    import httpx2
    from mcp import Client
    from mcp.client.oauth import AuthorizationRequiredError

T = TypeVar("T")
SCOPE = "mcp"  # in `store.state`: each server's tools and latest error, by name
START_SECONDS = 120  # npx and uvx may have to download the server first
FIRST_WAIT_SECONDS = 10  # how long runs wait for a server whose tools are not known yet
MAX_PAUSE_SECONDS = 300
IDLE_SECONDS = 600  # An account's connection closes after this long without a call.
NEEDS_SIGN_IN = N_("needs a sign-in")
OUTPUT_BYTES = 8000
NO_SDK = "MCP servers need the `mcp` extra. Start Ram with ./run.sh, which installs it"


class SignInRequired(ToolError):
    """The server did not run the call, because it wants a new sign-in."""


def report_name(server: str, owner: str) -> str:
    return f"{server}:{owner}" if owner else server


def fingerprint(config: McpServerConfig) -> str:
    """A hash of a server's settings. A stored report is valid only for the same hash."""
    return hashlib.sha256(config.model_dump_json(exclude={"oauth"}).encode()).hexdigest()


class McpConnection:
    """Keeps one server connected, and holds its list of tools and its last error.

    With an account, there may be a connection for each person. Such a connection is open only while in use.
    """

    def __init__(
        self,
        host: Host,
        name: str,
        config: McpServerConfig,
        account: Account | None = None,
        auth: "Callable[[], Awaitable[httpx2.Auth]] | None" = None,
    ) -> None:
        self.name, self.config, self.account = name, config, account
        self.listing: list[Json] = []
        self.error = ""
        self._host = host
        self._auth = auth
        self._report_name = report_name(name, account.owner if account else "")
        self._challenge: Json | None = None  # The server demanded this when it last asked for a sign-in.
        self._idle_at = 0.0
        self._client: Client | None = None
        self._output = b""
        self._first_wait_ends = time.monotonic() + self._first_wait_seconds
        self._listed = asyncio.Event()
        self._attempt_ended = asyncio.Event()
        self._reconnect = asyncio.Event()
        self._task = asyncio.create_task(self._keep_connected())

    @property
    def connected(self) -> bool:
        return self._client is not None

    @property
    def needs_sign_in(self) -> bool:
        return self.error == NEEDS_SIGN_IN

    def update_account(self, account: Account) -> None:
        """Reconnect if any replica has a new sign-in, or if the last attempt failed and listed no tools."""
        is_new = self._signed_in_at != account.connected_at
        self.account = account
        if is_new:
            self.listing, self.error, self._challenge = [], "", None
            self._first_wait_ends = time.monotonic() + self._first_wait_seconds
            self._listed.clear()
        if is_new or (self.error and not self.listing and self._attempt_ended.is_set()):
            self.restart()

    async def wait_for_tools(self) -> None:
        """Wait for the list of tools, but only in the first seconds after the start."""
        if not self._listed.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._listed.wait(), self._first_wait_ends - time.monotonic())

    async def call(self, tool: str, arguments: Json, answers: Json, request_state: str | None) -> Json:
        """Send one round of a call: see `ram.features.mcp.calls`."""

        async def send(client: "Client") -> Json:
            from ram.features.mcp import calls

            return await calls.send(client, tool, arguments, answers, request_state)

        return await self._request(send, has_effects=True)

    async def refresh_tools(self) -> None:
        async def read(client: "Client") -> list[Json]:
            from ram.features.mcp.transport import list_tools

            return await list_tools(client)

        listing = await asyncio.to_thread(clean_json, await self._request(read, has_effects=False))
        if listing != self.listing:
            self.listing = listing
            await self._report(self.error)

    async def _request(
        self, send: "Callable[[Client], Awaitable[T]]", *, has_effects: bool, may_reconnect: bool = True
    ) -> T:
        self._idle_at = time.monotonic() + self.config.timeout_seconds + IDLE_SECONDS
        client = await self._connection()
        from mcp.client.oauth import AuthorizationRequiredError, OAuthError

        from ram.features.mcp.transport import HttpError, SessionLost, explained

        try:
            result = await asyncio.wait_for(explained(send(client)), self.config.timeout_seconds)
        except AuthorizationRequiredError as error:
            self._note_challenge(error)
            await self._report(self.error if error.reason == "insufficient_scope" else NEEDS_SIGN_IN)
            raise SignInRequired(f"The MCP server {self.name} {NEEDS_SIGN_IN}.") from None
        except OAuthError as error:
            await self._report(_reason(error))
            raise ToolError(f"The sign-in to {self.name} failed, so nothing was done: {self.error}") from None
        except ToolError:
            raise
        except HttpError as error:
            await self._report(clean(str(error)))
            raise ToolError(f"The MCP server {self.name} answered {error}") from None
        except Exception as error:
            if self._client is client:
                self.restart()
            had_no_effect = isinstance(error, SessionLost) or not has_effects
            if had_no_effect and may_reconnect:
                return await self._request(send, has_effects=has_effects, may_reconnect=False)
            outcome = "Nothing was done." if had_no_effect else "The outcome of this call is unknown."
            raise ToolError(
                f"The MCP server {self.name} failed ({_reason(error)}) and is being restarted. {outcome}"
            ) from None
        if self.error and self._client is client:
            await self._report("")
        return result

    def restart(self) -> None:
        self._client = None
        self._attempt_ended.clear()
        self._reconnect.set()

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    @property
    def _signed_in_at(self) -> float | None:
        return self.account.connected_at if self.account else None

    @property
    def _first_wait_seconds(self) -> float:
        """A run that has waited for a sign-in needs this server, so an account gets as long as a call."""
        return max(FIRST_WAIT_SECONDS, self.config.timeout_seconds if self.account else 0)

    async def _connection(self) -> "Client":
        if not self._client:
            if self._attempt_ended.is_set():
                self.restart()  # A call does not wait for the pause between attempts.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._attempt_ended.wait(), START_SECONDS)
        if not self._client and self.needs_sign_in:
            raise SignInRequired(f"The MCP server {self.name} {NEEDS_SIGN_IN}.")
        if not self._client:
            raise ToolError(f"The MCP server {self.name} is down, so nothing was done: {self.error}")
        return self._client

    async def _keep_connected(self) -> None:
        await self._load_stored_tools()
        if self.account and self.listing:
            self._attempt_ended.set()
            await self._reconnect.wait()
        pause = 1.0
        while True:
            self._reconnect.clear()
            try:
                await self._serve()
                await self._reconnect.wait()  # After an idle connection has closed, this waits for a call.
                pause = 1.0
            except Exception as error:
                if self._task.cancelling():
                    return
                if not self._reconnect.is_set():  # During a restart, only closing the old connection failed.
                    await self._report_failure(error)
                    pause = MAX_PAUSE_SECONDS if self.needs_sign_in else pause
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._reconnect.wait(), None if self.account else pause)
                    pause = min(pause * 2, MAX_PAUSE_SECONDS)

    async def _load_stored_tools(self) -> None:
        """Use the stored list of tools, so that runs need not wait for the server after a restart."""
        stored = await self._host.db.read(state.get, SCOPE, self._report_name) or {}
        if (
            stored.get("config") != fingerprint(self.config)
            or stored.get("connected_at") != self._signed_in_at
        ):
            return
        self.listing, self._challenge = stored["tools"], stored.get("challenge")
        if stored["error"] == NEEDS_SIGN_IN:
            self.error = NEEDS_SIGN_IN
        if self.listing or not self.account:
            self._listed.set()

    async def _serve(self) -> None:
        if not find_spec("mcp"):
            raise ConfigError(NO_SDK)
        transport = await asyncio.to_thread(import_module, "ram.features.mcp.transport")
        auth = await self._auth() if self._auth else None
        self._output = b""
        async with (
            asyncio.timeout(START_SECONDS) as limit,
            transport.connect(
                self.name, self.config, self._host.settings.ram_home, self._record_output, auth
            ) as client,
        ):
            self.listing = clean_json(await transport.list_tools(client))
            limit.reschedule(None)
            self._reconnect.clear()
            await self._end_attempt(client, "")
            await (self._until_idle() if self.account else self._reconnect.wait())

    async def _until_idle(self) -> None:
        self._idle_at = max(self._idle_at, time.monotonic() + IDLE_SECONDS)
        while not self._reconnect.is_set() and (seconds := self._idle_at - time.monotonic()) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._reconnect.wait(), seconds)
        self._client = None

    def _note_challenge(self, error: "AuthorizationRequiredError") -> None:
        self._challenge = clean_json(error.challenge.params) if error.challenge else self._challenge

    async def _report_failure(self, error: Exception) -> None:
        if self.config.uses_oauth and find_spec("mcp"):
            from mcp.client.oauth import AuthorizationRequiredError

            if isinstance(cause := first_cause(error), AuthorizationRequiredError):
                self._note_challenge(cause)
                await self._end_attempt(None, NEEDS_SIGN_IN)
                return
        said = " ".join(clean(self._output.decode(errors="replace")).split())[-300:]
        reason = _reason(error) + (f". It said: {said}" if said else "")
        log.error("MCP server is down", server=self.name, reason=reason)
        await self._end_attempt(None, reason)

    async def _end_attempt(self, client: "Client | None", error: str) -> None:
        self._client = client
        self._attempt_ended.set()
        self._listed.set()
        await self._report(error)

    async def _report(self, error: str) -> None:
        """Store the server's state for `/ram mcp`, the dashboard and the next start."""
        self.error = error
        report: Json = {"config": fingerprint(self.config), "tools": self.listing, "error": error}
        report |= {"connected_at": self._signed_in_at, "challenge": self._challenge}
        try:
            await self._host.db.write(state.put, SCOPE, self._report_name, report)
        except Exception:
            log.exception("MCP server's state not stored", server=self.name)

    def _record_output(self, output: bytes) -> None:
        self._output = (self._output + output)[-OUTPUT_BYTES:]


def first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _reason(error: BaseException) -> str:
    if isinstance(error := first_cause(error), TimeoutError):
        return "no answer in time"
    return clean(str(error) or type(error).__name__)[:300]
