"""Reaching a server through the SDK. Importing this costs tens of megabytes, so it waits until needed."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import TextIO

import httpx2
import orjson
from mcp import Client, ConnectionClosedError, MCPError, StdioServerParameters
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, ContentBlock

from ram import secrets
from ram.agent.messages import Json
from ram.agent.tools import Result
from ram.agent.window import clipped
from ram.config import ConfigError
from ram.config.mcp import McpServer
from ram.config.values import password_in

MAX_PAGES = 20
MAX_RESULT = 40_000
SECRET_NAME = re.compile(r"token|key|secret|passw|auth|cookie|credential|(^|_)pat$", re.IGNORECASE)


@asynccontextmanager
async def connect(config: McpServer, folder: Path, hear: Callable[[bytes], None]) -> AsyncIterator[Client]:
    """`hear` gets what may explain a failure: a program's stderr, or an HTTP status, which the SDK hides."""

    async def hear_status(response: httpx2.Response) -> None:
        if response.is_error:
            hear(f"HTTP {response.status_code} {response.reason_phrase}\n".encode())

    async with AsyncExitStack() as stack:
        if config.url:
            # Calls have their own deadline, and a server may hold a stream open for ever.
            http = httpx2.AsyncClient(headers=_values(config.headers), timeout=httpx2.Timeout(30, read=None))
            http.event_hooks["response"].append(hear_status)
            transport = streamable_http_client(
                _expand(config.url),
                http_client=await stack.enter_async_context(http),
                keep_open_on_network_error=True,
            )
        else:
            await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
            program = StdioServerParameters(
                command=os.path.expanduser(_expand(config.command)),  # noqa: ASYNC240
                args=[_expand(argument) for argument in config.args],
                env=_values(config.env),
                cwd=folder / os.path.expanduser(_expand(config.cwd)),  # noqa: ASYNC240
            )
            await asyncio.to_thread(_check_program, program, config, f"mcp_servers.{folder.name}")
            transport = stdio_client(program, stack.enter_context(_pipe_to(hear)))
        yield await stack.enter_async_context(Client(transport))


async def list_tools(client: Client) -> list[Json]:
    found: list[Json] = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            read_only = bool(tool.annotations and tool.annotations.read_only_hint)
            about = {"name": tool.name, "description": tool.description or "", "read_only": read_only}
            found.append(about | {"parameters": tool.input_schema})
        if not (cursor := page.next_cursor):
            break
    return sorted(found, key=lambda tool: tool["name"])  # a steady order keeps the prompt cached


async def call_tool(client: Client, name: str, arguments: Json) -> Result:
    """Raises only if the connection is no longer fit for use."""
    try:
        result = await client.call_tool(name, arguments)
    except ConnectionClosedError:
        raise
    except MCPError as error:
        if "session" in str(error).lower():  # an HTTP server that was restarted no longer knows ours
            raise
        return Result(clipped(f"The server answered with an error: {error}", MAX_RESULT), failed=True)
    return Result(clipped(_text(result), MAX_RESULT), failed=bool(result.is_error))


def _check_program(program: StdioServerParameters, config: McpServer, key: str) -> None:
    """The system's own error names neither. Messages quote the config as written, without its secrets."""
    if not (cwd := Path(program.cwd or "")).is_dir():
        raise ConfigError(f"there is no folder `{config.cwd}`. Correct `{key}.cwd` in config.json")
    command = str(cwd / program.command) if "/" in program.command else program.command
    if not shutil.which(command, path=(program.env or {}).get("PATH")):
        fix = f"Install it, or correct `{key}.command` in config.json"
        raise ConfigError(f"there is no program `{config.command}`. {fix}")


def _text(result: CallToolResult) -> str:
    if not result.content and result.structured_content is not None:
        return orjson.dumps(result.structured_content).decode()
    return "\n".join(map(_block_text, result.content)) or "The tool returned nothing."


def _block_text(block: ContentBlock) -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}"
    if block.type == "resource":
        return getattr(block.resource, "text", f"[{block.resource.uri} is binary, and is not shown]")
    return f"[{block.type} content is not shown]"


def _values(written: dict[str, str]) -> dict[str, str]:
    values = {name: _expand(value) for name, value in written.items()}
    for name, value in values.items():
        if SECRET_NAME.search(name):
            secrets.register(value.removeprefix("Bearer "))
    return values


def _expand(text: str) -> str:
    def value(reference: re.Match[str]) -> str:
        name = reference[1]
        if not (found := os.environ.get(name)):
            raise ConfigError(f"the variable {name} is not set. Add it to .env and restart Ram")
        if name not in DEFAULT_INHERITED_ENV_VARS:
            secrets.register(found)
        return found

    secrets.register(password_in(expanded := re.sub(r"\$\{(\w+)\}", value, text)))
    return expanded


@contextmanager
def _pipe_to(receive: Callable[[bytes], None]) -> Iterator[TextIO]:
    """Written straight to Ram's own log, a server's output would escape the masking of secrets."""
    loop = asyncio.get_running_loop()
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    with open(reading, "rb", buffering=0) as source, open(writing, "w") as sink:

        def drain() -> None:
            receive(source.read(65536) or b"")

        loop.add_reader(reading, drain)
        try:
            yield sink
        finally:
            loop.remove_reader(reading)
            drain()
