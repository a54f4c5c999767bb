"""Decides whether a message is for Ram, and stores it if so. Ram acknowledges the event after that."""

import asyncio
import contextlib
import time
from collections import Counter
from dataclasses import replace

from ram import clock
from ram.agent.messages import Json
from ram.host import Host
from ram.i18n import ENGLISH, N_, _, english, set_language
from ram.language_detection import HAN, detect
from ram.logs import log
from ram.runs import commands
from ram.runs.transitions import admission, asking, stopping
from ram.slack.bounded import BoundedDict
from ram.slack.client.api import SlackError
from ram.slack.reading.late_attachments import has_forward
from ram.slack.reading.messages import SPOKEN, SlackMessage, parse, plain
from ram.slack.receiving.addressing import (
    NOT_PEOPLE,
    SLACKBOT,
    is_for_someone_else,
    is_from_bot,
    is_only_names,
)
from ram.slack.receiving.changes import ChangeHandler
from ram.slack.receiving.overhearing import Overhearing
from ram.slack.workspace import Workspace
from ram.store import conversations, inbox, threads

STOP_WORDS = ("stop", "停", "停止")
MESSAGES_PER_MINUTE = 1200  # from one person
REMEMBERED = 2000  # accepted messages; the database catches any older repeat
IN_A_REMINDER = N_(
    "Slack does not tell me who set this reminder, so I cannot act on it. Mention me and"
    " ask me to schedule the task instead. An admin can also add USLACKBOT to"
    " `access.allow_bots`."
)
IN_A_CANVAS = N_(
    "You mentioned me in a canvas, where I cannot answer. Mention me in a message, or write"
    " to me here, and attach the canvas."
)


