"""Starting a sandbox, reading it, and ending it with all that it started."""

import asyncio
import os
import signal
from asyncio import StreamReader
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

from ram.sandbox.layout import MIB, Sandbox

CHUNK = 1 << 16
MAX_LINE = 16 * MIB
NICENESS = 10  # answers in other threads come first


@dataclass(frozen=True, slots=True)
class Finished:
    code: int | None  # None after a time-out
    stdout: bytes
    stderr: bytes  # its end only
    dropped: int  # bytes of stdout past the limit


class Process:
    def __init__(self, child: asyncio.subprocess.Process, stdout: StreamReader, stderr: StreamReader) -> None:
        self.stdout = stdout
        self.stderr = b""  # the last 64 KB; whole once `wait` has returned
        self._child = child
        self._errors = asyncio.create_task(self._keep_errors(stderr))

    async def lines(self) -> AsyncIterator[bytes]:
        """The lines of stdout, as they come. One of more than 16 MB is dropped or loses its start."""
        while not self.stdout.at_eof():
            with suppress(ValueError):
                if line := await self.stdout.readline():
                    yield line

    async def wait(self) -> int:
        """The exit code. Read stdout to its end first."""
        await asyncio.shield(self._errors)
        return await self._child.wait()

    async def _keep_errors(self, stream: StreamReader) -> None:
        while chunk := await stream.read(CHUNK):
            self.stderr = (self.stderr + chunk)[-CHUNK:]

    async def _end(self) -> None:
        if self._child.returncode is None:
            # The whole group: bubblewrap alone, killed as it starts, would leave its child behind.
            with suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
        while await self.stdout.read(CHUNK):
            pass
        await self.wait()


@asynccontextmanager
async def start(
    sandbox: Sandbox, argv: Sequence[str], *, stdin: bytes = b"", merge_stderr: bool = False
) -> AsyncIterator[Process]:
    """Leaving the block, in whatever way, ends every process inside."""
    with ExitStack() as ours:
        with ExitStack() as theirs:
            source = theirs.enter_context(TemporaryFile())  # conda's Python has no memfd_create
            source.write(stdin)
            source.seek(0)
            stdout, out = await _pipe(ours, theirs)
            stderr, errors = await _pipe(ours, theirs)
            child = await asyncio.create_subprocess_exec(
                *sandbox.command(argv),
                env=sandbox.environment(),
                cwd="/",
                stdin=source,
                stdout=out,
                stderr=out if merge_stderr else errors,
                start_new_session=True,
            )
        process = Process(child, stdout, stderr)
        try:
            with suppress(OSError):  # it may be over already
                os.setpriority(os.PRIO_PGRP, child.pid, NICENESS)
            yield process
        finally:
            await process._end()


async def _pipe(ours: ExitStack, theirs: ExitStack) -> tuple[StreamReader, int]:
    """uvloop's own pipes are sockets, on which `> /dev/stderr` fails."""
    reading, writing = os.pipe()
    theirs.callback(os.close, writing)
    reader = StreamReader(MAX_LINE)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(reading, "rb", 0)
    )
    ours.callback(transport.close)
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
    kept, total, code = bytearray(), 0, None
    async with start(sandbox, argv, stdin=stdin, merge_stderr=merge_stderr) as process:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while chunk := await process.stdout.read(MIB):
                    kept += chunk[: limit - len(kept)]
                    total += len(chunk)
                    if total > limit:
                        await asyncio.sleep(0.01)  # endless output must not keep the loop busy
                code = await process.wait()
    return Finished(code, bytes(kept), process.stderr, total - len(kept))
