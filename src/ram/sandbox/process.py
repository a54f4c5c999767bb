"""Starting a sandbox, reading it, and ending it with all that it started."""

import asyncio
import os
import re
import signal
import subprocess
from asyncio import StreamReader
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ram.disk import MIB
from ram.i18n import N_, _
from ram.logs import log
from ram.sandbox import python, seccomp, system
from ram.sandbox.inventory import has_module
from ram.sandbox.layout import Sandbox
from ram.sandbox.pipes import PipeTransport
from ram.sandbox.watchdog import Watchdog

CHUNK = 1 << 16
MAX_LINE = 16 * MIB
EXIT_POLL_SECONDS = 0.001
NICENESS = 10  # A sandbox runs at low priority, so that it does not slow other answers.
UNWATCHED = N_("Ram could not measure what it uses. An admin should look at the log.")


@dataclass(frozen=True, slots=True)
class Finished:
    code: int | None  # None after a time-out
    stdout: bytes
    stderr: bytes  # This is only the end of it.
    dropped: int  # bytes of stdout past the limit
    exceeded: str | None = None  # which limit of the sandbox it met, and what to do
    dropped_end: bytes = b""  # the last 64 KB of what was dropped


class Process:
    def __init__(
        self,
        child: "subprocess.Popen[bytes]",
        stdout: StreamReader,
        stderr: StreamReader,
        watchdog: Watchdog,
    ) -> None:
        self.stdout = stdout
        self.stderr = b""  # This is the last 64 KB. It is final once `wait` has returned.
        self.exceeded: str | None = None  # as in `Finished`; known once `wait` has returned
        self._child, self._watchdog = child, watchdog
        self._errors = asyncio.create_task(self._keep_errors(stderr))
        self._watching = asyncio.create_task(self._watch())

    async def lines(self) -> AsyncIterator[bytes]:
        """The lines of stdout, as they come. One of more than 16 MB is dropped or loses its start."""
        while not self.stdout.at_eof():
            with suppress(ValueError):
                if line := await self.stdout.readline():
                    yield line

    async def wait(self) -> int:
        """The exit code. Read stdout to its end first."""
        await asyncio.shield(self._errors)
        code = await self._exit_code()
        self._watching.cancel()
        disk_limit = await self._watchdog.check_disk_at_end(failed=code != 0)
        self.exceeded = (self.exceeded if code else None) or disk_limit
        return code

    async def _exit_code(self) -> int:
        """bubblewrap keeps its output open until it exits, so the wait after that output's end is short."""
        while (code := self._child.poll()) is None:  # noqa: ASYNC110
            await asyncio.sleep(EXIT_POLL_SECONDS)
        return code

    async def _watch(self) -> None:
        try:
            await self._watchdog.watch(self._kill)
        except Exception:
            log.exception("a sandbox could not be measured, so it was ended")
            self._kill(_(UNWATCHED))

    async def _keep_errors(self, stream: StreamReader) -> None:
        while chunk := await stream.read(CHUNK):
            self.stderr = (self.stderr + chunk)[-CHUNK:]

    def _kill(self, exceeded: str | None = None) -> None:
        if self._child.poll() is None:
            self.exceeded = self.exceeded or exceeded
            # Kill the whole group. If only bubblewrap were killed while it starts, its child would stay.
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)

    async def _end(self) -> None:
        self._kill()
        self._watching.cancel()
        while await self.stdout.read(CHUNK):
            pass
        await asyncio.wait([self._errors, self._watching])
        await self._exit_code()


