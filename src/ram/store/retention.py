"""Deleting old conversations, a few at a time, with all that only they refer to."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

from sqlalchemy import ColumnElement, Connection, Text, cast, delete, exists, select, text

from ram.store import blobs, search, state
from ram.store.jobs import OPEN, code_job
from ram.store.reports import totals
from ram.store.tables import (
    agent_run,
    blob,
    conversation,
    evaluation,
    event,
    llm_call,
    message,
    outgoing,
    replay,
    set_member,
)
from ram.store.tables import state as state_table

SHA = re.compile(r"\b[0-9a-f]{64}\b")
Hold = Callable[[Connection], Iterable[int]]  # This gives the conversations that a feature still needs.

_has_open_work = (
    conversation.c.due_at.is_not(None)
    | exists().where(agent_run.c.conversation_id == conversation.c.id, agent_run.c.finished_at.is_(None))
    | exists().where(event.c.conversation_id == conversation.c.id, event.c.decision == "pending")
    | exists().where(outgoing.c.conversation_id == conversation.c.id, outgoing.c.status == "pending")
    | conversation.c.id.in_(select(code_job.c.conversation_id).where(text(OPEN)))
)
# `ram eval save` has put one of its runs in a named set.
_is_saved = conversation.c.id.in_(select(agent_run.c.conversation_id).join(set_member))


def idle_conversations(conn: Connection, cutoff: float) -> Sequence[int]:
    return conn.scalars(select(conversation.c.id).where(conversation.c.updated_at < cutoff)).all()


def delete_conversations(
    conn: Connection, ids: Collection[int], cutoff: float, holds: Iterable[Hold] = ()
) -> Sequence[int]:
    """Returns those that were still idle, and are gone. Their rows in other tables go with them."""
    ids = set(ids).difference(*(hold(conn) for hold in holds))
    idle = select(conversation.c.id).where(
        conversation.c.id.in_(ids), conversation.c.updated_at < cutoff, ~_has_open_work, ~_is_saved
    )
    doomed = conn.scalars(idle.with_for_update(skip_locked=True)).all()
    if doomed:
        totals.forget(conn, doomed)
        runs = conn.scalars(select(agent_run.c.id).where(agent_run.c.conversation_id.in_(doomed)))
        search.runs.remove(conn, list(runs))
        conn.execute(delete(state_table).where(state_table.c.scope.in_([*map(state.conversation, doomed)])))
        conn.execute(delete(conversation).where(conversation.c.id.in_(doomed)))
    return doomed


def loose_events(conn: Connection, cutoff: float) -> Sequence[int]:
    """Those of no conversation, such as refused messages."""
    old = event.c.conversation_id.is_(None), event.c.received_at < cutoff
    return conn.scalars(select(event.c.id).where(*old)).all()


def delete_events(conn: Connection, ids: Collection[int]) -> None:
    conn.execute(delete(event).where(event.c.id.in_(ids)))


def delete_empty_evaluations(conn: Connection) -> None:
    """Delete the evaluations whose runs are all gone, because each holds a copy of the prompts."""
    conn.execute(delete(evaluation).where(~exists().where(replay.c.evaluation_id == evaluation.c.id)))


def unused_blobs(conn: Connection, cutoff: float) -> list[str]:
    """Whatever a newer conversation refers to was used since `cutoff`, so only older ones are read."""
    unused = set(conn.scalars(select(blob.c.sha).where(_last_used_before(cutoff))))
    older = select(conversation.c.id).where(conversation.c.created_at < cutoff)
    their_runs = select(agent_run.c.id).where(agent_run.c.conversation_id.in_(older))
    for column, theirs in (
        (llm_call.c.request, llm_call.c.run_id.in_(their_runs)),
        (message.c.rest, message.c.conversation_id.in_(older)),
        (outgoing.c.data, outgoing.c.conversation_id.in_(older)),
    ):
        for document in conn.scalars(select(cast(column, Text)).where(theirs)) if unused else ():
            unused.difference_update(SHA.findall(document))
    return list(unused)


def delete_blobs(conn: Connection, shas: Collection[str], cutoff: float) -> None:
    conn.execute(delete(blob).where(blob.c.sha.in_(shas), _last_used_before(cutoff)))


def _last_used_before(cutoff: float) -> ColumnElement[bool]:
    return blob.c.used_at < cutoff - blobs.RENEW_SECONDS
