"""The `upload_file` tool."""

import asyncio
from dataclasses import replace
from pathlib import PurePosixPath

from ram import sandbox
from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.host import Host

MAX_BYTES = 20 << 20


def upload_tool(host: Host) -> Tool:
    @tool()
    async def upload_file(ctx: Context, path: str, content: str | None = None) -> Result:
        """Post a file in this thread: `content` under that name, or else the file from /workspace."""
        name = PurePosixPath(path).name
        if not name.strip(". ") or not name.isprintable() or len(name) > 200:
            raise ToolError("Give a short file name, such as report.csv.")
        box = None if content else await ctx.sandbox()
        async with host.files.in_memory.hold(MAX_BYTES):
            data = await read_sandbox_file(box, path) if box else str(content).encode(errors="replace")
            if not 0 < len(data) <= MAX_BYTES:
                raise ToolError(f"The file is empty or over {MAX_BYTES >> 20} MB, so it cannot be posted.")
            await ctx.send_file(name, data)
        return Result(f"Posted {name} ({len(data):,} bytes).", {"bytes": len(data)}, untrusted=False)

    return upload_file


async def read_sandbox_file(box: sandbox.Sandbox, path: str) -> bytes:
    """Read a file of the workspace or of a mounted folder, by the path that commands use for it."""
    path = path.removeprefix(f"{sandbox.WORKSPACE}/")
    if folder := next((m for m in box.mounts if path.startswith(f"{m.target}/")), None):
        # Treat that folder as the workspace, with the attachments that are mounted inside it.
        inside = f"{folder.target}/"
        mounts = [
            replace(m, target=m.target.replace(inside, f"{sandbox.WORKSPACE}/", 1))
            for m in box.mounts
            if m.target.startswith(inside)
        ]
        box, path = replace(box, workspace=folder.source, mounts=mounts), path.removeprefix(inside)
    try:
        return await asyncio.to_thread(box.read, path, MAX_BYTES)
    except sandbox.UnsafeFile as error:
        raise ToolError(f"{error}. Save the file among this thread's files, as /tmp is not kept.") from None
