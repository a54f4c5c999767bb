"""A run or a conversation as Markdown: the full trace, or the messages alone."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, get_args

from sqlalchemy import Connection

from ram.store.reports import conversations, directory, runs, steps
from ram.store.reports.reading import Delivery, Event
from ram_management import prompts
from ram_management.markdown import block, code, facts

Content = Literal["trace", "messages"]
Parts = Iterator[str]
Timed = tuple[float, Iterable[str]]


def run(conn: Connection, run_id: int, content: Content) -> str:
    writer, trace = _Writer(conn), runs.trace(conn, run_id)
    body = writer.trace(trace) if content == "trace" else writer.messages(trace.events, trace.deliveries)
    return _document(f"# Run {run_id}", *body)


def conversation(conn: Connection, conversation_id: int, content: Content) -> str:
    writer, found = _Writer(conn), conversations.one(conn, conversation_id)
    about = {"Title": found.title, "Channel": writer.name(found.channel), "Started": _time(found.created_at)}
    parts = [f"# Conversation {conversation_id}", facts(dict(about))]
    if content == "messages":
        return _document(*parts, *writer.messages(*conversations.messages(conn, conversation_id)))
    for run_id in conversations.run_ids(conn, conversation_id):
        parts += [f"# Run {run_id}", *writer.trace(runs.trace(conn, run_id))]
    return _document(*parts)


class _Writer:
    """Writes each message once, so that an export grows no faster than its conversation."""

    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._names = directory.names(conn)
        self._system: str | None = None  # the system prompt that was last written

    def name(self, slack_id: str) -> str:
        return self._names.get(slack_id, slack_id)

    def messages(self, events: list[Event], deliveries: list[Delivery]) -> Parts:
        heard = [(event.received_at, self._event(event)) for event in events]
        return _in_order([*heard, *((post.created_at, _delivery(post)) for post in deliveries)])

    def trace(self, trace: runs.Trace) -> Parts:
        yield self._run_facts(trace)
        yield from self.messages(trace.events, trace.deliveries)
        yield from _labelled("Error", "\n\n".join(filter(None, [trace.run.error, trace.run.traceback])))
        added = steps.added(self._conn, trace.run.conversation_id, trace.run.id)
        first = next((step for step in trace.steps if step.kind == "model" and not step.label), None)
        if first:
            is_opening = self._system is None
            yield from self._first_prompt(trace.run.id, first, with_messages=is_opening)
            added = [(at, said) for at, said in added if at > first.started_at or not is_opening]
        bodies = {
            (kind, body.id): body
            for kind in get_args(runs.StepKind)
            for body in steps.bodies(self._conn, trace.run.id, kind)
        }
        numbered = [
            (step.started_at, self._step(number, step, bodies[step.kind, step.id]))
            for number, step in enumerate(trace.steps, 1)
        ]
        yield from _in_order(
            [*((at, ["## Added to the prompt", block(m.text)]) for at, m in added), *numbered]
        )

    def _run_facts(self, trace: runs.Trace) -> str:
        run = trace.run
        return facts(
            {
                "Status": run.status,
                "Asked by": self.name(run.user_id),
                "Channel": self.name(run.channel),
                "Started": _time(run.started_at),
                "Working time": run.finished_at and f"{run.finished_at - run.started_at - run.waited:.2f} s",
                "Agent": run.agent,
                "Model": run.model,
                "Skills": ", ".join(trace.skills),
                "Context": run.context and json.dumps(run.context, ensure_ascii=False),
            }
            | _usage(run)
        )

    def _event(self, event: Event) -> Parts:
        yield f"## {code(self.name(event.user_id) or event.kind)}, {_time(event.received_at)}"
        yield block(event.text)
        yield facts({"Refused": event.decision == "refused" and event.reason})

    def _first_prompt(self, run_id: int, step: runs.Step, *, with_messages: bool) -> Parts:
        prompt = prompts.readable(steps.sent(self._conn, run_id, step.id))
        if prompt.system != self._system:
            self._system = prompt.system
            yield from ("## System prompt", block(prompt.system))
        if with_messages:
            yield "## Messages of the first request"
            for said in prompt.messages:
                yield from _labelled(said.role.capitalize(), said.text)
                yield from _calls(said.calls)

    def _step(self, number: int, step: runs.Step, body: steps.Body) -> Parts:
        yield f"## Step {number}: {step.kind} {code(step.name)} {code(step.label)}".rstrip()
        took = step.finished_at and f"{step.finished_at - step.started_at:.2f} s"
        yield facts({"Status": step.status, "Took": took} | _usage(step))
        match body:
            case steps.ModelCall():
                yield from _labelled("Reply", body.reply)
                yield from _calls(body.calls or [])
                yield from _labelled("Error", body.error)
            case steps.ToolCall():
                yield from _labelled("Arguments", body.arguments, "json")
                yield from _labelled("Result", body.result)
                if body.details:
                    yield from _labelled("Details", json.dumps(body.details, ensure_ascii=False), "json")
            case steps.Wait():
                yield from _labelled("Asked", f"{body.title}\n{body.detail}".strip())
                yield facts({"Answer": body.answer, "Answered by": self.name(body.answered_by)})


def _delivery(post: Delivery) -> Parts:
    yield f"## Ram, {_time(post.created_at)}"
    yield block(post.text)
    yield facts({"File": post.kind == "file" and post.text, "Not delivered": post.error})


def _calls(calls: list[steps.Call]) -> Parts:
    for call in calls:
        yield from (f"Calls {code(call.name)}:", block(call.arguments, "json"))


def _usage(of: runs.Run | runs.Step) -> dict[str, object]:
    tokens = of.input_tokens + of.output_tokens and f"{of.input_tokens:,} in, {of.output_tokens:,} out"
    return {"Tokens": tokens, "Cost": of.cost and f"${of.cost:.6f}"}


def _labelled(label: str, text: str, language: str = "text") -> Parts:
    if text:
        yield from (f"{label}:", block(text, language))


def _in_order(sections: list[Timed]) -> Parts:
    for _, parts in sorted(sections, key=lambda section: section[0]):
        yield from parts


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _document(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
