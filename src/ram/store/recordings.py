"""Reads from the trace all that a replay of a run needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import orjson
from sqlalchemy import Connection, delete, select

from ram.agent.messages import Json, Message, ToolCall
from ram.agent.run import Place, Run
from ram.agent.window import Window
from ram.store import blobs, conversations, edits, inbox, runs, state, trace
from ram.store.tables import agent_run, conversation, llm_call, tool_call


@dataclass(frozen=True)
class Recording:
    """How a stored run was set up."""

    run: Run
    model: str
    context: Json  # `ram.runs.steps` writes it.
    system: str
    tools: list[Json]
    window: Window  # This is what the first request held.


@dataclass(frozen=True)
class RecordedCall:
    call: ToolCall
    status: str
    details: Json
    result: Message | None = None  # with its whole text


@dataclass(frozen=True)
class Transcript:
    history: list[Message]  # The first request was made from these. They include the wholes.
    joined: list[Message]  # The asker sent these while the run was at work.
    calls: list[RecordedCall]  # The model made these.
    earlier_commands: list[RecordedCall]  # These ran in the thread before, and may have left files.


def load(conn: Connection, run_id: int) -> Recording:
    stored, cause = runs.get(conn, run_id), inbox.cause_of(conn, run_id)
    thread = conversations.get(conn, stored.conversation_id)
    settings = state.of_place(conn, stored.user_id, thread.channel, thread.id)
    place = Place(stored.user_id, thread.channel, thread.channel_kind, thread.id, thread.source, settings)
    steps = select(llm_call.c.request).where(llm_call.c.run_id == run_id, llm_call.c.purpose == "step")
    requests = conn.scalars(steps.order_by(llm_call.c.id)).all()
    # The run's context describes its last request.
    system, tools = requests[-1]["system"], requests[-1]["tools"]
    parts = blobs.get(conn, [system, tools])
    return Recording(
        Run(run_id, place, cause.text, cause.trigger),
        conn.execute(select(agent_run.c.model).where(agent_run.c.id == run_id)).scalar_one(),
        stored.context,
        parts[system].decode(),
        orjson.loads(parts[tools]),
        Window(**requests[0]["window"]),
    )


def transcript(conn: Connection, recording: Recording) -> Transcript:
    run, window, thread = recording.run, recording.window, recording.run.place.conversation_id
    last = max(window.last, edits.last_seq_of(conn, thread, run.id))
    stored = trace.messages_between(conn, thread, window.first, last, [*window.kept, window.summary])
    messages = {m.seq: m for m in trace.with_images(conn, stored)}
    later = [m for m in messages.values() if m.seq > window.last]
    is_own = (tool_call.c.run_id == run.id) & (tool_call.c.asked_seq > window.last)
    is_earlier = (tool_call.c.name == "bash") & (tool_call.c.asked_seq <= window.last)
    query = (
        select(tool_call).join(agent_run).where(agent_run.c.conversation_id == thread, is_own | is_earlier)
    )
    calls: list[RecordedCall] = []
    earlier: list[RecordedCall] = []
    for row in conn.execute(query.where(tool_call.c.parent_id.is_(None)).order_by(tool_call.c.id)):
        call = RecordedCall(ToolCall(row.call_id, row.name, row.arguments), row.status, row.details)
        if row.asked_seq <= window.last:
            earlier.append(call)
        else:
            calls.append(replace(call, result=_whole(messages, row.result_seq or 0)))
    return Transcript(
        [m for m in messages.values() if m.seq <= window.last],
        [m for m in later if m.role == "user" and (m.excerpts or not m.composed)],
        calls,
        earlier,
    )


def _whole(messages: dict[int, Message], seq: int) -> Message | None:
    result, before = messages.get(seq), messages.get(seq - 1)
    return replace(result, text=before.text) if result and before and before.role == "whole" else result


def add_history(conn: Connection, conversation_id: int, messages: Sequence[Message]) -> None:
    """Copy messages into another database, each with its place and its run."""
    for run_id in {m.run_id for m in messages}:
        trace.add_messages(conn, conversation_id, run_id, [m for m in messages if m.run_id == run_id])


def discard(conn: Connection, run: Run) -> tuple[str, str]:
    """Delete a replay's thread from the throwaway database. Returns its kind of error and its traceback."""
    failure = conn.execute(
        select(*agent_run.c["error_kind", "traceback"]).where(agent_run.c.id == run.id)
    ).one()
    conn.execute(delete(conversation).where(conversation.c.id == run.place.conversation_id))
    return failure.error_kind, failure.traceback
