"""Adds MCP's planner, commands and dialogs. To save memory, the rest is imported when it is first needed."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from ram.agent.dialogs import DialogHandler
from ram.agent.run import Place, Run
from ram.features.mcp import dialogs, queries
from ram.features.mcp.config import McpConfig, McpServerConfig
from ram.host import Command, HomeSection, Host, Person, Plan
from ram.i18n import N_

if TYPE_CHECKING:
    from ram.features.mcp.manager import McpManager

SWEEP_SECONDS = 900


class LazyMcp:
    """Stands in front of the manager, and builds it once a server is configured or a command needs it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._is_built = False

    @cached_property
    def manager(self) -> "McpManager":
        from ram.features.mcp.manager import McpManager

        self._is_built = True
        return McpManager(self._host)

    @property
    def is_in_use(self) -> bool:
        """Once built, the manager stays in use, because it must stop the servers that are removed."""
        return self._is_built or bool(self._servers())

    async def plan(self, run: Run, plan: Plan) -> None:
        if self.is_in_use:
            await self.manager.plan(run, plan)

    async def status(self, place: Place) -> str:
        return await self.manager.status(place) if self.is_in_use else ""

    async def home_section(self, place: Place) -> HomeSection:
        return await self.manager.sign_ins.home_section(place) if self.is_in_use else HomeSection("", ())

    async def sweep(self) -> None:
        """Keep revoking the accounts of people who have left, also on servers that are no longer listed."""
        while True:
            for account in await self._host.db.read(queries.accounts):
                await self.manager.accounts.disconnect_if_left(account)
            await asyncio.sleep(SWEEP_SECONDS)

    async def close(self) -> None:
        if self._is_built:
            await self.manager.close()

    def can_sign_in(self, _place: Place, _person: Person) -> bool:
        return any(server.enabled and server.uses_oauth for server in self._servers())

    def can_choose_tools(self, place: Place, person: Person) -> bool:
        return any(person.admin or (place.kind == "im" and server.uses_oauth) for server in self._servers())

    def _servers(self) -> list[McpServerConfig]:
        return list(self._host.config.get().section(McpConfig).mcp_servers.values())


async def install(host: Host) -> None:
    mcp = LazyMcp(host)
    host.cleanup.push_async_callback(mcp.close)
    if mcp.is_in_use:
        mcp.manager.start()
    if host.settings.ram_public_url:
        from ram.features.mcp.accounts.callback import router

        host.routers.append(lambda: router(host, lambda: mcp.manager.sign_ins))
    host.add_planner(mcp.plan)
    host.services.append(mcp.sweep)
    host.status_lines.append(mcp.status)
    host.home_sections.append(mcp.home_section)
    host.commands += _commands(mcp)
    host.dialogs[dialogs.TOOLS] = DialogHandler(
        lambda place, key: mcp.manager.approval_dialog.open(place, key),
        lambda place, key, values: mcp.manager.approval_dialog.submit(place, key, values),
    )
    host.dialogs[dialogs.SIGN_IN] = DialogHandler(
        lambda place, key: mcp.manager.sign_ins.open(place, key),
        lambda place, key, values: mcp.manager.sign_ins.submit(place, key, values),
    )


def _commands(mcp: LazyMcp) -> list[Command]:
    return [
        Command(
            N_("mcp tools <server>"),
            N_("Choose its tools that need no approval"),
            lambda place, name: mcp.manager.approval_dialog.command(place, name),
            offered=mcp.can_choose_tools,
        ),
        Command(
            N_("connect <server>"),
            N_("Sign in to an MCP server"),
            lambda place, name: mcp.manager.sign_ins.connect(place, name),
            offered=mcp.can_sign_in,
        ),
        Command(
            N_("disconnect <server>"),
            N_("Revoke that sign-in"),
            lambda place, name: mcp.manager.sign_ins.disconnect(place, name),
            offered=mcp.can_sign_in,
        ),
        Command(
            N_("disconnect <server> here"),
            N_("Take a team account from this channel"),
            lambda place, name: mcp.manager.sign_ins.disconnect_here(place, name),
            admin=True,
            offered=mcp.can_sign_in,
        ),
        Command(
            N_("mcp"),
            N_("List the MCP servers and their tools"),
            lambda _place: mcp.manager.show(),
            admin=True,
        ),
        Command(
            N_("mcp restart <server>"),
            N_("Restart one, and read its tools again"),
            lambda _place, name: mcp.manager.restart(name),
            admin=True,
        ),
    ]
