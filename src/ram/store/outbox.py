"""Outgoing messages. Each is stored first and then delivered once, in order."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypedDict, Unpack

from sqlalchemy import Connection, bindparam, func, insert, select, update

from ram.agent.messages import Json
from ram.secrets import clean
from ram.store import blobs
from ram.store.tables import outgoing
from ram.store.wakes import wake

Kind = Literal[
    "answer", "failure", "notice", "ask", "ask_forwarded", "ask_closed", "file", "dm", "progress", "message"
]
Post = tuple[str, str]  # channel, ts


class OutgoingData(TypedDict, total=False):
    """What a message needs besides its text. The keys are stored, so never rename one."""

    # An answer or a failure:
    notes: list[str]
    seconds: float
    outside: bool  # The text is untrusted.
    stopped: bool
    retry: bool  # The message has a Retry button.
    # An ask, with the fields of `ram.store.asks.StoredAsk`:
    type: str
    detail: str
    options: Sequence[str]
    asker: str
    asker_only: bool
    status: str
    answer: str
    answered_by: str
    needs_consent: bool  # No admin is here, so the card asks whether to send the request to them.
    # Other kinds:
    key: str  # This names an ask or a progress message, so that a later message can edit it.
    done: bool  # The progress has ended.
    reply_to: int  # A notice answers this event.
    dialog: dict[str, str]  # A button opens this `ram.agent.dialogs.OpenDialog`.
    user_id: str  # A DM goes to this person.
    channel: str  # A "message" goes to this channel, or to `user_id`, in the name of `asker`.
    sha: str  # A file's content is this blob.


@dataclass(frozen=True, slots=True)
class Outgoing:
    id: int
    marker: str
    kind: Kind
    text: str
    data: OutgoingData
    run_id: int | None
    created_at: float


class Delivery(NamedTuple):
    status: str
    posts: list[Post]
    error: str


_add = insert(outgoing).returning(outgoing.c.id)
_pending = (
    select(*(outgoing.c[name] for name in Outgoing.__slots__))
    .where(outgoing.c.conversation_id == bindparam("target"), outgoing.c.status == "pending")
    .order_by(outgoing.c.id)
)
_close = update(outgoing).where(outgoing.c.id == bindparam("target"))


def add(
    conn: Connection,
    conversation_id: int,
    kind: Kind,
    text: str,
    run_id: int | None = None,
    **data: Unpack[OutgoingData],
) -> Outgoing:
    """Queue a message without a wake. Only the conversation's worker may; others use the functions below."""
    values: Json = {"marker": secrets.token_hex(8), "kind": kind, "text": clean(text), "data": data}
    values |= {"run_id": run_id, "created_at": time.time()}
    row = conn.execute(_add, {"conversation_id": conversation_id, "status": "pending", **values}).one()
    return Outgoing(id=row.id, **values)


def say(conn: Connection, conversation_id: int, text: str, run_id: int | None = None) -> None:
    """Post Markdown in the conversation's thread."""
    wake(conn, conversation_id)
    add(conn, conversation_id, "notice", text, run_id)


def tell(conn: Connection, conversation_id: int, user_id: str, text: str) -> None:
    """Send a DM about the conversation, with a link to its thread."""
    wake(conn, conversation_id)
    add(conn, conversation_id, "dm", text, user_id=user_id)


def send_for(
    conn: Connection, conversation_id: int, run_id: int, step_id: int, text: str, address: OutgoingData
) -> None:
    """Send a person's message to another place. A tool call sends only one, however often it runs."""
    wake(conn, conversation_id)
    if not sent_by_step(conn, conversation_id, step_id):
        add(conn, conversation_id, "message", text, run_id, **(address | {"key": str(step_id)}))


def sent_by_step(conn: Connection, conversation_id: int, step_id: int) -> Delivery | None:
    query = select(*outgoing.c[Delivery._fields]).where(
        outgoing.c.conversation_id == conversation_id,
        outgoing.c.kind == "message",
        outgoing.c.data["key"].as_string() == str(step_id),
    )
    return Delivery(*row) if (row := conn.execute(query).first()) else None


def upload(
    conn: Connection, conversation_id: int, name: str, content: bytes, run_id: int | None = None
) -> None:
    wake(conn, conversation_id)
    add(conn, conversation_id, "file", name, run_id, sha=blobs.put(conn, content))


def show_progress(conn: Connection, conversation_id: int, key: str, text: str, *, done: bool = False) -> None:
    """Post or edit the one message with this key. It has a Stop button until it is `done`."""
    wake(conn, conversation_id)
    add(conn, conversation_id, "progress", text, key=key, done=done)


def pending(conn: Connection, conversation_id: int) -> list[Outgoing]:
    return [Outgoing(*row) for row in conn.execute(_pending, {"target": conversation_id})]


def close(conn: Connection, message_id: int, posts: list[Post], error: str = "") -> None:
    values = {"status": "failed" if error else "delivered", "delivered_at": None if error else time.time()}
    conn.execute(_close, {"target": message_id, "posts": posts, "error": clean(error), **values})


def mark_needs_consent(conn: Connection, message: Outgoing) -> None:
    conn.execute(_close, {"target": message.id, "data": message.data | {"needs_consent": True}})


def has_marker(conn: Connection, marker: str) -> bool:
    """Whether this database sent the message. The search starts with the newest, where most clicks are."""
    query = select(outgoing.c.id).where(outgoing.c.marker == marker).order_by(outgoing.c.id.desc())
    return conn.scalar(query.limit(1)) is not None


def files_named(conn: Connection, conversation_id: int, name: str) -> int:
    """How many files of this name have been delivered in the conversation."""
    query = select(func.count()).where(
        outgoing.c.conversation_id == conversation_id,
        outgoing.c.status == "delivered",
        outgoing.c.kind == "file",
        outgoing.c.text == name,
    )
    return conn.execute(query).scalar_one()


def posts_about(conn: Connection, conversation_id: int, kind: Kind, key: str) -> list[Post]:
    """Where the latest delivered message of this kind and key stands in Slack."""
    query = select(outgoing.c.posts).where(
        outgoing.c.conversation_id == conversation_id,
        outgoing.c.status == "delivered",
        outgoing.c.kind == kind,
        outgoing.c.data["key"].as_string() == key,
    )
    return [(channel, ts) for channel, ts in conn.scalar(query.order_by(outgoing.c.id.desc()).limit(1)) or ()]
