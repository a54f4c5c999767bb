"""Measures what a sandbox uses, from outside. `root` is its root folder, as /proc/<pid>/root shows it."""

import asyncio
import os
import re
import signal
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ram import disk
from ram.sandbox.layout import PATH, bubblewrap

KIB = 1024
FILE_ON_DISK = 4 * KIB  # the least that a file counts for, since a disk also runs out of inodes
FILE_IN_MEMORY = KIB  # what the kernel keeps for each file of a tmpfs
RESERVED_INODES = 1000
FEW_FILES = 50
FIELD = re.compile(rb"^(\w+):\s+(\d+)", re.MULTILINE)


def process_ids(root: Path) -> set[str]:
    """List the sandbox's processes. There are none before it has its own root, or after its end."""
    with suppress(OSError):
        if os.stat(root / "proc").st_dev != os.stat("/proc").st_dev:
            return {name for name in os.listdir(root / "proc") if name.isdecimal()}
    return set()


def threads_and_memory(root: Path, pids: Iterable[str]) -> tuple[int, int]:
    """Measure resident memory (RSS). It is quick, but counts a shared page once for each process."""
    statuses = [_fields(f"{root}/proc/{pid}/status") for pid in pids]
    memory = sum(_sum(status, b"RssAnon", b"RssShmem", b"VmSwap", b"VmPTE") for status in statuses)
    return sum(_sum(status, b"Threads") for status in statuses), memory * KIB


def exact_memory(root: Path, pids: Iterable[str]) -> int:
    """Measure proportional memory (PSS). It counts a shared page once, but is slower than RSS."""
    return KIB * sum(
        _sum(_fields(f"{root}/proc/{pid}/smaps_rollup"), b"Pss_Anon", b"Pss_Shmem", b"SwapPss")
        + _sum(_fields(f"{root}/proc/{pid}/status"), b"VmPTE")
        for pid in pids
    )


def temporary_files(root: Path, folders: Iterable[str]) -> int:
    """The memory that files take in these tmpfs folders, deleted but open ones included."""
    total = 0
    for folder in folders:
        with suppress(OSError):
            usage = os.statvfs(f"{root}{folder}")
            total += (usage.f_blocks - usage.f_bfree) * usage.f_frsize
            total += (usage.f_files - usage.f_ffree) * FILE_IN_MEMORY
    return total


def deleted_files(root: Path, devices: set[int]) -> int:
    """The disk space of files that have no name any more, but are still open."""
    sizes = {}
    for pid in process_ids(root):
        with suppress(OSError), os.scandir(f"{root}/proc/{pid}/fd") as descriptors:
            for descriptor in descriptors:
                with suppress(OSError):
                    file = descriptor.stat()
                    if not file.st_nlink and stat.S_ISREG(file.st_mode) and file.st_dev in devices:
                        sizes[file.st_dev, file.st_ino] = max(file.st_blocks * 512, FILE_ON_DISK)
    return sum(sizes.values())


async def folder_size(folder: Path) -> int:
    """`du` follows no link. In a user namespace, it also enters folders whose owner has locked them."""
    if (size := _small_folder_size(folder)) is not None:
        return size
    child = await asyncio.create_subprocess_exec(
        *(bubblewrap(), "--unshare-user", "--cap-add", "CAP_DAC_READ_SEARCH", "--die-with-parent"),
        *("--ro-bind", "/", "/", "sh", "-c", 'du -sxB1 "$0"; du -sx --inodes "$0"', f"{folder}/"),
        env={"PATH": PATH},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        output, _ = await child.communicate()
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            await child.communicate()
    numbers = re.findall(rb"^(\d+)\t", output, re.MULTILINE)
    size, files = map(int, numbers) if len(numbers) == 2 else (0, 0)  # the folder may be gone
    return max(size, files * FILE_ON_DISK)


def _small_folder_size(folder: Path) -> int | None:
    """Measure a folder of a few plain files, which is quicker than starting `du`. None for any other."""
    with suppress(OSError), os.scandir(folder) as entries:
        files = [entry.stat(follow_symlinks=False) for entry in islice(entries, FEW_FILES + 1)]
        if len(files) <= FEW_FILES and all(stat.S_ISREG(f.st_mode) and f.st_nlink == 1 for f in files):
            files.append(folder.stat())
            return max(sum(file.st_blocks * 512 for file in files), len(files) * FILE_ON_DISK)
    return None


def spare_disk(folder: Path) -> int:
    """The bytes that may be written before the database's reserve of space or of inodes is touched."""
    spare = disk.spare(folder)
    with suppress(OSError):
        if (usage := os.statvfs(folder)).f_files:  # btrfs has no fixed number of inodes
            return spare if usage.f_favail > RESERVED_INODES else min(spare, usage.f_favail - RESERVED_INODES)
    return spare


def available_memory() -> int:
    """The memory that is still available on the whole server."""
    return _sum(_fields("/proc/meminfo"), b"MemAvailable", b"SwapFree") * KIB


def _fields(path: str) -> dict[bytes, bytes]:
    try:
        with open(path, "rb") as file:
            return dict(FIELD.findall(file.read()))
    except OSError:  # the process has ended
        return {}


def _sum(fields: dict[bytes, bytes], *names: bytes) -> int:
    return sum(int(fields.get(name, 0)) for name in names)
