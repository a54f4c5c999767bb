"""`/ram mcp tools <server>`: the dialog in which a person chooses the tools that need no approval."""

from collections.abc import Awaitable, Callable

from ram.agent.dialogs import Checkboxes, Dialog, DialogHandler, OpenDialog, Values
from ram.agent.run import Place
from ram.agent.tools import ToolError
from ram.agent.truncation import one_line
from ram.features.mcp import approvals, queries
from ram.features.mcp.approvals import Verdict, definition_of, has_changed, is_approved, is_safe
from ram.features.mcp.config import McpConfig
from ram.features.mcp.connection import McpConnection
from ram.features.mcp.queries import TEAM
from ram.features.mcp.tools import offered
from ram.host import Command, Host, Person, Refusal

DIALOG = "mcp_tools"
MAX_TOOLS = 900  # A modal has 100 blocks, each with ten checkboxes.
GROUPS = {True: "The server says that these only read", False: "These may change things"}


def tools_dialog(server: str, owner: str) -> OpenDialog:
    return OpenDialog(DIALOG, f"{server}:{owner}", "Choose tools")


class ApprovalDialog:
    def __init__(self, host: Host, find: Callable[[str, str], Awaitable[McpConnection]]) -> None:
        self._host = host
        self._find = find  # It gives the connection for a server's name and an owner.

    def install(self) -> None:
        self._host.dialogs[DIALOG] = DialogHandler(self._open, self._submit)
        usage, about = "mcp tools <server>", "Choose its tools that need no approval"
        self._host.commands.append(Command(usage, about, self.command, offered=self._is_offered))

    def _is_offered(self, place: Place, person: Person) -> bool:
        servers = self._host.config.get().section(McpConfig).mcp_servers.values()
        return any(person.admin or (place.kind == "im" and server.uses_oauth) for server in servers)

    async def command(self, place: Place, typed: str) -> OpenDialog:
        """In a DM this is about the person's own account, if they have one."""
        name = (await self._find(typed, TEAM)).name
        own = await self._host.db.read(queries.account, name, place.user)
        request = tools_dialog(name, place.user if own and place.kind == "im" else TEAM)
        await self._checked(place, request.key)
        return request

    async def _open(self, place: Place, key: str) -> Dialog:
        server = await self._checked(place, key)
        problem = await _refreshed(server)
        owner, config = approvals.owner_of(server), server.config
        whose = "as the team's account" if owner == TEAM else "for your DMs with Ram"
        lines = [f"{server.name} is connected {whose}."] * bool(server.account) + [problem] * bool(problem)
        if not (tools := offered(config, server.listing)):
            raise Refusal("\n\n".join([*lines, f"{server.name} has listed no tools."]))
        verdicts = await self._host.db.read(approvals.verdicts_on, server.name, owner)
        open_to_choice = [about for about in tools if not is_safe(config, about)]
        options: dict[bool, dict[str, str]] = {read_only: {} for read_only in GROUPS}
        checked = set()
        for about in open_to_choice[:MAX_TOOLS]:
            name, definition = about["name"], definition_of(config, about)
            is_changed = has_changed(verdicts, name, definition)
            label = " · ".join(filter(None, ("CHANGED" * is_changed, name, about["description"])))
            options[about["read_only"]][definition] = one_line(label, 75)
            is_proposed = about["read_only"] and (is_changed or name not in verdicts)
            if is_proposed or is_approved(verdicts, name, definition):
                checked.add(definition)
        reach = "for everyone who can use this server" if owner == TEAM else "on your own account"
        lines += [
            f"Ticked tools run without an approval, {reach}. Untick one to take its approval back.",
            "New tools are ticked if the server says that they only read. Ram cannot check that.",
        ] * bool(open_to_choice)
        if safe := len(tools) - len(open_to_choice):
            lines.append(f"`safe_tools` in config.json allows {safe} of its tools without an approval.")
        if len(open_to_choice) > MAX_TOOLS:
            lines.append(f"Only the first {MAX_TOOLS} tools fit here. Narrow `tools` in config.json.")
        fields = [
            Checkboxes("reading" if read_only else "writing", label, options[read_only], checked)
            for read_only, label in GROUPS.items()
            if options[read_only]
        ]
        return Dialog(f"Tools of {server.name}", "\n\n".join(lines), fields, "Confirm")

    async def _submit(self, place: Place, key: str, values: Values) -> str:
        server = await self._checked(place, key)
        await _refreshed(server)  # Another replica may have opened the dialog, with a newer list.
        # A checkbox holds a definition, so a tool that has changed since it was shown is not approved.
        ticked = {definition for group in values.values() for definition in group}
        verdicts = {}
        for about in offered(server.config, server.listing):
            if not is_safe(server.config, about):
                definition = definition_of(server.config, about)
                verdicts[about["name"]] = Verdict(definition, definition in ticked, place.user)
        await self._host.db.write(approvals.replace_all, server.name, approvals.owner_of(server), verdicts)
        count = sum(verdict.approved for verdict in verdicts.values())
        missed = f" {len(ticked) - count} changed meanwhile, and still need one." * (len(ticked) > count)
        return (
            f"{count} of {len(verdicts)} tools of {server.name} now run without an approval.{missed}"
            f" `/ram mcp tools {server.name}` changes that."
        )

    async def _checked(self, place: Place, key: str) -> McpConnection:
        name, owner = key.split(":")
        if owner not in (TEAM, place.user):
            raise Refusal("Only the owner of an account can approve its tools.")
        if owner == TEAM and not (await self._host.team.person(place.user)).admin:
            raise Refusal("Only an admin can approve tools for the team. Ask one of them to run this.")
        return await self._find(name, owner)


async def _refreshed(server: McpConnection) -> str:
    """Returns what went wrong. The stored list then serves, so that an approval can always be taken back."""
    try:
        await server.refresh_tools()
    except ToolError as error:
        return str(error)
    return ""
