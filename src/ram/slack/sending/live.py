"""Shows a run's progress (text, tool steps or a plan, and a Stop button) until the answer replaces it.

Progress is optional. When a rate limit is nearly used up, Ram skips the call and does not wait.

    STARTING ──> STREAMING ──> EDITING        any state ──> CLOSED
        └─────────────────────────^
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto

from ram.agent.checklist import Checklist, without_checklist
from ram.agent.messages import Json
from ram.i18n import _
from ram.secrets import clean
from ram.slack.client.api import RateLimited, SlackError
from ram.slack.formatting import markdown
from ram.slack.formatting.blocks import LIVE, MessageDraft, stop_button
from ram.slack.sending.live_message import RESERVED_EDITS, LiveMessage, MessageState
from ram.slack.sending.plan_cards import plan_cards
from ram.slack.sending.posting import ThreadPoster
from ram.slack.sending.redraw import RedrawTimer
from ram.slack.sending.stream import APPEND, MAX_SECONDS, STATUS, NativeStream, Tasks, can_stream, set_status

STEPS_DELAY = 0.3  # a quicker run shows its text and nothing else
BUTTON_DELAY = 2.0  # a run without tools gets its Stop button after this time
BURST_SECONDS, MAX_BURSTS = 0.003, 5
APPEND_PAUSE, FIRST_EDIT_PAUSE, EDIT_PAUSE, RETRY_PAUSE = 0.5, 0.75, 3.0, 1.0
IN_FLIGHT_SECONDS = 1.0  # how long the answer waits for an edit that is under way
NEW_POST_SECONDS = 30  # a later answer is a new post, because an edit notifies nobody
SHOWN_CHARACTERS = markdown.MAX_POSTS * markdown.MAX_BYTES
SHOWN_STEPS = 5
ICONS = {"pending": "○", "in_progress": "⏳", "complete": "✓", "error": "✗"}


class LiveState(Enum):
    STARTING = auto()  # a native stream will be tried once there is something to show
    STREAMING = auto()  # the text and the steps go to a stream; the live message holds only the button
    EDITING = auto()  # the live message holds everything
    CLOSED = auto()  # the run has ended, and nothing more is drawn


class LiveReply:
    """Implements `ram.runs.chat.Progress` for one run."""

    def __init__(
        self,
        poster: ThreadPoster,
        conversation_id: int,
        recipient: Json | None,
        may_draw: Callable[[], bool],
        shows_text: bool,
    ) -> None:
        """If `recipient` is given, try Slack's agent features first."""
        self.began = time.time()
        self.has_set_status = False  # the thread's agent status has to be reset afterwards
        self._state = LiveState.EDITING if recipient is None else LiveState.STARTING
        self._poster = poster
        self._button = stop_button(conversation_id)
        self._may_draw = may_draw
        self._shows_text = shows_text
        # What the run has produced.
        self._pieces: list[str] = []
        self._turn_start = 0  # the first piece of the model's current turn
        self._steps: dict[int, tuple[str, str]] = {}
        self._checklist: Checklist | None = None
        # What Slack shows.
        self._stream = NativeStream(poster, recipient or {})
        self._message = LiveMessage(poster)
        self._old_button = LiveMessage(poster)  # left over when a stream's message takes over
        self._needs_status = recipient is not None
        self._has_new_text = self._has_shown_text = False
        # When to draw.
        self._loop = asyncio.get_running_loop()
        self._began_at = self._pause_ends_at = self._loop.time()
        self._edit_pause = FIRST_EDIT_PAUSE
        self._timer = RedrawTimer(self._draw)
        self._timer.draw_by(self._began_at + STEPS_DELAY)

    # What the run reports.

    def planned(self, checklist: Checklist | None) -> None:
        if checklist != self._checklist:
            self._checklist = checklist
            self._timer.draw_by(max(self._began_at + STEPS_DELAY, self._pause_ends_at))

    def wrote(self, text: str) -> None:
        self._pieces.append(text)
        if self._shows_text and not self._has_new_text:
            self._has_new_text = True
            if self._has_shown_text:
                self._timer.draw_by(self._pause_ends_at)
            else:
                self._loop.call_later(BURST_SECONDS, self._draw_after_burst, len(self._pieces), MAX_BURSTS)

    def attempt_failed(self) -> None:
        del self._pieces[self._turn_start :]
        self._timer.draw_by(self._pause_ends_at)

    def tool_started(self, step_id: int, title: str) -> None:
        if len(self._pieces) > self._turn_start:
            self._pieces.append("\n\n")
            self._turn_start = len(self._pieces)
        # The text before the call, and the first Stop button, do not wait for the pause to end.
        is_urgent = self._has_new_text or not self._steps
        self._steps[step_id] = (markdown.defuse(clean(title)), "in_progress")
        self._timer.draw_by(max(self._began_at + STEPS_DELAY, 0 if is_urgent else self._pause_ends_at))

    def tool_finished(self, step_id: int, failed: bool) -> None:
        self._steps[step_id] = (self._steps[step_id][0], "error" if failed else "complete")
        self._timer.draw_by(max(self._began_at + STEPS_DELAY, self._pause_ends_at))

    # How it ends.

    @property
    def has_lost_a_post(self) -> bool:
        """The outcome of a post is unknown, so the thread has to be searched for it."""
        return self._stream.is_lost or MessageState.LOST in (self._message.state, self._old_button.state)

    def take_text(self) -> str:
        """Remove the text so far and return it, so that the caller can post it as a final message."""
        text, self._pieces, self._turn_start = self._text(), [], 0
        return text.strip()

    async def become(self, draft: MessageDraft) -> str | None:
        """Turn what is shown into this message, and return its `ts`. None if it has to be a new post."""
        self._move_to(LiveState.CLOSED)
        if self._age() > NEW_POST_SECONDS or not await self._timer.wait(IN_FLIGHT_SECONDS):
            return None
        if self._stream.is_open:
            is_complete = self._stream.can_become(draft)
            if not await self._stream.stop(draft if is_complete else None):
                return None
            if is_complete:
                return self._stream.ts
            self._take_over_stream_message()
        return None if self._stream.is_lost else await self._message.become(draft)

    async def clear(self) -> None:
        """Delete whatever has not become a final message."""
        self._move_to(LiveState.CLOSED)
        await self._timer.wait()
        if self._stream.is_open:
            self.has_set_status |= not await self._stream.abandon("active")
            self._take_over_stream_message()
        await self._message.delete()
        await self._old_button.delete()

    def _move_to(self, state: LiveState) -> None:
        if self._state is not LiveState.CLOSED:  # a draw may still be under way when the run ends
            self._state = state
        if state is LiveState.CLOSED:
            self._timer.cancel()

    # Drawing. These methods return False if something must be drawn again later.

    def _draw_after_burst(self, pieces: int, bursts_left: int) -> None:
        """Wait while words keep coming, so that an answer that arrives at once is posted only once."""
        if bursts_left and len(self._pieces) > pieces:
            self._loop.call_later(BURST_SECONDS, self._draw_after_burst, len(self._pieces), bursts_left - 1)
        else:
            self._timer.draw_by(0)

    async def _draw(self) -> None:
        if self._state is not LiveState.CLOSED and not (self._may_draw() and await self._draw_run()):
            self._timer.draw_by(self._loop.time() + RETRY_PAUSE)

    async def _draw_run(self) -> bool:
        age = self._age() + 0.01  # a timer may fire a moment early
        steps = (self._plan() or self._steps) if age >= STEPS_DELAY else {}
        text = markdown.settled(self._text()[:SHOWN_CHARACTERS]) if self._shows_text else ""
        needs_button = bool(steps) or age >= BUTTON_DELAY
        self._has_new_text, done = False, True

        if self._state is LiveState.STARTING and (text or steps):
            await self._start_stream(text, steps)
        elif self._state is LiveState.STREAMING:
            earlier = {
                step_id: step for step_id, step in self._steps.items() if self._stream.has_task(step_id)
            }
            done = await self._extend_stream(text, {**earlier, **steps})

        if self._state is LiveState.STREAMING:
            self._timer.draw_by(self._stream.started_at + MAX_SECONDS + 1)  # even if nothing else happens
            done &= not needs_button or await self._show_message("", {})
        elif self._state is not LiveState.CLOSED and (text or needs_button):
            done = await self._show_message(markdown.split(text)[-1], steps)

        self._has_shown_text |= done and bool(text or self._checklist)
        self._has_new_text |= not done
        if not needs_button:
            self._timer.draw_by(self._began_at + (STEPS_DELAY if age < STEPS_DELAY else BUTTON_DELAY))
        if (
            age >= STEPS_DELAY
            and self._needs_status
            and self._state in (LiveState.STARTING, LiveState.EDITING)
        ):
            await self._show_status()
        return done

    async def _start_stream(self, text: str, steps: Tasks) -> None:
        if can_stream(self._poster) and self._stream.fits(text, steps):
            with suppress(SlackError):
                await self._stream.show(text, steps)
        self._move_to(LiveState.STREAMING if self._stream.is_open else LiveState.EDITING)
        if self._stream.is_open:
            self._pause_ends_at = self._loop.time() + APPEND_PAUSE

    async def _extend_stream(self, text: str, steps: Tasks) -> bool:
        if self._stream.fits(text, steps):
            if not self._poster.api.limit(APPEND).has_spare():
                return False
            try:
                await self._stream.show(text, steps)
            except RateLimited:
                return False
            except SlackError:
                pass
            else:
                self._pause_ends_at = self._loop.time() + APPEND_PAUSE
                return True
        # The run goes on, so Slack's indicator and Stop button stay. An expired stream has cleared them.
        self._needs_status = not await self._stream.abandon("processing")
        self.has_set_status = True
        self._take_over_stream_message()
        self._move_to(LiveState.EDITING)
        return True

    def _take_over_stream_message(self) -> None:
        self._old_button, self._message = self._message, LiveMessage(self._poster, self._stream.ts)

    async def _show_message(self, text: str, steps: Tasks) -> bool:
        shown = list(steps.values())[-max(SHOWN_STEPS, len(self._plan())) :]
        lines = (f"{ICONS[status]} {title}" for title, status in shown)
        # A lost stream may be there, so a live message would show the text twice.
        done = self._stream.is_lost or await self._message.show(
            MessageDraft(LIVE, text, "\n".join(lines) or _("Working…"), last=[self._button])
        )
        if done and (text or steps):
            self._pause_ends_at = self._loop.time() + self._edit_pause
            self._edit_pause = min(2 * self._edit_pause, EDIT_PAUSE)
        return done

    async def _show_status(self) -> None:
        if self._poster.api.limit(STATUS).has_spare(RESERVED_EDITS):
            self._needs_status, self.has_set_status = False, True
            await set_status(self._poster, "processing")

    def _plan(self) -> Tasks:
        """The plan takes the place of the tool steps. It is empty if there is none."""
        return plan_cards(self._checklist, self._steps) if self._checklist else {}

    def _text(self) -> str:
        return clean(without_checklist("".join(self._pieces), is_growing=True))

    def _age(self) -> float:
        return self._loop.time() - self._began_at
