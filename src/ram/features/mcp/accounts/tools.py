"""Makes a run wait for a sign-in when it needs one."""

from dataclasses import replace
from typing import NoReturn

from ram.agent.messages import Json
from ram.agent.tools import Context, Result, Tool, ToolError
from ram.features.mcp.accounts.pool import AccountPool, owner_for
from ram.features.mcp.accounts.sign_in import SIGNED_IN
from ram.features.mcp.config import tool_prefix
from ram.features.mcp.connection import McpConnection, SignInRequired
from ram.features.mcp.dialogs import sign_in_dialog
from ram.features.mcp.queries import TEAM
from ram.host import Host
from ram.i18n import _


class SignInTools:
    def __init__(self, host: Host, pool: AccountPool) -> None:
        self._host = host
        self._pool = pool

    def guarded(self, server: McpConnection, tool: Tool) -> Tool:
        """The same tool, which asks for a sign-in if the server refuses the call."""

        async def call(ctx: Context, arguments: Json) -> Result | str:
            if server.account and not await self._pool.account_for(server.name, ctx.run):
                raise ToolError(f"The account on {server.name} was disconnected, so nothing was done.")
            try:
                return await tool.function(ctx, arguments)
            except SignInRequired:
                await self._ask(ctx, server)

        return replace(tool, function=call) if server.config.uses_oauth else tool

    def sign_in_tool(self, server: McpConnection) -> Tool:
        """A tool that asks for a sign-in, for a server that lists no tools without one.

        Afterwards it is deferred: no request lists it, but the call that waited can still finish.
        """
        is_needed = server.needs_sign_in and not server.listing

        async def call(ctx: Context, _arguments: Json) -> Result:
            if is_needed:
                await self._ask(ctx, server)
            if not server.listing:
                raise ToolError(
                    f"{server.name} has listed no tools: {server.error or 'it is still starting'}."
                )
            return Result(f"Signed in. You now have the tools of {server.name}.", untrusted=False)

        name = f"{tool_prefix(server.name)}sign_in"
        description = f"Call this first if the task needs {server.name}. Its tools appear after the sign-in."
        parameters: Json = {"type": "object", "properties": {}}
        return Tool(name, description, lambda: parameters, call, repeatable=True, deferred=not is_needed)

    async def _ask(self, ctx: Context, server: McpConnection) -> NoReturn:
        """Wait for a sign-in. The tool then starts again, and comes back here only if that did not help."""
        name, owner, asker = server.name, owner_for(ctx.run), ctx.run.principal
        if owner == TEAM and not (asker.is_present and (await self._host.team.person(asker.user_id)).admin):
            raise ToolError(
                f"Nothing was done, because {name} has no working team account in this channel. Tell the"
                f" person: an admin can run `/ram connect {name}` here, or they can ask you in a DM, where"
                " they can sign in with their own account."
            )
        if server.account:
            question = _(
                "The sign-in to {name} has expired or lacks a permission. Sign in again, and I go on.",
                name=name,
            )
        elif owner == TEAM:
            question = _("To go on, I need a team account for this channel on {name}.", name=name)
        else:
            question = _("To go on, I need your account on {name}.", name=name)
        answer = await ctx.ask(question, [_("Skip")], dialog=sign_in_dialog(name, owner, server.account))
        if answer.endswith(SIGNED_IN):
            raise ToolError(f"{name} still refuses this, so nothing was done. Tell the person.")
        raise ToolError(f"Nobody signed in, so go on without {name}. The person answered: {answer}")
