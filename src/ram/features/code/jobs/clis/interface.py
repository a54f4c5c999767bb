"""What a job needs from a coding CLI."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from ram.agent.messages import Json
from ram.features.code.projects.config import CliName
from ram.llm.config import Api
from ram.sandbox import Mount

RELAY_PORT = 18787
RELAY_URL = f"http://127.0.0.1:{RELAY_PORT}/v1"
INSTALLED_AT = "/opt/cli"


@dataclass(frozen=True, slots=True)
class LaunchOptions:
    """What a CLI needs to know to start."""

    model: str
    api: Api
    window: int
    session: str  # empty for a new one
    scratch: Path  # an empty folder for files to mount
    own_config: Path | None  # the operator's folder for this CLI
    sees_images: bool


@dataclass(frozen=True, slots=True)
class Launch:
    """The command line, mounts and environment that start a CLI."""

    argv: Sequence[str]  # the prompt comes on stdin
    mounts: Sequence[Mount]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SessionStarted:
    id: str


@dataclass(frozen=True, slots=True)
class CliMessage:
    text: str


@dataclass(frozen=True, slots=True)
class CliStep:
    """A tool call that the CLI made."""

    id: str
    name: str
    label: str
    arguments: Json
    output: str | None = None  # None while it runs
    failed: bool = False


@dataclass(frozen=True, slots=True)
class CliResult:
    """The CLI's success or error. Only the last one counts, as a CLI also reports errors that it retries."""

    error: str = ""


CliEvent = SessionStarted | CliMessage | CliStep | CliResult


@dataclass(frozen=True)
class Cli(ABC):
    """An adapter for one coding CLI: it builds the command line, and parses the output."""

    name: ClassVar[CliName]
    program: Path
    version: str

    @property
    def title(self) -> str:
        return f"{type(self).__name__} {self.version}"

    def api(self, usual: Api) -> Api:
        """The API that the CLI will use, given the one that Ram uses for the model."""
        return usual

    @abstractmethod
    def launch(self, options: LaunchOptions) -> Launch: ...

    @abstractmethod
    def read(self, line: Json) -> Iterator[CliEvent]: ...
