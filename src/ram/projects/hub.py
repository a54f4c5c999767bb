"""What the project tools, the jobs and publishing share within one running Ram."""

import asyncio
from functools import cached_property
from weakref import WeakValueDictionary

from ram.forges import Forges
from ram.host import Host
from ram.projects.mirror import Mirror
from ram.projects.project import Project


class Hub:
    def __init__(self, host: Host) -> None:
        self.host = host
        self.folder = host.settings.ram_home / "projects"
        self.copies = host.settings.ram_home / "copies"
        self.jobs_changed = asyncio.Event()
        self._mirrors: dict[Project, Mirror] = {}
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @cached_property
    def _forges(self) -> Forges:
        return Forges(self.host.settings, self.host.cleanup)

    def mirror(self, project: Project) -> Mirror:
        if project not in self._mirrors:
            forge = self._forges.for_remote(project.remote) if project.remote else None
            self._mirrors[project] = Mirror(project, self.folder / project.key, forge)
        return self._mirrors[project]

    def copy_lock(self, conversation_id: int) -> asyncio.Lock:
        """Held by whoever builds, changes or removes the conversation's copy."""
        return self._locks.setdefault(conversation_id, asyncio.Lock())


_hubs: dict[int, Hub] = {}


def hub_of(host: Host) -> Hub:
    if id(host) not in _hubs:
        _hubs[id(host)] = Hub(host)
        host.cleanup.callback(_hubs.pop, id(host))
    return _hubs[id(host)]
