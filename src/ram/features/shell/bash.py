"""The `bash` tool. The allowlist decides what needs approval, and the sandbox limits what can happen."""

import asyncio
import os
from dataclasses import replace
from pathlib import Path

from ram import sandbox
from ram.agent.messages import Json
from ram.agent.results import MAX_CHARACTERS
from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.features.shell.allowlist import NeedsApproval, allowed_line
from ram.features.shell.approval import approved_line
from ram.features.shell.config import READ_ONLY_COMMANDS, shell_config
from ram.host import Host
from ram.i18n import english

MAX_OUTPUT = MAX_CHARACTERS - 70_000  # in bytes, with room for the end of a longer output and for notes
MAX_COMMAND = 1_000_000
MAX_READ_ONLY = 10_000  # The check for a read-only script runs on the event loop.
# The script arrives on stdin, because the kernel limits one argument to 128 KB.
RUN_STDIN = ["bash", "-c", 'read -rd ""; exec </dev/null; eval "$REPLY"']
# The input follows the script, after a NUL. The pipe hides the script from a program that opens /dev/stdin.
RUN_WITH_INPUT = ["bash", "-c", 'read -rd ""; exec < <(cat); eval "$REPLY"']
MAX_AT_ONCE = 16
GIT_SETTINGS = {
    "GIT_OPTIONAL_LOCKS": "0",
    # A cloned project can hold a bare repository, whose settings name programs for `git log` to start.
    "GIT_CONFIG_PARAMETERS": "'safe.bareRepository=explicit' 'core.fsmonitor=false' 'core.quotePath=false'",
}


def bash_tool(host: Host) -> Tool:
    """Offer the tool only if `ram.sandbox.problem()` is None."""
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    @tool(read_only=_reads_only)
    async def bash(ctx: Context, command: str, stdin_result: int = 0) -> Result:
        """Run a script in /workspace, without network. Only files there outlast the call. `stdin_result`: the
        number of a shortened or cleared result, to get all of it on stdin."""
        if not command.strip() or len(command) > MAX_COMMAND or "\0" in command:
            raise ToolError(f"Give a command of 1 to {MAX_COMMAND:,} characters, without NUL.")
        given = [(await ctx.result(stdin_result)).text] if stdin_result else []
        config = shell_config(host.config)
        line = await approved_line(ctx, host, command, config.allowed_commands)
        box = _with_paths(await ctx.sandbox(), config.bash_read_paths)
        box = replace(box, limits=sandbox.command_limits(host.config.get()))
        if _reads_only({"command": command}):
            box.workspace.mkdir(parents=True, exist_ok=True)
            box = replace(box, writable=False, mounts=[replace(m, writable=False) for m in box.mounts])
        seconds = config.bash_timeout_seconds
        async with slots:
            finished = await sandbox.run(
                box,
                RUN_WITH_INPUT if given else RUN_STDIN,
                stdin="\0".join([line, *given]).encode(errors="replace"),
                timeout=seconds,
                limit=MAX_OUTPUT,
                merge_stderr=True,
            )
        return _result(finished, seconds, box.warning)

    return bash


def _reads_only(arguments: Json) -> bool:
    """Whether the script only reads. If so, it gets a read-only workspace, which enforces that."""
    command = str(arguments.get("command"))
    try:
        return len(command) <= MAX_READ_ONLY and bool(allowed_line(command, READ_ONLY_COMMANDS))
    except NeedsApproval:
        return False


def _with_paths(box: sandbox.Sandbox, paths: list[Path]) -> sandbox.Sandbox:
    home = box.ram_home.resolve()
    shown = [path for path in paths if os.path.exists(path) and not path.resolve().is_relative_to(home)]
    outermost = [path for path in shown if set(shown).isdisjoint(path.parents)]
    granted = [sandbox.Mount(path, str(path), granted=True) for path in outermost]
    return replace(box, mounts=[*granted, *box.mounts], env={**GIT_SETTINGS, **box.env})


def _result(finished: sandbox.Finished, seconds: float, warning: str) -> Result:
    lost = finished.dropped - len(finished.dropped_end)
    gap = f"\n[… {lost:,} bytes are lost here …]\n".encode() if lost else b""
    lines = [(finished.stdout + gap + finished.dropped_end).decode(errors="replace").rstrip()]
    if lost:
        lines.append(
            f"[Output is kept up to 2 MB, so {lost:,} bytes of its middle are lost. Use grep or a file.]"
        )
    if finished.code is None:
        lines.append(f"[Timed out after {seconds:g} s. All its processes were ended.]")
    elif finished.exceeded:
        ending = "was ended" if finished.code else "finished"
        lines.append(f"[The command {ending}. {english(finished.exceeded)}]")
    elif finished.code:
        lines.append(f"[Exit code {finished.code}]")
    if warning:
        lines.append(f"[{warning}]")
    details = {"exit_code": finished.code, "bytes_cut": lost}
    return Result("\n".join(filter(None, lines)) or "[No output]", details, failed=finished.code != 0)
