"""Conversations, and the lease that lets one worker at a time write to each."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

from sqlalchemy import Connection, Result, bindparam, select, update

from ram import clock
from ram.agent.run import ChannelKind, Source
from ram.store import nodes
from ram.store.tables import conversation, node

T = TypeVar("T")
_COLUMN_NAMES = {"holds_untrusted_text": "holds_outside_text"}  # The column keeps its first name.


@dataclass(frozen=True, slots=True)
class Conversation:
    """One Slack thread that Ram takes part in. `ram.store.tables` explains the fields."""

    id: int
    source: Source
    channel: str
    channel_kind: ChannelKind
    thread_ts: str | None
    user_id: str
    title: str
    created_at: float
    updated_at: float
    due_at: float | None
    wakes: int
    epoch: int
    driver: str | None
    last_seq: int
    first_seq: int
    summary_seq: int
    reset_seq: int
    read_until: str
    holds_untrusted_text: bool
    language: str


_columns = [conversation.c[_COLUMN_NAMES.get(field.name, field.name)] for field in fields(Conversation)]
_get = select(*_columns).where(conversation.c.id == bindparam("target"))
_lock = _get.with_for_update(key_share=True)
_in_thread = select(*_columns).where(
    conversation.c.channel == bindparam("channel"), conversation.c.thread_ts == bindparam("thread_ts")
)
_update = update(conversation).where(conversation.c.id == bindparam("target"))
_update_if_held = _update.where(conversation.c.epoch == bindparam("held"))
_take_idle = (
    _update.where(conversation.c.driver.is_(None))
    .values(epoch=conversation.c.epoch + 1, driver=bindparam("node"))
    .returning(*_columns)
)
_due = (
    select(conversation.c.id)
    .outerjoin(node, node.c.id == conversation.c.driver)
    .where(conversation.c.due_at <= bindparam("now"), node.c.id.is_(None) | ~nodes.heard_lately)
    .order_by(conversation.c.due_at)
)


class LeaseLost(Exception):
    """Another worker has taken the conversation over, so this one must not write."""


@dataclass(frozen=True, slots=True)
class Lease:
    """A worker's right to write to a conversation. It ends when another worker raises the epoch."""

    conversation_id: int
    epoch: int

    def write(self, conn: Connection, operation: Callable[[Connection], T], /, **changes: Any) -> T:
        """Set these fields of the conversation and run `operation`, or raise LeaseLost."""
        values = {"target": self.conversation_id, "held": self.epoch, "updated_at": time.time()}
        if not conn.execute(_update_if_held, values | _by_column(changes)).rowcount:
            raise LeaseLost
        return operation(conn)


def get(conn: Connection, conversation_id: int) -> Conversation:
    return Conversation(*conn.execute(_get, {"target": conversation_id}).one())


def language_of(conn: Connection, conversation_id: int) -> str:
    """The language for what Ram posts in this conversation. Pass it to `ram.i18n.speaking`."""
    return conn.scalar(select(conversation.c.language).where(conversation.c.id == conversation_id)) or ""


def by_ids(conn: Connection, ids: Sequence[int]) -> list[Conversation]:
    return [Conversation(*row) for row in conn.execute(select(*_columns).where(conversation.c.id.in_(ids)))]


def in_thread(conn: Connection, channel: str, thread_ts: str) -> Conversation | None:
    return _first(conn.execute(_in_thread, {"channel": channel, "thread_ts": thread_ts}))


def lock(conn: Connection, conversation_id: int) -> Conversation | None:
    """Read the conversation and lock its row until the transaction ends."""
    return _first(conn.execute(_lock, {"target": conversation_id}))


def take_if_idle(conn: Connection, conversation_id: int, node_id: str) -> Conversation | None:
    """Give the conversation to this node under a new epoch, unless a node holds it already."""
    return _first(conn.execute(_take_idle, {"target": conversation_id, "node": node_id}))


def change(conn: Connection, conversation_id: int, /, **changes: Any) -> None:
    conn.execute(_update, {"target": conversation_id, **_by_column(changes)})


def due(conn: Connection) -> Sequence[int]:
    """The conversations that have work and no living worker."""
    return conn.scalars(_due, {"now": clock.now(), **nodes.lately(conn)}).all()


def with_open_work(conn: Connection) -> Sequence[int]:
    """The conversations that have work, now or later."""
    return conn.scalars(select(conversation.c.id).where(conversation.c.due_at.is_not(None))).all()


def reset_history(conn: Connection, conversation_id: int, read_until: str) -> None:
    """Start an empty history for the model. The old messages stay in the trace."""
    last = conversation.c.last_seq
    cleared = _update.values(reset_seq=last, first_seq=last + 1, summary_seq=0, read_until=read_until)
    conn.execute(cleared, {"target": conversation_id})


def drop_summary(conn: Connection, conversation_id: int) -> None:
    """Put the summarised messages back into the history."""
    cleared = _update.values(first_seq=conversation.c.reset_seq + 1, summary_seq=0)
    conn.execute(cleared, {"target": conversation_id})


def _first(result: Result[*tuple[Any, ...]]) -> Conversation | None:
    row = result.first()
    return Conversation(*row) if row else None


def _by_column(changes: dict[str, Any]) -> dict[str, Any]:
    return {_COLUMN_NAMES.get(name, name): value for name, value in changes.items()}
