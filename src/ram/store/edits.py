"""The queries with which `ram.runs.transitions.editing` follows edits and deletions in Slack."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from sqlalchemy import Connection, Text, cast, delete, exists, func, select, update

from ram.agent.excerpts import DELETED, Change
from ram.agent.messages import Json, Message
from ram.secrets import clean_json
from ram.store import sources, trace
from ram.store.inbox import StoredPost
from ram.store.tables import agent_run, conversation, event, message, outgoing, replay, tool_call

CLOCK_MARGIN = 86400  # This machine's clock may be this many seconds behind Slack's.


class _Answer(NamedTuple):
    id: int
    run_id: int
    posts: list[list[str]]


def dump_change(change: Change) -> Json:
    """The stored form of a change, in which `untrusted` keeps its first name."""
    stored: Json = clean_json(asdict(change))
    stored["outside"] = stored.pop("untrusted")
    return stored


def load_change(stored: Json) -> Change:
    fields = dict(stored)
    return Change(untrusted=fields.pop("outside", False), **fields)


def affected(conn: Connection, channel: str, change: Change) -> Sequence[int]:
    """The conversations that quote the message, or may be reading it now."""
    quoted = change.thread_ts if change.was_answer else change.ts
    quotes = exists().where(
        message.c.conversation_id == conversation.c.id, cast(message.c.rest, Text).contains(f'"{quoted}"')
    )
    since = conversation.c.updated_at >= float(change.ts) - CLOCK_MARGIN
    query = select(conversation.c.id).where(
        (conversation.c.channel == channel) | conversation.c.id.in_(sources.readers_of(conn, channel)),
        (conversation.c.thread_ts == change.thread_ts) | conversation.c.driver.is_not(None) | since & quotes,
    )
    return conn.scalars(query.order_by(conversation.c.id)).all()


def holdings(conn: Connection, conversation_id: int) -> tuple[list[Message], list[StoredPost], list[str]]:
    """What a conversation holds of Slack: its history, its events' posts, and the `ts` of its answers."""
    reset_seq = conn.scalar(select(conversation.c.reset_seq).where(conversation.c.id == conversation_id))
    data = conn.scalars(select(event.c.data).where(event.c.conversation_id == conversation_id))
    posts = [each["post"] for each in data if "post" in each and each["post"]["text"] != DELETED]
    answers = [ts for answer in _answers(conn, conversation_id) for _, ts in answer.posts]
    history = trace.history(conn, conversation_id, 0, reset_seq or 0)
    return history + trace.quoting_wholes(conn, conversation_id, reset_seq or 0), posts, answers


def erase_answer(conn: Connection, conversation_id: int, channel: str, ts: str) -> int | None:
    """Erase the text of the answer that was posted as this Slack message. Returns the id of its run."""
    for answer in _answers(conn, conversation_id):
        if [channel, ts] in answer.posts:
            conn.execute(update(outgoing).where(outgoing.c.id == answer.id).values(text=DELETED))
            return answer.run_id
    return None


def erase_replays(conn: Connection, conversation_id: int, seq: int) -> None:
    """Take the runs that read this message out of their evaluations, as a replay may repeat its old text."""
    added = message.c.conversation_id == conversation_id, message.c.seq >= seq
    first = select(func.min(message.c.run_id)).where(*added).scalar_subquery()
    # A retry reads the messages of an earlier run, and may add none of its own.
    later = select(agent_run.c.id).where(
        agent_run.c.conversation_id == conversation_id, agent_run.c.id >= first
    )
    erased = update(replay).values(status="removed", outcome={}, verdict="", verdict_reason="")
    conn.execute(erased.values(reason="a message was edited or deleted").where(replay.c.run_id.in_(later)))


def drop_unsent(conn: Connection, conversation_id: int, run_id: int | None = None) -> bool:
    """Delete pending messages, and return whether there were any. Card edits and DMs are still sent."""
    unsent = delete(outgoing).where(
        outgoing.c.conversation_id == conversation_id,
        outgoing.c.status == "pending",
        outgoing.c.kind.not_in(["ask_closed", "dm"]),
    )
    return conn.execute(unsent.where(outgoing.c.run_id == run_id) if run_id else unsent).rowcount > 0


def result_seqs(conn: Connection, step_ids: Sequence[int]) -> Sequence[int]:
    """The places in the history of these tool calls' results."""
    return conn.scalars(select(tool_call.c.result_seq).where(tool_call.c.id.in_(step_ids))).all()


def last_seq_of(conn: Connection, conversation_id: int, run_id: int) -> int:
    own = message.c.conversation_id == conversation_id, message.c.run_id == run_id
    return conn.scalar(select(func.max(message.c.seq)).where(*own)) or 0


def _answers(conn: Connection, conversation_id: int) -> list[_Answer]:
    theirs = outgoing.c.conversation_id == conversation_id, outgoing.c.kind == "answer"
    query = select(*outgoing.c[_Answer._fields]).where(*theirs, outgoing.c.text != DELETED)
    return [_Answer(*row) for row in conn.execute(query)]
