"""A run or a conversation as Markdown: the full trace, or the messages alone."""

import json
from base64 import b64encode
from collections.abc import Container, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain, groupby, takewhile
from typing import Literal, get_args

from sqlalchemy import Connection

from ram.i18n import N_, _
from ram.store.reports import conversations, directory, runs, steps
from ram.store.reports.messages import Delivery, Event, Picture, image
from ram_management import composition, prompts
from ram_management.markdown import block, code, facts

Content = Literal["trace", "messages"]
Parts = Iterator[str]
# Only a run's last prompts are described, because each is rebuilt from the whole history.
DESCRIBED_PROMPTS = 30
STEP_KINDS = {"model": N_("model"), "tool": N_("tool"), "wait": N_("wait"), "pause": N_("pause")}
STATUSES = {N_("running"), N_("waiting"), N_("answered"), N_("failed"), N_("stopped"), N_("ok"), N_("error")}
STATUSES |= {N_("interrupted"), N_("open"), N_("expired"), N_("withdrawn")}
ROLES = {
    "system": N_("System"),
    "developer": N_("Developer"),
    "summary": N_("Summary"),
    "user": N_("User"),
    "assistant": N_("Assistant"),
    "tool": N_("Tool"),
}


def run(conn: Connection, run_id: int, content: Content) -> str:
    writer, trace = _Writer(conn), runs.trace(conn, run_id)
    body = writer.trace(trace) if content == "trace" else writer.messages(trace.events, trace.deliveries)
    return _document(_("# Run {id}", id=run_id), *body, *writer.images())


def conversation(conn: Connection, conversation_id: int, content: Content) -> str:
    writer, found = _Writer(conn), conversations.one(conn, conversation_id)
    about = {
        _("Title"): found.title,
        _("Channel"): writer.place(found.channel),
        _("Started"): _time(found.created_at),
    }
    parts = [_("# Conversation {id}", id=conversation_id), facts(dict(about))]
    events, deliveries = conversations.messages(conn, conversation_id)
    write = writer.messages if content == "messages" else writer.runs_and_messages
    return _document(*parts, *write(events, deliveries), *writer.images())


