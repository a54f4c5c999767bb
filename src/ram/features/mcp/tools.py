"""Wraps an MCP server's tools as Ram's tools."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ram.agent.messages import Json
from ram.agent.tools import Context, Result, Tool, ToolError
from ram.features.mcp import approvals
from ram.features.mcp.config import McpServerConfig, tool_prefix
from ram.features.mcp.connection import McpConnection
from ram.features.mcp.elicitation import Interview
from ram.features.mcp.results import ResultReader
from ram.features.mcp.schemas import UnusableSchema, is_open_ended, portable_schema
from ram.host import Host, Plan
from ram.i18n import _
from ram.store import state

MAX_NAME = 64  # providers limit the length and the characters of a tool's name
INVALID_CHARACTER = re.compile(r"[^a-z0-9_-]")
MAX_ROUNDS = 10
POLL_SECONDS = 0.25  # Ram waits this long when a server asks to be called again, and has no question.


@dataclass(frozen=True)
class CatalogEntry:
    name: str  # for the model
    about: Json  # as the server listed it
    parameters: Json
    open_ended: bool
    is_safe: bool
    definition: str


@dataclass
class ToolCatalog:
    """The tools of a server that Ram can offer, and those that it cannot."""

    entries: list[CatalogEntry] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each with its reason


def offered(config: McpServerConfig, listing: Sequence[Json]) -> list[Json]:
    """The listed tools that the server's `tools` setting allows."""
    return [about for about in listing if approvals.matches(about["name"], config.tools)]


def catalog_of(server: McpConnection) -> ToolCatalog:
    catalog, names, config = ToolCatalog(), set(), server.config
    for about in offered(config, server.listing):
        name = tool_prefix(server.name) + INVALID_CHARACTER.sub("_", about["name"].lower())
        if len(name) > MAX_NAME or name in names:
            name = f"{name[: MAX_NAME - 9]}_{hashlib.sha256(about['name'].encode()).hexdigest()[:8]}"
        names.add(name)
        try:
            schema = portable_schema(about["parameters"]), is_open_ended(about["parameters"])
        except UnusableSchema as error:
            catalog.left_out.append(f"`{about['name']}` ({error})")
        else:
            rights = approvals.is_safe(config, about), approvals.definition_of(config, about)
            catalog.entries.append(CatalogEntry(name, about, *schema, *rights))
    return catalog


@dataclass(frozen=True)
class ServerTools:
    """One server's tools, for one run."""

    host: Host
    plan: Plan
    server: McpConnection

    async def from_catalog(self, catalog: ToolCatalog) -> list[Tool]:
        entries = [entry for entry in catalog.entries if self.plan.allows(entry.name)]
        verdicts: approvals.Verdicts = {}
        if any(entry.about["read_only"] and not entry.is_safe for entry in entries):
            owner = approvals.owner_of(self.server)
            verdicts = await self.host.db.read(approvals.verdicts_on, self.server.name, owner)
        return [self._tool(entry, verdicts) for entry in entries]

    def _tool(self, entry: CatalogEntry, verdicts: approvals.Verdicts) -> Tool:
        async def call(ctx: Context, arguments: Json) -> Result:
            return await self._call(ctx, entry, arguments)

        # A read-only call runs in parallel and again after a crash, so a person must confirm that mark.
        is_trusted = entry.is_safe or approvals.is_approved(verdicts, entry.about["name"], entry.definition)
        read_only, description = is_trusted and entry.about["read_only"], entry.about["description"].strip()
        return Tool(
            entry.name, description, lambda: entry.parameters, call, read_only, open_ended=entry.open_ended
        )

    async def _call(self, ctx: Context, entry: CatalogEntry, arguments: Json) -> Result:
        tool, thread = entry.about["name"], ctx.run.place.conversation_id
        # The server's open questions are stored, so that a restart of the tool does not repeat the call.
        scope, key = state.conversation(thread), f"mcp_call:{ctx.step_id}"
        if not (reply := ctx.run.place.state.get(key)):
            if not entry.is_safe:
                await approvals.require(ctx, self.host.db, self.server, tool, entry.name, arguments)
            reply = await self.server.call(tool, arguments, {}, None) | {"round": 1}
        while reply.get("resultType") == "input_required":
            if reply["round"] > MAX_ROUNDS:
                raise ToolError(f"The server had not finished after {MAX_ROUNDS} rounds of questions.")
            await self.host.db.write(state.put, scope, key, reply)
            answers = await self._answers(ctx, reply)
            following = await self.server.call(tool, arguments, answers, reply.get("requestState"))
            reply = following | {"round": reply["round"] + 1}
        if reply["round"] > 1:
            await self.host.db.write(state.put, scope, key, None)
        stem = f"{entry.name.removeprefix('mcp_')}-{ctx.step_id}"
        result = await ResultReader(self.host.files, thread, self.plan.files_folder, stem).read(reply)
        return replace(result, details={"server": self.server.name, "tool": tool})

    async def _answers(self, ctx: Context, reply: Json) -> Json:
        if not (requests := reply.get("inputRequests") or {}):
            await asyncio.sleep(POLL_SECONDS)
        answers = {}
        for index, key in enumerate(sorted(requests), 1):
            name, number = self.server.name, f"{reply['round']}.{index}"
            heading = _("The MCP server **{name}** asks:", name=name)
            if reply["round"] > 1 or len(requests) > 1:
                heading = _("The MCP server **{name}** asks (question {number}):", name=name, number=number)
            answers[key] = await Interview(ctx, heading).answer(requests[key])
        return answers
