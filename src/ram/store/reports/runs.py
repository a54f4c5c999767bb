"""One run, with an outline of its steps. Their bodies are in `steps`."""

import time
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import Connection, Text, case, cast, literal, null, select

from ram.store import waits
from ram.store.reports import conversations, feedback
from ram.store.reports.conversations import Conversation
from ram.store.reports.feedback import Vote
from ram.store.reports.health import live_nodes
from ram.store.reports.messages import Delivery, Event, deliveries, events
from ram.store.reports.reading import NotFound, Page, Record, preview
from ram.store.reports.summaries import RunSummary
from ram.store.tables import agent_run, ask, event, llm_call, outgoing, pause, tool_call

StepKind = Literal["model", "tool", "wait", "pause"]
WAITS = ("wait", "pause")
# "consent" is the asker's, to send a request from a private place to the admins.
Awaited = Literal["", "question", "asker", "consent", "admin"]


class Context(BaseModel):
    """What the run's latest request held."""

    mode: str = ""
    messages: int = 0
    images: int = 0
    estimated_tokens: int = 0
    tools: list[str] = []
    # These are positions in the conversation's history. They start at 1, and 0 means none.
    first: int = 0
    last: int = 0
    summary: int = 0


class Run(RunSummary):
    agent: str
    error_kind: str
    traceback: str
    context: Context


class TraceStep(Record):
    kind: StepKind
    id: int  # unique within its kind
    parent_id: int | None  # the tool call that it belongs to
    name: str
    label: str
    status: str
    awaits: Awaited = ""  # This is set while a wait is open.
    started_at: float
    finished_at: float | None
    seconds: float = 0  # its own time so far, without the waits inside it
    first_token_at: float | None = None
    input_tokens: int = 0
    cached_tokens: int = 0  # a part of `input_tokens`
    output_tokens: int = 0
    cost: float | None = None


class Trace(BaseModel):
    run: Run
    conversation: Conversation
    steps: list[TraceStep]
    skills: list[str]
    events: list[Event]
    deliveries: list[Delivery]
    feedback: list[Vote]
    previous_id: int | None  # its neighbours in the conversation
    next_id: int | None
    now: float  # Unfinished steps are drawn up to this time. It does not advance while Ram is down.


def trace(conn: Connection, run_id: int) -> Trace:
    found = Run.find(conn, [run_id], whole=True)
    if not found:
        raise NotFound("run", run_id)
    run = found[0]
    now = time.time() if run.status == "waiting" or live_nodes(conn) else waits.last_activity(conn, run_id)
    siblings = select(agent_run.c.id).where(agent_run.c.conversation_id == run.conversation_id).limit(1)
    return Trace(
        run=run,
        conversation=conversations.one(conn, run.conversation_id),
        steps=_timed(_outline(conn, run_id), now),
        skills=_skills(conn, run_id),
        events=events(conn, event.c.run_id == run_id),
        deliveries=deliveries(conn, outgoing.c.run_id == run_id),
        feedback=feedback.of_run(conn, run_id),
        previous_id=conn.scalar(siblings.where(agent_run.c.id < run_id).order_by(agent_run.c.id.desc())),
        next_id=conn.scalar(siblings.where(agent_run.c.id > run_id).order_by(agent_run.c.id)),
        now=now,
    )


def model_calls(conn: Connection, run_id: int, offset: int, limit: int) -> Page[int]:
    """The ids of a run's model calls, oldest first."""
    query = select(llm_call.c.id).where(llm_call.c.run_id == run_id).order_by(llm_call.c.id)
    return Page[int].of(list(conn.scalars(query.offset(offset).limit(limit + 1))), limit)


def awaited(conn: Connection, run_id: int) -> dict[int, Awaited]:
    """What each open question or request of the run waits for, by its id."""
    data = outgoing.c.data
    cards = select(data["key"].as_string()).where(
        outgoing.c.run_id == run_id, data["needs_consent"].as_boolean()
    )
    what = case(
        (ask.c.kind == "question", "question"),
        (ask.c.asker != "", "asker"),
        (cast(ask.c.id, Text).in_(cards) & (ask.c.answer == ""), "consent"),
        else_="admin",
    )
    query = select(ask.c.id, what).where(ask.c.run_id == run_id, ask.c.status == "open")
    return dict(conn.execute(query).all())


def _timed(steps: list[TraceStep], now: float) -> list[TraceStep]:
    idle = [(step.started_at, step.finished_at or now) for step in steps if step.kind in WAITS]
    for step in steps:
        start, end = step.started_at, step.finished_at or now
        step.seconds = max(0, end - start - (0 if step.kind in WAITS else waits.within(idle, start, end)))
    return steps


def _skills(conn: Connection, run_id: int) -> list[str]:
    loads = tool_call.c.run_id == run_id, tool_call.c.name == "load_skill", tool_call.c.status == "ok"
    return sorted({details["skill"] for details in conn.scalars(select(tool_call.c.details).where(*loads))})


def _outline(conn: Connection, run_id: int) -> list[TraceStep]:
    purpose = case((llm_call.c.purpose == "step", ""), else_=llm_call.c.purpose)
    queries = {
        llm_call: TraceStep.select(llm_call, kind=literal("model"), name=llm_call.c.model, label=purpose),
        tool_call: TraceStep.select(tool_call, kind=literal("tool"), label=preview(tool_call.c.label)),
        ask: TraceStep.select(
            ask,
            kind=literal("wait"),
            parent_id=ask.c.tool_call_id,
            name=ask.c.kind,
            label=preview(ask.c.title),
            started_at=ask.c.created_at,
            finished_at=ask.c.closed_at,
        ),
        pause: TraceStep.select(
            pause,
            kind=literal("pause"),
            parent_id=null(),
            name=pause.c.reason,
            label=literal(""),
            status=literal("ok"),
        ),
    }
    steps = [
        step
        for table, query in queries.items()
        for step in TraceStep.all(conn, query.where(table.c.run_id == run_id))
    ]
    open_asks = awaited(conn, run_id)
    for step in steps:
        step.awaits = open_asks.get(step.id, "") if step.kind == "wait" else ""
    return sorted(steps, key=lambda step: (step.started_at, step.kind == "pause", step.id))
