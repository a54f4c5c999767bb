"""Events: everything that starts or steers work is committed here first."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypedDict, cast

from sqlalchemy import ColumnElement, Connection, bindparam, delete, select, update

from ram import i18n
from ram.agent.excerpts import DELETED
from ram.agent.messages import Json
from ram.agent.run import ChannelKind, Source
from ram.agent.triggers import MESSAGE, Trigger, trigger_class
from ram.language_detection import detect
from ram.secrets import clean, clean_json
from ram.store.dialects import Upsert
from ram.store.tables import conversation, event
from ram.store.wakes import wake

TITLE_LENGTH = 120
EventKind = Literal["message", "command", "stop", "trigger", "change"]
EventDecision = Literal["pending", "started", "merged", "answered", "command", "stopped", "refused"]


class StoredPost(TypedDict, total=False):
    """A Slack message, with the fields of `ram.slack.reading.messages.SlackMessage`."""

    ts: str
    user: str
    text: str
    thread_ts: str
    bot_id: str
    bot_name: str
    files: Sequence[Json]
    quotes: bool
    edited: str


class EventData(TypedDict, total=False):
    """What an event needs besides its text. The keys are stored, so never rename one."""

    # A message. A trigger may have a `post` too, beside the fields that `StoredEvent.trigger` reads.
    post: StoredPost
    bot_id: str
    # A stop:
    name: str  # This person gave the order.
    owners: list[str]  # Only their work is stopped.
    # A change, which is an edit or a deletion in Slack:
    change: Json  # `ram.store.edits.load_change` reads it.
    thread_is_gone: bool
    withdraws: int  # This run's question was deleted.
    answer_of: int  # This run's answer was deleted.
    answered_steps: list[int]  # The message had answered these tool calls, and now says `answer`.
    answer: str


@dataclass(frozen=True, slots=True)
class Thread:
    """Names a conversation. Without `ts`, Ram's first post opens the thread."""

    key: str
    channel: str
    kind: ChannelKind
    ts: str | None = None
    source: Source = "slack"
    language: str = ""  # Without it, a new conversation has the language of its title, or the current one.


@dataclass(frozen=True, slots=True)
class Event:
    """Something that starts or steers work. If it starts a run, `text` is the question."""

    key: str  # An event whose key is stored already is dropped.
    user_id: str
    text: str
    kind: EventKind = "trigger"
    ts: str = ""
    client_key: str | None = None
    data: EventData = field(default_factory=EventData)

    @staticmethod
    def of(trigger: Trigger, key: str, user_id: str, question: str) -> "Event":
        """The event that starts a run with this trigger, and with the rights of `user_id`."""
        return Event(key, user_id, question, data=cast(EventData, trigger.model_dump(mode="json")))


_open = Upsert(conversation, lambda insert: insert.on_conflict_do_nothing().returning(conversation.c.id))
_add = Upsert(event, lambda insert: insert.on_conflict_do_nothing().returning(event.c.id))
_find = select(*conversation.c["id", "channel_kind"]).where(
    (conversation.c.key == bindparam("key"))
    | (conversation.c.channel == bindparam("channel")) & (conversation.c.thread_ts == bindparam("thread_ts"))
)


def open_conversation(conn: Connection, thread: Thread, user_id: str, title: str) -> int:
    """The conversation's id, whether it is new or not."""
    now = time.time()
    names = {"key": thread.key, "channel": thread.channel, "thread_ts": thread.ts}
    values: Json = {
        "source": thread.source,
        "channel_kind": thread.kind,
        "language": thread.language or detect(title) or i18n.current(),
        "created_at": now,
        "updated_at": now,
    }
    values |= {"user_id": user_id, "title": clean(title)[:TITLE_LENGTH]}
    if new_id := _open(conn, names | values).scalar():
        return int(new_id)
    found = conn.execute(_find, names).one()
    if (found.channel_kind, thread.kind) == ("channel", "group"):  # The channel has been made private.
        conn.execute(update(conversation).where(conversation.c.id == found.id).values(channel_kind="group"))
    return int(found.id)


