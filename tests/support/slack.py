import asyncio

from ram.playground.slack.directory import BOT_USER, MEMBER
from tests.support.fake_slack.faults import Fault
from tests.support.fake_slack.server import FaultySlack
from tests.support.waiting import PATIENCE, until

READS = ("conversations.history", "conversations.replies")


def is_live(message):
    return message.streaming or any(block.get("block_id") == "ram:live" for block in message.blocks)


def is_answer(message):
    return "+1" in message.buttons


class WatchedSlack(FaultySlack):
    """The stand-in, with ways to wait for what Ram does and to make Slack misbehave.

    Switches: `workspace.agent_features`, `faults.rate_limits`, `faults.latency`, `reading.page_size`,
    `courier.copies`, `events.mention_first`, `chat.drop_metadata`, `files.readable`, `files.redirect_to`,
    `socket.refuse_handshakes`, `scopes`. Also `socket.disconnect()`, `socket.go_silent()` and
    `clock.advance(s)`.
    """

    # What Ram has done so far.

    def replies(self, sent):
        """Ram's messages in the thread of `sent`, and what it showed to that person alone since."""
        under = self.workspace.under
        thread = under(sent.channel, sent.thread_ts) if sent.thread_ts else []
        beside = []
        for message in reversed(under(sent.channel, None)):
            if message.ts < sent.ts:
                break
            if message.only_for == sent.user or not sent.thread_ts:
                beside.insert(0, message)
        return [message for message in (*thread, *beside) if message.user == BOT_USER]

    def posts(self, channel=None):
        """Ram's messages everywhere, or in one channel and its threads."""
        messages = self.workspace.messages.values()
        return [m for m in messages if m.user == BOT_USER and channel in (None, m.channel)]

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    def content(self, file):
        """The bytes of one of `message.files`."""
        return self.files.stored[file["id"]].content

    # Waiting. Each fails with a transcript if nothing comes.

    async def until(self, condition, timeout=PATIENCE):
        return await until(condition, timeout, self.transcript)

    async def acked(self, sent):
        await self.until(lambda: sent.acked)

    async def answer(self, sent, timeout=PATIENCE):
        """The Markdown of the first final answer since `sent`; of a split answer, its last part."""
        return (await self.answer_message(sent, timeout)).markdown

    async def answer_message(self, sent, timeout=PATIENCE):
        return await self._first(lambda: self._since(sent), is_answer, timeout)

    async def answers(self, sent, count):
        """The Markdown of every final answer in the thread, once there are `count`."""
        await self.until(lambda: sum(map(is_answer, self.replies(sent))) >= count)
        return [message.markdown for message in self.replies(sent) if is_answer(message)]

    async def reply(self, sent, containing="", timeout=PATIENCE):
        """The text of any finished message since `sent`: a failure, a refusal, a command's output."""
        return (await self.reply_message(sent, containing, timeout)).visible_text

    async def reply_message(self, sent, containing="", timeout=PATIENCE):
        return await self._first(lambda: self._since(sent), _finished_with(containing), timeout)

    async def live(self, sent, containing=""):
        """The unfinished message, once it shows this text."""
        return await self._first(
            lambda: self.replies(sent), lambda m: is_live(m) and containing in m.visible_text
        )

    async def posted(self, containing="", channel=None, timeout=PATIENCE):
        """A finished message of Ram's anywhere, such as a DM or a scheduled post."""
        return await self._first(lambda: self.posts(channel), _finished_with(containing), timeout)

    async def button(self, sent, label):
        """The newest message in the thread that has this button."""
        return await self._first(lambda: self.replies(sent)[::-1], lambda message: label in message.buttons)

    async def press(self, sent, label, user=MEMBER):
        """Wait for the button, press it, and wait until Ram has taken the click."""
        click = self.click(await self.button(sent, label), label, user=user)
        await self.acked(click)
        return click

    async def dialog(self, containing="", user=MEMBER):
        """The person's open dialog, once it shows this text. Fill it in with `submit`."""
        shown = self.modals.shown
        return await self.until(
            lambda: user in shown and containing in shown[user].visible_text and shown[user]
        )

    # Faults. `times=math.inf` lasts until `faults.clear()`; `when(args)` picks the calls.

    def fail(self, method, error="ratelimited", **options):
        """`status=500` gives an HTML page; with `accept=True` the call takes effect all the same."""
        options.setdefault("status", 429 if error == "ratelimited" else 200)
        return self.faults.plan(method, Fault(error, **options))

    def hang_up(self, method, accept=True, **options):
        """Carry the call out, then drop the connection without a reply."""
        return self.faults.plan(method, Fault(accept=accept, hang_up=True, **options))

    def hold(self, method, accept=True, **options):
        """Carry the call out, but keep its reply: `await fault.reached.wait()`, then `fault.hold.set()`."""
        return self.faults.plan(method, Fault(accept=accept, hold=asyncio.Event(), **options))

    def transcript(self):
        messages = list(self.workspace.messages.values())[-15:]
        lines = [f"{m.channel} {m.thread_ts or '-'} {m.user}: {m.visible_text[:400]!r}" for m in messages]
        errors = [f"{c.method}: {c.error} {c.detail}" for c in self.calls if c.error][-10:]
        return "\n".join(["Slack shows:", *lines, "Refused calls:", *errors])

    def assert_no_harm(self):
        assert not self.workspace.mass_pings, f"Ram pinged {self.workspace.mass_pings}"
        assert not self.workspace.unfurls, f"Slack would have fetched {self.workspace.unfurls}"
        unknown = {call.method for call in self.calls if call.error == "unknown_method"}
        assert not unknown, f"Ram called methods that the stand-in does not know: {unknown}"

    def _since(self, sent):
        return [message for message in self.replies(sent) if message.changed > sent.ts]

    async def _first(self, messages, test, timeout=PATIENCE):
        return await self.until(lambda: next(filter(test, messages()), None), timeout)


def _finished_with(text):
    return lambda message: not is_live(message) and text in message.visible_text
