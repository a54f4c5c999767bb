"""The tools that read a place's projects, and the choice of the files that they and `bash` see."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from ram.agent.tools import Context, Tool, ToolError, tool
from ram.features.code.forges.text import joined
from ram.features.code.projects import reading
from ram.features.code.projects.access import find_project
from ram.features.code.projects.copies import Clone, stored_copy
from ram.features.code.projects.files import ProjectFiles
from ram.features.code.projects.project import Project
from ram.features.code.projects.storage import ProjectStorage
from ram.sandbox import Mount, Sandbox

READ_TOOLS = ["search_code", "read_file", "list_files"]
FILES = "/files"
BUILD_POLL_SECONDS = 0.1


class FileResolver:
    """Finds the files that a tool call sees: the thread's copy if it has one, or else the project's."""

    def __init__(self, storage: ProjectStorage) -> None:
        self._storage, self._host = storage, storage.host

    async def read(
        self, ctx: Context, name: str, ref: str, reader: Callable[[ProjectFiles], Awaitable[str]]
    ) -> str:
        """Runs `reader` on the files. Its result, or its error, says which commit they are from."""
        async with self._files(ctx, name, ref.strip()) as (files, label):
            heading = f"[{label}]\n" if label else ""
            try:
                return heading + await reader(files)
            except ToolError as error:
                raise ToolError(f"{heading}{error}") from None

    async def sandbox(self, ctx: Context) -> Sandbox:
        """The run's sandbox. The project is read-only, as only a job may change it. /files is writable."""
        project = await find_project(self._storage, ctx.run, "")
        box, _ = await self._copy(ctx, project)
        root, warning = (box.workspace, "") if box else await self._committed_files(ctx, project)
        ctx.workspace.mkdir(parents=True, exist_ok=True)
        mounts = [Mount(ctx.workspace, FILES, writable=True)]
        mounts += self._host.files.mounts(ctx.run.place.conversation_id, ctx.workspace, FILES)
        return Sandbox(self._host.settings.ram_home, root, writable=False, mounts=mounts, warning=warning)

    @asynccontextmanager
    async def _files(self, ctx: Context, name: str, ref: str) -> AsyncIterator[tuple[ProjectFiles, str]]:
        project = await find_project(self._storage, ctx.run, name)
        if ref:
            snapshots = self._storage.snapshots(project)
            warning = await snapshots.refresh(ctx.run.id)
            async with snapshots.showing(ref, self._storage.submodules(project)) as (folder, label):
                yield ProjectFiles(folder.resolve(), committed=True), joined(label, warning, by=". ")
            return
        box, label = await self._copy(ctx, project)
        if box:
            yield ProjectFiles(box.workspace.resolve(), box), label
        else:
            folder, label, warning = await self._storage.current(project, ctx.run.id)
            files = ProjectFiles(folder, committed=folder != Path(project.path))
            yield files, joined(label, warning, by=". ")

    async def _committed_files(self, ctx: Context, project: Project) -> tuple[Path, str]:
        """A sandbox never sees the operator's checkout, which may hold credentials and ignored files."""
        folder, _, warning = await self._storage.current(project, ctx.run.id)
        if folder == Path(project.path):
            folder = await self._storage.snapshots(project).show_checkout()
        return folder, warning

    async def _copy(self, ctx: Context, project: Project) -> tuple[Sandbox | None, str]:
        """The thread's copy, if it has one, and its label."""
        thread = ctx.run.place.conversation_id
        copy = await self._host.db.read(stored_copy, thread)
        if not copy or copy.project != project.key:
            return None, ""
        lock, clone = self._storage.copy_lock(thread), Clone(self._storage, thread)
        # Wait for the clone and not for the lock, because a job holds the lock until it ends.
        while lock.locked() and not clone.repository.exists():  # noqa: ASYNC110
            await asyncio.sleep(BUILD_POLL_SECONDS)
        if not (lock.locked() or clone.is_current(copy)):
            async with lock:
                await self._restore(project, thread)
        label = f"this thread's copy, built on {copy.tip[:10]}. For later merges, give ref={copy.base!r}"
        return clone.box(writable=False), label

    async def _restore(self, project: Project, thread: int) -> None:
        copy = await self._host.db.read(stored_copy, thread)  # A job may have changed it before the lock.
        clone, mirror = Clone(self._storage, thread), self._storage.mirror(project)
        if not copy or clone.is_current(copy):
            return
        if not await mirror.commit(copy.head):
            await mirror.fetch(copy.branch if copy.pushed else copy.base)
        if not await mirror.commit(copy.head):
            raise ToolError("This thread's copy is not on this machine. The `code` tool can rebuild it.")
        await clone.save_patch()
        await clone.build(mirror, copy)


def read_tools(resolver: FileResolver) -> list[Tool]:
    @tool(read_only=True)
    async def search_code(
        ctx: Context, pattern: str, path: str = "", glob: str = "", ref: str = "", project: str = ""
    ) -> str:
        """Search the project's files with a regular expression. `glob` is a file name, like *.py."""
        return await resolver.read(
            ctx, project, ref, lambda files: reading.search(files, pattern, path, glob)
        )

    @tool(read_only=True)
    async def read_file(
        ctx: Context,
        path: str,
        start_line: int = 1,
        lines: int = reading.MAX_LINES,
        ref: str = "",
        project: str = "",
    ) -> str:
        """Read a file of the project. `ref` is a branch, tag, commit or pull request ("#12")."""
        return await resolver.read(
            ctx, project, ref, lambda files: reading.read(files, path, start_line, lines)
        )

    @tool(read_only=True)
    async def list_files(
        ctx: Context, path: str = "", glob: str = "", ref: str = "", project: str = ""
    ) -> str:
        """List the project's files, or those in a folder or with a name like `glob`."""
        return await resolver.read(ctx, project, ref, lambda files: reading.listing(files, path, glob))

    return [search_code, read_file, list_files]