@asynccontextmanager
async def start(
    sandbox: Sandbox, argv: Sequence[str], *, stdin: bytes = b"", merge_stderr: bool = False
) -> AsyncIterator[Process]:
    """Leaving the block, in whatever way, ends every process inside."""
    files = await _system_files(sandbox.ram_home)
    rules = await seccomp.program(unix_sockets=sandbox.unix_sockets)
    for folder in (sandbox.writable and sandbox.workspace, sandbox.home):
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as ours:
        with ExitStack() as theirs:
            rules_fd = _pipe_with(rules, theirs)
            info = _Info(ours, theirs)
            watchdog = Watchdog(sandbox, info.root)
            source = theirs.enter_context(TemporaryFile())  # conda's Python has no memfd_create
            source.write(stdin)
            source.seek(0)
            stdout, out = _pipe(ours, theirs)
            stderr, errors = _pipe(ours, theirs)
            options = ["--seccomp", str(rules_fd), "--info-fd", str(info.writing)]
            # With `pass_fds`, uvloop would fork all of Ram, which slows it afterwards. Popen uses vfork.
            child = subprocess.Popen(  # noqa: ASYNC220
                sandbox.command(argv, files, options, may_write=watchdog.may_write),
                pass_fds=(rules_fd, info.writing),
                env=sandbox.environment(),
                cwd="/",
                stdin=source,
                stdout=out,
                stderr=out if merge_stderr else errors,
                start_new_session=True,
            )
        process = Process(child, stdout, stderr, watchdog)
        try:
            with suppress(OSError):  # The process may have ended already.
                os.setpriority(os.PRIO_PGRP, child.pid, NICENESS)
            yield process
        finally:
            await process._end()


class _Info:
    """The pipe on which bubblewrap names the first process of the sandbox."""

    def __init__(self, ours: ExitStack, theirs: ExitStack) -> None:
        self._reading, self.writing = os.pipe()
        ours.callback(os.close, self._reading)
        theirs.callback(os.close, self.writing)
        os.set_blocking(self._reading, False)
        self._text = b""

    def root(self) -> Path | None:
        with suppress(BlockingIOError):
            self._text += os.read(self._reading, CHUNK)
        found = re.search(rb'"child-pid": *(\d+)\D', self._text)
        return Path(f"/proc/{int(found[1])}/root") if found else None


def _pipe_with(content: bytes, theirs: ExitStack) -> int:
    """`content` must fit into the pipe, which holds at least 4 KB."""
    reading, writing = os.pipe()
    theirs.callback(os.close, reading)
    with open(writing, "wb") as file:
        file.write(content)
    return reading


def _pipe(ours: ExitStack, theirs: ExitStack) -> tuple[StreamReader, int]:
    """Make a pipe for output. Return its stream, and the end that the sandbox writes to."""
    reading, writing = os.pipe()
    theirs.callback(os.close, writing)
    reader = StreamReader(MAX_LINE)
    ours.callback(PipeTransport(reading, reader).close)
    return reader, writing


async def run(
    sandbox: Sandbox,
    argv: Sequence[str],
    *,
    timeout: float,
    limit: int = MIB,
    stdin: bytes = b"",
    merge_stderr: bool = False,
) -> Finished:
    """Run to the end or the time-out, and keep the first `limit` bytes of stdout."""
    if sandbox.has_own_python and any(b"python" in text for text in (stdin, *map(os.fsencode, argv))):
        await cache_fonts(sandbox.ram_home)
    kept, end, total, code = bytearray(), b"", 0, None
    async with start(sandbox, argv, stdin=stdin, merge_stderr=merge_stderr) as process:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while chunk := await process.stdout.read(MIB):
                    room = limit - len(kept)
                    kept += chunk[:room]
                    end = (end + chunk[room:])[-CHUNK:]
                    total += len(chunk)
                    if total > limit:
                        await asyncio.sleep(0.01)  # endless output must not keep the loop busy
                code = await process.wait()
    return Finished(code, bytes(kept), process.stderr, total - len(kept), process.exceeded, end)


async def _system_files(ram_home: Path) -> Path:
    if not (folder := system.folder(ram_home)).exists():
        await asyncio.to_thread(system.build, folder)
    return folder


async def cache_fonts(ram_home: Path) -> None:
    """List the fonts for matplotlib, once. It would otherwise do that in every command."""
    fonts = await _system_files(ram_home) / "fonts"
    if fonts.exists() or not has_module("matplotlib"):
        return
    with TemporaryDirectory(dir=fonts.parent) as scratch:
        box = Sandbox(ram_home, Path(scratch, "fonts"))
        async with start(box, ["python3", "-c", python.BUILD_FONT_CACHE]) as process:
            if await process.wait() == 0:
                with suppress(OSError):  # another command was quicker
                    box.workspace.rename(fonts)
