"""The steps that the agent loop takes, each one durable."""

import json
import re
from collections.abc import Sequence

import orjson

from ram.agent.checklist import checklist_in, without_checklist
from ram.agent.messages import Message, ToolCall
from ram.agent.model import ModelError, Request
from ram.agent.tools import Toolbox
from ram.agent.window import Window, text_tokens, tokens
from ram.host import Host, Plan
from ram.i18n import _
from ram.runs.chat import Chat, Progress
from ram.runs.compaction import HistoryCompactor
from ram.runs.empty_replies import after_empty_reply
from ram.runs.journal import Journal
from ram.runs.limits import check_limits
from ram.runs.model_calls import TracedCall
from ram.runs.planning import choose_model, mode
from ram.runs.thread_input import HistoryChanged, PendingEvents, ThreadInput
from ram.runs.tool_calls import ToolRunner
from ram.runs.transitions import lifecycle, outages

MIN_BUDGET = 100  # A request with room for fewer tokens than this is not worth sending.
ADDRESS = re.compile(r"://|[A-Za-z0-9][.。][A-Za-z]{2}|[0-9]\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]")


class DurableSteps:
    """Implements `ram.agent.loop.Steps`. Each step is written to the journal, so a restart can resume it."""

    def __init__(
        self,
        host: Host,
        chat: Chat,
        progress: Progress,
        journal: Journal,
        state: lifecycle.RunState,
        plan: Plan,
        pending_events: PendingEvents,
    ) -> None:
        self._host = host
        self._progress = progress
        self._journal = journal
        self._state = state
        self._run = state.run
        self._in_outage = state.in_outage
        self._plan = plan
        self._model = choose_model(host, state.run.place, plan)
        self._system = "\n\n".join((host.prompts.render("system"), *plan.instructions))
        self.toolbox = Toolbox(t for t in plan.tools if self._model.sees_images or not t.needs_vision)
        self.tools = ToolRunner(host, journal, state, plan, self.toolbox, progress)
        self._budget = self._model.window - text_tokens(
            self._system + orjson.dumps(self.toolbox.schemas).decode()
        )
        self._input = ThreadInput(
            host, chat, journal, state, plan, pending_events, sees_images=self._model.sees_images
        )
        self._compactor = HistoryCompactor(
            journal, host.prompts, self._model, plan.context.images, self._input.check_history
        )
        self._steps = state.steps
        self._call: TracedCall | None = None
        self._cut_short = False

    @property
    def history(self) -> Sequence[Message]:
        return self._journal.history

    @property
    def written(self) -> str:
        """The model's latest text, finished or not."""
        return without_checklist("".join(self._call.written), is_growing=True) if self._call else ""

    @property
    def unfinished_text(self) -> str:
        """What the model has written that is not in the history yet."""
        return self.written.strip() if self._call and not self._call.finished else ""

    @property
    def progress_texts(self) -> list[str]:
        """What the model has written since the question, other than its answer."""
        turns = self.history if self.history[-1].calls else self.history[:-1]
        return [m.text for m in turns if m.role == "assistant" and m.seq > self._input.question_seq]

    def is_untrusted_answer(self, answer: str) -> bool:
        """Whether later threads must distrust this answer when they read it as context.

        That is so only if it names an address that data could be sent to. If every answer from untrusted
        text counted, every thread in a busy channel would soon be untrusted.
        """
        return self._journal.holds_untrusted_text and bool(ADDRESS.search(answer))

    @property
    def notes(self) -> list[str]:
        cut_short = [_("cut short by the model's output limit")] * self._cut_short
        return self.tools.notes + cut_short + self._plan.footnotes

    async def begin(self) -> None:
        """Add the question and the trigger's planned calls to the history, unless an earlier start did."""
        if not await self._input.read_question():
            if not self._in_outage:  # A run that waits for its model shows nothing.
                self._show_checklist()
            return
        if given := self._run.trigger.calls:
            calls = (
                ToolCall(f"ram_{self._run.id}_{n}", call.name, json.dumps(call.arguments, ensure_ascii=False))
                for n, call in enumerate(given)
            )
            self._journal.add(Message("assistant", calls=tuple(calls)))
        self._record_context(None, [])  # This marks the question as read, in the same commit.

    async def use_tool(self, call: ToolCall) -> None:
        await self.tools.use(call)

    async def take_new_messages(self) -> None:
        # Messages join only between tool calls, and only a run that a person's message started.
        if self.history[-1].role == "tool" and self._run.principal.is_present:
            await self._input.read_new_messages()

    async def check_limits(self) -> None:
        await check_limits(self._host, self._run.place, self._model, self._steps, self._journal.tokens)

    async def ask_model(self) -> None:
        """The real window may be far below the configured one, so shrink until the request fits."""
        while True:
            try:
                return await self._ask()
            except HistoryChanged:
                continue
            except ModelError as error:
                self._budget = min(self._budget, tokens(self.history)) // 2
                if error.kind != "overflow" or self._budget < MIN_BUDGET:
                    raise

    async def _ask(self) -> None:
        await self._input.catch_up()
        window = await self._compactor.fit(max(self._budget, MIN_BUDGET), self._input.question_seq)
        messages = window.apply(self.history)
        self._record_context(window, messages)
        async with self._host.images.loaded(messages) as with_images:
            request = Request(self._system, with_images, self.toolbox.schemas)
            self._call = TracedCall(
                self._journal, request, self._input.check_history, vars(window), self._progress
            )
            reply = await self._call.make(self._model)
        self._steps += 1
        if self._in_outage:
            self._in_outage = False
            self._journal.record(outages.end, self._state.conversation, self._run.id)
        self._cut_short = reply.finish == "length"
        if reply.message.calls:
            self._show_checklist()
        elif not without_checklist(reply.message.text).strip():
            turns = [message for message in self.history if message.seq > self._input.question_seq]
            self._journal.add(
                after_empty_reply(turns, self.toolbox, self._host.prompts.render("empty_reply"))
            )
        elif await self._input.read_late_attachments():
            self._progress.attempt_failed()  # The model wrote its answer without those files.

    def _show_checklist(self) -> None:
        self._progress.planned(checklist_in(self.progress_texts))

    def _record_context(self, window: Window | None, messages: Sequence[Message]) -> None:
        context = {
            "question": self._input.question_seq,
            "mode": mode(self._run.place, self._plan),
            "messages": len(messages),
            "images": sum(len(message.images) for message in messages),
            "estimated_tokens": tokens(messages),
            "tools": [schema["name"] for schema in self.toolbox.schemas],
            # With these, a replay can change one part of the system prompt, and knows which files it lacks.
            "instructions": list(zip(self._plan.authors, map(len, self._plan.instructions), strict=True)),
            "project": self._plan.sandbox is not None,
        }
        if window:
            context |= {"first": window.first, "last": window.last, "summary": window.summary}
        self._journal.set_run(context=context, agent=self._plan.agent, model=self._model.name)
