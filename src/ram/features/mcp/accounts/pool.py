"""Decides whose account a run uses, and keeps one connection for each account."""

import asyncio
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from ram.agent.run import Audience, Run
from ram.features.mcp import approvals, queries
from ram.features.mcp.config import McpConfig, McpServerConfig
from ram.features.mcp.connection import SCOPE, McpConnection, report_name
from ram.features.mcp.queries import TEAM, Account
from ram.host import Host
from ram.logs import log
from ram.store import state

if TYPE_CHECKING:
    import httpx2

    from ram.features.mcp.accounts.oauth import OAuthClient


def owner_for(run: Run) -> str:
    """A personal account serves only its owner's runs in their DM. Every other run needs the team's."""
    return run.principal.user_id if run.audience == Audience.PERSON else TEAM


async def _load_oauth() -> ModuleType:
    # Wait for any connection that is importing the SDK, because two threads that import it can deadlock.
    await asyncio.to_thread(import_module, "ram.features.mcp.transport")
    return await asyncio.to_thread(import_module, "ram.features.mcp.accounts.oauth")


class AccountPool:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._oauth: OAuthClient | None = None
        self._connections: dict[tuple[str, str], McpConnection] = {}

    def servers(self) -> dict[str, McpServerConfig]:
        """The configured servers that people can sign in to."""
        configured = self._host.config.get().section(McpConfig).mcp_servers
        return {name: config for name, config in configured.items() if config.enabled and config.uses_oauth}

    async def oauth(self) -> "OAuthClient":
        if not self._oauth:
            module = await _load_oauth()
            self._oauth = await asyncio.to_thread(module.OAuthClient, self._host.settings, self._host.db)
        return self._oauth

    async def offers_sign_in(self, config: McpServerConfig) -> bool:
        return bool(await (await _load_oauth()).offers_sign_in(self._host.settings, config))

    async def account_for(self, name: str, run: Run) -> Account | None:
        account = await self._host.db.read(queries.account, name, owner_for(run))
        is_elsewhere = account and account.owner == TEAM and run.place.channel not in account.channels
        return None if is_elsewhere else account

    async def connection_for(self, shared: McpConnection, run: Run) -> McpConnection:
        """The connection of the account that this run may use, or else the one without an account."""
        account = await self.account_for(shared.name, run) if shared.config.uses_oauth else None
        return await self.connection_of(shared, account) if account else shared

    async def connection_of(self, shared: McpConnection, account: Account) -> McpConnection:
        name, config = shared.name, shared.config

        async def auth() -> "httpx2.Auth":
            return (await self.oauth()).auth(name, config, account.owner)

        old = connection = self._connections.get((name, account.owner))
        if not connection or connection.config != config:
            connection = self._connections[name, account.owner] = McpConnection(
                self._host, name, config, account, auth
            )
            if old:
                await old.close()
        else:
            connection.update_account(account)
        return connection

    def connections_to(self, name: str) -> list[McpConnection]:
        return [connection for connection in self._connections.values() if connection.name == name]

    async def disconnect(self, account: Account) -> bool:
        """Remove the account. Return whether the service confirmed that it revoked the tokens."""
        name, owner, db = account.server, account.owner, self._host.db
        if connection := self._connections.pop((name, owner), None):
            await connection.close()
        revoked = await (await self.oauth()).revoke(name, self.servers().get(name), owner)
        await db.write(queries.delete_account, name, owner)
        await db.write(approvals.replace_all, name, owner, {})
        await db.write(state.put, SCOPE, report_name(name, owner), None)
        return revoked

    async def disconnect_if_left(self, account: Account) -> None:
        """Revoke an account, also the team's, if the person who connected it has left the workspace."""
        try:
            if await self._host.team.has_left(account.connected_by):
                revoked = await self.disconnect(account)
                log.info("MCP account removed", server=account.server, revoked=revoked)
        except Exception:  # The other accounts must still be checked.
            log.exception("MCP account not checked", server=account.server)

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections.values()))
