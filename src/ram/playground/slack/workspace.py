"""The stand-in's state: every message as a person would see it."""

import time
from bisect import insort
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from ram.playground.loopback import Json
from ram.playground.slack import content
from ram.playground.slack.directory import TEAM, Directory, MethodError


@dataclass
class StreamState:
    started_at: float
    mode: str = ""  # markdown_text or chunks, whichever came first
    ended: str = ""  # the error that a further call gets


@dataclass(eq=False)
class FakeMessage:
    channel: str
    ts: str
    user: str  # empty for a `bot_message`
    text: str = ""
    thread_ts: str | None = None
    blocks: list[Json] = field(default_factory=list)
    metadata: Json | None = None
    files: list[Json] = field(default_factory=list)
    extra: Json = field(default_factory=dict)  # subtype, bot_id, attachments, edited and the like
    tasks: dict[str, Json] = field(default_factory=dict)  # a stream's task cards, by id
    only_for: str | None = None  # the one reader of an ephemeral message
    stream: StreamState | None = None
    changed: str = ""  # the `ts` of its latest change

    @property
    def root(self) -> str:
        return self.thread_ts or self.ts

    @property
    def streaming(self) -> bool:
        return bool(self.stream and not self.stream.ended)

    @property
    def buttons(self) -> dict[str, Json]:
        """The action that each button sends, by label. The thumbs are "+1" and "-1"."""
        found = {}
        for index, block in enumerate(self.blocks):
            for element in content.nodes(block):
                names = {"block_id": block.get("block_id", f"b{index}"), "action_id": f"a{index}"}
                if element.get("type") == "button":
                    found[element["text"]["text"]] = names | element
                elif element.get("type") == "feedback_buttons":
                    names |= {key: element[key] for key in ("type", "action_id") if key in element}
                    found["+1"] = names | element["positive_button"]
                    found["-1"] = names | element["negative_button"]
        return found

    @property
    def payload(self) -> Json:
        return dict(self.metadata["event_payload"]) if self.metadata else {}

    def as_json(self, *, with_metadata: bool = True) -> Json:
        metadata = self.metadata
        if metadata and not with_metadata:
            metadata = {"event_type": metadata["event_type"]}
        # Slack converts a `markdown` block, which loses its block_id.
        blocks = [
            content.rich_text({"type": "text", "text": block["text"]})
            if block["type"] == "markdown"
            else block
            for block in self.blocks
        ]
        optional: Json = {"user": self.user, "thread_ts": self.thread_ts, "blocks": blocks}
        optional |= {"files": self.files, "metadata": metadata, "team": not self.files and TEAM}
        always = {"type": "message", "ts": self.ts, "text": self.text}
        return always | {key: value for key, value in optional.items() if value} | self.extra


class FakeWorkspace(Directory):
    message_type = FakeMessage

    def __init__(self) -> None:
        super().__init__()
        self.agent_features = False  # streams and the agent status
        self.has_search = False  # Slack's search for apps
        self.messages: dict[tuple[str, str], FakeMessage] = {}
        self.statuses: dict[tuple[str, str], str] = {}  # by (channel, thread_ts)
        self.watchers: list[Callable[[FakeMessage], None]] = []  # told of each post, edit and deletion
        self.titles: dict[tuple[str, str], str] = {}  # of agent sessions, by the same key
        self.view_watchers: list[Callable[[], None]] = []  # told of each change outside of messages
        self._lists: dict[tuple[str, str | None], list[FakeMessage]] = defaultdict(list)
        self._last_micros = 0

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def next_ts(self, ago: float = 0) -> str:
        self._last_micros = max(self._last_micros + 1, int(self.now() * 1_000_000))
        seconds, micros = divmod(self._last_micros - int(ago * 1_000_000), 1_000_000)
        return f"{seconds}.{micros:06d}"

    def draft(
        self, channel: str, user: str, text: str, thread_ts: str | None, **extra: object
    ) -> FakeMessage:
        """A new message, which is not saved yet."""
        return self.message_type(channel, self.next_ts(), user, text, thread_ts, extra=extra)

    def save(self, message: FakeMessage) -> FakeMessage:
        if (message.channel, message.ts) not in self.messages:
            self.messages[message.channel, message.ts] = message
            insort(self._lists[message.channel, message.thread_ts], message, key=lambda each: each.ts)
        self._changed(message)
        return message

    def remove(self, message: FakeMessage) -> None:
        del self.messages[message.channel, message.ts]
        self._lists[message.channel, message.thread_ts].remove(message)
        self._changed(message)

    def set_status(self, channel: str, thread_ts: str, status: str) -> None:
        self.statuses[channel, thread_ts] = status
        if root := self.messages.get((channel, thread_ts)):
            self._tell(root)

    def view_changed(self) -> None:
        for watcher in self.view_watchers:
            watcher()

    def find(self, channel: str, ts: str) -> FakeMessage:
        message = self.messages.get((self.visible(channel).id, ts))
        if not message or message.only_for:
            raise MethodError("message_not_found")
        return message

    def under(self, channel: str, thread_ts: str | None) -> list[FakeMessage]:
        """A thread's replies, or for None the channel's top-level messages, oldest first."""
        return self._lists.get((channel, thread_ts), [])

    def public(self, channel: str, thread_ts: str | None) -> list[FakeMessage]:
        return [message for message in self.under(channel, thread_ts) if not message.only_for]

    def describe(self, message: FakeMessage, *, with_metadata: bool = True) -> Json:
        """Return a message as the Web API does. A thread's first message lists its replies."""
        described = message.as_json(with_metadata=with_metadata)
        if replies := self.public(message.channel, message.ts):
            users = list(dict.fromkeys(reply.user for reply in replies if reply.user))
            described |= {"thread_ts": message.ts, "reply_count": len(replies), "reply_users": users[:5]}
            described |= {"reply_users_count": len(users), "latest_reply": replies[-1].ts}
        return described

    def _changed(self, message: FakeMessage) -> None:
        message.changed = self.next_ts()
        self._tell(message)

    def _tell(self, message: FakeMessage) -> None:
        for watcher in self.watchers:
            watcher(message)
