"""A project's AGENTS.md, for the system prompt."""

import os
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

from ram.agent.tools import ToolError
from ram.features.code.projects import reading
from ram.features.code.projects.files import ProjectFiles
from ram.features.code.projects.project import Project
from ram.features.code.projects.storage import ProjectStorage
from ram.secrets import clean

GUIDE = "AGENTS.md"
MAX_GUIDE = 16_000
MAX_THREADS = 1000


class Guides:
    """A thread keeps the text that it began with, because a changed system prompt misses the cache."""

    def __init__(self, storage: ProjectStorage) -> None:
        self._storage = storage
        self._latest: dict[Project, tuple[int, str]] = {}
        self._by_thread: OrderedDict[tuple[int, Project], str] = OrderedDict()

    async def of(self, project: Project, thread: int) -> str:
        if (text := self._by_thread.pop((thread, project), None)) is None:
            text = await self._read(project)
        self._by_thread[thread, project] = text
        if len(self._by_thread) > MAX_THREADS:
            self._by_thread.popitem(last=False)
        return text

    async def _read(self, project: Project) -> str:
        """Reads through `ProjectFiles`, so that a link cannot put a hidden file in the prompt."""
        try:
            root = await self._root(project)
            stamp = os.stat(root / GUIDE).st_ctime_ns
        except (ToolError, OSError):
            return ""
        if self._latest.get(project, (0, ""))[0] != stamp:
            text = ""
            with suppress(ToolError):
                text = clean(await reading.text_of(ProjectFiles(root), GUIDE, 1, MAX_GUIDE)).strip()
            cut = f"{text[:MAX_GUIDE]}\n[The rest is in {GUIDE}.]" if len(text) > MAX_GUIDE else text
            self._latest[project] = stamp, cut and f"\n\nIts {GUIDE}:\n\n{cut}"
        return self._latest[project][1]

    async def _root(self, project: Project) -> Path:
        """The files as they were last read. A turn that needs no code must not wait for the remote."""
        snapshot = self._storage.snapshots(project).base.folder
        if self._storage.follows_remote(project) and snapshot.exists():
            return snapshot.resolve()
        return Path(project.path) if project.path else (await self._storage.current(project))[0]
