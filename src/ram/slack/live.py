"""A run at work: its text, its steps and a Stop button, until the answer takes their place.

The base is one ordinary message, the board, that is edited. Where Slack streams, the text and the
steps go to a stream, and the board holds only the button. All of it is optional: a call that a
rate limit has no room for is skipped, never waited for.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable

from ram.agent.messages import Json
from ram.secrets import clean
from ram.slack import markdown
from ram.slack.api import Refused, SlackError, Throttled, Unsure
from ram.slack.blocks import LIVE, Draft, stop_button
from ram.slack.posting import QUIET, Target
from ram.slack.stream import APPEND, START, STATUS, Stream, set_status

SETTLE_SECONDS = 0.3  # a quicker run shows its text and nothing else
LULL_SECONDS, MAX_LULLS = 0.003, 5
BUTTON_SECONDS = 2.0  # a run without tools gets its Stop button this late
APPEND_PAUSE, FIRST_EDIT_PAUSE, EDIT_PAUSE, RETRY_PAUSE = 0.5, 0.75, 3.0, 1.0
IN_FLIGHT_SECONDS = 1.0  # how long the answer lets an edit finish before it goes out by itself
RESERVE = 5  # edits kept spare for finished answers
SHOWN_STEPS = 5
ICONS = {"in_progress": "⏳", "complete": "✓", "error": "✗"}


class Live:
    def __init__(
        self,
        target: Target,
        conversation_id: int,
        recipient: Json | None,
        may_draw: Callable[[], bool],
        shows_text: bool,
    ) -> None:
        """With a `recipient`, Slack's agent features are tried."""
        self.lost_a_message = False  # a post with an unknown outcome: only a search can find it
        self.status_is_set = False
        self.began = time.time()
        self._target = target
        self._button = stop_button(conversation_id)
        self._recipient = recipient
        self._may_draw = may_draw
        self._shows_text = shows_text
        self._pieces: list[str] = []
        self._turn_start = 0
        self._steps: dict[int, tuple[str, str]] = {}
        self._stream: Stream | None = None
        self._may_stream = recipient is not None
        self._board_ts = ""
        self._board: Draft | None = None
        self._leftovers: list[str] = []
        self._loop = asyncio.get_running_loop()
        self._began_at = self._rested_at = self._loop.time()
        self._pause = FIRST_EDIT_PAUSE
        self._text_is_new = self._text_was_shown = self._closed = False
        self._due_at = math.inf
        self._timer: asyncio.TimerHandle | None = None
        self._drawing: asyncio.Task[None] | None = None
        self._draw_by(self._began_at + SETTLE_SECONDS)

    # What the run does.

    def wrote(self, text: str) -> None:
        self._pieces.append(text)
        if self._shows_text and not self._text_is_new:
            self._text_is_new = True
            if self._text_was_shown:
                self._draw_by(self._rested_at)
            else:
                self._loop.call_later(LULL_SECONDS, self._draw_at_lull, len(self._pieces), MAX_LULLS)

    def attempt_failed(self) -> None:
        del self._pieces[self._turn_start :]
        self._draw_by(self._rested_at)

    def tool_started(self, step_id: int, title: str) -> None:
        if len(self._pieces) > self._turn_start:
            self._pieces.append("\n\n")
            self._turn_start = len(self._pieces)
        # What the model wrote before the call, and the first Stop button, do not wait their turn.
        urgent = self._text_is_new or not self._steps
        self._steps[step_id] = (markdown.defuse(clean(title)), "in_progress")
        self._draw_by(max(self._began_at + SETTLE_SECONDS, 0 if urgent else self._rested_at))

    def tool_finished(self, step_id: int, failed: bool) -> None:
        self._steps[step_id] = (self._steps[step_id][0], "error" if failed else "complete")
        self._draw_by(max(self._began_at + SETTLE_SECONDS, self._rested_at))

    @property
    def text(self) -> str:
        return clean("".join(self._pieces))

    # How it ends.

    def take_text(self) -> str:
        """For a message that keeps it. A second call gives nothing."""
        text, self._pieces, self._turn_start = self.text, [], 0
        return text.strip()

    async def become(self, draft: Draft) -> str | None:
        """Turn the live message into this one. None if it has to be posted anew."""
        self._close()
        if self._drawing and not (await asyncio.wait([self._drawing], timeout=IN_FLIGHT_SECONDS))[0]:
            return None
        if (stream := self._stream) and await stream.complete(draft):
            self._stream = None
            return stream.ts
        await self._give_up_stream()
        if not (ts := self._board_ts):
            return None
        edit: Json = {"channel": self._target.channel, "ts": ts, **draft.content}
        with contextlib.suppress(Refused, Throttled):
            try:
                await self._target.api.call("chat.update", **edit)
            except Unsure:
                await self._target.api.persistently("chat.update", **edit)
            self._board_ts = ""
            return ts
        return None

    async def clear(self) -> None:
        self._close()
        if self._drawing:
            await self._drawing
        await self._give_up_stream()
        for ts in filter(None, (self._board_ts, *self._leftovers)):
            await self._target.delete(ts)
        self._board_ts, self._leftovers = "", []

    def _close(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()

    # When to draw: one call at a time, so that an older edit cannot overtake a newer one.

    def _draw_by(self, moment: float) -> None:
        if moment < self._due_at:
            self._due_at = moment
            self._set_timer()

    def _draw_at_lull(self, pieces: int, patience: int) -> None:
        """Words that come in one rush are shown together. A whole answer is then posted just once."""
        if patience and len(self._pieces) > pieces:
            self._loop.call_later(LULL_SECONDS, self._draw_at_lull, len(self._pieces), patience - 1)
        else:
            self._draw_by(0)

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if not (self._closed or self._drawing or self._due_at == math.inf):
            self._timer = self._loop.call_later(max(0, self._due_at - self._loop.time()), self._begin_drawing)

    def _begin_drawing(self) -> None:
        self._due_at = math.inf
        self._drawing = asyncio.create_task(self._draw())

    async def _draw(self) -> None:
        try:
            if not self._closed and not (self._may_draw() and await self._draw_all()):
                self._draw_by(self._loop.time() + RETRY_PAUSE)
        except SlackError:
            self._draw_by(self._loop.time() + (RETRY_PAUSE if self._board_ts or self._stream else EDIT_PAUSE))
        finally:
            self._drawing = None
            self._set_timer()

    # What to draw. False means that something had to be left for later.

    async def _draw_all(self) -> bool:
        age = self._loop.time() - self._began_at + 0.01  # a timer may fire a moment early
        steps = self._steps if age >= SETTLE_SECONDS else {}
        text = markdown.settled(self.text) if self._shows_text else ""
        self._text_is_new = False
        needs_button = bool(steps) or age >= BUTTON_SECONDS
        done = await self._draw_stream(text, steps)
        if self._stream:
            done &= not needs_button or await self._draw_board("", "Working…")
        elif text or needs_button:
            lines = (f"{ICONS[status]} {title}" for title, status in list(steps.values())[-SHOWN_STEPS:])
            done = await self._draw_board(markdown.split(text)[-1], "\n".join(lines) or "Working…")
        self._text_was_shown |= done and bool(text)
        self._text_is_new |= not done
        if not needs_button:
            self._draw_by(self._began_at + (SETTLE_SECONDS if age < SETTLE_SECONDS else BUTTON_SECONDS))
        if age >= SETTLE_SECONDS and self._recipient is not None and not (self.status_is_set or self._stream):
            await self._show_status()
        return done

    async def _draw_stream(self, text: str, steps: dict[int, tuple[str, str]]) -> bool:
        api, stream = self._target.api, self._stream or Stream(self._target, self._recipient or {})
        if not (self._may_stream and (text or steps or self._stream)) or self._closed:
            return True
        if stream.fits(text, steps) and (self._stream or api.limit(START).has_spare()):
            if self._stream and not api.limit(APPEND).has_spare():
                return False
            try:
                await stream.show(text, steps)
            except SlackError as error:
                if self._stream and isinstance(error, Throttled):
                    return False
                self.lost_a_message |= isinstance(error, Unsure) and not self._stream
            else:
                self._stream, self._rested_at = stream, self._loop.time() + APPEND_PAUSE
                return True
        await self._give_up_stream()
        return True

    async def _give_up_stream(self) -> None:
        """Its message becomes the board."""
        self._may_stream = False
        if stream := self._stream:
            await self._target.end_stream(stream.ts)
            self._leftovers.append(self._board_ts)
            self._stream, self._board, self._board_ts, self.status_is_set = None, None, stream.ts, True

    async def _draw_board(self, text: str, footer: str) -> bool:
        api, draft = self._target.api, Draft(LIVE, text, footer, last=[self._button])
        if draft == self._board or self._closed or self.lost_a_message:
            return True
        if self._board_ts:
            if not api.limit("chat.update").has_spare(RESERVE):
                return False
            await api.call("chat.update", channel=self._target.channel, ts=self._board_ts, **draft.content)
        else:
            # Start no board that could not be finished, and none that takes a post away from an answer.
            posts = api.limit("chat.postMessage", self._target.channel)
            if not (api.limit("chat.update").has_spare() and posts.has_spare(0 if text else 1)):
                return False
            try:
                self._board_ts = (
                    await api.call("chat.postMessage", **self._target.address, **draft.content, **QUIET)
                )["ts"]
            except Unsure:
                self.lost_a_message = True
        self._board = draft
        if not self._stream:
            self._rested_at, self._pause = self._loop.time() + self._pause, min(2 * self._pause, EDIT_PAUSE)
        return True

    async def _show_status(self) -> None:
        if not self._closed and self._target.api.limit(STATUS).has_spare(RESERVE):
            self.status_is_set = True
            await set_status(self._target, "processing")
