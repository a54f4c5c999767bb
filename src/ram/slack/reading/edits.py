"""Applies edits and deletions to stored histories. After missed events, it compares them with Slack."""

import asyncio
import time
from collections.abc import Collection, Sequence
from itertools import groupby

from ram import clock
from ram.agent.excerpts import Change
from ram.agent.messages import Excerpt, Json
from ram.file_store import FileStore
from ram.logs import log
from ram.runs.transitions import editing
from ram.slack.bounded import BoundedDict
from ram.slack.client.api import CallRefused, SlackClient, SlackError
from ram.slack.reading import old_histories
from ram.slack.reading.cache import MessageCache
from ram.slack.reading.messages import SlackMessage, parse_all
from ram.slack.reading.reader import THREAD_SECONDS, ThreadReader, file_ids
from ram.store import edits
from ram.store.conversations import Conversation
from ram.store.database import Connection, Database

LATE_SECONDS = 5  # an older event may be a retry, with text that has changed since
REMEMBERED = 5000
WEEK_SECONDS = 7 * 86400


class EditTracker:
    def __init__(
        self, api: SlackClient, db: Database, recent: MessageCache, reader: ThreadReader, files: FileStore
    ) -> None:
        self._files = files
        self._api = api
        self._db = db
        self._recent = recent
        self._reader = reader
        self._checked_at = BoundedDict[tuple[str, str], float](REMEMBERED)  # by thread

    async def edited(self, channel: str, post: SlackMessage) -> None:
        if found := await self._db.read(edits.affected, channel, Change(post.ts, post.root)):
            await self._db.write(_record_all, found, [await self._edit_of(post)])

    async def deleted(
        self, channel: str, post: SlackMessage, *, tombstone: bool, was_answer: bool = False
    ) -> None:
        """A deleted message that has replies stays as a `tombstone`, and so does its thread."""
        change = Change(post.ts, post.root, was_answer=was_answer)
        gone = post.root == post.ts and not (tombstone or was_answer)
        if found := await self._db.read(edits.affected, channel, change):
            await self._db.write(_record_all, found, [editing.Edit(change, thread_is_gone=gone)])

    async def remove_files(self, old: Collection[str], new: Collection[str] = ()) -> None:
        for file_id in set(old) - set(new):
            await asyncio.to_thread(self._files.remove, file_id)

    def saw_event(self, channel: str, post: SlackMessage) -> None:
        if self._recent.predates_gap(post) or clock.now() - float(post.ts) > LATE_SECONDS:
            self._checked_at[channel, post.root] = 0

    async def check(self, conversation: Conversation) -> bool:
        """Compare the conversation with Slack, once after each gap. Return True if anything changed."""
        channel, thread_ts = conversation.channel, conversation.thread_ts or ""
        key, began = (channel, thread_ts), time.time()
        if not thread_ts or self._checked_at.get(key, conversation.created_at) >= self._recent.complete_since:
            return False
        try:
            async with asyncio.timeout(THREAD_SECONDS):
                changed = await self._compare(conversation.id, channel, thread_ts)
        except (SlackError, TimeoutError) as error:
            log.warning("thread not checked for edits", conversation=conversation.id, reason=str(error))
            return False
        self._checked_at[key] = began
        return changed

    async def _compare(self, conversation_id: int, channel: str, thread_ts: str) -> bool:
        history, stored, answers = await self._db.read_in_thread(edits.holdings, conversation_id)
        held = [excerpt for message in history for excerpt in message.excerpts]
        for post in (SlackMessage(**each) for each in stored):
            held.append(Excerpt(post.ts, post.root, edited=post.edited, files=file_ids(post)))
        old = list(filter(old_histories.lacks_excerpts, history))
        if not (held or old or answers):
            return False
        posts = await self._thread(channel, thread_ts)
        gone = not posts and not await self._has_tombstone(channel, thread_ts)
        outside = [e for e in held if e.thread_ts != thread_ts]
        for source in {e.channel for e in outside}:
            posts |= await self._elsewhere(source or channel, [e for e in outside if e.channel == source])
        if old:
            if any(map(old_histories.quotes_channel, old)):
                page = await self._api.persistently(
                    "conversations.history",
                    tries=3,
                    channel=channel,
                    latest=thread_ts,
                    limit=999,
                )
                posts = parse_all(page.get("messages") or ()) | posts
            revisions = [old_histories.with_excerpts(m, posts.values(), self._reader.words) for m in old]
            await self._db.write(editing.rewrite, conversation_id, revisions)
            held += [excerpt for message in revisions for excerpt in message.excerpts]
        outdated = [excerpt for excerpt in held if _is_stale(excerpt, posts.get(excerpt.ts))]
        for excerpt in outdated:
            await self.remove_files(excerpt.files, file_ids(posts[excerpt.ts]) if excerpt.ts in posts else ())
        stale = {excerpt.ts: excerpt for excerpt in outdated}
        found = [
            await self._edit_of(posts[ts])
            if ts in posts
            else editing.Edit(Change(ts, excerpt.thread_ts), thread_is_gone=gone and ts == thread_ts)
            for ts, excerpt in stale.items()
        ]
        found += [editing.Edit(Change(ts, thread_ts, was_answer=True)) for ts in answers if ts not in posts]
        if found:
            await self._db.write(_record_all, [conversation_id], found)
        return bool(found or old)

    async def _thread(self, channel: str, ts: str) -> dict[str, SlackMessage]:
        try:
            return {post.ts: post for post in await self._recent.thread(channel, ts, "", fresh=True)}
        except CallRefused as error:
            if error.code != "thread_not_found":
                raise
            return {}

    async def _has_tombstone(self, channel: str, ts: str) -> bool:
        around: Json = {"oldest": ts, "latest": ts, "inclusive": "true"}
        page = await self._api.persistently("conversations.history", tries=3, channel=channel, **around)
        return bool(page.get("messages"))

    async def _elsewhere(self, channel: str, excerpts: Collection[Excerpt]) -> dict[str, SlackMessage]:
        """Fetch the current version of the quoted messages that are outside the conversation's thread."""
        posts: dict[str, SlackMessage] = {}
        for thread_ts in {e.thread_ts for e in excerpts if e.ts != e.thread_ts}:
            posts |= await self._thread(channel, thread_ts)
        # Recalled messages can be months apart, so each week is fetched by itself.
        top_level = sorted(e.ts for e in excerpts if e.ts == e.thread_ts)
        for _, group in groupby(top_level, lambda ts: float(ts) // WEEK_SECONDS):
            week = list(group)
            posts |= await self._recent.top_level(channel, week[0], week[-1])
        return posts

    async def _edit_of(self, post: SlackMessage) -> editing.Edit:
        await self._reader.learn_names([post])
        text, untrusted = self._reader.words(post), bool(post.bot_id or post.quotes)
        change = Change(post.ts, post.root, text, post.edited, file_ids(post), untrusted)
        return editing.Edit(change, self._reader.question(post), post.stored)


def _record_all(conn: Connection, conversation_ids: Sequence[int], found: Sequence[editing.Edit]) -> None:
    for conversation_id in conversation_ids:
        for edit in found:
            editing.record(conn, conversation_id, edit)


def _is_stale(excerpt: Excerpt, post: SlackMessage | None) -> bool:
    if post is None or post.edited > excerpt.edited:
        return True
    return any(file.get("mode") == "tombstone" and file.get("id") in excerpt.files for file in post.files)
