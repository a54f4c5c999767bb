"""The interface of a repository on a code host, which publishing and following use."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol, TypeVar

from pydantic import Field

from ram.agent.tools import Tool, ToolError
from ram.features.code.forges.feedback import Check, Post
from ram.i18n import _

T = TypeVar("T")
PAUSES = (1, 10, 60, 300)  # These are the seconds between attempts while the host is unavailable.
Limit = Annotated[int, Field(ge=1, le=99)]  # One more is fetched, to see if the list continues.


class ForgeError(ToolError):
    """The host refused or failed. `status` is 0 if it gave no answer."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Unavailable(ForgeError):
    """The host is down or throttling, so the same request may work later."""


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    url: str
    title: str
    branch: str
    base: str
    head: str  # the commit
    state: Literal["open", "closed", "merged"]
    draft: bool
    from_fork: bool

    def describe_end(self) -> str:
        """Tells people how a pull request that is no longer open has ended."""
        if self.state == "merged":
            return _("Pull request {number} was merged.", number=self.number)
        return _("Pull request {number} was closed.", number=self.number)


@dataclass(frozen=True, slots=True)
class Draft:
    """The content of a draft pull request that Ram opens or updates."""

    branch: str
    base: str
    title: str
    body: str  # Markdown; the end is cut where the host has a limit
    item: int = 0  # the work item or issue that it resolves
    labels: Sequence[str] = ()


class Feedback(Protocol):
    """Reads what people and pipelines say about a repository's pull requests."""

    async def posts(self, number: int) -> list[Post]: ...

    async def is_from_reviewer(self, number: int, post: Post) -> bool:
        """Whether its author can write to the repository, and is neither Ram nor a bot."""

    async def checks(self, pull: PullRequest) -> list[Check]:
        """The checks of the pull request's latest commit."""

    async def explain(self, failed: Sequence[Check]) -> str:
        """Returns the errors of these checks, with the last lines of their logs."""

    async def reply_once(self, number: int, key: str, markdown: str) -> None:
        """Posts a comment with a hidden marker, unless one with this key is there already."""


class Forge(Protocol):
    """One repository on a code host."""

    name: str
    git_url: str
    # This makes git send the token to this host alone. Pass it in the environment, not as arguments.
    git_config: dict[str, str]

    @property
    def tools(self) -> list[Tool]:
        """For reading this repository's issues, pull requests and checks."""

    @property
    def feedback(self) -> Feedback: ...

    async def pull(self, number: int) -> PullRequest: ...

    async def find_pull(self, branch: str) -> PullRequest | None:
        """The branch's open pull request, or else its latest."""

    async def open_draft(self, draft: Draft) -> PullRequest:
        """Safe to repeat: a branch that has a pull request, even a closed one, gets no second."""

    async def update_pull(self, number: int, draft: Draft) -> None:
        """Rewrites Ram's section of the description. The rest stays, as people may have edited it."""


async def retry_while_unavailable(work: Callable[[], Awaitable[T]]) -> T:
    for pause in PAUSES:
        try:
            return await work()
        except Unavailable:
            await asyncio.sleep(pause)
    return await work()


def current_pull(pulls: Sequence[PullRequest]) -> PullRequest | None:
    """Picks the open pull request, or else the latest. A fork's branch of the same name is ignored."""
    own = (pull for pull in pulls if not pull.from_fork)
    return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)


@contextmanager
def reporting_open_draft(pull: PullRequest) -> Iterator[None]:
    """Adds the draft's URL to an error, so that nobody thinks the draft was not opened."""
    try:
        yield
    except ForgeError as error:
        message = _(
            "The draft is open ({url}), but I could not link or label it. {error}",
            url=pull.url,
            error=error.for_people,
        )
        raise type(error)(message, error.status) from None
