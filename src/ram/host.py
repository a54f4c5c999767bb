"""What a feature gets from Ram, and the places where it plugs in.

`ram.feature.Feature.install` receives the `Host`.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ram.agent.dialogs import DialogHandler, OpenDialog
from ram.agent.model import Model, Transcriber
from ram.agent.run import Audience, ChannelKind, Place, Run
from ram.agent.tools import Context, Tool
from ram.config import Config
from ram.config.core import ContextPolicy
from ram.config.files import WatchedFile
from ram.config.settings import Settings
from ram.file_store import FileStore
from ram.listening import ChannelListener
from ram.prompts import Prompts
from ram.sandbox import Mount, Sandbox
from ram.store.database import Connection, Database
from ram.store.images import ImageLoader

if TYPE_CHECKING:
    from fastapi import APIRouter

    from ram.llm.catalog import Catalog

Service = Callable[[], Coroutine[None, None, None]]
DEEP = "deep"  # In a person's state for a channel, this turns deep mode on.


@dataclass
class Plan:
    """What a run works with. Each planner in turn may add to it or narrow it."""

    context: ContextPolicy
    agent: str = "default"
    model: str = ""  # empty for the default
    own_model: str = ""  # The asker chose this one. It answers in place of `model`, but does no coding job.
    deep_model: str = ""
    footnotes: list[str] = field(default_factory=list)  # for people, in the answer's footer
    instructions: list[str] = field(default_factory=list)  # keep them stable, so that caches hit
    authors: list[str] = field(default_factory=list)  # `make_plan` notes which feature added each of them.
    notes: list[str] = field(default_factory=list)  # for this question alone, such as memories
    tools: list[Tool] = field(default_factory=list)
    allowed_tools: list[str] | None = None  # names or patterns like "ado_*"; None allows all
    allowed_skills: list[str] | None = None
    # This builds the sandbox for a tool call. Without it, tools work in the conversation's own folder.
    sandbox: Callable[[Context], Awaitable[Sandbox]] | None = None
    # Each gives further mounts for that sandbox, whichever it is. It is called only when a tool needs one.
    mounts: list[Callable[[], Awaitable[list[Mount]]]] = field(default_factory=list)
    files_folder: str = ""  # where `bash` sees the thread's files; empty without a sandbox

    def allows(self, tool_name: str) -> bool:
        return self.allowed_tools is None or any(fnmatchcase(tool_name, name) for name in self.allowed_tools)


Planner = Callable[[Run, Plan], Awaitable[None]]


class Refusal(Exception):
    """Ends a command or a run with a message that says why, and what to do next."""


@dataclass(frozen=True)
class Command:
    usage: str  # words, <required> and [optional] arguments; <text...> takes the rest, <number> digits
    help: str
    handler: Callable[..., Awaitable[str | OpenDialog]]  # (place, *arguments) -> Markdown, or a dialog
    admin: bool = False
    # The help leaves the command out where it is of no use to this person. The handler must still check.
    offered: Callable[[Place, "Person"], bool] = lambda _place, _person: True


@dataclass(frozen=True)
class Example:
    """Something to ask, for the help and the suggested prompts. It is shown only where a run has `tool`."""

    text: str
    tool: str
    works_in: Callable[[Place], bool] = lambda _place: True


@dataclass(frozen=True)
class HomeItem:
    text: str  # Markdown
    button: tuple[str, str] | None = None  # its label, and the command that it runs in the person's DM


@dataclass(frozen=True)
class HomeSection:
    """A list in a person's App Home. Only they see it, and no model reads it."""

    title: str
    items: Sequence[HomeItem]  # The Home shows the first few.
    hint: str = ""  # Markdown that says how to see them all, or how to make the first one


def row_number(text: str) -> int:
    """The number in "12", "#12" or "[12]"; 0, which no row has, for anything else."""
    found = re.fullmatch(r"[#\[]?(\d{1,15})\]?", text.strip())
    return int(found[1]) if found else 0


