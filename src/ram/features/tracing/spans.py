"""Describes stored runs and calls as spans, by OpenTelemetry's conventions for generative AI."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ram.agent.messages import Json
from ram.features.tracing import content, queries
from ram.features.tracing.queries import Finished, Run
from ram.store.database import Connection


@dataclass
class Span:
    """The ids are derived from `trace` and `key`, so every process gives a row the same ones."""

    trace: str
    key: str
    parent: str  # the parent's key; empty for the root
    name: str
    started_at: float
    finished_at: float
    attributes: Json = field(default_factory=dict)
    is_client: bool = False
    error: str = ""  # It may quote a message, so it is given only with the other texts.


def build(conn: Connection, rows: Sequence[Finished], shows_text: Callable[[Run], bool]) -> list[Span]:
    runs, spans = queries.runs(conn, {row.run_id for row in rows}), []
    for row in rows:
        if not (run := runs.get(row.run_id)):  # Retention has just deleted it.
            continue
        spans.append(_BUILDERS[row.kind](conn, run, row, shows_text(run)))
        if row.kind == "run":
            spans += _waits(conn, run)
    return spans


def _run(_conn: Connection, run: Run, row: Finished, with_text: bool) -> Span:
    agent = run.agent or "default"
    span = _span(run, row.key, None, f"invoke_agent {agent}", run.started_at, row.finished_at)
    span.parent = ""
    span.attributes |= {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "ram.status": run.status,
        "ram.waited_seconds": run.waited,
        "error.type": (run.error_kind or "_OTHER") if run.status == "failed" else None,
    }
    if with_text:
        span.attributes |= content.of_run(run)
        span.error = run.error
    return span


def _model_call(conn: Connection, run: Run, row: Finished, with_text: bool) -> Span:
    call = queries.step(conn, queries.ModelCall, row)
    operation = "transcription" if call.purpose == "transcription" else "chat"
    span = _span(run, row.key, call.parent_id, f"{operation} {call.model}", call.started_at, row.finished_at)
    span.is_client = True
    span.attributes |= {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": "anthropic" if call.api == "anthropic" else "openai",
        "gen_ai.request.model": call.model,
        "gen_ai.response.finish_reasons": [call.finish] if call.finish else None,
        "gen_ai.response.time_to_first_chunk": call.first_token_at and call.first_token_at - call.started_at,
        "gen_ai.usage.input_tokens": call.input_tokens,
        "gen_ai.usage.output_tokens": call.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": call.cached_tokens,
        "gen_ai.usage.reasoning.output_tokens": call.reasoning_tokens,
        "gen_ai.usage.cost": call.cost,
        "ram.purpose": call.purpose,
        "error.type": None if call.status == "ok" else call.error_kind or call.status,
    }
    if with_text:
        span.attributes |= content.of_model_call(conn, run.id, row.id)
        span.error = call.error
    return span


def _tool_call(conn: Connection, run: Run, row: Finished, with_text: bool) -> Span:
    call = queries.step(conn, queries.ToolCall, row)
    span = _span(run, row.key, call.parent_id, f"execute_tool {call.name}", call.started_at, row.finished_at)
    span.attributes |= {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.call_id or None,
        "error.type": None if call.status == "ok" else call.status,
    }
    if with_text:
        span.attributes |= content.of_tool_call(conn, run.id, row.id)
    return span


def _waits(conn: Connection, run: Run) -> Iterator[Span]:
    for wait in queries.waits(conn, run.id):
        key, name = f"{wait.reason}:{wait.id}", f"wait {wait.reason}"
        yield _span(run, key, wait.parent_id, name, wait.started_at, wait.finished_at)


def _span(run: Run, key: str, tool_call_id: int | None, name: str, start: float, end: float) -> Span:
    """A span under this tool call, or else under the run."""
    trace = f"{run.id}:{run.started_at}"  # Another database gives out the same ids, but at other times.
    parent = f"tool:{tool_call_id}" if tool_call_id else f"run:{run.id}"
    shared = {
        "gen_ai.conversation.id": run.conversation_key,
        "session.id": run.conversation_key,
        "user.id": run.user_id or None,
        "ram.channel.id": run.channel or None,
        "ram.run.id": run.id,
    }
    return Span(trace, key, parent, name, start, end, shared)


_BUILDERS = {"run": _run, "model": _model_call, "tool": _tool_call}
