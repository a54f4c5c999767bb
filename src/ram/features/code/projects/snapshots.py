"""Read-only checkouts that follow a project's remote. They hold committed files only, and no credentials."""

import asyncio
import re
import shutil
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ram.agent.tools import ToolError
from ram.features.code.projects.checkouts import Submodules, check_out, complete
from ram.features.code.projects.mirror import BRANCHES_AND_TAGS, Mirror
from ram.git import GitError, ask_git, git
from ram.i18n import N_, _
from ram.logs import log

FRESH_SECONDS = 60
WAIT_SECONDS = 15  # After this, a reader gets the older copy while the fetch goes on.
SLOW = N_("The project is still being fetched. Try again in a minute.")


@dataclass
class Snapshot:
    """A folder that shows one commit at a time."""

    folder: Path
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    shown: object = None  # This identifies what is in the folder.
    missing: Sequence[str] = ()


class Snapshots:
    """A project's two snapshots: one of its base branch, and one of the ref that was last asked for."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self.base = Snapshot(mirror.folder / "snapshot")
        self._other = Snapshot(mirror.folder / "snapshot-of-ref")
        self._fetch: asyncio.Task[str] | None = None
        self._fetched_for = 0  # This is the id of the newest run that has started a fetch.
        self._began = 0.0

    async def refresh(self, run_id: int = 0) -> str:
        """Fetches once for each question. Returns a warning if the copy may be old.

        Raises GitError if the fetch fails and there is no copy.
        """
        is_stale = not 0 < run_id <= self._fetched_for or time.monotonic() - self._began > FRESH_SECONDS
        if not self._fetch or (is_stale and self._fetch.done()):
            self._fetched_for, self._began = max(run_id, self._fetched_for), time.monotonic()
            self._fetch = asyncio.create_task(self._update())
        fetch, wait = self._fetch, max(self._began + WAIT_SECONDS - time.monotonic(), 0)
        has_other_copy = self._mirror.fetched_at or self._mirror.project.path
        await asyncio.wait([fetch], timeout=wait if has_other_copy else None)
        if not (problem := fetch.result() if fetch.done() else _(SLOW)):
            return ""
        if not self._mirror.fetched_at:
            raise GitError(problem)
        age = _in_words(time.time() - self._mirror.fetched_at)
        return f"The remote cannot be reached or is slow, so this copy is {age} old. Say so in your answer."

    async def close(self) -> None:
        if self._fetch:
            self._fetch.cancel()
            await asyncio.wait([self._fetch])

    async def show_base(self, branch: str, submodules: Submodules | None) -> str:
        """Brings the base snapshot to the mirror's state, with all branches and tags. Returns its label."""
        branch = branch.removeprefix("refs/heads/") or self._mirror.last_default_branch
        async with self.base.lock:
            refs = await git(self._mirror.path, "for-each-ref", "refs/heads", "refs/tags")
            found = re.search(rf"^(\w+) commit\trefs/heads/{re.escape(branch)}$", refs, re.MULTILINE)
            if not found:
                raise ToolError(
                    _(
                        "The remote has no branch `{branch}`. An admin should check `base_branch`.",
                        branch=branch,
                    )
                )
            await self._show(self.base, found[1], hash(refs), submodules, *BRANCHES_AND_TAGS)
            return _label(branch, found[1], self.base)

    async def show_checkout(self) -> Path:
        """Brings the base snapshot to the HEAD of the operator's checkout, and returns its folder."""
        checkout = Path(self._mirror.project.path)
        async with self.base.lock:
            head = await git(checkout, "rev-parse", "HEAD")
            if self.base.shown != head or not self.base.folder.exists():
                await _switch(self.base, checkout, head, *BRANCHES_AND_TAGS)
                self.base.shown = head
        return self.base.folder

    @asynccontextmanager
    async def showing(self, ref: str, submodules: Submodules | None) -> AsyncIterator[tuple[Path, str]]:
        """The folder and the label of a branch, tag, commit or pull request ("#12"), for one reader."""
        name, commit = await self._resolve(ref)
        async with self._other.lock:
            await self._show(self._other, commit, 0, submodules)
            yield self._other.folder, _label(name, commit, self._other)

    async def _update(self) -> str:
        """Fetches from the remote. Returns the error's text, or an empty string on success."""
        try:
            await self._mirror.update()
        except GitError as error:
            log.warning("project not fetched", project=self._mirror.project.name, reason=error)
            return error.for_people
        for snapshot in (self.base, self._other):
            if snapshot.missing:  # The remote answers, so try those parts again.
                snapshot.shown = None
        return ""

    async def _resolve(self, ref: str) -> tuple[str, str]:
        mirror = self._mirror
        if number := re.fullmatch(r"[#!]([0-9]{1,9})", ref):
            if not mirror.forge:
                raise ToolError("Ram has no token for this project's host. Name the branch instead.")
            if not (head := (await mirror.forge.pull(int(number[1]))).head):
                raise ToolError(f"The host names no commit for pull request {number[1]}. Name its branch.")
            await mirror.fetch_commit(head)
            return f"pull request {number[1]}", head
        name = ref.removeprefix("refs/heads/")
        for full in (f"refs/heads/{name}", f"refs/tags/{name}", f"refs/heads/{name.removeprefix('origin/')}"):
            if commit := await mirror.ref(full):
                return name, commit
        # The mirror also holds other threads' unpublished work, so a commit must be on a branch or a tag.
        commit = await mirror.commit(ref) if re.fullmatch(r"[0-9a-f]{7,64}", ref) else ""
        published = "for-each-ref", "--count=1", f"--contains={commit}", "refs/heads", "refs/tags"
        if commit and await ask_git(mirror.path, *published):
            return "the project", commit
        raise ToolError(f'The remote has no branch, tag or commit {ref[:200]!r}. A pull request is "#12".')

    async def _show(
        self, snapshot: Snapshot, commit: str, refs: int, submodules: Submodules | None, *refspecs: str
    ) -> None:
        if snapshot.shown == (commit, refs) and snapshot.folder.exists():
            return
        await _switch(snapshot, self._mirror.path, commit, *refspecs)
        snapshot.missing = await complete(snapshot.folder.resolve(), self._mirror, commit, submodules)
        snapshot.shown = commit, refs


async def _switch(snapshot: Snapshot, source: Path, commit: str, *refspecs: str) -> None:
    snapshot.shown = None
    try:
        await check_out(snapshot.folder, source, commit, *refspecs)
    except GitError:  # A power cut can corrupt the folder, or leave a lock file in it.
        await asyncio.to_thread(shutil.rmtree, snapshot.folder, ignore_errors=True)
        await check_out(snapshot.folder, source, commit, *refspecs)


async def describe_unfetched(checkout: Path) -> str:
    """The label of a checkout that is read because its remote has never been fetched."""
    commit = await git(checkout, "log", "-1", "--format=%h, committed %cr")
    return (
        f"The remote is not fetched yet, so this is the server's own checkout, at {commit}."
        " Say so in your answer."
    )


def _label(name: str, commit: str, snapshot: Snapshot) -> str:
    return ". ".join([f"{name} at {commit[:10]}", *(part[:300].rstrip(".") for part in snapshot.missing[:3])])


def _in_words(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return "less than 2 minutes"
