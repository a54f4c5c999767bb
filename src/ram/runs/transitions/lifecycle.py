"""How a run begins, resumes and finishes. An event begins it, and one outgoing message ends it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ram.agent.messages import Json, Message
from ram.agent.run import Place, Run
from ram.agent.truncation import block_quote
from ram.i18n import _, english
from ram.runs.transitions import asking, outages
from ram.secrets import clean
from ram.store import conversations, inbox, outbox, runs, search, state, trace, waits
from ram.store.conversations import Conversation
from ram.store.database import Connection


@dataclass(frozen=True, slots=True)
class RunState:
    """All that a worker needs to start or resume a run."""

    run: Run
    cause: inbox.StoredEvent
    conversation: Conversation
    history: list[Message]
    language: str
    question_seq: int = 0  # This is 0 until the question is in the history.
    steps: int = 0
    tokens: int = 0
    tool_calls: Sequence[trace.StoredToolCall] = ()
    in_outage: bool = False  # The run's model was down at the last try.


@dataclass(frozen=True, slots=True)
class Ending:
    """How a run ends, and what its thread is told."""

    status: Literal["answered", "failed", "stopped"]
    text: str  # If this is empty, nothing is posted.
    notes: Sequence[str] = ()  # These go into the message's footer.
    error_kind: str = ""
    traceback: str = ""
    untrusted: bool = False  # Later threads must treat the text as untrusted.
    is_silent: bool = False  # The text is only for the trace.
    for_model: Sequence[Message] = ()  # These are added to the history, for the thread's next run.


def place_of(conn: Connection, conversation: Conversation, user_id: str) -> Place:
    channel, kind = conversation.channel, conversation.channel_kind
    stored = state.of_place(conn, user_id, channel, conversation.id)
    return Place(user_id, channel, kind, conversation.id, conversation.source, stored)


def retry_reason(run_id: int) -> str:
    """The stored reason that marks an event as a retry of this run."""
    return f"tries run {run_id} again"


def begin(
    conn: Connection, conversation: Conversation, cause: inbox.StoredEvent, last: runs.StoredRun | None
) -> RunState:
    """Start a run. A retry of the `last` run continues that run's history, so no step is done twice."""
    run_id = runs.add(conn, conversation, cause.user_id, cause.text)
    inbox.decide(conn, cause.id, "started", run_id)
    if last and cause.reason == retry_reason(last.id) and last.question_seq > conversation.reset_seq:
        runs.change(conn, run_id, context={"question": last.question_seq})
        return resume(conn, conversation, run_id)
    run = Run(run_id, place_of(conn, conversation, cause.user_id), cause.text, cause.trigger)
    return RunState(run, cause, conversation, load_history(conn, conversation), conversation.language)


def resume(conn: Connection, conversation: Conversation, run_id: int) -> RunState:
    """Mark a waiting or interrupted run as running, and load what it has done so far."""
    runs.change(conn, run_id, status="running", waited=waits.seconds_waited(conn, run_id))
    trace.interrupt(conn, run_id, tools=False)
    stored, cause = runs.get(conn, run_id), inbox.cause_of(conn, run_id)
    return RunState(
        Run(run_id, place_of(conn, conversation, cause.user_id), cause.text, cause.trigger),
        cause,
        conversation,
        load_history(conn, conversation, stored.question_seq),
        stored.language,
        stored.question_seq,
        stored.steps,
        stored.input_tokens + stored.output_tokens,
        trace.tool_calls(conn, run_id),
        stored.outage_since is not None,
    )


def load_history(conn: Connection, conversation: Conversation, question_seq: int = 0) -> list[Message]:
    """The messages that no summary covers. A run's own question is loaded even if one does."""
    first_seq = min(conversation.first_seq, question_seq or conversation.first_seq)
    return (
        trace.history(conn, conversation.id, first_seq, conversation.reset_seq)
        if conversation.last_seq
        else []
    )


def finish(conn: Connection, conversation: Conversation, run_id: int, user_id: str, ending: Ending) -> None:
    """End the run: close what it left open, index it for search, and queue its last message."""
    now, text, failed = time.time(), clean(ending.text), ending.status == "failed"
    columns: Json = {"status": ending.status, "finished_at": now}
    columns |= {"error": clean(english(ending.text))} if failed else {"answer": text}
    if ending.status != "answered":
        asking.withdraw_all(conn, conversation.id)
        trace.interrupt(conn, run_id, tools=True)
        columns |= {"error_kind": ending.error_kind, "traceback": clean(ending.traceback)}
        columns |= {"waited": waits.seconds_waited(conn, run_id)}
    run = runs.mark_finished(conn, run_id, **columns)
    joined = runs.joined_texts(conn, run_id) if run.was_joined else ()
    if run.outage_since:
        outages.end(conn, conversation, run_id)
    if ending.for_model and runs.get(conn, run_id).question_seq:
        _append(conn, conversation.id, run_id, ending.for_model)
    search.runs.add(conn, run_id, "\n".join((run.question, *joined, text)))
    if failed:
        text = f"⚠️ {text}\n\n" + _("This was run {id}.", id=run_id)
    data = outbox.OutgoingData(
        outside=ending.untrusted, notes=list(ending.notes), seconds=now - run.started_at - run.waited
    )
    if ending.status == "stopped":
        data["stopped"] = True
    if failed and user_id:  # If no member asked for the run, the feature that started it handles retries.
        data["retry"] = True
    if text and not ending.is_silent:
        outbox.add(
            conn,
            conversation.id,
            "answer" if ending.status == "answered" else "failure",
            text,
            run_id,
            **data,
        )
    # The DM quotes the prompt, so that a reminder still arrives.
    if failed and (heading := inbox.cause_of(conn, run_id).trigger.failure_dm):
        told = f"{_(heading)}\n\n{block_quote(run.question, 1000)}\n\n{text}"
        outbox.add(conn, conversation.id, "dm", told, user_id=user_id)


def _append(conn: Connection, conversation_id: int, run_id: int, messages: Sequence[Message]) -> None:
    last_seq = conversations.get(conn, conversation_id).last_seq
    placed = [replace(new, seq=last_seq + n, text=clean(new.text)) for n, new in enumerate(messages, 1)]
    trace.add_messages(conn, conversation_id, run_id, placed)
    conversations.change(conn, conversation_id, last_seq=placed[-1].seq)
