"""A run or a conversation as Markdown: the full trace, or the messages alone."""

import json
from collections import defaultdict
from collections.abc import Container, Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Literal, get_args

from sqlalchemy import Connection

from ram.store.reports import conversations, directory, runs, steps
from ram.store.reports.reading import Delivery, Event
from ram_management import prompts
from ram_management.markdown import block, code, facts

Content = Literal["trace", "messages"]
Parts = Iterator[str]


def run(conn: Connection, run_id: int, content: Content) -> str:
    writer, trace = _Writer(conn), runs.trace(conn, run_id)
    body = writer.trace(trace) if content == "trace" else writer.messages(trace.events, trace.deliveries)
    return _document(f"# Run {run_id}", *body)


def conversation(conn: Connection, conversation_id: int, content: Content) -> str:
    writer, found = _Writer(conn), conversations.one(conn, conversation_id)
    about = {"Title": found.title, "Channel": writer.place(found.channel), "Started": _time(found.created_at)}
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
        self._asides: dict[str, list[steps.Said]] = {}  # the messages last written, by system prompt

    def name(self, slack_id: str) -> str:
        return self._names.get(slack_id, slack_id)

    def place(self, channel: str) -> str:
        return ("DM " if channel.startswith("D") else "#") + self.name(channel)

    def messages(self, events: list[Event], deliveries: list[Delivery]) -> Parts:
        heard = [(event.received_at, self._event(event)) for event in events]
        posted = [(post.created_at, self._delivery(post)) for post in deliveries]
        for _, parts in sorted(heard + posted, key=lambda section: section[0]):
            yield from parts

    def trace(self, trace: runs.Trace) -> Parts:
        yield self._run_facts(trace)
        yield from self.messages(trace.events, trace.deliveries)
        yield from _labelled("Error", "\n\n".join(filter(None, [trace.run.error, trace.run.traceback])))
        added = steps.added(self._conn, trace.run.conversation_id, trace.run.id)
        if first := next(iter(added), None):
            prompt = prompts.readable(steps.sent(self._conn, trace.run.id, first))
            is_opening = self._system is None
            if prompt.system != self._system:
                self._system = prompt.system
                yield from ("## System prompt", block(prompt.system))
            if is_opening:
                del added[first]
                yield from ("## Messages of the first request", *_said(prompt.messages))
        bodies = {
            (kind, body.id): body
            for kind in get_args(runs.StepKind)
            for body in steps.bodies(self._conn, trace.run.id, kind)
        }
        waited = _waited(trace.steps)
        used = {body.arguments for body in bodies.values() if isinstance(body, steps.ToolCall)}
        for number, step in enumerate(trace.steps, 1):
            for text in added.get(step.id, ()) if step.kind == "model" else ():
                yield from ("## Added to the prompt", block(text))
            yield from _heading(number, step, waited[step.kind, step.id])
            if step.kind == "model" and step.label:  # a summary, or a coding CLI's call
                yield from self._aside(prompts.readable(steps.sent(self._conn, trace.run.id, step.id)))
            yield from self._body(bodies[step.kind, step.id], used)

    def _aside(self, prompt: prompts.Prompt) -> Parts:
        """A request outside the conversation's history. A CLI sends all its earlier messages each time."""
        if prompt.system not in self._asides:
            yield from _labelled("System prompt", prompt.system)
        pairs = zip(self._asides.get(prompt.system, ()), prompt.messages, strict=False)
        known = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
        self._asides[prompt.system] = prompt.messages
        yield facts({"Messages repeated from an earlier request": known})
        yield from _said(prompt.messages[known:])

    def _run_facts(self, trace: runs.Trace) -> str:
        run, context = trace.run, trace.run.context
        return facts(
            {
                "Status": run.status,
                "Asked by": self.name(run.user_id),
                "Channel": self.place(run.channel),
                "Started": _time(run.started_at),
                "Working time": run.finished_at and f"{run.finished_at - run.started_at - run.waited:.2f} s",
                "Agent": run.agent,
                "Model": run.model,
                "Skills": ", ".join(trace.skills),
                "Mode": context.mode,
                "Messages in the last request": context.messages,
                "Tools offered": ", ".join(context.tools),
            }
            | _usage(run)
        )

    def _event(self, event: Event) -> Parts:
        yield f"## {code(self.name(event.user_id) or event.kind)}, {_time(event.received_at)}"
        yield block(event.text)
        yield facts({"Refused": event.decision == "refused" and event.reason})

    def _delivery(self, post: Delivery) -> Parts:
        yield f"## Ram, {_time(post.created_at)}"
        yield block(f"{post.text}\n\n{post.detail}" if post.detail else post.text)
        yield facts(
            {
                "File": post.kind == "file" and post.text,
                "Answer": post.answer,
                "Answered by": self.name(post.answered_by),
                "Not delivered": post.error,
            }
        )

    def _body(self, body: steps.Body, used: set[str]) -> Parts:
        """Arguments that a tool has `used` are written with that tool's step."""
        match body:
            case steps.ModelCall():
                yield from _labelled("Reply", body.reply)
                yield from _calls(body.calls or [], used)
                yield from _labelled("Error", body.error)
            case steps.ToolCall():
                yield from _labelled("Arguments", body.arguments, "json")
                yield from _labelled("Result", body.result)
                if body.details:
                    yield from _labelled("Details", json.dumps(body.details, ensure_ascii=False), "json")
            case steps.Wait():
                yield from _labelled("Asked", f"{body.title}\n{body.detail}".strip())
                yield facts({"Answer": body.answer, "Answered by": self.name(body.answered_by)})


def _heading(number: int, step: runs.Step, waited: float) -> Parts:
    yield f"## Step {number}: {step.kind} {code(step.name)} {code(step.label)}".rstrip()
    took = step.finished_at and f"{step.finished_at - step.started_at - waited:.2f} s"
    yield facts({"Status": step.status, "Took": took} | _usage(step))


def _waited(outline: list[runs.Step]) -> defaultdict[tuple[str, int | None], float]:
    """The seconds that each tool call spent waiting for people, which are no part of its time."""
    seconds: defaultdict[tuple[str, int | None], float] = defaultdict(float)
    for step in outline:
        if step.kind == "wait" and step.finished_at:
            seconds["tool", step.parent_id] += step.finished_at - step.started_at
    return seconds


def _said(messages: list[steps.Said]) -> Parts:
    for said in messages:
        yield from _labelled(
            said.role.capitalize() if said.role.isalpha() else "Other", said.text
        )  # a CLI may send any role
        yield from _calls(said.calls)


def _calls(calls: list[steps.Call], written: Container[str] = ()) -> Parts:
    for call in calls:
        if call.arguments in written:
            yield f"Calls {code(call.name)}."
        else:
            yield from (f"Calls {code(call.name)}:", block(call.arguments, "json"))


def _usage(of: runs.Run | runs.Step) -> dict[str, object]:
    tokens = of.input_tokens + of.output_tokens and f"{of.input_tokens:,} in, {of.output_tokens:,} out"
    return {"Tokens": tokens, "Cost": of.cost and f"${of.cost:.6f}"}


def _labelled(label: str, text: str, language: str = "text") -> Parts:
    if text:
        yield from (f"{label}:", block(text, language))


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _document(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
