"""`/ram mcp tools <server>`: the dialog in which a person chooses the tools that need no approval."""

from collections.abc import Awaitable, Callable, Iterator

from ram.agent.dialogs import Checkboxes, Dialog, OpenDialog, Values
from ram.agent.run import Place
from ram.agent.tools import ToolError
from ram.agent.truncation import one_line
from ram.features.mcp import approvals, queries
from ram.features.mcp.approvals import Verdict, definition_of, has_changed, is_approved, is_safe
from ram.features.mcp.connection import McpConnection
from ram.features.mcp.dialogs import tools_dialog
from ram.features.mcp.queries import TEAM
from ram.features.mcp.tools import offered
from ram.host import Host, Refusal
from ram.i18n import N_, _

MAX_TOOLS = 900  # A modal has 100 blocks, each with ten checkboxes.
GROUPS = {True: N_("The server says that these only read"), False: N_("These may change things")}


class ApprovalDialog:
    def __init__(self, host: Host, find: Callable[[str, str], Awaitable[McpConnection]]) -> None:
        self._host = host
        self._find = find  # It gives the connection for a server's name and an owner.

    async def command(self, place: Place, typed: str) -> OpenDialog:
        """In a DM this is about the person's own account, if they have one."""
        name = (await self._find(typed, TEAM)).name
        own = await self._host.db.read(queries.account, name, place.user)
        request = tools_dialog(name, place.user if own and place.kind == "im" else TEAM)
        await self._checked(place, request.key)
        return request

    async def open(self, place: Place, key: str) -> Dialog:
        server = await self._checked(place, key)
        problem = await _try_refresh(server)
        owner, config = approvals.owner_of(server), server.config
        lines = [connected_text(server.name, owner)] if server.account else []
        if problem:
            lines.append(problem)
        if not (tools := offered(config, server.listing)):
            raise Refusal("\n\n".join([*lines, _("{name} has listed no tools.", name=server.name)]))
        verdicts = await self._host.db.read(approvals.verdicts_on, server.name, owner)
        open_to_choice = [about for about in tools if not is_safe(config, about)]
        options: dict[bool, dict[str, str]] = {read_only: {} for read_only in GROUPS}
        checked = set()
        for about in open_to_choice[:MAX_TOOLS]:
            name, definition = about["name"], definition_of(config, about)
            is_changed = has_changed(verdicts, name, definition)
            label = " · ".join(filter(None, (_("CHANGED") * is_changed, name, about["description"])))
            options[about["read_only"]][definition] = one_line(label, 75)
            is_proposed = about["read_only"] and (is_changed or name not in verdicts)
            if is_proposed or is_approved(verdicts, name, definition):
                checked.add(definition)
        lines += _explanation(owner, safe=len(tools) - len(open_to_choice), to_choose=len(open_to_choice))
        fields = [
            Checkboxes("reading" if read_only else "writing", _(label), options[read_only], checked)
            for read_only, label in GROUPS.items()
            if options[read_only]
        ]
        return Dialog(_("Tools of {name}", name=server.name), "\n\n".join(lines), fields, _("Confirm"))

    async def submit(self, place: Place, key: str, values: Values) -> str:
        server = await self._checked(place, key)
        await _try_refresh(server)  # Another replica may have opened the dialog, with a newer list.
        # A checkbox holds a definition, so a tool that has changed since it was shown is not approved.
        ticked = {definition for group in values.values() for definition in group}
        verdicts = {}
        for about in offered(server.config, server.listing):
            if not is_safe(server.config, about):
                definition = definition_of(server.config, about)
                verdicts[about["name"]] = Verdict(definition, definition in ticked, place.user)
        await self._host.db.write(approvals.replace_all, server.name, approvals.owner_of(server), verdicts)
        count = sum(verdict.approved for verdict in verdicts.values())
        name, total = server.name, len(verdicts)
        parts = [
            _(
                "{count} of {total} tools of {name} now run without an approval.",
                count=count,
                total=total,
                name=name,
            )
        ]
        if (missed := len(ticked) - count) > 0:
            parts.append(_("{count} changed meanwhile, and still need one.", count=missed))
        return " ".join([*parts, _("`/ram mcp tools {name}` changes that.", name=name)])

    async def _checked(self, place: Place, key: str) -> McpConnection:
        name, owner = key.split(":")
        if owner not in (TEAM, place.user):
            raise Refusal(_("Only the owner of an account can approve its tools."))
        if owner == TEAM and not (await self._host.team.person(place.user)).admin:
            raise Refusal(_("Only an admin can approve tools for the team. Ask one of them to run this."))
        return await self._find(name, owner)


def connected_text(name: str, owner: str) -> str:
    if owner == TEAM:
        return _("{name} is connected as the team's account.", name=name)
    return _("{name} is connected for your DMs with Ram.", name=name)


def _explanation(owner: str, *, safe: int, to_choose: int) -> Iterator[str]:
    if to_choose:
        reach = _("for everyone who can use this server") if owner == TEAM else _("on your own account")
        yield _(
            "Ticked tools run without an approval, {reach}. Untick one to take its approval back.",
            reach=reach,
        )
        yield _("New tools are ticked if the server says that they only read. Ram cannot check that.")
    if safe:
        yield _("`safe_tools` in config.json allows {count} of its tools without an approval.", count=safe)
    if to_choose > MAX_TOOLS:
        yield _("Only the first {count} tools fit here. Narrow `tools` in config.json.", count=MAX_TOOLS)


async def _try_refresh(server: McpConnection) -> str:
    """Read the tools again, and return any error. The stored list still lets a person take approvals back."""
    try:
        await server.refresh_tools()
    except ToolError as error:
        return str(error)
    return ""
