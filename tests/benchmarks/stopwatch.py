"""Times turns of a real `ram serve` from outside, by the stand-ins' clocks."""

import asyncio
import inspect
import statistics
import time
from dataclasses import dataclass, field

import psutil

from tests.support import BOT_USER, Reply
from tests.support.slack import is_answer

PATIENCE = 120


def words(count, **options):
    return Reply(["word "] * count, **options)


def ms(seconds):
    """The median."""
    return f"{1000 * statistics.median(seconds):,.1f} ms"


@dataclass
class Turn:
    """Seconds since the mention."""

    began: float
    to_text: float | None = None
    to_answer: float | None = None
    to_requests: list[float] = field(default_factory=list)
    request_bytes: int = 0
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class Stopwatch:
    def __init__(self, ram):
        self.ram, self.slack, self.model = ram, ram.slack, ram.model
        self.sent = None  # the latest mention
        self._turns = {}
        self.model.default = words(20)
        self.slack.workspace.watchers.append(self._saw)

    @property
    def process(self):
        return psutil.Process(self.ram.processes[0].pid)

    def cpu(self):
        return sum(self.process.cpu_times()[:2])

    async def start(self, config=None, **settings):
        """The first turn pays for imports and connections, so it is not counted."""
        await self.ram.spawn(config, **settings)
        await self.turn()

    def mention(self, text="hello", **where):
        self.sent = self.slack.mention(text, **where)
        turn = self._turns[self.sent.thread_ts] = Turn(time.monotonic())
        return turn

    async def turn(self, *script, text="hello", pause=0.02, **where):
        """The pause lets Ram finish the turn before."""
        await asyncio.sleep(pause)
        self.model.requests.clear()
        self.model.script(*script)
        turn = await self.end_of(self.mention(text, **where))
        turn.to_requests = [request.at - turn.began for request in self.model.requests]
        turn.request_bytes = self.model.last.size
        return turn

    async def turns(self, count, *script, **options):
        return [await self.turn(*script, **options) for _ in range(count)]

    async def end_of(self, turn):
        try:
            await asyncio.wait_for(turn.ended.wait(), PATIENCE)
        except TimeoutError:
            raise AssertionError(f"No answer. {self.slack.transcript()}") from None
        return turn

    async def beside(self, turn):
        """How long other threads' answers take until this one has its own."""
        others = []
        while not (others and turn.ended.is_set()):
            assert time.monotonic() - turn.began < PATIENCE, self.slack.transcript()
            others.append((await self.turn(channel="C0BESIDE")).to_answer)
        return others

    async def until_shown(self, text, act, *arguments, **options):
        """Seconds from `act`, which may be async, until Ram next posts or edits a message with this text."""
        shown, watchers = asyncio.Future(), self.slack.workspace.watchers

        def look(message):
            if message.user == BOT_USER and not shown.done() and text in message.visible_text:
                shown.set_result(time.monotonic())

        watchers.append(look)
        began = time.monotonic()
        if inspect.isawaitable(acting := act(*arguments, **options)):
            await acting
        await self.slack.until(shown.done, PATIENCE)
        watchers.remove(look)
        return shown.result() - began

    async def command(self, text, expecting, count=5, **who):
        return ms([await self.until_shown(expecting, self.slack.command, text, **who) for _ in range(count)])

    async def click(self, label, expecting, **who):
        """Press a button in the latest thread."""
        message = await self.slack.button(self.sent, label)
        return await self.until_shown(expecting, self.slack.click, message, label, **who)

    async def ack(self, sent):
        await self.slack.acked(sent)
        return sent.deliveries[0].acked_at - sent.deliveries[0].sent_at

    def _saw(self, message):
        if message.user == BOT_USER and (turn := self._turns.get(message.root)):
            seconds = time.monotonic() - turn.began
            if "word" in message.markdown:
                turn.to_text = turn.to_text or seconds
            if is_answer(message):
                turn.to_answer = seconds
                self._turns.pop(message.root).ended.set()
