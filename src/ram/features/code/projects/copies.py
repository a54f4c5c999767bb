"""A thread's own copy of its project.

The sandbox can write the clone, so the host never runs git there after building it. The changes are exported
as a git bundle and become one commit in the mirror. The CLI's own commits are never published.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ram import disk, sandbox
from ram.features.code.projects import lfs
from ram.features.code.projects.checkouts import check_out, complete
from ram.features.code.projects.config import CliName
from ram.features.code.projects.mirror import FETCH, Mirror
from ram.features.code.projects.storage import ProjectStorage
from ram.git import GIT_SECONDS, MAX_OUTPUT, GitError, git, output_of
from ram.i18n import _
from ram.logs import log
from ram.sandbox import Sandbox
from ram.store import state
from ram.store.database import Connection

COPY = "copy"
DRAFTS = "drafts"  # This scope of `store.state` keeps each draft's text, for a thread that continues it.
ALWAYS_IGNORED = "__pycache__/\nnode_modules/\n.pytest_cache/\n"
COMMIT = 'git add -A && { git diff --cached --quiet || git commit -q --no-verify -m "$1"; }'
# This lists the submodules that were changed. Their content belongs to other repositories.
CHANGED_SUBMODULES = (
    "git diff --raw --ignore-submodules=untracked \"$1\" | sed -n 's/^:160000 160000.*\\t//p'"
)
BUNDLE = (
    'git update-ref refs/ram/work "$(git commit-tree "$(git write-tree)" -p "$2" -m work)"'
    ' && git bundle create -q - refs/ram/work "^$2"'
)


@dataclass
class ThreadCopy:
    """The branch and unpublished work of a thread. It is in the database, so every machine sees it."""

    project: str  # This is `Project.key`.
    base: str  # The pull request merges into this branch.
    branch: str
    tip: str  # Unpublished work builds on this commit of the remote.
    work: str = ""  # This commit on `tip` holds the unpublished work. Only the mirror of `machine` has it.
    machine: str = ""
    cli: CliName | None = None
    source: int = 0  # The work started from this pull request.
    title: str = ""
    item: int = 0
    summaries: list[str] = field(default_factory=list)
    conflicted: bool = False  # `work` holds conflict markers
    pushed: bool = False
    number: int = 0
    url: str = ""

    @property
    def head(self) -> str:
        return self.work or self.tip

    @property
    def publishable(self) -> bool:
        return bool(self.work) or (self.pushed and not self.number)


def stored_copy(conn: Connection, conversation_id: int) -> ThreadCopy | None:
    stored = state.get(conn, state.conversation(conversation_id), COPY)
    return ThreadCopy(**stored) if stored else None


@dataclass
class CloneState:
    """The state of this machine's clone. It is stored beside the clone, where the sandbox cannot write."""

    head: str = ""  # The clone is current while this equals `ThreadCopy.head`.
    start: str = ""  # This commit was cloned, so both the clone and the mirror have it.
    safe_tree: str = ""  # This tree is on the remote, so only what differs from it can be lost.
    setup: str = ""  # This set-up command has run in the clone.
    tidy: str = ""  # This clean-up script must run before the changes are collected.
    sessions: dict[str, str] = field(default_factory=dict)


