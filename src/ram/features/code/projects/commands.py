"""The commands that bind projects to channels."""

import asyncio
import os
from dataclasses import asdict, replace
from pathlib import Path

from ram.agent.dialogs import OpenDialog
from ram.agent.run import Place
from ram.features.code.projects import binding
from ram.features.code.projects.access import record_any_project
from ram.features.code.projects.mirror import remote_of
from ram.features.code.projects.project import BOUND, NO_PROJECT, READABLE, Project, main_project, projects_at
from ram.features.code.projects.storage import ProjectStorage
from ram.git import ask_git
from ram.host import Command, Refusal
from ram.i18n import N_, _
from ram.store import state
from ram.store.database import Connection


class ProjectCommands:
    def __init__(self, storage: ProjectStorage) -> None:
        self._storage, self._host = storage, storage.host

    def all(self) -> list[Command]:
        return [
            Command(N_("bind <URL>"), N_("Work on this repository (or folder) here"), self.bind, admin=True),
            Command(N_("unbind"), N_("End this channel's binding"), self.unbind, admin=True),
            Command(N_("projects"), N_("Show this channel's projects"), self.show),
            Command(N_("projects setup"), N_("Set how the project is tested"), self.set_up, admin=True),
            Command(
                N_("projects open <URL>"), N_("Let this channel read a repository"), self.open, admin=True
            ),
            Command(N_("projects close <name>"), N_("Take that back"), self.close, admin=True),
        ]

    async def bind(self, place: Place, source: str) -> str | OpenDialog:
        project = await self._find(source)
        if not project.path:
            return OpenDialog(binding.DIALOG, project.remote, _("Bind"))
        present = main_project(place, self._storage.config)
        if present and present.path == project.path:  # Keep the settings that the admin confirmed.
            project = replace(present, remote=project.remote)
        await self._host.db.write(binding.bind, place.channel, project)
        return binding.now_bound(self._storage, project)

    async def set_up(self, _place: Place) -> OpenDialog:
        return OpenDialog(binding.DIALOG, binding.PRESENT, _("Set up"))

    async def unbind(self, place: Place) -> str:
        if BOUND not in place.state:
            return _(NO_PROJECT)
        await self._host.db.write(binding.bind, place.channel, None)
        return _("This channel is no longer bound to **{name}**.", name=place.state[BOUND]["name"])

    async def open(self, place: Place, source: str) -> str:
        project = await self._find(source)
        for other in projects_at(place, self._storage.config):
            if other.name.lower() == project.name.lower() and other.key != project.key:
                raise Refusal(
                    _("This channel has another project named {name}. Close that one first.", name=other.name)
                )
        if not project.path:
            await binding.fetch_first(self._storage, project)
        await self._host.db.write(_set_readable, place.channel, project.name, project)
        return _(
            "This channel can now read **{name}** (`{location}`).",
            name=project.name,
            location=project.location,
        )

    async def close(self, place: Place, name: str) -> str:
        name = Path(name.strip("`\"' ")).name
        if not await self._host.db.write(_set_readable, place.channel, name, None):
            raise Refusal(_("No project named {name} is open here. `/ram projects` lists them.", name=name))
        return _("This channel can no longer read **{name}**.", name=name)

    async def show(self, place: Place) -> str:
        config = self._storage.config
        main = main_project(place, config)
        lines = []
        for project in projects_at(place, config):
            access = _("open for reading.")
            if project == main:
                access = _("bound. {abilities}", abilities=binding.abilities(self._storage, project))
            lines.append(
                _(
                    "- **{name}** (`{location}`): {access}",
                    name=project.name,
                    location=project.location,
                    access=access,
                )
            )
        if BOUND in place.state and not main:
            name = place.state[BOUND]["name"]
            lines.append(_("- **{name}** is off: it is no longer under `project_roots`.", name=name))
        return "\n".join(lines) or _(NO_PROJECT)

    async def _find(self, source: str) -> Project:
        if binding.is_url(source := source.strip("`\"'“”<> ")):
            return binding.project_at(self._storage, source)
        roots = self._storage.config.project_roots
        if not roots:
            raise Refusal(
                _(
                    "Give the repository's URL. To use a folder on the server, first add its parent to"
                    ' config.json, as in `"project_roots": ["/srv/repos"]`.'
                )
            )
        path = await asyncio.to_thread(_find_folder, roots, source)
        if not _is_apart_from_ram(path, self._storage):
            raise Refusal(
                _("That folder holds Ram's own files. Bind a checkout that is apart from RAM_HOME.")
            )
        top = await ask_git(path, "rev-parse", "--show-toplevel")
        if top != str(path):
            raise Refusal(
                _(
                    "`{path}` is not the top folder of a git repository. Bind one that holds `.git`.",
                    path=path,
                )
            )
        if not await ask_git(path, "rev-parse", "--verify", "HEAD"):
            raise Refusal(_("`{path}` has no commit yet. Make one, and try again.", path=path))
        return Project(path.name, (await remote_of(path))[0], str(path))


def _is_apart_from_ram(path: Path, storage: ProjectStorage) -> bool:
    """False for a folder that a sandbox writes, or that holds Ram's secrets or other channels' code."""
    if storage.host.settings.ram_home.resolve().is_relative_to(path):
        return False
    return not any(
        path.is_relative_to(own.resolve())
        for own in (storage.folder, storage.copies, storage.host.workspace(0).parent)
    )


def _find_folder(roots: list[Path], folder: str) -> Path:
    """Finds the folder under one of the roots. A relative path is tried in each of them."""
    candidates = [
        Path(os.path.realpath(root / os.path.expanduser(folder.replace("\0", "")))) for root in roots
    ]
    inside = [path for path in candidates if any(path.is_relative_to(root) for root in roots)]
    listed = ", ".join(f"`{root}`" for root in roots)
    if not inside:
        raise Refusal(
            _(
                "`{folder}` is not under `project_roots` ({roots}). Add its folder in config.json.",
                folder=folder,
                roots=listed,
            )
        )
    if found := next(filter(os.path.isdir, inside), None):
        return found
    raise Refusal(
        _(
            "There is no folder `{folder}` under `project_roots` ({roots}). Clone it there first.",
            folder=folder,
            roots=listed,
        )
    )


def _set_readable(conn: Connection, channel: str, name: str, project: Project | None) -> bool:
    """Opens the project for reading, or closes it if it is None. Returns whether it was open before."""
    before = state.get(conn, state.channel(channel), READABLE) or []
    others = [each for each in before if each["name"].lower() != name.lower()]
    state.put(
        conn, state.channel(channel), READABLE, [*others, asdict(project)] if project else others or None
    )
    record_any_project(conn)
    return len(others) < len(before)