def submit(conn: Connection, thread: Thread | int, new: Event) -> int | None:
    """Store the event and wake its conversation. Returns the conversation's id, or None for a duplicate."""
    if isinstance(thread, int):
        target = thread
        channel = conn.execute(select(conversation.c.channel).where(conversation.c.id == target)).scalar_one()
    else:
        target, channel = open_conversation(conn, thread, new.user_id, new.text), thread.channel
    if not record(conn, new, channel, "pending", conversation_id=target):
        return None
    wake(conn, target)
    return target


def record(
    conn: Connection,
    new: Event,
    channel: str,
    decision: EventDecision,
    conversation_id: int | None = None,
    run_id: int | None = None,
    reason: str = "",
) -> bool:
    """Store the event without waking anything. Returns False for a duplicate."""
    values = {"key": new.key, "client_key": new.client_key, "kind": new.kind, "user_id": new.user_id}
    content = {"ts": new.ts, "text": clean(new.text), "data": clean_json(new.data)}
    outcome = {"channel": channel, "decision": decision, "reason": reason, "received_at": time.time()}
    links = {"conversation_id": conversation_id, "run_id": run_id}
    return _add(conn, {**values, **content, **outcome, **links}).first() is not None


@dataclass(frozen=True, slots=True)
class StoredEvent:
    """An event's row. `ram.store.tables` explains the fields."""

    id: int
    key: str
    conversation_id: int
    run_id: int | None
    decision: EventDecision
    kind: EventKind
    user_id: str
    text: str
    ts: str
    data: EventData
    reason: str

    @property
    def trigger(self) -> Trigger:
        return trigger_class(self.data).model_validate(self.data) if self.kind == "trigger" else MESSAGE


_stored = select(*(event.c[name] for name in StoredEvent.__slots__))
_pending = _stored.where(event.c.conversation_id == bindparam("target"), event.c.decision == "pending")
_update = update(event).where(event.c.id == bindparam("target"))


def pending(conn: Connection, conversation_id: int) -> list[StoredEvent]:
    """The events that wait for a decision, in the order of writing. They may have arrived in another."""
    events = [StoredEvent(*row) for row in conn.execute(_pending, {"target": conversation_id})]
    return sorted(events, key=lambda stored: (stored.ts, stored.id))


def cause_of(conn: Connection, run_id: int) -> StoredEvent:
    """The event that started the run."""
    return StoredEvent(
        *conn.execute(_stored.where(event.c.run_id == run_id, event.c.decision == "started")).one()
    )


def decide(
    conn: Connection, event_id: int, decision: EventDecision, run_id: int | None = None, reason: str = ""
) -> None:
    conn.execute(_update, {"target": event_id, "decision": decision, "run_id": run_id, "reason": reason})


def is_known(conn: Connection, new: Event) -> bool:
    same = (event.c.key == new.key) | (event.c.client_key == (new.client_key or ""))
    return conn.scalar(select(event.c.id).where(same).limit(1)) is not None


def slack_key(channel: str, ts: str) -> str:
    return f"slack:{channel}:{ts}"


def slack_message(conn: Connection, channel: str, ts: str) -> StoredEvent | None:
    """The event of this Slack message, unless the message was refused or deleted."""
    found = _where(conn, event.c.key == slack_key(channel, ts), event.c.kind == "message")
    return next((stored for stored in found if "post" in stored.data and stored.text != DELETED), None)


def messages_at(conn: Connection, conversation_id: int, ts: str) -> list[StoredEvent]:
    """All events of one Slack message. Late files, retries and watches add further ones."""
    kinds = event.c.kind.in_(["message", "trigger"])
    return _where(conn, event.c.conversation_id == conversation_id, event.c.ts == ts, kinds)


def merged_into(conn: Connection, run_id: int) -> list[StoredEvent]:
    """The messages that joined the run after it began."""
    return _where(conn, event.c.run_id == run_id, event.c.decision == "merged")


def revise(conn: Connection, event_id: int, text: str, data: EventData) -> None:
    conn.execute(_update, {"target": event_id, "text": clean(text), "data": clean_json(data)})


def remove(conn: Connection, event_id: int) -> None:
    conn.execute(delete(event).where(event.c.id == event_id))


def _where(conn: Connection, *conditions: ColumnElement[bool]) -> list[StoredEvent]:
    return [StoredEvent(*row) for row in conn.execute(_stored.where(*conditions).order_by(event.c.id))]
