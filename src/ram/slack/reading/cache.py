"""Caches the latest messages of channels and threads in memory. Events keep the cache current.

This saves a history call before each answer. It relies on seeing every event, so it is emptied
when the connection breaks. Replicas use `SharedMessageCache`, which passes the events on.
"""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ram import clock
from ram.agent.messages import Json
from ram.agent.truncation import truncate_middle
from ram.host import Service
from ram.slack.bounded import BoundedDict
from ram.slack.client.api import SlackClient
from ram.slack.reading.messages import SPOKEN, SlackMessage, parse, parse_all
from ram.store import threads
from ram.store.database import Database
from ram.store.outbox import Outgoing, OutgoingData

T = TypeVar("T")
MAX_FEEDS = 1000
FEED_POSTS = 100
MAX_CHANGES = 500
ANSWER_CHARACTERS = 2000
READ_AHEAD_SECONDS = 5  # A thread that was read ahead is kept this long for its run.
BEGINNING = "0"


@dataclass(frozen=True)
class Answer:
    text: str
    untrusted: bool


@dataclass
class _CachedMessages:
    posts: dict[str, SlackMessage] = field(default_factory=dict)
    complete_after: str | None = None  # all later messages are here, except Ram's own in a thread
    speakers: dict[str, str] = field(default_factory=dict)  # the `ts` of each person's first message
    knows_all_speakers: bool = False
    answers: dict[str, Answer] = field(default_factory=dict)  # Ram's last answer, by root `ts`
    filling: asyncio.Task[None] | None = None  # of a channel
    ahead: asyncio.Task[dict[str, SlackMessage]] | None = None  # a whole thread, for the next reader

    def add(self, post: SlackMessage) -> None:
        self.posts[post.ts] = post
        if post.user:
            self.speakers[post.user] = min(post.ts, self.speakers.get(post.user, post.ts))
        if len(self.posts) > FEED_POSTS:
            oldest = min(self.posts)
            del self.posts[oldest]
            self.answers.pop(oldest, None)
            self.complete_after = self.complete_after and max(self.complete_after, oldest)


def _answer(text: str, data: OutgoingData) -> Answer:
    """Truncate a long answer in the middle: a follow-up such as "continue" needs its end."""
    if data.get("stopped"):
        text += "\n[Stopped here, before it was finished.]"
    return Answer(truncate_middle(text, ANSWER_CHARACTERS), untrusted=data.get("outside", True))


def _in_background(fetch: Coroutine[None, None, T]) -> asyncio.Task[T]:
    """Start a fetch that may get no reader. Its error matters only to a reader."""
    task = asyncio.create_task(fetch)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task


