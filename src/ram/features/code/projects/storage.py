"""Ram's own git data on this machine: a mirror for each project, and a copy for each thread."""

import asyncio
import uuid
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from weakref import WeakValueDictionary

from ram.features.code.forges import Forge, ForgeError
from ram.features.code.forges.registry import Forges
from ram.features.code.projects.checkouts import Submodules, host_of
from ram.features.code.projects.config import ProjectsConfig
from ram.features.code.projects.mirror import Mirror
from ram.features.code.projects.project import Project
from ram.features.code.projects.snapshots import Snapshots, describe_unfetched
from ram.git import GitError
from ram.host import Host
from ram.i18n import _


class ProjectStorage:
    """Gives out mirrors and locks. One instance is built at start-up and shared by all layers."""

    def __init__(self, host: Host, forges: Forges) -> None:
        self.host = host
        self.forges = forges
        self.folder = host.data_folder / "projects"
        self.copies = host.data_folder / "copies"
        self._forge = cache(self._find_forge)
        self._mirrors: dict[Project, Mirror] = {}
        self._snapshots: dict[Project, Snapshots] = {}
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @property
    def config(self) -> ProjectsConfig:
        return self.host.config.get().section(ProjectsConfig)

    @cached_property
    def machine(self) -> str:
        """The id of the disk that holds the mirrors and copies. Unlike a node's id, it survives a restart."""
        file = self.folder / "machine"
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), file.open("x") as new:
            new.write(uuid.uuid4().hex)
        return file.read_text()

    def mirror(self, project: Project) -> Mirror:
        if project not in self._mirrors:
            self._mirrors[project] = Mirror(project, self.folder / project.key)
        mirror = self._mirrors[project]
        mirror.forge, mirror.on_forge = self._forge(project.remote, self.config.project(project.name).forge)
        return mirror

    def snapshots(self, project: Project) -> Snapshots:
        mirror = self.mirror(project)
        if project not in self._snapshots:
            self._snapshots[project] = Snapshots(mirror)
            self.host.cleanup.push_async_callback(self._snapshots[project].close)
        return self._snapshots[project]

    def follows_remote(self, project: Project) -> bool:
        """False if the project is read as its checkout is on disk."""
        is_local = not project.remote or self.config.project(project.name).read_working_tree
        return not (project.path and is_local)

    async def current(self, project: Project, run_id: int = 0) -> tuple[Path, str, str]:
        """The folder of the project's present files, their commit's label, and a warning if they are old."""
        if not self.follows_remote(project):
            return Path(project.path), "", ""
        snapshots = self.snapshots(project)
        try:
            warning = await snapshots.refresh(run_id)
        except GitError:
            if not project.path:
                raise
            return Path(project.path), "", await describe_unfetched(Path(project.path))
        branch = self.config.project(project.name).base_branch
        label = await snapshots.show_base(branch, self.submodules(project))
        return snapshots.base.folder.resolve(), label, warning

    def submodules(self, project: Project) -> Submodules | None:
        if not (project.path or project.submodules):
            return None
        return Submodules(self.config.project(project.name).base_branch, partial(self._submodule, project))

    def _submodule(self, parent: Project, url: str) -> Mirror:
        forge, host = self.forges.for_remote(url), host_of(url)
        allowed = host_of(parent.remote), *parent.settings(self.config).allowed_hosts
        if not forge and not (host and host in allowed):
            raise GitError(
                _("Its host ({host}) is not in the project's `allowed_hosts`.", host=host or _("none"))
            )
        return self.mirror(Project("submodule", forge.git_url if forge else url))

    def _find_forge(self, remote: str, named: str) -> tuple[Forge | None, bool]:
        if named:
            with suppress(ForgeError):  # The forge has no token.
                return self.forges.named(named), False
        forge = self.forges.for_remote(remote)
        return forge, forge is not None

    def copy_lock(self, conversation_id: int) -> asyncio.Lock:
        """Hold this lock while you build, change or remove the conversation's copy."""
        return self._locks.setdefault(conversation_id, asyncio.Lock())
