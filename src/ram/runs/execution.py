"""The boundary of a run: whatever happens inside, it ends with a row and a message for the thread."""

import asyncio
import traceback
from dataclasses import replace

import structlog

from ram.agent.checklist import as_answer
from ram.agent.loop import run_agent
from ram.agent.messages import Message
from ram.agent.model import ModelError
from ram.agent.tools import Waiting
from ram.config import ConfigError
from ram.host import Host, Refusal
from ram.i18n import _, english
from ram.logs import log
from ram.runs.chat import Chat, Progress
from ram.runs.empty_replies import EmptyReply
from ram.runs.journal import Journal
from ram.runs.limits import LimitReached
from ram.runs.planning import make_plan
from ram.runs.silence import offer_silence, stayed_silent
from ram.runs.steps import DurableSteps
from ram.runs.thread_input import PendingEvents
from ram.runs.transitions import editing, lifecycle, outages
from ram.runs.transitions.lifecycle import Ending
from ram.runs.writing import write_with_retries
from ram.store import inbox, outbox, runs
from ram.store.conversations import Lease, LeaseLost
from ram.store.database import UNAVAILABLE, Connection


class Execution:
    """One stretch of a run: from its start or resumption, until it ends or has to wait."""

    def __init__(
        self, host: Host, chat: Chat, lease: Lease, state: lifecycle.RunState, pending_events: PendingEvents
    ) -> None:
        self.steps: DurableSteps | None = None
        self._host = host
        self._chat = chat
        self._lease = lease
        self._state = state
        self._pending_events = pending_events
        self._journal = Journal(host.db, lease, state)

    async def run(self, progress: Progress) -> list[outbox.Outgoing]:
        """Work until the run ends, or waits for a person or a model. Returns the messages to deliver."""
        structlog.contextvars.bind_contextvars(run=self._state.run.id)
        try:
            return await self._journal.commit(self._conclude, await self._answer(progress))
        except Waiting:
            return await self._journal.commit(self._suspend)
        except (asyncio.CancelledError, LeaseLost, *UNAVAILABLE):
            self._journal.close()
            await self._journal.settle()
            raise  # The rows say how far the run got, and the next worker continues from there.
        except Exception as error:
            return await self._wait_or_fail(error)
        finally:
            self._journal.close()

    async def _wait_or_fail(self, error: Exception) -> list[outbox.Outgoing]:
        ending, run, conversation = _failure(error), self._state.run, self._state.conversation
        if self.steps and self.steps.unfinished_text:
            ending = cut_short(self._host, self.steps, "a limit was reached", ending)
        patience = self._host.config.get().model_wait_seconds

        def record(conn: Connection) -> tuple[bool, list[outbox.Outgoing]]:
            if isinstance(error, ModelError) and outages.postpone(
                conn, conversation, run.id, error, patience
            ):
                return True, outbox.pending(conn, conversation.id)
            return False, self._conclude(conn, ending)

        await self._journal.settle()
        waits, outgoing = await write_with_retries(
            self._host.db, lambda conn: self._lease.write(conn, record)
        )
        if waits:
            log.warning("run waits for the model", kind=ending.error_kind, reason=english(ending.text))
        else:
            log.error(
                "run failed",
                kind=ending.error_kind,
                reason=english(ending.text),
                exception=ending.traceback or None,
            )
        return outgoing

    async def _answer(self, progress: Progress) -> Ending:
        seconds = self._host.config.get().max_run_seconds
        try:
            async with asyncio.timeout(seconds) as deadline:
                plan = await make_plan(self._host, self._state.run)
                offer_silence(self._state.run, plan)
                steps = self.steps = DurableSteps(
                    self._host, self._chat, progress, self._journal, self._state, plan, self._pending_events
                )
                await steps.begin()
                text = as_answer(await run_agent(steps, steps.toolbox), steps.progress_texts)
                if stayed_silent(steps.history):
                    return Ending("answered", text, is_silent=True)
                return Ending("answered", text, steps.notes, untrusted=steps.is_untrusted_answer(text))
        except TimeoutError:
            if deadline.expired():
                raise LimitReached(
                    _("I reached the time limit of {seconds:g} s. Say “continue” to go on.", seconds=seconds)
                ) from None
            raise

    def _conclude(self, conn: Connection, ending: Ending) -> list[outbox.Outgoing]:
        run, conversation = self._state.run, self._state.conversation
        if editing.withdrawals(inbox.pending(conn, conversation.id)):
            return []  # The question was deleted, so the worker ends the run and posts nothing.
        lifecycle.finish(conn, conversation, run.id, run.principal.user_id, ending)
        return outbox.pending(conn, conversation.id)

    def _suspend(self, conn: Connection) -> list[outbox.Outgoing]:
        runs.change(conn, self._state.run.id, status="waiting")
        return outbox.pending(conn, self._lease.conversation_id)


def cut_short(host: Host, steps: DurableSteps | None, reason: str, ending: Ending) -> Ending:
    """Add what "continue" needs: the text that the model was writing, and why it broke off."""
    partial = [Message("assistant", text)] if steps and (text := steps.unfinished_text) else []
    note = Message("user", host.prompts.render("cut_short", reason=reason), composed=True)
    return replace(ending, for_model=[*partial, note])


def _failure(error: Exception) -> Ending:
    match error:
        case ModelError():
            return Ending("failed", str(error), error_kind=error.kind)
        case LimitReached():
            return Ending("failed", str(error), error_kind="limit")
        case EmptyReply():
            return Ending(
                "failed", _("The model gave no answer. Try again, or put it differently."), error_kind="empty"
            )
        case Refusal() | ConfigError():
            return Ending("failed", str(error), error_kind="setup")
    text = _(
        "I hit a fault of my own ({error}). Try again; the trace has the details.", error=type(error).__name__
    )
    return Ending("failed", text, error_kind="bug", traceback="".join(traceback.format_exception(error)))
