"""Reads from the trace all that a replay of a run needs."""

from collections.abc import Iterable, Iterator, Sequence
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

    @property
    def question_seq(self) -> int:
        return self.context.get("question") or self.window.last


@dataclass(frozen=True)
class RecordedCall:
    call: ToolCall
    status: str
    details: Json
    result: Message | None = None  # with its whole text


@dataclass(frozen=True)
class Transcript:
    history: list[Message]  # The first request was made from these, or `read_result` could show them.
    question: list[Message]  # This is the question, and what the asker added before the first request.
    joined: list[Message]  # The asker sent these while the run was at work.
    calls: list[RecordedCall]  # The model made these.
    earlier_commands: list[RecordedCall]  # These ran in the thread before, and may have left files.
    texts: list[str]  # The thread held these when the run ended.

    def mentions(self, file_name: str) -> bool:
        """Whether the thread had this file when the run ended. A message or a result names each one."""
        return any(file_name in text for text in self.texts)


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
    messages = {m.seq: m for m in trace.messages_until(conn, thread, last)}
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
            # The history's copy of a call follows deletions in Slack, and the trace's copy does not.
            asked = (each for each in messages[row.asked_seq].calls if each.id == row.call_id)
            earlier.append(replace(call, call=next(asked, call.call)))
        else:
            calls.append(replace(call, result=_whole(conn, messages, row.result_seq or 0)))
    added = [m for m in messages.values() if m.seq > recording.question_seq and _is_from_a_person(m)]
    return Transcript(
        trace.with_images(conn, list(_history(messages.values(), window))),
        [messages[recording.question_seq], *(m for m in added if m.seq <= window.last)],
        trace.with_images(conn, [m for m in added if m.seq > window.last]),
        calls,
        earlier,
        [m.text for m in messages.values()],
    )


def _is_from_a_person(message: Message) -> bool:
    return message.role == "user" and (bool(message.excerpts) or not message.composed)


def _history(messages: Iterable[Message], window: Window) -> Iterator[Message]:
    for message in messages:
        if window.first <= message.seq <= window.last or message.seq in (*window.kept, window.summary):
            yield message
        elif window.summary and message.seq < window.first and message.role in ("tool", "whole"):
            yield replace(message, pinned=False)  # It is not sent, but the summary may give its number.


def _whole(conn: Connection, messages: dict[int, Message], seq: int) -> Message | None:
    if seq not in messages:
        return None
    [result], before = trace.with_images(conn, [messages[seq]]), messages.get(seq - 1)
    return replace(result, text=before.text) if before and before.role == "whole" else result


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
