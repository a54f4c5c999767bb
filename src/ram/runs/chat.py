"""What runs need from the place where people talk. `ram.slack` provides it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

from ram.agent.checklist import Checklist
from ram.agent.messages import Message
from ram.agent.run import Place, Run
from ram.config.core import ContextPolicy
from ram.store.conversations import Conversation
from ram.store.inbox import StoredEvent
from ram.store.outbox import Outgoing, Post

CONTEXT_FROM = "context_from"  # In a person's state for a channel, this hides earlier messages.


class Undeliverable(Exception):
    """A message cannot be delivered, and trying again will not help."""


@dataclass(frozen=True, slots=True)
class Reading:
    """A request to read an event, with whatever was said before it and has not been read."""

    place: Place
    thread_ts: str | None
    read_until: str  # This is empty if the thread has never been read.
    event: StoredEvent
    policy: ContextPolicy
    sees_images: bool
    files_folder: str  # Commands see the thread's files here. It is empty if the model has no commands.
    left_out: frozenset[str] = frozenset()  # The messages with these `ts` wait for runs of their own.
    # Takes a clip's name, bytes and length in seconds. It is None without a transcription model.
    transcribe: Callable[[str, bytes, float], Awaitable[str]] | None = None


class Progress(Protocol):
    """A run at work, as people see it. Showing it never waits and never fails."""

    def planned(self, checklist: Checklist | None) -> None: ...

    def wrote(self, text: str) -> None: ...

    def attempt_failed(self) -> None: ...

    def tool_started(self, step_id: int, title: str) -> None: ...

    def tool_finished(self, step_id: int, failed: bool) -> None: ...


class HiddenProgress:
    """Shows nothing, for a run that may end in silence."""

    def planned(self, checklist: Checklist | None) -> None: ...

    def wrote(self, text: str) -> None: ...

    def attempt_failed(self) -> None: ...

    def tool_started(self, step_id: int, title: str) -> None: ...

    def tool_finished(self, step_id: int, failed: bool) -> None: ...


class DeferredProgress:
    """Shows nothing until the run has something to show, so that tries at a dead model post nothing."""

    def __init__(self, show: Callable[[], Progress]) -> None:
        self._shown = cache(show)
        self._has_written = False

    def planned(self, checklist: Checklist | None) -> None:
        self._shown().planned(checklist)

    def wrote(self, text: str) -> None:
        self._has_written = True
        self._shown().wrote(text)

    def attempt_failed(self) -> None:
        if self._has_written:
            self._shown().attempt_failed()

    def tool_started(self, step_id: int, title: str) -> None:
        self._shown().tool_started(step_id, title)

    def tool_finished(self, step_id: int, failed: bool) -> None:
        self._shown().tool_finished(step_id, failed)


class View(Protocol):
    """One thread, for as long as a worker holds its conversation."""

    @property
    def thread_ts(self) -> str | None: ...

    def show_run(self, user_id: str) -> Progress: ...

    async def recover(self, since: float, unsure: Sequence[Outgoing]) -> None:
        """Clear away what a dead worker left, and find out which of `unsure` it had sent."""

    async def deliver(self, message: Outgoing) -> list[Post]:
        """Send it exactly once, however long that takes. Raises Undeliverable."""

    async def wait_for_spare_post(self) -> None:
        """Return once a post here would leave room under the rate limit for people's answers."""

    def stop_sending(self) -> bool:
        """Drop the rest of a long message that is being sent, and say so. False if there is none."""

    async def clear_progress(self) -> None:
        """Remove all signs of work in progress."""

    async def retract(self, message: Outgoing) -> None:
        """Delete all but one copy of a message that another worker may have sent too."""


class Chat(Protocol):
    """The chat platform, as runs use it."""

    def view(self, conversation: Conversation) -> View: ...

    async def read(self, reading: Reading) -> tuple[list[Message], str]:
        """The messages, of which the event's own is the last, and the new `read_until`."""

    async def check_sources(self, run: Run) -> bool:
        """Remove what was read from channels that this run may not read. True if there was any."""

    async def check_edits(self, conversation: Conversation) -> bool:
        """Record the edits and deletions whose events may have been missed. True if there were any."""

    async def attachments_may_have_come(self, channel: str, ts: str) -> bool:
        """Whether this question may have got files since it was read. It waits briefly if some are due."""