@dataclass(frozen=True)
class Checkout:
    """The folder on this machine that holds a project's code."""

    name: str
    path: str


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    timezone: str = "UTC"
    admin: bool = False
    language: str = ""  # of their Slack, such as "zh"; empty if it is unknown
    standing: str = "member"  # or guest, outsider, bot, deactivated, unknown


class Team(Protocol):
    """The people and channels of the workspace."""

    async def person(self, user_id: str) -> Person: ...

    def forget(self, user_id: str) -> None:
        """Read this person's profile from Slack again when it is next needed."""

    async def refusal(self, user_id: str, channel: str) -> str | None:
        """Why this person would not be answered here; None if they would."""

    async def absence(self, user_id: str, channel: str) -> str | None:
        """Why what Ram posts here would no longer reach this person; None if it would."""

    async def has_left(self, user_id: str) -> bool:
        """Whether this person's account is deactivated or gone. This asks Slack each time."""

    async def channels_of(self, user_id: str) -> set[str]:
        """The channels that this person is in now. Slack is asked each time, and its errors are raised."""

    async def channel_kind(self, channel: str) -> ChannelKind: ...

    async def missing_scope(self, scope: str) -> str | None:
        """What an admin must do if Ram's app lacks this optional scope; None if it has it."""


class Models(Protocol):
    def get(self, name: str = "") -> Model:
        """The default for no name. Raises ConfigError for a model that is not set up."""

    @property
    def catalog(self) -> "Catalog":
        """The last good version of the models' settings."""

    @property
    def error(self) -> str | None:
        """Why the latest version of models.json is not in use."""

    async def wait_for_prices(self) -> None:
        """Return once `has_price` is reliable. A new model's price takes a moment to look up."""

    @property
    def transcriber(self) -> Transcriber | None: ...


@dataclass
class Host:
    settings: Settings
    config: WatchedFile[Config]
    prompts: Prompts
    db: Database
    models: Models
    team: Team
    data_folder: Path  # for workspaces and clones: RAM_HOME, except in the playground
    files: FileStore
    images: ImageLoader
    node_id: str  # this process, among the rows of `node`
    cleanup: AsyncExitStack  # closed when Ram stops
    _planners: list[tuple[Planner, bool]] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    # Each is called with a person's DM. A section with neither items nor a hint is left out.
    home_sections: list[Callable[[Place], Awaitable[HomeSection]]] = field(default_factory=list)
    dialogs: dict[str, DialogHandler] = field(default_factory=dict)
    listeners: list[ChannelListener] = field(default_factory=list)
    status_lines: list[Callable[[Place], Awaitable[str]]] = field(default_factory=list)
    # Run for as long as Ram does, on every machine, and started again if they fail.
    services: list[Service] = field(default_factory=list)
    # Each ends a conversation's background work, for these owners or (None) all. True if there was any.
    stoppers: list[Callable[[int, Sequence[str] | None], Awaitable[bool]]] = field(default_factory=list)
    # Each gives the conversations that retention must not delete, however old they are.
    retention_holds: list[Callable[[Connection], Iterable[int]]] = field(default_factory=list)
    left_out: Collection[object] = ()  # These parts must not be installed, such as triage in the playground.
    routers: list[Callable[[], "APIRouter"]] = field(default_factory=list)  # each opens the bot's port
    # The code feature sets this, so that other features can find the project that is bound to a place.
    bound_checkout: Callable[[Place], Checkout | None] = lambda _place: None
    # Slack sets this. It marks in a task's prompt whom the task's runs may notify.
    mark_mentions: Callable[[Run, str], Awaitable[str]] = lambda _run, prompt: asyncio.sleep(0, prompt)

    def add_planner(self, planner: Planner, *, for_public: bool = False) -> None:
        """Lets a feature give runs its tools, instructions and notes. A planner is called whenever a run
        starts or resumes, so it must be quick.

        A run whose answer may be published calls only the planners that opt in with `for_public`.
        """
        self._planners.append((planner, for_public))

    def planners_for(self, audience: Audience) -> list[Planner]:
        return [
            planner for planner, for_public in self._planners if for_public or audience != Audience.PUBLIC
        ]

    def workspace(self, conversation_id: int) -> Path:
        return self.files.workspace(conversation_id)
