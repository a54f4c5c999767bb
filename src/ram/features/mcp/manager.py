"""Runs the configured MCP servers, offers their tools, and answers `/ram mcp`."""

import asyncio
from dataclasses import replace
from importlib.util import find_spec

from ram.agent.run import Place, Run
from ram.config import ConfigError
from ram.features.mcp import lookup, queries
from ram.features.mcp.accounts.pool import AccountPool
from ram.features.mcp.accounts.sign_in import SignIns
from ram.features.mcp.accounts.status import account_statuses
from ram.features.mcp.accounts.tools import SignInTools
from ram.features.mcp.approval_dialog import ApprovalDialog
from ram.features.mcp.approvals import Verdicts, is_approved, verdicts_on
from ram.features.mcp.config import McpConfig, McpServerConfig, tool_prefix
from ram.features.mcp.connection import NO_SDK, McpConnection
from ram.features.mcp.queries import TEAM
from ram.features.mcp.tools import CatalogEntry, ServerTools, ToolCatalog, catalog_of
from ram.host import Host, Plan, Refusal
from ram.i18n import _


class McpManager:
    """Keeps the running servers in step with config.json."""

    def __init__(self, host: Host) -> None:
        self.accounts = AccountPool(host)
        self.approval_dialog = ApprovalDialog(host, self.find)
        self.sign_ins = SignIns(host, self.accounts, self.approval_dialog)
        self._sign_in_tools = SignInTools(host, self.accounts)
        self._host = host
        self._configured: dict[str, McpServerConfig] = {}
        self._servers: dict[str, McpConnection] = {}
        self._closing: set[asyncio.Task[None]] = set()
        # Each catalog is cached with its connection and listing, and is made again when either changes.
        self._catalogs: dict[tuple[str, str], tuple[McpConnection, object, ToolCatalog]] = {}

    def start(self) -> None:
        if self.current() and not find_spec("mcp"):
            raise ConfigError(f"{NO_SDK}, or remove mcp_servers from {self._host.config.path}.")

    def current(self) -> list[McpConnection]:
        """The connections without an account. This starts and stops servers if config.json has changed."""
        if (configured := self._host.config.get().section(McpConfig).mcp_servers) is not self._configured:
            self._configured = configured
            self._run_only({name: config for name, config in configured.items() if config.enabled})
        return list(self._servers.values())

    async def plan(self, run: Run, plan: Plan) -> None:
        by_server = {}
        for server in [await self.accounts.connection_for(shared, run) for shared in self._at(run.place)]:
            await server.wait_for_tools()
            catalog = await self._catalog(server)
            allowed = await ServerTools(self._host, plan, server).from_catalog(catalog)
            by_server[server.name] = [self._sign_in_tools.guarded(server, tool) for tool in allowed]
            is_down = server.error and not server.needs_sign_in
            if is_down and (allowed or plan.allows(f"{tool_prefix(server.name)}*")):
                plan.notes.append(self._host.prompts.render("mcp_down", server=server.name))
            if server.account or server.needs_sign_in:
                sign_in = self._sign_in_tools.sign_in_tool(server)
                plan.tools += [] if sign_in.name in (tool.name for tool in catalog.entries) else [sign_in]
            if names := ", ".join(catalog.left_out):
                plan.instructions.append(
                    self._host.prompts.render("mcp_left_out", server=server.name, tools=names)
                )
        tools = lookup.offer(by_server)
        plan.tools += tools
        if plan.allowed_tools is not None:  # The two look-up tools reach only what is allowed already.
            plan.allowed_tools = [*plan.allowed_tools, *(t.name for t in tools if not plan.allows(t.name))]

    async def status(self, place: Place) -> str:
        run = Run(0, place, "")
        servers = [await self.accounts.connection_for(shared, run) for shared in self._at(place)]
        states = [f"{server.name} ({_state(server)})" for server in servers]
        return _("MCP: {servers}", servers=", ".join(states)) if states else ""

    async def show(self) -> str:
        """The reply to `/ram mcp`."""
        entries = []
        for server in self.current():
            team = await self.find(server.name, TEAM)
            await team.wait_for_tools()
            verdicts = await self._host.db.read(verdicts_on, server.name, TEAM)
            entries.append(_entry(team, await self._catalog(team), verdicts))
            for status in await self._host.db.read(account_statuses, server.name):
                is_team = status.account.owner == TEAM  # Slack hides a private channel behind its link.
                label = _(
                    "team, in {channels}", channels=" ".join(f"<#{c}>" for c in status.account.channels)
                )
                entries.append(f"  - {replace(status, label=label) if is_team else status}")
        return "\n".join(entries) or _("There are no `mcp_servers` in config.json.")

    async def restart(self, name: str) -> str:
        for server in self.current():
            if server.name.lower() == name.lower():
                for connection in (server, *self.accounts.connections_to(server.name)):
                    connection.restart()
                return _("Restarting {name}. `/ram mcp` shows how it went.", name=server.name)
        raise Refusal(_("There is no such server. `/ram mcp` lists them."))

    async def find(self, name: str, owner: str) -> McpConnection:
        """The connection of this owner's account. A team without an account has the shared connection."""
        if not (shared := next((s for s in self.current() if s.name.lower() == name.lower()), None)):
            raise Refusal(_("There is no such server. An admin can list them with `/ram mcp`."))
        account = await self._host.db.read(queries.account, shared.name, owner)
        if account and shared.config.uses_oauth:
            return await self.accounts.connection_of(shared, account)
        if owner != TEAM:
            raise Refusal(
                _("You have no account on {name}. `/ram connect {name}` adds one.", name=shared.name)
            )
        return shared

    async def close(self) -> None:
        self._run_only({})
        await asyncio.gather(*self._closing, self.accounts.close())

    async def _catalog(self, server: McpConnection) -> ToolCatalog:
        key = server.name, server.account.owner if server.account else ""
        known = self._catalogs.get(key)
        if not known or known[0] is not server or known[1] is not server.listing:
            known = self._catalogs[key] = server, server.listing, await asyncio.to_thread(catalog_of, server)
        return known[2]

    def _at(self, place: Place) -> list[McpConnection]:
        return [s for s in self.current() if not s.config.channels or place.channel in s.config.channels]

    def _run_only(self, wanted: dict[str, McpServerConfig]) -> None:
        kept = {name: server for name, server in self._servers.items() if wanted.get(name) == server.config}
        for server in set(self._servers.values()) - set(kept.values()):
            self._catalogs.pop((server.name, ""), None)
            self._closing.add(task := asyncio.create_task(server.close()))
            task.add_done_callback(self._closing.discard)
        self._servers = {
            name: kept.get(name) or McpConnection(self._host, name, wanted[name]) for name in wanted
        }


def _state(server: McpConnection) -> str:
    if server.needs_sign_in:
        return _("needs an account")
    if server.error:
        return _("down")
    return _("connected") if server.connected or server.account else _("starting")


def _entry(server: McpConnection, catalog: ToolCatalog, verdicts: Verdicts) -> str:
    tools = ", ".join(_tool_label(tool, verdicts) for tool in catalog.entries)
    hint = tools and _("`/ram mcp tools {name}` chooses those that need no approval", name=server.name)
    error = _("`/ram connect {name}` adds one", name=server.name) if server.needs_sign_in else server.error
    left_out = _("left out: {tools}", tools=", ".join(catalog.left_out)) if catalog.left_out else ""
    return " · ".join(filter(None, [f"- **{server.name}**", _state(server), error, tools, left_out, hint]))


def _tool_label(tool: CatalogEntry, verdicts: Verdicts) -> str:
    name = tool.about["name"]
    if tool.is_safe:
        return _("`{name}` (safe)", name=name)
    return (
        _("`{name}` (approved)", name=name) if is_approved(verdicts, name, tool.definition) else f"`{name}`"
    )
