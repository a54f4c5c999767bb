"""Builds what the model reads: the question, and the earlier messages of its thread or channel."""

import asyncio
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from ram import clock
from ram.agent.excerpts import DELETED, joined
from ram.agent.messages import Excerpt, Message
from ram.agent.triggers import ShortcutTrigger
from ram.agent.truncation import truncate_middle
from ram.agent.window import MIN_CLIP
from ram.runs.chat import CONTEXT_FROM, Reading
from ram.secrets import clean
from ram.slack.client.api import SlackError
from ram.slack.client.team import Team
from ram.slack.reading.attachments import Attachments
from ram.slack.reading.cache import MessageCache
from ram.slack.reading.messages import UNNAMED, SlackMessage, plain

EARLIER = "Earlier messages here, for context only:"
OUT_OF_REACH = "[Ram is not in that conversation, so it can read neither its files nor anything else there.]"
EARLIER_CHARACTERS = 2000  # of each earlier message of a channel; the last few get more
NEARBY, NEARBY_CHARACTERS = 3, 20_000
THREAD_SECONDS = 90
NAMES_SECONDS = 3
MAX_NAMES = 80  # Ram looks up this many names for a question, newest first, and shows the rest as ids


class ThreadReader:
    def __init__(self, attachments: Attachments, team: Team, recent: MessageCache) -> None:
        # A phone's picker can insert the bot's id in place of its user's.
        self.mention = re.compile(
            rf"<@(?:{team.me.user_id}|{team.me.bot_id or team.me.user_id})(?:\|[^<>]*)?>"
        )
        self._team = team
        self._recent = recent
        self._attachments = attachments

    async def read(self, reading: Reading) -> tuple[list[Message], str]:
        event, place = reading.event, reading.place
        try:
            zone = ZoneInfo((await self._team.person(place.user)).timezone)
        except SlackError:
            zone = ZoneInfo("UTC")
        today = f"(Today is {datetime.fromtimestamp(clock.now(), zone):%A %Y-%m-%d, %H:%M} in {zone.key}.)\n"
        if isinstance(shortcut := event.trigger, ShortcutTrigger):
            quoted = [replace(m, untrusted=True) for m in await self._pointed_at(shortcut, reading, zone)]
            # The thread's first message only repeats the question, so it counts as read.
            return [*quoted, Message("user", today + event.text, pinned=True)], reading.thread_ts or ""
        if event.kind == "trigger":
            trigger, first = event.trigger, not reading.read_until
            text, untrusted = today + trigger.instruction(event.text), trigger.untrusted
            earlier, read_until = await self._trigger_post(reading, zone)
            asked = Message("user", text, untrusted=untrusted, composed=untrusted, pinned=first)
            return [*earlier, asked], read_until
        thread_ts = reading.thread_ts or event.ts
        question = SlackMessage(**event.data["post"])
        if question.ts <= reading.read_until:  # all that came before it is in the history
            [asked] = await self._messages([question], reading, zone)
            return [_dated(today, asked)], reading.read_until
        read_until = max(reading.read_until, question.ts)
        try:
            after = self._after_channel if question.ts == thread_ts else self._after_thread
            *earlier, asked = await after(question, reading, zone)
        except (SlackError, TimeoutError) as error:
            gap = f"[Earlier messages could not be read: Slack answered {str(error) or 'too late'}.]"
            earlier, [asked] = [Message("user", gap)], await self._messages([question], reading, zone)
            read_until = reading.read_until  # so that the next question tries again
        return [*earlier, _dated(today, asked)], read_until

    async def transcript(self, posts: Sequence[SlackMessage], zone: ZoneInfo, limit: int) -> list[Message]:
        """Return a line for each post: at most `limit` characters of its text and its files' names."""
        await self.learn_names(posts)
        lines = []
        for post in posts:
            names = "".join(f" [File: {file.get('name')}]" for file in post.files)
            files = [_quote(post, names, part="files", files=file_ids(post))] if names else []
            lines.append(joined(["  ↳ " * (post.root != post.ts), self._line(post, zone, limit), *files], ""))
        return lines

    def words(self, post: SlackMessage) -> str:
        return plain(post.text, self._team.name)

    def question(self, post: SlackMessage) -> str:
        """Return the message's text without the mention of Ram."""
        return plain(self.mention.sub("", post.text).strip(" \n:,：，"), self._team.name)

    async def _trigger_post(self, reading: Reading, zone: ZoneInfo) -> tuple[list[Message], str]:
        """Return the message that set off the trigger, if any, within its thread, and the new `read_until`.

        All of it is untrusted, whoever wrote it, because the run has the rights of the trigger's owner.
        """
        if "post" not in reading.event.data:
            return [], reading.read_until
        post = SlackMessage(**reading.event.data["post"])
        others: list[SlackMessage] = []
        if post.thread_ts:
            with suppress(SlackError, TimeoutError):
                async with asyncio.timeout(THREAD_SECONDS):
                    others = await self._recent.thread(reading.place.channel, post.root, reading.read_until)
        own = self._team.me.bot_id if reading.read_until else None
        others = [other for other in others if other.ts != post.ts and other.bot_id != own]
        posts = sorted([post, *others[-reading.policy.thread_messages :]], key=lambda each: each.ts)
        messages = [replace(each, untrusted=True) for each in await self._messages(posts, reading, zone)]
        at = posts.index(post)
        marked = joined([reading.event.trigger.post_heading, messages[at]]) if others else messages[at]
        messages[at] = replace(marked, pinned=not reading.read_until)
        return messages, max(reading.read_until, posts[-1].ts)

    async def _pointed_at(self, shortcut: ShortcutTrigger, reading: Reading, zone: ZoneInfo) -> list[Message]:
        """Return the message that a person asks about, within its thread if Ram can read that."""
        heading = shortcut.post_heading
        if shortcut.copied is not None:
            return [Message("user", f"{heading}\n{shortcut.copied}\n{OUT_OF_REACH}", pinned=True)]
        try:
            async with asyncio.timeout(THREAD_SECONDS):
                thread = await self._recent.thread(shortcut.channel, shortcut.root, "", fresh=True)
        except (SlackError, TimeoutError) as error:
            return [
                Message(
                    "user", f"[The message could not be read: Slack answered {str(error) or 'too late'}.]"
                )
            ]
        latest = thread[max(0, len(thread) - reading.policy.thread_messages) :]
        wanted = {shortcut.root, shortcut.ts, *(post.ts for post in latest)}
        posts = [post for post in thread if post.ts in wanted]
        messages = [] if shortcut.ts in {post.ts for post in posts} else [joined([heading, DELETED])]
        for post, message in zip(posts, await self._messages(posts, reading, zone), strict=True):
            excerpts = tuple(replace(each, channel=shortcut.channel) for each in message.excerpts)
            message = replace(message, excerpts=excerpts)
            is_meant = post.ts == shortcut.ts
            messages.append(replace(joined([heading, message]), pinned=True) if is_meant else message)
        return messages

    async def _after_channel(self, question: SlackMessage, reading: Reading, zone: ZoneInfo) -> list[Message]:
        place, policy = reading.place, reading.policy
        since = float(place.state.get(CONTEXT_FROM, 0))
        if place.kind == "channel":
            since = max(since, float(question.ts) - 60 * policy.public_minutes)
        count, earlier = policy.earlier_messages(place.kind), []
        lines: list[Message | str] = []
        try:
            if count:
                found = await self._recent.channel(place.channel, question.ts, count)
                earlier = [(post, answer) for post, answer in found if float(post.ts) > since]
        except SlackError as error:
            lines.append(f"[They could not be read: Slack answered {error.code}.]")
        posts = [*(post for post, _ in earlier), question]
        limits = {
            post.ts: NEARBY_CHARACTERS if len(earlier) - n <= NEARBY else EARLIER_CHARACTERS
            for n, (post, _) in enumerate(earlier)
        }
        # Read only the nearest documents, or each new message would parse the same old ones again.
        *context, asked = await self._messages(posts, reading, zone, NEARBY + 1, limits)
        for message, (post, answer) in zip(context, earlier, strict=True):
            lines.append(message)
            if answer:
                quote = _quote(post, answer.text, "[Ram, in its thread] ", part="answer")
                lines.append(replace(quote, untrusted=answer.untrusted, composed=True))
        asked = replace(asked, pinned=True)
        return [joined([EARLIER, *lines]), asked] if lines else [asked]

    async def _after_thread(self, question: SlackMessage, reading: Reading, zone: ZoneInfo) -> list[Message]:
        thread_ts, gaps = question.thread_ts, []
        async with asyncio.timeout(THREAD_SECONDS):
            posts = await self._recent.thread(reading.place.channel, thread_ts, reading.read_until)
        # After the first reading, Ram's own messages are in the history already.
        own = self._team.me.bot_id if reading.read_until else None
        posts = [post for post in posts if post.ts < question.ts and post.bot_id != own]
        posts = [post for post in posts if post.ts not in reading.left_out]
        root = [posts.pop(0)] if posts and posts[0].ts == thread_ts else []
        if (excess := len(posts) - reading.policy.thread_messages) > 0:
            posts = posts[excess:]
            gaps.append(f"[{excess:,} earlier messages are left out: the thread is longer than Ram reads.]")
        messages = await self._messages([*root, *posts, question], reading, zone)
        pinned = [replace(message, pinned=True) for message in messages[: len(root)]]
        return [*pinned, *(Message("user", gap) for gap in gaps), *messages[len(root) :]]

    async def _messages(
        self,
        posts: Sequence[SlackMessage],
        reading: Reading,
        zone: ZoneInfo,
        documents_in: int | None = None,
        limits: Mapping[str, int] | None = None,
    ) -> list[Message]:
        """`limits` has, by `ts`, the characters that a post's text and files may take together."""
        await self.learn_names(posts)
        attached = await self._attachments.read(posts, reading, documents_in or len(posts))
        messages = []
        for post in posts:
            limit = (limits or {}).get(post.ts, sys.maxsize)
            message = self._line(post, zone, limit)
            if files := attached.get(post.ts):
                text = truncate_middle("\n".join(files.texts), max(MIN_CLIP, limit - len(message.text)))
                shas = tuple(image.sha for image in files.images)
                quote = _quote(post, text, part="files", files=file_ids(post), images=shas)
                message = joined([message, replace(quote, images=tuple(files.images))])
            untrusted = bool(post.bot_id or post.files or post.quotes) or not self._team.is_member(post.user)
            messages.append(
                replace(message, untrusted=untrusted, composed=post.bot_id == self._team.me.bot_id)
            )
        return messages

    def _line(self, post: SlackMessage, zone: ZoneInfo, limit: int) -> Message:
        author = self._team.name(post.user or post.bot_id)
        if post.bot_id and post.bot_id != self._team.me.bot_id and not self._team.is_member(post.user):
            author = f"{post.bot_name or author} (app)"
        moment = datetime.fromtimestamp(float(post.ts), zone).isoformat(" ", "minutes")[:16]
        return _quote(post, truncate_middle(self.words(post), limit), f"[{author}, {moment}] ")

    async def learn_names(self, posts: Sequence[SlackMessage]) -> None:
        ids = dict.fromkeys(
            found for post in reversed(posts) for found in (post.user, *UNNAMED.findall(post.text))
        )
        if unknown := [found for found in ids if found and self._team.name(found) == found][:MAX_NAMES]:
            lookups = asyncio.gather(*map(self._team.learn_name, unknown), return_exceptions=True)
            await asyncio.wait([lookups], timeout=NAMES_SECONDS)


def file_ids(post: SlackMessage) -> tuple[str, ...]:
    """Return the ids of the message's files, without the tombstones that deleted files leave."""
    return tuple(file["id"] for file in post.files if file.get("id") and file.get("mode") != "tombstone")


def _quote(post: SlackMessage, text: str, label: str = "", **details: Any) -> Message:
    """Wrap text with an excerpt that names its source. `label` goes before the text, and is not quoted.

    Secrets are removed here, because removing them later would shift the excerpts' offsets.
    """
    label = clean(label)
    text = label + clean(text)
    excerpt = Excerpt(post.ts, post.root, len(label), len(text), edited=post.edited, **details)
    return Message("user", text, excerpts=(excerpt,))


def _dated(today: str, question: Message) -> Message:
    return replace(joined([today, question], ""), pinned=question.pinned)