class _Writer:
    """Writes each message once, so that an export grows no faster than its conversation."""

    def __init__(self, conn: Connection) -> None:
        self._conn = conn
        self._names = directory.names(conn)
        self._system: str | None = None  # the system prompt that was last written
        self._asides: dict[str, list[steps.Said]] = {}  # the messages last written, by system prompt
        self._images: dict[str, str] = {}  # the type of each image that was shown, by its hash

    def name(self, slack_id: str) -> str:
        return self._names.get(slack_id, slack_id)

    def place(self, channel: str) -> str:
        return (
            _("DM {name}", name=self.name(channel)) if channel.startswith("D") else f"#{self.name(channel)}"
        )

    def messages(self, events: Sequence[Event], deliveries: Sequence[Delivery]) -> Parts:
        for entry in _in_order(events, deliveries):
            yield from self._message(entry)

    def runs_and_messages(self, events: Sequence[Event], deliveries: Sequence[Delivery]) -> Parts:
        """Write the runs in the order of their start, with commands and other events between them."""
        written: set[int] = set()
        for run_id, entries in groupby(_in_order(events, deliveries), lambda entry: entry.run_id):
            if run_id is None:
                yield _("# Outside the runs")
                yield from chain.from_iterable(map(self._message, entries))
            elif run_id not in written:
                written.add(run_id)
                yield from (_("# Run {id}", id=run_id), *self.trace(runs.trace(self._conn, run_id)))

    def images(self) -> Parts:
        """Write the images' data at the end of the file, so that the text stays readable."""
        for sha, mime in self._images.items():
            yield f"[{sha}]: data:{mime};base64,{b64encode(image(self._conn, sha)).decode()}"

    def trace(self, trace: runs.Trace) -> Parts:
        yield self._run_facts(trace)
        yield from self.messages(trace.events, trace.deliveries)
        for vote in trace.feedback:
            yield facts({_("Liked by") if vote.score > 0 else _("Disliked by"): self.name(vote.user_id)})
            yield from _labelled(_("What was wrong"), vote.comment)
            yield from _labelled(_("The right answer"), vote.correction)
        yield from _labelled(_("Error"), "\n\n".join(filter(None, [trace.run.error, trace.run.traceback])))
        added = steps.added(self._conn, trace.run.conversation_id, trace.run.id)
        if first := next(iter(added), None):
            prompt = self._prompt(trace, first)
            is_opening = self._system is None
            if prompt.system != self._system:
                self._system = prompt.system
                yield from (_("## System prompt"), block(prompt.system))
            if is_opening:
                del added[first]
                yield from (_("## Messages of the first request"), *_said(prompt.messages))
        bodies = {
            (kind, body.id): body
            for kind in get_args(runs.StepKind)
            for body in steps.bodies(self._conn, trace.run.id, kind)
        }
        used = {body.arguments for body in bodies.values() if isinstance(body, steps.ToolCall)}
        described = [step for step in trace.steps if step.kind == "model"][-DESCRIBED_PROMPTS:]
        for number, step in enumerate(trace.steps, 1):
            for text in added.get(step.id, ()) if step.kind == "model" else ():
                yield from (_("## Added to the prompt"), block(text))
            filled_by = composition.in_words(self._prompt(trace, step.id).parts) if step in described else ""
            yield from _heading(number, step, filled_by)
            if step.kind == "model" and step.label:  # a summary, or a coding CLI's call
                yield from self._aside(self._prompt(trace, step.id))
            yield from self._body(bodies[step.kind, step.id], used)

    def _prompt(self, trace: runs.Trace, step_id: int) -> prompts.Prompt:
        return prompts.readable(steps.sent(self._conn, trace.run.id, step_id))

    def _aside(self, prompt: prompts.Prompt) -> Parts:
        """A request outside the conversation's history. A CLI sends all its earlier messages each time."""
        if prompt.system not in self._asides:
            yield from _labelled(_("System prompt"), prompt.system)
        pairs = zip(self._asides.get(prompt.system, ()), prompt.messages, strict=False)
        known = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
        self._asides[prompt.system] = prompt.messages
        yield facts({_("Messages repeated from an earlier request"): known})
        yield from _said(prompt.messages[known:])

    def _run_facts(self, trace: runs.Trace) -> str:
        run, context = trace.run, trace.run.context
        return facts(
            {
                _("Status"): _status(run.status),
                _("On behalf of") if run.origin else _("Asked by"): self.name(run.user_id),
                _("Channel"): self.place(run.channel),
                _("Started"): _time(run.started_at),
                _("Working time"): run.finished_at
                and f"{run.finished_at - run.started_at - run.waited:.2f} s",
                _("Agent"): run.agent,
                _("Model"): run.model,
                _("Skills"): ", ".join(trace.skills),
                _("Mode"): context.mode,
                _("Messages in the last request"): context.messages,
                _("Tools offered"): ", ".join(context.tools),
            }
            | _usage(run, sum(step.cached_tokens for step in trace.steps))
        )

    def _message(self, entry: Event | Delivery) -> Parts:
        return self._event(entry) if isinstance(entry, Event) else self._delivery(entry)

    def _event(self, event: Event) -> Parts:
        author = (
            _("Ram's event ({origin})", origin=event.origin)
            if event.origin
            else code(self.name(event.user_id) or _("Unknown"))
        )
        yield f"## {author}, {_time(event.received_at)}"
        if event.text:
            yield block(event.text)
        refusal = event.decision == "refused" and event.reason
        yield facts({_("Files"): ", ".join(event.files), _("Note"): event.note, _("Refused"): refusal})
        yield from self._pictures(event.images)

    def _pictures(self, pictures: Sequence[Picture]) -> Parts:
        self._images |= {picture.sha: picture.mime for picture in pictures}
        yield from (_("![An attached image][{sha}]", sha=picture.sha) for picture in pictures)

    def _delivery(self, post: Delivery) -> Parts:
        yield f"## Ram, {_time(post.created_at)}"
        yield block(f"{post.text}\n\n{post.detail}" if post.detail else post.text)
        yield facts(
            {
                _("File"): post.kind == "file" and post.text,
                _("Answer"): post.answer,
                _("Answered by"): self.name(post.answered_by),
                _("Not answered"): _status(post.ended),
                _("Not delivered"): post.error,
            }
        )

    def _body(self, body: steps.Body, used: set[str]) -> Parts:
        """Arguments that a tool has `used` are written with that tool's step."""
        match body:
            case steps.ModelCall():
                yield from _labelled(_("Reply"), body.reply)
                yield from _calls(body.calls or [], used)
                yield from _labelled(_("Error"), body.error)
            case steps.ToolCall():
                yield from _labelled(_("Arguments"), body.arguments, "json")
                yield from _labelled(_("Result"), body.result)
                yield from _labelled(_("What the model saw"), body.preview or "")
                yield from self._pictures(body.images or ())
                if body.details:
                    yield from _labelled(_("Details"), json.dumps(body.details, ensure_ascii=False), "json")
            case steps.Wait():
                yield from _labelled(_("Asked"), f"{body.title}\n{body.detail}".strip())
                yield facts({_("Answer"): body.answer, _("Answered by"): self.name(body.answered_by)})


def _in_order(events: Sequence[Event], deliveries: Sequence[Delivery]) -> list[Event | Delivery]:
    entries: list[Event | Delivery] = [*events, *deliveries]
    return sorted(entries, key=lambda each: each.received_at if isinstance(each, Event) else each.created_at)


def _heading(number: int, step: runs.TraceStep, filled_by: str) -> Parts:
    what = f"{_(STEP_KINDS[step.kind])} {code(step.name)} {code(step.label)}".rstrip()
    yield _("## Step {number}: {what}", number=number, what=what)
    took = step.finished_at and f"{step.seconds:.2f} s"
    yield facts(
        {_("Status"): _status(step.status), _("Took"): took}
        | _usage(step, step.cached_tokens)
        | {_("Prompt"): filled_by}
    )


def _said(messages: list[steps.Said]) -> Parts:
    for said in messages:
        yield from _labelled(_(ROLES.get(said.role, N_("Other"))), said.text)  # A CLI may send any role.
        yield from _calls(said.calls)


def _calls(calls: list[steps.Call], written: Container[str] = ()) -> Parts:
    for call in calls:
        if call.arguments in written:
            yield _("Calls {tool}.", tool=code(call.name))
        else:
            yield from (_("Calls {tool}:", tool=code(call.name)), block(call.arguments, "json"))


def _usage(of: runs.Run | runs.TraceStep, cached: int) -> dict[str, object]:
    tokens = of.input_tokens + of.output_tokens and _(
        "{input:,} in, {output:,} out", input=of.input_tokens, output=of.output_tokens
    )
    share = of.input_tokens and _("{share:.0%} of the input", share=cached / of.input_tokens)
    return {_("Tokens"): tokens, _("Cached"): share, _("Cost"): of.cost and f"${of.cost:.6f}"}


def _labelled(label: str, text: str, language: str = "text") -> Parts:
    if text:
        yield from (_("{label}:", label=label), block(text, language))


def _status(status: str) -> str:
    return _(status) if status in STATUSES else status


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _document(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
