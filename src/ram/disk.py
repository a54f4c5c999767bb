"""Reserves the last free disk space for the database, so that Ram still answers when the disk fills up."""

import asyncio
import errno
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from ram.i18n import N_

MIB = 1 << 20
MIN_RESERVE, MAX_RESERVE = 16 * MIB, 256 * MIB
BALLAST = 8 * MIB
POLL_SECONDS = 0.02
NEARLY_FULL = N_("the server's disk is nearly full")
ADVICE = N_("An admin should free some space, or set `retention_days`.")
SHORTAGE = N_(
    "The disk is nearly full: {free} MB are free. An admin should free some space, or set `retention_days`."
)


class DiskFull(OSError):
    def __init__(self) -> None:
        super().__init__(errno.ENOSPC, NEARLY_FULL)

    def __str__(self) -> str:
        return str(self.strerror)


def free(path: Path) -> int:
    return _usage(path)[1]


def spare(path: Path) -> int:
    """The bytes that may still be written at `path`. It is negative once the reserve is in use."""
    total, available = _usage(path)
    return available - min(max(total // 20, MIN_RESERVE), MAX_RESERVE)


def shortage(path: Path) -> str:
    return SHORTAGE.format(free=f"{free(path) // MIB:,}")


def require(path: Path, size: int) -> None:
    """Call this before writing anything large. Raises DiskFull if it would use the reserve."""
    if size > spare(path):
        raise DiskFull


@asynccontextmanager
async def watching(path: Path) -> AsyncIterator[None]:
    """Guard a program that writes an unknown amount.

    When only the reserve is left, the block is cancelled with DiskFull.
    """

    async def watch() -> None:
        while spare(path) >= 0:  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        deadline.reschedule(0)

    require(path, 0)
    try:
        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(watch())
            try:
                yield
            finally:
                watcher.cancel()
    except TimeoutError:
        if deadline.expired():
            raise DiskFull from None
        raise


def _usage(path: Path) -> tuple[int, int]:
    usage = shutil.disk_usage(next(filter(Path.exists, (path, *path.absolute().parents))))
    return usage.total, usage.free


class Ballast:
    """Holds some space, and gives it to the database when another program has filled the disk.

    Its file has no name, so the space is also free for the next start, however this process ends.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None

    def adjust(self) -> None:
        if free(self._folder) < BALLAST // 2:
            self.close()
        elif not self._file and spare(self._folder) > BALLAST and hasattr(os, "posix_fallocate"):
            with suppress(OSError):
                self._file = TemporaryFile(dir=self._folder)  # noqa: SIM115
                os.posix_fallocate(self._file.fileno(), 0, BALLAST)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None


def remove_tree(folder: Path) -> None:
    """Delete a folder without following links. It may hold read-only folders from package managers."""
    if not folder.exists():
        return
    for parent, names, _ in os.walk(folder):
        for child in (Path(parent, name) for name in names):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder)
