"""Runs each tool call once. A commit before the call and one after it show whether it finished."""

import asyncio
import traceback

from ram.agent.messages import ToolCall
from ram.agent.tools import Context, Result, Toolbox, ToolError, Waiting, parse_arguments
from ram.agent.truncation import one_line
from ram.config import ConfigError
from ram.host import Host, Plan, Refusal
from ram.i18n import _
from ram.logs import log
from ram.runs.chat import Progress
from ram.runs.journal import Journal
from ram.runs.large_results import add_result
from ram.runs.repeats import is_blind_repeat
from ram.runs.tool_context import ToolContext
from ram.runs.transitions import lifecycle
from ram.store import trace
from ram.store.conversations import LeaseLost
from ram.store.database import UNAVAILABLE
from ram.store.trace import StoredToolCall

LABEL_LENGTH = 80


class ToolRunner:
    def __init__(
        self,
        host: Host,
        journal: Journal,
        state: lifecycle.RunState,
        plan: Plan,
        toolbox: Toolbox,
        progress: Progress,
    ) -> None:
        self._host = host
        self._journal = journal
        self._run = state.run
        self._plan = plan
        self._toolbox = toolbox
        self._progress = progress
        self._steps = {(step.asked_seq, step.call_id): step for step in state.tool_calls}
        self._unrepeatable = asyncio.Lock()  # Such calls run alone, so one lock covers them.

    @property
    def notes(self) -> list[str]:
        """The tools that were used or interrupted, for the answer's footer."""
        names = [step.name for step in self._steps.values()]
        used = (name if (n := names.count(name)) == 1 else f"{name} ×{n}" for name in dict.fromkeys(names))
        unknown = (
            _("{name} was interrupted: outcome unknown", name=step.name) for step in self._interrupted()
        )
        return [", ".join(used), *unknown] if names else []

    async def hold(self) -> None:
        """Let a call that must not be cut short finish, and start no other."""
        await self._unrepeatable.acquire()

    async def use(self, call: ToolCall) -> None:
        call = self._toolbox.resolve(call)
        if self._toolbox.may_repeat(call):
            return await self._use(call)
        async with self._unrepeatable:
            return await self._use(call)

    async def _use(self, call: ToolCall) -> None:
        asked = next(m for m in reversed(self._journal.history) if m.role == "assistant")
        step = self._steps.get((asked.seq, call.id))
        if step and step.status == "running" and not self._toolbox.may_repeat(call):
            result = Result(self._host.prompts.render("interrupted"), untrusted=False)
            return await self._finish(step, call, result, "interrupted")
        # Read before the step is marked as running: if the read fails, nothing is in doubt.
        is_repeat = await self._is_blind_repeat(call)
        step = await self._begin(step, call, asked.seq)
        self._progress.tool_started(step.id, " · ".join(filter(None, (call.name, _label(call)))))
        ctx = ToolContext(self._host, self._journal, self._plan, self._run, step.id)
        refusal = await self._approve_repeat(call, ctx) if is_repeat else None
        result = refusal or await self._call(call, ctx, by_model=bool(asked.model))
        self._progress.tool_finished(step.id, result.failed)
        return await self._finish(step, call, result, "error" if result.failed else "ok")

    async def _begin(self, step: StoredToolCall | None, call: ToolCall, asked_seq: int) -> StoredToolCall:
        if step:
            await self._journal.commit(trace.set_tool_call, step.id, "running")
            return step
        step = self._steps[asked_seq, call.id] = StoredToolCall(
            0, asked_seq, call.id, call.name, call.arguments, "running"
        )
        self._journal.set_run(tool_calls=len(self._steps))
        columns = {"asked_seq": asked_seq, "call_id": call.id, "label": _label(call)}
        step.id = await self._journal.commit(
            trace.begin_tool_call, self._run.id, call.name, call.arguments, **columns
        )
        return step

    async def _call(self, call: ToolCall, ctx: Context, *, by_model: bool) -> Result:
        """A fault in a tool fails one step, and the model goes on. In Ram's own call, it fails the run."""
        try:
            return await self._toolbox.call(call, ctx)
        except (Waiting, LeaseLost, Refusal, ConfigError):
            raise
        except Exception as error:
            # Once the database is back, the next worker simply makes a repeatable call again.
            if not by_model or (isinstance(error, UNAVAILABLE) and self._toolbox.may_repeat(call)):
                raise
            log.exception("tool failed", tool=call.name)
            text = self._host.prompts.render("tool_crashed", error=f"{type(error).__name__}: {error}"[:300])
            return Result(text, {"traceback": "".join(traceback.format_exception(error))}, failed=True)

    async def _is_blind_repeat(self, call: ToolCall) -> bool:
        """The model was told not to repeat a call with an unknown outcome, but no guard relies on that."""
        if not self._toolbox.confirms_repeat(call):
            return False
        thread = self._run.place.conversation_id
        earlier = await self._host.db.read(trace.calls_since_doubt, thread, call.name)
        return is_blind_repeat(call, self._toolbox.parameters(call), earlier)

    async def _approve_repeat(self, call: ToolCall, ctx: Context) -> Result | None:
        """Returns None if the asker approves, and otherwise the call's result."""
        title = _("This step was cut short before, so it may have happened already. Run it again?")
        try:
            await ctx.approve(title, f"{call.name} {call.arguments}", by="asker")
        except ToolError as error:
            return Result(str(error), failed=True, untrusted=False)
        return None

    async def _finish(self, step: StoredToolCall, call: ToolCall, result: Result, status: str) -> None:
        message = await add_result(self._journal, self._host.files, result.as_message(call))
        step.status = status
        await self._journal.commit(
            trace.set_tool_call, step.id, status, details=result.details, result_seq=message.seq
        )

    def _interrupted(self) -> list[StoredToolCall]:
        return [step for step in self._steps.values() if step.status == "interrupted"]


def _label(call: ToolCall) -> str:
    """The call's first plain argument, which nearly always says best what the call does."""
    values = (value for value in (parse_arguments(call) or {}).values() if isinstance(value, str | int))
    return one_line(str(next(values, "")), LABEL_LENGTH)
