"""Frees disk space: removes unused mirrors, and unused refs and objects from the others."""

import asyncio
import time
from collections.abc import Collection
from pathlib import Path

from ram import disk
from ram.features.code.projects.copies import COPY
from ram.features.code.projects.mirror import TEMPORARY
from ram.features.code.projects.project import assignments
from ram.features.code.projects.storage import ProjectStorage
from ram.git import GitError, git
from ram.logs import log
from ram.store import state
from ram.store.database import Connection
from ram.store.spending import DAY


async def prune_daily(storage: ProjectStorage) -> None:
    await asyncio.sleep(DAY / 24)  # Wait an hour, so that pruning does not slow the start.
    while True:
        await prune(storage)
        await asyncio.sleep(DAY)


async def prune(storage: ProjectStorage) -> None:
    keys, threads = await storage.host.db.read_in_thread(_in_use)
    before = time.time() - storage.config.coding.keep_days * DAY
    for mirror in await asyncio.to_thread(lambda: list(storage.folder.glob("*/mirror.git"))):
        # A thread with a clone may be about to record its work.
        clones = await asyncio.to_thread(lambda: {path.name for path in storage.copies.glob("*")})
        try:
            has_work = await _prune_refs(mirror, threads | clones)
            if has_work or mirror.parent.name in keys or mirror.parent.stat().st_mtime >= before:
                await _prune_objects(mirror, before)
            else:
                await asyncio.to_thread(disk.remove_tree, mirror.parent)
                log.info("mirror removed", project=mirror.parent.name)
        except (GitError, OSError) as error:
            log.warning("mirror not pruned", project=mirror.parent.name, reason=error)


def _in_use(conn: Connection) -> tuple[set[str], set[str]]:
    """The keys of the projects that a place has, and the ids of the threads that have unpublished work."""
    copies = state.named(conn, COPY).items()
    threads = {scope.removeprefix("conversation:") for scope, copy in copies if copy["work"]}
    return {project.key for _scope, _access, project in assignments(conn)}, threads


async def _prune_refs(mirror: Path, threads: Collection[str]) -> bool:
    """Deletes the temporary refs, and the work refs of other threads. Returns whether any work is left."""
    refs = (await git(mirror, "for-each-ref", "--format=%(refname)", "refs/work", TEMPORARY)).split()
    kept = [ref for ref in refs if ref.removeprefix("refs/work/").partition("-")[0] in threads]
    for ref in set(refs) - set(kept):
        await git(mirror, "update-ref", "-d", ref)
    return bool(kept)


async def _prune_objects(mirror: Path, before: float) -> None:
    """Git keeps unreachable objects for two weeks, so this is safe beside a fetch or a job."""
    await git(mirror, "gc", "--quiet", config={"pack.threads": "1", "pack.windowMemory": "64m"})
    await asyncio.to_thread(_remove_old_downloads, mirror, before)


def _remove_old_downloads(mirror: Path, before: float) -> None:
    """An LFS object can be fetched again, unless it is part of unpublished work."""
    if "refs/work/" not in (refs.read_text() if (refs := mirror / "packed-refs").exists() else ""):
        for path in mirror.glob("lfs/objects/*/*/*"):
            if path.stat().st_mtime < before:
                path.unlink()