class MessageCache:
    def __init__(self, api: SlackClient, db: Database) -> None:
        self.services: list[Service] = []
        self.complete_since = time.time()  # no event has been missed since this time
        self._changed = BoundedDict[tuple[str, str], SlackMessage | None](MAX_CHANGES)
        self._api = api
        self._db = db
        self._feeds = BoundedDict[tuple[str, str], _CachedMessages](MAX_FEEDS)

    def saw(self, channel: str, post: SlackMessage) -> None:
        if post.thread_ts in ("", post.ts):
            self._feed(channel).add(post)
        if feed := self._feeds.get((channel, post.thread_ts or post.ts)):
            feed.add(post)

    def predates_gap(self, post: SlackMessage) -> bool:
        """Whether the message is older than the last gap in events, which may hide its edit or deletion."""
        return clock.now() - float(post.ts) > time.time() - self.complete_since

    def saw_event(self, channel: str, post: SlackMessage) -> None:
        """Take a message from its event. If that may be outdated, the channel is read from Slack again."""
        feed = self._feeds.get((channel, "" if post.thread_ts == post.ts else post.thread_ts))
        if not self.predates_gap(post):
            self.saw(channel, post)
        elif not (feed and post.ts in feed.posts):  # A read since the gap may have brought it already.
            self.forget(channel)

    def saw_thread_open(self, channel: str, root: SlackMessage) -> None:
        """Cache a new message's thread as complete, because it has no replies yet."""
        if (channel, root.ts) not in self._feeds:
            feed = self._feed(channel, root.ts)
            feed.complete_after, feed.knows_all_speakers = BEGINNING, True
            feed.add(root)

    def saw_change(self, channel: str, ts: str, thread_ts: str, post: SlackMessage | None) -> None:
        """Record an edit or, if `post` is None, a deletion."""
        known = self._changed.get((channel, ts), post)
        if post and (known is None or known.edited > post.edited):
            return
        self._changed[channel, ts] = post
        for key in ((channel, ""), (channel, thread_ts or ts)):
            if (feed := self._feeds.get(key)) and feed.posts.pop(ts, None) and post:
                feed.add(post)

    def latest(self, channel: str, post: SlackMessage) -> SlackMessage | None:
        """Return the message's newest version, or None if it was deleted. Events come in any order."""
        known = self._changed.get((channel, post.ts), post)
        return post if known and known.edited < post.edited else known

    def heard_in(self, channel: str) -> list[SlackMessage]:
        """Return the channel's top-level messages that are in memory. This never calls Slack."""
        feed = self._feeds.get((channel, ""))
        return list(feed.posts.values()) if feed else []

    def saw_answer(self, channel: str, thread_ts: str, answer: Outgoing) -> None:
        self.set_answer(channel, thread_ts, _answer(answer.text, answer.data))

    def set_answer(self, channel: str, thread_ts: str, answer: Answer | None) -> None:
        if feed := self._feeds.get((channel, "")):
            feed.answers.pop(thread_ts, None)
            if answer and thread_ts in feed.posts:
                feed.answers[thread_ts] = answer

    def forget(self, channel: str | None = None) -> None:
        if channel is None:
            self.complete_since = time.time()
            self._changed.clear()
        self._drop(channel)

    def flush(self) -> asyncio.Future[Any]:
        """The future ends once other replicas can get all that was seen until now. A lone Ram has none."""
        return asyncio.gather()

    def read_channel_ahead(self, channel: str, count: int) -> None:
        """Start the fetch that `channel` will need."""
        feed = self._feed(channel)
        if feed.complete_after is None and (feed.filling is None or feed.filling.done()):
            feed.filling = _in_background(self._fill(channel, feed, count))

    def read_thread_ahead(self, channel: str, ts: str) -> None:
        """Start the fetch that `thread` will need."""
        feed = self._feed(channel, ts)
        if feed.complete_after is None and feed.ahead is None:
            feed.ahead = _in_background(self._replies(channel, ts, ""))
            asyncio.get_running_loop().call_later(READ_AHEAD_SECONDS, setattr, feed, "ahead", None)

    async def channel(
        self, channel: str, before: str, count: int
    ) -> list[tuple[SlackMessage, Answer | None]]:
        """Return the latest top-level messages, each with Ram's last answer under it."""
        await self._sync()
        self.read_channel_ahead(channel, count)
        feed = self._feed(channel)
        if feed.complete_after is None and feed.filling:
            await asyncio.shield(feed.filling)
        earlier = sorted(ts for ts in feed.posts if ts < before)[-count:]
        return [(feed.posts[ts], feed.answers.get(ts)) for ts in earlier]

    async def top_level(self, channel: str, oldest: str, latest: str) -> dict[str, SlackMessage]:
        """Return the channel's messages from `oldest` to `latest`, by `ts`."""
        await self._sync()
        feed = self._feeds.get((channel, ""))
        if feed and feed.complete_after and min(feed.posts, default=latest) <= oldest:
            return dict(feed.posts)
        bounds: Json = {"oldest": oldest, "latest": latest, "inclusive": "true"}
        pages = self._api.pages("conversations.history", "messages", channel=channel, limit=999, **bounds)
        return parse_all([message async for message in pages])

    async def thread(self, channel: str, ts: str, after: str, *, fresh: bool = False) -> list[SlackMessage]:
        """Return a thread's messages, oldest first. Without `after`, fetch all, including Ram's own.

        With `fresh`, what was read ahead is not used, because it may lack Ram's latest messages.
        """
        await self._sync()
        feed = self._feed(channel, ts)
        if after and feed.complete_after and feed.complete_after <= after:
            return [feed.posts[key] for key in sorted(feed.posts) if key > after]
        ahead, feed.ahead = None if fresh else feed.ahead, None
        found = await (ahead or self._replies(channel, ts, after))
        found |= feed.posts  # These may have come meanwhile.
        feed.complete_after, feed.knows_all_speakers = (
            after or BEGINNING,
            feed.knows_all_speakers or not after,
        )
        posts = [post for key in sorted(found) if key > after and (post := self.latest(channel, found[key]))]
        for post in posts:
            feed.add(post)
        return posts

    async def speakers(self, channel: str, ts: str, before: str) -> set[str]:
        """Return the users, including bots, who wrote in this thread before the message `before`."""
        await self._sync()
        if (feed := self._feed(channel, ts)).knows_all_speakers:
            return {user for user, first in feed.speakers.items() if first < before}
        posts = await self.thread(channel, ts, "")
        return {post.user for post in posts if post.user and post.ts < before}

    async def _sync(self) -> None:
        """Take in what the other replicas have seen so far. A lone Ram has none."""

    def _drop(self, channel: str | None = None) -> None:
        for key in [key for key in self._feeds if channel in (None, key[0])]:
            del self._feeds[key]

    async def _replies(self, channel: str, ts: str, after: str) -> dict[str, SlackMessage]:
        pages = self._api.pages(
            "conversations.replies", "messages", channel=channel, ts=ts, oldest=after or None, limit=1000
        )
        return {m["ts"]: parse(m) async for m in pages if m.get("subtype") in SPOKEN}

    async def _fill(self, channel: str, feed: _CachedMessages, count: int) -> None:
        """Fetch the channel's latest messages. There is no retry, because that would delay the answer."""
        cursor = None
        while True:
            page = await self._api.call(
                "conversations.history", channel=channel, limit=FEED_POSTS, cursor=cursor
            )
            for message in page.get("messages") or ():
                is_new = message.get("subtype") in SPOKEN and message["ts"] not in feed.posts
                if is_new and (post := self.latest(channel, parse(message))):
                    feed.add(post)
            cursor = (page.get("response_metadata") or {}).get("next_cursor")
            if not cursor or len(feed.posts) > min(count, FEED_POSTS - 1):
                break
        answers = await self._db.read_in_thread(threads.last_answers, channel, list(feed.posts))
        feed.answers = {ts: _answer(row.text, row.data) for ts, row in answers.items()} | feed.answers
        feed.complete_after = BEGINNING

    def _feed(self, channel: str, thread_ts: str = "") -> _CachedMessages:
        key = channel, thread_ts
        feed = self._feeds[key] = self._feeds.pop(key) if key in self._feeds else _CachedMessages()
        return feed
