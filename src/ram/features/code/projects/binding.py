"""The dialog that binds a project. An admin confirms its `setup`, `verify` and allowed hosts there."""

import re
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import ValidationError

from ram.agent.dialogs import Dialog, TextField, Values
from ram.agent.run import Place
from ram.agent.tools import ToolError
from ram.features.code.forges.registry import any_host, any_token
from ram.features.code.projects.access import record_any_project
from ram.features.code.projects.checkouts import host_of, submodule_urls
from ram.features.code.projects.config import ProjectSettings
from ram.features.code.projects.project import BOUND, NO_PROJECT, Project, main_project
from ram.features.code.projects.storage import ProjectStorage
from ram.host import Refusal
from ram.i18n import N_, _
from ram.store import state
from ram.store.database import Connection

DIALOG = "bind"
PRESENT = "bound"  # This key of the dialog stands for the channel's project. Any other key is a URL.
FIELDS = (
    ("setup", N_("Set-up command"), N_("It runs once in each new copy, in the sandbox.")),
    ("verify", N_("Test command"), N_("It runs before a change is offered, in the sandbox.")),
    ("allowed_hosts", N_("Hosts"), N_("Jobs can reach only these hosts, and can send code to them.")),
)


def is_url(text: str) -> bool:
    return bool(re.match(r"\w+://|[\w.-]+@[\w.-]+:", text))


def project_at(storage: ProjectStorage, url: str) -> Project:
    """Only the repository's name is taken from the URL. The address is always the configured host's."""
    if not (forge := storage.forges.for_remote(url)):
        raise Refusal(
            _(
                "That is not a repository on a host that I am set up for. For {host}, give the URL that"
                " you would clone, and check that {token} is set. For another host, clone it under"
                " `project_roots` and bind that folder.",
                host=any_host(),
                token=any_token(),
            )
        )
    return Project(forge.name.rpartition("/")[2], forge.git_url, submodules=True)


async def fetch_first(storage: ProjectStorage, project: Project) -> Path:
    """Fetches the project, which shows that it can be read. Returns the folder with its files."""
    try:
        return (await storage.current(project))[0]
    except ToolError as error:
        raise Refusal(
            _(
                "I could not fetch {remote}. Check the URL. {error}",
                remote=project.remote,
                error=error.for_people,
            )
        ) from None


def bind(conn: Connection, channel: str, project: Project | None) -> None:
    state.put(conn, state.channel(channel), BOUND, project and asdict(project))
    record_any_project(conn)


def abilities(storage: ProjectStorage, project: Project) -> str:
    if not project.remote:
        return _("It has no remote, so changes are shown as diffs and cannot be published.")
    if forge := storage.mirror(project).forge:
        ability = _("Changes become draft pull requests in {name}.", name=forge.name)
    else:
        ability = _("Changes are pushed as branches; pull requests need a {host} token.", host=any_host())
    if project.settings(storage.config).verify:
        return ability
    return _("{ability} To have them tested first, an admin runs `/ram projects setup`.", ability=ability)


def now_bound(storage: ProjectStorage, project: Project) -> str:
    return _(
        "This channel is now bound to **{name}** (`{location}`). {abilities}",
        name=project.name,
        location=project.location,
        abilities=abilities(storage, project),
    )


class BindingDialog:
    def __init__(self, storage: ProjectStorage) -> None:
        self._storage, self._host = storage, storage.host

    async def open(self, place: Place, key: str) -> Dialog:
        from ram.features.code.projects.proposal import propose

        project = await self._project(place, key)
        proposal = await propose(await fetch_first(self._storage, project))
        hosts = proposal.hosts | await self._submodule_hosts(project)
        values = " && ".join(proposal.setup), " && ".join(proposal.verify), " ".join(sorted(hosts))
        origin = (
            _("I propose these from its files.") if any(values) else _("Its files show no way to test it.")
        )
        if project.setup or project.verify or project.allowed_hosts:
            values = project.setup, project.verify, " ".join(project.allowed_hosts)
            origin = _("These are its present settings.")
        own = self._storage.config.project(project.name).model_fields_set
        if overridden := sorted(own & {"setup", "verify", "allowed_hosts"}):
            proposal.notes.append(
                _("config.json sets `{keys}` for it, and that wins.", keys="`, `".join(overridden))
            )
        heading = _(
            "**{name}** (`{location}`). {origin} Check them, and confirm.",
            name=project.name,
            location=project.location,
            origin=origin,
        )
        fields = [
            TextField(name, _(label), _(hint), multiline=True, optional=True, value=value)
            for (name, label, hint), value in zip(FIELDS, values, strict=True)
        ]
        return Dialog(
            _("Bind a project"), "\n\n".join([heading, *proposal.notes]), fields, submit=_("Confirm")
        )

    async def submit(self, place: Place, key: str, values: Values) -> str:
        project = await self._project(place, key)
        setup, verify, hosts = ("".join(values[name]).strip() for name, _label, _hint in FIELDS)
        try:
            allowed = ProjectSettings(allowed_hosts=hosts.replace(",", " ").split()).allowed_hosts
        except ValidationError:
            raise Refusal(
                _("Write each host like example.com or example.com:8443, and not as a URL.")
            ) from None
        project = replace(project, setup=setup, verify=verify, allowed_hosts=allowed)
        await self._host.db.write(bind, place.channel, project)
        return now_bound(self._storage, project)

    async def _project(self, place: Place, key: str) -> Project:
        if not (await self._host.team.person(place.user)).admin:
            raise Refusal(_("Only an admin can bind a project. Ask one of them to run `/ram bind <URL>`."))
        stored = await self._host.db.read(state.of_place, place.user, place.channel, 0)
        present = main_project(replace(place, state=stored), self._storage.config)
        if key != PRESENT:
            project = project_at(self._storage, key)
            return present if present and present == project else project
        if not present:
            raise Refusal(_(NO_PROJECT))
        return present

    async def _submodule_hosts(self, project: Project) -> set[str]:
        if not (mirror := self._storage.mirror(project)).fetched_at:
            return set()
        urls = (await submodule_urls(mirror, project.settings(self._storage.config).base_branch)).values()
        foreign = {host_of(url) for url in urls if not self._storage.forges.for_remote(url)}
        return foreign - {"", host_of(project.remote)}