class Intake:
    """Turns Slack's message events into inbox events, or tells the sender why they were refused."""

    def __init__(self, host: Host, slack: Workspace) -> None:
        self.overhearing = Overhearing(slack, host.listeners)
        self._host = host
        self._slack = slack
        self._team = slack.team
        self._changes = ChangeHandler(slack, self._accepted)
        self._accepting = BoundedDict[str, tuple[SlackMessage, asyncio.Task[None]]](REMEMBERED)
        self._minute, self._counts = 0, Counter[str]()

    async def event(self, event: Json) -> None:
        """Handle a `message` or `app_mention` event. One mention sends both, in any order, maybe twice."""
        if self._team.me.bot_id == event.get("bot_id") or self._team.me.user_id == event.get("user"):
            return
        channel, subtype, recent = event["channel"], event.get("subtype"), self._slack.recent
        if event.get("channel_type") in ("channel", "group", "mpim", "im"):
            self._team.saw_channel(channel, event["channel_type"])
        if subtype in ("message_changed", "message_deleted"):
            await self._changes.event(event)
        elif subtype == "document_mention":
            await self._canvas_mention(channel, event)
        elif subtype in SPOKEN and (post := recent.latest(channel, parse(event))):
            clock.correct(at_least=float(post.ts))
            if event["type"] == "message":
                recent.saw_event(channel, post)
            # If the other replicas cannot be told, the event is not acknowledged and Slack sends it again.
            shared = recent.flush()
            await self.message(channel, event, post)
            await shared

    async def message(
        self, channel: str, raw: Json, post: SlackMessage, stop: SlackMessage | None = None
    ) -> None:
        """Accept the message if it is for Ram. `stop` is a later message that withdrew it during a gap."""
        if post.bot_id == self._team.me.bot_id or post.user == self._team.me.user_id:
            return
        # A mention inside a forward does not count. For an app, a mention in its blocks does count.
        mentioned = self._slack.reader.mention.search(post.text if post.bot_id else raw.get("text") or "")
        if not (mentioned or await self._is_for_ram(channel, post)):
            await self.overhearing.message(channel, raw, post)
            return
        if "event_ts" in raw:  # only events can be stale; catching up reads current messages
            self._slack.edits.saw_event(channel, post)
        key = inbox.slack_key(channel, post.ts)
        first, task = self._accepting.get(key, (post, None))
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            first, task = post, asyncio.create_task(self._accept(key, channel, raw, post, stop))
            self._accepting[key] = post, task
        has_more = len(post.files) > len(first.files) or (has_forward(raw) and not first.quotes)
        if "event_ts" in raw and not has_more:
            self._slack.late_attachments.saw(channel, raw, post)
        await asyncio.shield(task)
        if has_more:
            await self._changes.attach(channel, post)

    async def _accepted(self, channel: str, ts: str) -> None:
        if known := self._accepting.get(inbox.slack_key(channel, ts)):
            await asyncio.wait([known[1]])

    async def _is_for_ram(self, channel: str, post: SlackMessage) -> bool:
        if await self._team.channel_kind(channel) == "im":
            return not await is_from_bot(self._team, post)
        if post.root == post.ts:
            return False
        await self._accepted(channel, post.root)  # the mention that it follows may not be committed yet
        joined, open_asks = await self._host.db.read(threads.joined_before, channel, post.root, post.ts)
        if not joined or await is_from_bot(self._team, post):
            return False
        if is_for_someone_else(post.text):
            asked = any(row.kind == "question" and row.asker == post.user for row in open_asks)
            return asked and is_only_names(post.text)
        for row in open_asks:
            # Ram replies to "approve" from anyone, but only the asker's text answers a question.
            if asking.parse_reply(row, post.text, post.ts) and (
                row.kind == "approval" or row.asker == post.user
            ):
                return True
        speakers = await self._slack.recent.speakers(channel, post.root, post.ts)
        for other in speakers - {post.user, self._team.me.user_id}:
            if (await self._team.person(other)).standing != "bot":
                return False
        return True

    async def _canvas_mention(self, channel: str, event: Json) -> None:
        """A canvas has no thread to answer in, so its author is told by DM."""
        user = event.get("user") or ""
        if (who := await self._team.person(user)).standing in NOT_PEOPLE:
            return
        set_language(who.language)
        reason = await self._team.refusal(user, channel) or _(IN_A_CANVAS)
        new = inbox.Event(inbox.slack_key(channel, event["ts"]), user, "", "message", event["ts"])
        if await self._host.db.write(admission.refuse, channel, new, reason):
            with contextlib.suppress(SlackError):
                opened = await self._slack.api.call("conversations.open", users=user)
                await _tell(self._slack, "chat.postMessage", channel=opened["channel"]["id"], text=reason)

    async def _accept(
        self, key: str, channel: str, raw: Json, post: SlackMessage, stop: SlackMessage | None
    ) -> None:
        bot = (post.bot_id or post.user) if await is_from_bot(self._team, post) else ""
        if (
            not bot
            and self._team.may_admit(post.user, channel)
            and self._team.start_lookups(post.user, channel)
        ):
            await self._read_ahead(channel, post)
        who = await self._team.person(bot or post.user)
        text = self._slack.reader.question(post)
        # A forwarded message, or a bot's alert, does not show which language the people here write.
        written_in = "" if bot else detect(plain(raw.get("text") or "", lambda _id: "name"), who.language)
        language = written_in or who.language or ENGLISH
        set_language(language)
        client_key = raw.get("client_msg_id") and f"{channel}:{raw['client_msg_id']}"
        new = inbox.Event(
            key, who.id, text, "message", post.ts, client_key, {"post": post.stored, "bot_id": bot}
        )
        if not (bot or post.files):
            new = self._as_command(new, post, who.name)
        if reason := await self._refusal(channel, raw, post, bot):
            if bot:  # An alert that mentions Ram is still an alert.
                await self.overhearing.message(channel, raw, post)
            if await self._host.db.write(admission.refuse, channel, new, reason):
                await self._refuse(channel, post, reason, bot)
            return
        thread_ts = post.thread_ts or post.ts
        if not post.thread_ts and "edited" not in raw and clock.now() - float(post.ts) < 2:
            self._slack.recent.saw_thread_open(channel, post)
        thread = inbox.Thread(
            f"slack:{channel}:{thread_ts}",
            channel,
            await self._team.channel_kind(channel),
            thread_ts,
            language=language,
        )
        if stop and new.kind == "message":
            order = inbox.Event(f"slack:{channel}:{stop.ts}", stop.user, "stop", "stop", stop.ts)
            await self._host.db.write(
                stopping.stop_missed_message, thread, new, order, stop.thread_ts == thread_ts
            )
        elif reason := await self._host.db.write(
            admission.accept_message, thread, new, who.admin, written_in
        ):
            await self._refuse(channel, post, reason, bot)
        self._team.learn_channel_name(channel)

    async def _read_ahead(self, channel: str, post: SlackMessage) -> None:
        """Fetch the context while the access checks wait for Slack. It goes no further unless they pass."""
        is_command = commands.is_command(self._host.commands, self._slack.reader.question(post))
        if is_command or self.says_stop(post):
            return
        policy, kind = self._host.config.get().context, self._team.known_kind(channel)
        if post.root != post.ts:
            if not await self._host.db.read(conversations.in_thread, channel, post.root):
                self._slack.recent.read_thread_ahead(channel, post.root)
        elif count := min(map(policy.earlier_messages, [kind] if kind else ["channel", "group"])):
            self._slack.recent.read_channel_ahead(channel, count)

    def says_stop(self, post: SlackMessage) -> bool:
        word = commands.bare(self._slack.reader.question(post)).lower().rstrip(commands.SENTENCE_ENDS)
        return word in STOP_WORDS and not post.files

    def _as_command(self, new: inbox.Event, post: SlackMessage, name: str) -> inbox.Event:
        if self.says_stop(post):
            in_thread = post.thread_ts not in ("", post.ts)
            return replace(new, kind="stop" if in_thread else "command", text="stop", data={"name": name})
        return replace(new, kind="command") if commands.is_command(self._host.commands, new.text) else new

    async def _refusal(self, channel: str, raw: Json, post: SlackMessage, bot: str) -> str | None:
        if self._minute != (minute := int(time.monotonic() // 60)):
            self._minute, self._counts = minute, Counter()
        self._counts[bot or post.user] += 1
        if self._counts[bot or post.user] > MESSAGES_PER_MINUTE:
            return _(
                "That is more than {messages_per_minute} messages in a minute. Send this one again later.",
                messages_per_minute=MESSAGES_PER_MINUTE,
            )
        if not bot:
            return await self._team.refusal(post.user, channel)
        access = self._host.config.get().access
        if not {post.bot_id, post.user, raw.get("app_id")} & set(access.allow_bots):
            if post.user == SLACKBOT:
                return await self._team.channel_refusal(channel) or _(IN_A_REMINDER)
            return f"Bots are not answered. To admit this one, add {bot} to `access.allow_bots`."
        if (
            await self._host.db.read(threads.bot_turns, channel, post.thread_ts or post.ts)
            >= access.max_bot_turns
        ):
            return (
                f"Bots have had their {access.max_bot_turns} turns in this thread (`access.max_bot_turns`)."
            )
        return await self._team.channel_refusal(channel)

    async def _refuse(self, channel: str, post: SlackMessage, reason: str, bot: str) -> None:
        log.info("message refused", channel=channel, ts=post.ts, reason=english(reason))
        if english(reason) == IN_A_REMINDER:
            await _tell(self._slack, "chat.postMessage", channel=channel, thread_ts=post.root, text=reason)
        elif not bot:  # a bot might reply to the refusal, which would start an endless loop
            await send_ephemeral(self._slack, channel, post.thread_ts, post.user, reason)


async def send_ephemeral(slack: Workspace, channel: str, thread_ts: str, user_id: str, text: str) -> None:
    """Show a message that only this person can see."""
    address = {"channel": channel, "thread_ts": thread_ts or None, "user": user_id}
    await _tell(slack, "chat.postEphemeral", text=text, **address)


async def _tell(slack: Workspace, method: str, text: str, **address: str | None) -> None:
    """Send a notice. It is optional, so it gets one try and a short timeout."""
    blocks = None
    if "`" in text and HAN.search(text):  # Code needs spaces around it there, which `sections` adds.
        from ram.slack.formatting.mrkdwn import sections

        blocks = sections(text)
    with contextlib.suppress(SlackError, TimeoutError):
        async with asyncio.timeout(2):
            await slack.api.call(method, text=text, blocks=blocks, **address)
