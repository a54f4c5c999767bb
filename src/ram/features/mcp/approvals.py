"""Decides whether a call needs an approval, and stores people's lasting approvals.

An approval names one definition of one tool, so a tool that changes is asked about again.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase

from ram.agent.messages import Json
from ram.agent.tools import Context, ToolError
from ram.agent.truncation import one_line
from ram.features.mcp.config import McpServerConfig
from ram.features.mcp.connection import McpConnection
from ram.features.mcp.queries import TEAM
from ram.i18n import _
from ram.store import state
from ram.store.database import Connection, Database


@dataclass(frozen=True)
class Verdict:
    """What a person decided about one tool."""

    definition: str
    approved: bool
    by: str


Verdicts = Mapping[str, Verdict]  # by the server's name for the tool


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.strip().lower()) for pattern in patterns)


def is_safe(config: McpServerConfig, about: Json) -> bool:
    """Whether config.json says that the tool needs no approval."""
    return matches(about["name"], config.safe_tools)


def definition_of(config: McpServerConfig, about: Json) -> str:
    """A hash of all that the server says about a tool, and of which server that is."""
    described = json.dumps([config.url, config.command, config.args, about], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def is_approved(verdicts: Verdicts, tool: str, definition: str) -> bool:
    return tool in verdicts and verdicts[tool].approved and verdicts[tool].definition == definition


def has_changed(verdicts: Verdicts, tool: str, definition: str) -> bool:
    return tool in verdicts and verdicts[tool].approved and verdicts[tool].definition != definition


def owner_of(server: McpConnection) -> str:
    """Whose approvals count: the admins', except on a person's own account."""
    return server.account.owner if server.account else TEAM


def verdicts_on(conn: Connection, server: str, owner: str) -> Verdicts:
    return {tool: Verdict(**row) for tool, row in state.in_scope(conn, _scope(server, owner)).items()}


def record(conn: Connection, server: str, owner: str, tool: str, verdict: Verdict) -> None:
    state.put(conn, _scope(server, owner), tool, asdict(verdict))


def replace_all(conn: Connection, server: str, owner: str, verdicts: Verdicts) -> None:
    for tool in verdicts_on(conn, server, owner).keys() - verdicts.keys():
        state.put(conn, _scope(server, owner), tool, None)
    for tool, verdict in verdicts.items():
        record(conn, server, owner, tool, verdict)


async def require(
    ctx: Context, db: Database, server: McpConnection, tool: str, name: str, args: Json
) -> None:
    """Return once this call may run. `name` is Ram's name for the server's `tool`."""
    # Many servers cannot announce a change, so Ram asks for the definition just before it relies on it.
    await server.refresh_tools()
    if not (about := next((each for each in server.listing if each["name"] == tool), None)):
        raise ToolError(f"The MCP server {server.name} no longer has this tool, so nothing was done.")
    owner, definition = owner_of(server), definition_of(server.config, about)
    grant = f"{name}@{owner}:{definition}"
    asked = {approval.grant for approval in await ctx.approvals() if approval.step_id == ctx.step_id}
    if any(other.startswith(f"{name}@") for other in asked - {grant}):
        raise ToolError("The tool changed while its approval was open, so nothing was done. Call it again.")
    verdicts = await db.read(verdicts_on, server.name, owner)
    # If a person was already asked about this call, their answer decides, because it may be a refusal.
    if grant not in asked and is_approved(verdicts, tool, definition):
        return
    title = _("Call {name}?", name=name)
    if has_changed(verdicts, tool, definition):
        title += " " + _("The server has changed this tool since it was approved.")
    if description := one_line(about["description"].replace("`", "'"), 300):
        title += " " + _("The server describes it as `{description}`", description=description)
    detail = json.dumps(args, ensure_ascii=False, indent=1)
    by_admin = owner == TEAM
    if user := await ctx.approve(
        title, detail, by="admin" if by_admin else "asker", grant=grant, always=True
    ):
        await db.write(record, server.name, owner, tool, Verdict(definition, True, user))


def _scope(server: str, owner: str) -> str:
    return f"mcp_tools:{server}:{owner}"
