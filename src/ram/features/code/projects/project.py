"""A project, and which ones a place may use."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from ram.agent.run import Place
from ram.features.code.projects.config import ProjectsConfig, ProjectSettings
from ram.i18n import N_
from ram.store import state
from ram.store.database import Connection

BOUND = "project"
READABLE = "readable_projects"
NO_PROJECT = N_("This channel has no project. An admin can bind one with `/ram bind <URL>`.")


@dataclass(frozen=True, slots=True)
class Project:
    """A git repository that a channel or a conversation works on."""

    name: str
    remote: str = ""  # This never holds a password. It is empty for a checkout without a remote.
    path: str = ""  # This is the operator's checkout. It is empty for a project that was bound by URL.
    submodules: bool = False  # True if an admin bound it by URL. Triage gets none, as it answers in public.
    # An admin confirmed these when binding it.
    setup: str = field(default="", compare=False)
    verify: str = field(default="", compare=False)
    allowed_hosts: Sequence[str] = field(default=(), compare=False)

    @property
    def location(self) -> str:
        return self.path or self.remote

    @property
    def key(self) -> str:
        """The name of its folder. It includes a hash, because two projects may have the same name."""
        identity = self.location + " with submodules" * self.submodules
        digest = hashlib.sha256(identity.encode()).hexdigest()
        return f"{re.sub(r'[^A-Za-z0-9]+', '-', self.name)[:40]}-{digest[:10]}"

    def settings(self, config: ProjectsConfig) -> ProjectSettings:
        """The project's settings. Those in config.json win over those that the admin confirmed."""
        own = config.project(self.name)
        confirmed = {"setup": self.setup, "verify": self.verify, "allowed_hosts": list(self.allowed_hosts)}
        return own.model_copy(update={k: v for k, v in confirmed.items() if k not in own.model_fields_set})

    def is_allowed(self, config: ProjectsConfig) -> bool:
        """False once its folder has been removed from `project_roots`, which ends its bindings."""
        return not self.path or any(Path(self.path).is_relative_to(root) for root in config.project_roots)


def assignments(conn: Connection) -> Iterator[tuple[str, Literal["bound", "read"], Project]]:
    """Every project of a channel or a conversation, with its scope and its access. Bound ones are first."""
    for scope, stored in state.named(conn, BOUND).items():
        yield scope, "bound", Project(**stored)
    for scope, readable in state.named(conn, READABLE).items():
        yield from ((scope, "read", Project(**stored)) for stored in readable)


def bound_to(conn: Connection, channel: str) -> Project | None:
    stored = state.get(conn, state.channel(channel), BOUND)
    return Project(**stored) if stored else None


def bind_conversation(conn: Connection, conversation_id: int, project: Project) -> None:
    """Give one conversation this project, and hide those of its channel from it."""
    state.put(conn, state.conversation(conversation_id), BOUND, asdict(project))
    state.put(conn, state.conversation(conversation_id), READABLE, [])


def main_project(place: Place, config: ProjectsConfig) -> Project | None:
    """The project that is bound to this place, if it is still allowed."""
    project = Project(**place.state[BOUND]) if BOUND in place.state else None
    return project if project and project.is_allowed(config) else None


def projects_at(place: Place, config: ProjectsConfig) -> list[Project]:
    """The bound project first, then those that are open for reading."""
    stored = filter(None, [place.state.get(BOUND), *place.state.get(READABLE, ())])
    projects = dict.fromkeys(Project(**each) for each in stored)
    return [project for project in projects if project.is_allowed(config)]
