"""Finds out when a sandbox has gone over a limit.

Control groups would need root or systemd's help, and they do not bound a disk. So Ram measures each
sandbox many times a second, which works the same everywhere. Its folders are measured once more at
its end, because a command can write a lot before the first check.
"""

import asyncio
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import ClassVar, TypeVar

from ram.disk import MIB
from ram.i18n import N_, _
from ram.sandbox import usage
from ram.sandbox.layout import Sandbox
from ram.sandbox.limits import Resource

T = TypeVar("T")

POLL_SECONDS = 0.025
# This much of the server's memory must stay free. That also limits memory that no process owns.
MEMORY_RESERVE = 64 * MIB
CLEANUP_SECONDS = 5  # how long a command may run, without adding or deleting, in a folder that is too large
NO_MEMORY = N_("The server is out of memory. Work on less data at a time, or try again later.")
NO_DISK = N_(
    "The server's disk is nearly full. Delete files that are no longer needed."
    " An admin should free some space, or set `retention_days`."
)
HAS_ROOM_AGAIN = N_(
    "It could write nothing, as the workspace was over its disk limit. There is room now: try again."
)

# Ram's other threads may all be busy with slow work, and a measurement must not wait for them.
_threads = ThreadPoolExecutor(4, "watchdog")


async def _measure(function: Callable[..., T], *arguments: object) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, function, *arguments)


class Watchdog:
    _running: ClassVar[set["Watchdog"]] = set()
    _too_large: ClassVar[dict[Path, int]] = {}  # the size of each workspace that was left over its limit

    def __init__(self, sandbox: Sandbox, find_root: Callable[[], Path | None]) -> None:
        """Create it before the sandbox starts. `find_root` gives None until the sandbox has a process."""
        self._sandbox, self._limits, self._find_root = sandbox, sandbox.limits, find_root
        self._used: dict[Resource, int] = {"memory": 0, "processes": 0, "disk": 0}
        self._pids: set[str] = set()
        self._folders = [mount.source for mount in sandbox.all_mounts() if mount.writable]
        self._first_sizes: dict[Path, int] = {}
        # If the reserve is in use already, a command may still read and delete.
        self._floors = {folder: min(0, usage.spare_disk(folder)) for folder in self._folders}
        earlier_size = self._too_large.get(sandbox.workspace, 0)
        self.may_write = not self._folders or earlier_size <= self._limits.disk.amount

    async def watch(self, end: Callable[[str], None]) -> None:
        """Runs until it is cancelled. At a limit, it calls `end` with the reason."""
        await asyncio.sleep(POLL_SECONDS)
        self._running.add(self)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._watch_processes(end))
                if self._folders and self._limits.disk.amount < math.inf:
                    tasks.create_task(self._watch_folders(end))
            # It stays the largest sandbox until it has gone, so that no second one is ended in its place.
            await asyncio.Future()
        finally:
            self._running.discard(self)

    async def check_disk_at_end(self, *, failed: bool) -> str | None:
        """The disk limit that the sandbox met, if any. A program may fail at it by itself, or not notice."""
        if failed and any(usage.spare_disk(folder) < 0 for folder in self._folders):
            return _(NO_DISK)
        if not self._folders or self._limits.disk.amount == math.inf:
            return None
        if (size := await self._folder_sizes()) <= self._limits.disk.amount:
            self._too_large.pop(self._sandbox.workspace, None)
            return _(HAS_ROOM_AGAIN) if failed and not self.may_write else None
        self._too_large[self._sandbox.workspace] = size
        return self._limits.disk.message("disk")

    async def _watch_processes(self, end: Callable[[str], None]) -> None:
        while not (reason := await self._check_processes() or self._check_server()):  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        end(reason)

    async def _check_processes(self) -> str | None:
        if not (root := self._find_root()) or not (pids := usage.process_ids(root)):
            return None
        if len(pids) > self._limits.processes.amount:  # there is no time to read them all
            return self._limits.processes.message("processes")
        files = usage.temporary_files(root, self._sandbox.temporary_folders())
        threads, memory = await _measure(usage.threads_and_memory, root, pids)
        if self._excess("memory", files + memory):
            # New processes count from the next check: until its `exec`, one may show its parent's memory.
            memory = await _measure(usage.exact_memory, root, pids & self._pids)
        self._pids = pids
        self._used |= {"processes": threads, "memory": files + memory}
        return self._excess("processes", threads) or self._excess("memory", files + memory)

    def _check_server(self) -> str | None:
        if any(usage.spare_disk(folder) < floor for folder, floor in self._floors.items()):
            return _(NO_DISK)
        largest = max(self._running, key=lambda watchdog: watchdog._used["memory"])
        return _(NO_MEMORY) if largest is self and usage.available_memory() < MEMORY_RESERVE else None

    async def _watch_folders(self, end: Callable[[str], None]) -> None:
        """A folder that was too large from the start is no reason to end a command that cleans it up."""
        devices = {os.stat(folder).st_dev for folder in self._folders}
        previous, shrunk_at = math.inf, time.monotonic()
        while True:
            began, free = time.monotonic(), self._free_disk()
            size = await self._folder_sizes()
            if has_started := (root := self._find_root()) and usage.process_ids(root):
                size += await _measure(usage.deleted_files, root, devices)
            self._used["disk"] = size
            if size < previous:
                shrunk_at = began
            reason = self._excess("disk", size)
            if reason and (size > previous or began - shrunk_at > CLEANUP_SECONDS):
                return end(reason)
            previous = size if has_started else math.inf  # Its input file counts only from its start.
            # Measuring a large folder is slow. Do it rarely, unless the disk has lost enough to matter.
            due = time.monotonic() + max(1, 20 * (time.monotonic() - began))
            await asyncio.sleep(POLL_SECONDS)
            while time.monotonic() < due and not self._excess("disk", size + free - self._free_disk()):  # noqa: ASYNC110
                await asyncio.sleep(POLL_SECONDS)

    async def _folder_sizes(self) -> int:
        """Measure the disk use. For a shared folder, such as a project's cache, only the growth counts."""
        total = 0
        for folder in self._folders:
            size = await usage.folder_size(folder)
            is_own = folder in (self._sandbox.workspace, self._sandbox.home)
            total += size if is_own else max(0, size - self._first_sizes.setdefault(folder, size))
        return total

    def _free_disk(self) -> int:
        state = os.statvfs(self._folders[0])
        return state.f_bfree * state.f_frsize + state.f_ffree * usage.FILE_ON_DISK

    def _excess(self, resource: Resource, used: int) -> str | None:
        """Why this sandbox must end if it uses so much. Over the total limit, only the largest one ends."""
        if used > (own := self._limits.of(resource)).amount:
            return own.message(resource)
        if not self._limits.total:
            return None
        total, others = self._limits.total.of(resource), self._running - {self}
        if used + sum(other._used[resource] for other in others) <= total.amount:
            return None
        rivals = (other._used[resource] for other in others if other._limits.total)
        return total.message(resource, shared=True) if used >= max(rivals, default=0) else None
