"""Offers many tools through two: `find_tools` returns schemas, and `call_tool` calls one.

The schemas come as a result, because a change to a request's `tools` would void the provider's cache.
"""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate

import orjson

from ram.agent.tools import Context, Result, Tool, call_tool, tool
from ram.keyword_search import MAX_QUERY, index_terms, ranked, search_terms, stems

DIRECT_BYTES = 6000  # Schemas of this size in all cost less in every request than a look-up's extra step.
FOUND_BYTES = 12_000
MAX_SCHEMAS = 5
MAX_NAMES = 40
WORD_BREAK = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z])")


def offer(by_server: Mapping[str, Sequence[Tool]]) -> list[Tool]:
    """Return a few tools unchanged. Defer many, and put `find_tools` and `call_tool` before them."""
    tools = [each for tools in by_server.values() for each in tools]
    if all(size <= DIRECT_BYTES for size in accumulate(len(_schema(each)) for each in tools)):
        return tools

    @tool(read_only=True)
    async def find_tools(ctx: Context, query: str = "") -> Result:
        return Result(await asyncio.to_thread(_look_up, tools, query[:MAX_QUERY]), untrusted=False)

    servers = ", ".join(name for name, tools in by_server.items() if tools)
    description = (
        f"Look up the tools of these MCP servers: {servers}. Give English keywords or a tool's name to get"
        " schemas for call_tool, or no query to list all names."
    )
    return [
        replace(find_tools, description=description),
        call_tool,
        *(replace(t, deferred=True) for t in tools),
    ]


def _look_up(tools: Sequence[Tool], query: str) -> str:
    named = set(re.findall(r"[\w-]+", query.lower()))
    found = [each for each in tools if each.name in named] or _matches(tools, query)
    if not found:
        heading = "No tool matches. " * bool(query.strip()) + "Look one of these up by its name:"
        return "\n".join([heading, *(each.name for each in tools)])
    schemas = [_schema(each) for each in found[:MAX_SCHEMAS]]
    count = max(1, sum(size <= FOUND_BYTES for size in accumulate(map(len, schemas))))
    lines = ["Call these with call_tool:", *(schema.decode() for schema in schemas[:count])]
    if others := [each.name for each in found[count:]]:
        lines.append(
            f"{len(others)} more match: {', '.join(others[:MAX_NAMES])}{', …' * (len(others) > MAX_NAMES)}"
        )
    return "\n".join(lines)


def _matches(tools: Sequence[Tool], query: str) -> list[Tool]:
    """A keyword in a tool's name counts twice. Of two equal matches, the shorter name is the closer one."""
    tools = sorted(tools, key=lambda each: len(each.name))
    names = [_terms(each.name) for each in tools]
    texts = [_terms(f"{each.name} {each.description}") for each in tools]
    hits = [
        [index for index, terms in enumerate(field) if f"|{keyword}|" in terms]
        for keyword in search_terms(stems(WORD_BREAK.sub(" ", query)))
        for field in (names, texts)
    ]
    return [tools[index] for index in ranked(hits, len(tools))]


@lru_cache(maxsize=10_000)
def _terms(text: str) -> str:
    """The terms between bars. A set of them would take ten times the memory."""
    return "|".join(["", *index_terms(f"{text} {WORD_BREAK.sub(' ', text)}"), ""])


def _schema(tool: Tool) -> bytes:
    return orjson.dumps(tool.schema)