class Clone:
    """A thread's git clone on this machine's disk."""

    def __init__(self, storage: ProjectStorage, conversation_id: int) -> None:
        self._storage, self._host = storage, storage.host
        self._ref = f"refs/work/{conversation_id}"
        self.folder = storage.copies / str(conversation_id)
        self.repository = self.folder / "repository"
        self.file = self.folder / "facts.json"
        self.state = CloneState(**json.loads(self.file.read_text())) if self.file.exists() else CloneState()

    def is_current(self, copy: ThreadCopy) -> bool:
        return self.state.head == copy.head and self.repository.exists()

    def box(self, *, writable: bool) -> Sandbox:
        """A project installs its own libraries, so it gets the system's Python and not Ram's."""
        env = {"GIT_OPTIONAL_LOCKS": "0"}
        return Sandbox(self._host.settings.ram_home, self.repository, writable, env=env, system_python=True)

    def save_state(self) -> None:
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps(asdict(self.state)))
        draft.replace(self.file)

    async def shell(self, script: str, *arguments: str, what: str) -> bytes:
        argv = ["sh", "-c", script, "sh", *arguments]
        finished = await sandbox.run(self.box(writable=True), argv, timeout=GIT_SECONDS, limit=MAX_OUTPUT)
        return output_of(finished, what)

    @asynccontextmanager
    async def tidied_by(self, script: str) -> AsyncIterator[None]:
        """Runs `script` after the block, to remove files that a command left behind.

        The script is recorded first, so `tidy` can still run it after a stop or a crash.
        """
        await self.tidy()
        self.state.tidy = script
        self.save_state()
        yield
        await self.tidy()

    async def tidy(self) -> None:
        if self.state.tidy and self.repository.exists():
            await self.shell(self.state.tidy, what=_("Tidying the copy"))
            self.state.tidy = ""
            self.save_state()

    async def build(self, mirror: Mirror, copy: ThreadCopy) -> bool:
        """Clone `copy.tip` and put the unpublished work on it. False if that left conflict markers."""
        fresh = self.folder / "fresh"
        await asyncio.to_thread(disk.remove_tree, fresh)
        await check_out(fresh, mirror.path, copy.tip, *([f"{copy.work}:refs/ram/work"] if copy.work else []))
        await git(fresh, "checkout", "--quiet", "-B", copy.branch)
        await git(fresh, "config", "user.name", "Ram")
        await git(fresh, "config", "user.email", "ram@localhost")
        (fresh / ".git/info").mkdir(exist_ok=True)
        (fresh / ".git/info/exclude").write_text(ALWAYS_IGNORED)
        clean = await _apply_work(fresh, copy.work) if copy.work else True
        submodules = self._storage.submodules(mirror.project)
        for commit in filter(None, (copy.tip, copy.work)):
            for problem in await complete(fresh.resolve(), mirror, commit, submodules):
                log.warning("copy is not complete", project=mirror.project.name, reason=problem)
        await asyncio.to_thread(disk.remove_tree, self.repository)
        fresh.rename(self.repository)
        self.state = CloneState(
            copy.head, copy.tip, await mirror.tree(copy.tip), sessions=self.state.sessions
        )
        self.save_state()
        return clean

    async def collect(self, mirror: Mirror, copy: ThreadCopy, message: str, author: dict[str, str]) -> str:
        """Commits the clone's files on `copy.tip` in the mirror. Returns the commit, or "" for no change."""
        await self.tidy()
        if (self.repository / ".gitmodules").exists():
            await self._refuse_changed_submodules()
        script = f"{COMMIT} && {BUNDLE}"
        content = await self.shell(script, message, self.state.start, what=_("Collecting the changes"))
        bundle, incoming = self.folder / "work.bundle", f"{self._ref}-incoming"
        await asyncio.to_thread(bundle.write_bytes, content)
        await git(mirror.path, "bundle", "verify", "--quiet", str(bundle))
        strict = {"fetch.fsckObjects": "true"}
        await git(mirror.path, *FETCH, str(bundle), f"+refs/ram/work:{incoming}", config=strict)
        bundle.unlink()
        tree = await mirror.tree(incoming)
        if tree == await mirror.tree(copy.tip):
            return ""
        unchanged = f"{tree} {copy.tip}"
        if copy.work and await git(mirror.path, "log", "-1", "--format=%T %P", copy.work) == unchanged:
            return copy.work
        await self._collect_large_files(mirror, copy.tip, incoming)
        work = await git(mirror.path, "commit-tree", tree, "-p", copy.tip, "-m", message, config=author)
        await git(mirror.path, "update-ref", self._ref, work)
        return work

    async def _refuse_changed_submodules(self) -> None:
        if changed := await self.shell(
            CHANGED_SUBMODULES, self.state.start, what=_("Checking the submodules")
        ):
            names = ", ".join(changed.decode(errors="replace").splitlines())
            raise GitError(
                _(
                    "A submodule was changed ({names}), which cannot be published from here. Ask me to"
                    " undo that part, and make it in the submodule's own repository.",
                    names=names,
                )
            )

    async def _collect_large_files(self, mirror: Mirror, old: str, new: str) -> None:
        for oid in await lfs.objects(mirror.path, old, new):
            if not (mirror.path / lfs.location(oid)).exists():
                path = f".git/{lfs.location(oid)}"
                content = await self.shell('cat "$1"', path, what=_("Collecting a Git LFS file"))
                await asyncio.to_thread(lfs.store, mirror.path, oid, content)

    async def discard(self) -> Path | None:
        """Removes the clone and the CLI's sessions. Unpublished changes are saved as a patch first."""
        patch = await self.save_patch()
        await asyncio.to_thread(disk.remove_tree, self.folder)
        self.state = CloneState()
        return patch

    async def save_patch(self) -> Path | None:
        """Saves the changes that are not on the remote as a patch file. Raises GitError on failure."""
        if not self.state.safe_tree or not self.repository.exists():
            return None
        await self.tidy()
        script = 'git add -A && git diff-index --cached --binary "$1"'
        if not (
            patch := await self.shell(script, self.state.safe_tree, what=_("Saving the unpublished work"))
        ):
            return None
        name = f"{self.folder.name}-{time.strftime('%Y%m%d-%H%M%S')}.patch"
        path = self._host.data_folder / "patches" / name
        path.parent.mkdir(exist_ok=True)
        await asyncio.to_thread(path.write_bytes, patch)
        return path


async def _apply_work(folder: Path, work: str) -> bool:
    clean = True
    try:
        await git(folder, "cherry-pick", "--no-commit", work)
    except GitError:
        if not await git(folder, "ls-files", "--unmerged"):
            raise
        clean = False
    await git(folder, "add", "--update")
    await git(folder, "commit", "--quiet", "--allow-empty", "--reuse-message", work)
    return clean
