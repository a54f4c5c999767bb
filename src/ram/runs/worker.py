"""The worker of one conversation. It reads the rows, does what they call for, and repeats.

The run, the deliveries and the commands go on side by side, so none of them holds up a Stop.
"""

import asyncio
import contextlib
from collections.abc import Coroutine
from dataclasses import asdict, replace
from functools import partial

from ram.agent.triggers import AutomationTrigger
from ram.host import Host
from ram.i18n import _, english, set_language
from ram.runs.chat import Chat, DeferredProgress, HiddenProgress, Progress
from ram.runs.commands import run_command
from ram.runs.execution import Execution, cut_short
from ram.runs.outbox_sender import OutboxSender
from ram.runs.slots import SlotPools
from ram.runs.transitions import claims, editing, lifecycle, stopping
from ram.runs.transitions.claims import PendingWork
from ram.runs.writing import write_with_retries
from ram.store import inbox, outbox, runs
from ram.store.conversations import Conversation, Lease
from ram.store.database import Connection, Operation

TIDY_SECONDS = 2


class ConversationWorker:
    """Holds a conversation's lease, and starts a task for each piece of its pending work."""

    def __init__(
        self, host: Host, chat: Chat, slots: SlotPools, lease: Lease, work: PendingWork, woken: asyncio.Event
    ) -> None:
        self.lease = lease
        self.wakes: int = work.conversation.wakes
        self._host = host
        self._chat = chat
        self._slots = slots
        self._woken = woken
        self._conversation = work.conversation
        self._view = chat.view(work.conversation)
        self._sender = OutboxSender(host.db, lease, self._view)
        self._tasks: dict[asyncio.Task[None], str] = {}
        self._execution: Execution | None = None
        self._may_have_events = work.has_pending_events

    async def run(self, work: PendingWork) -> None:
        set_language(work.conversation.language)  # Each task that the worker starts inherits it.
        try:
            if work.interrupted_at is not None:
                self._start("recover", self._view.recover(work.interrupted_at, work.outgoing))
            while not work.released:
                await self._act_on(work)
                if self._tasks:
                    await self._woken.wait()
                work = await self._next_work()
        except BaseException:
            await self._cancel()
            with contextlib.suppress(TimeoutError):  # The next worker clears whatever is left.
                await asyncio.wait_for(self._view.clear_progress(), TIDY_SECONDS)
            raise

    async def hold(self) -> None:
        """Return once no effect is in flight, so that the worker can be cancelled safely."""
        if self._execution and self._execution.steps:
            await self._execution.steps.tools.hold()
        await self._sender.lock.acquire()

    async def _next_work(self) -> PendingWork:
        self._woken.clear()
        self._may_have_events = True
        for task in [task for task in self._tasks if task.done()]:
            del self._tasks[task]
            if not task.cancelled():
                task.result()  # A failure ends this worker, and the engine starts a new one.
        busy = set(self._tasks.values())
        find = partial(claims.next_work, lease=self.lease, may_run=busy <= {"recover"}, may_release=not busy)
        work = await write_with_retries(self._host.db, find)  # A failure here would cancel the run.
        set_language(work.conversation.language)
        self.wakes, self._may_have_events = work.conversation.wakes, work.has_pending_events
        return work

    async def _pending_events(self) -> list[inbox.StoredEvent]:
        """A run asks for these before each model call, and there are usually none.

        On SQLite every new event wakes this worker at once, so no query is needed until then.
        On Postgres another replica may have stored one, and its wake comes later.
        """
        if self._host.db.is_sqlite and not (self._may_have_events or self._woken.is_set()):
            return []
        return await self._host.db.read(inbox.pending, self._conversation.id)

    async def _act_on(self, work: PendingWork) -> None:
        if work.withdrawals:
            await self._withdraw(work.withdrawals)
            return
        busy = set(self._tasks.values())
        if work.run:
            self._start("run", self._execute(work.run))
        if work.outgoing and "send" not in busy:
            self._start("send", self._send(work.outgoing, then_clear="run" not in busy))
        if work.commands and "command" not in busy:
            self._start("command", self._run_command(work.conversation, work.commands[0]))
        if work.stops:
            await self._stop(work.conversation, work.stops[0])
            self._woken.set()

    def _start(self, job: str, coroutine: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(coroutine)
        task.add_done_callback(self._finished)
        self._tasks[task] = job

    def _finished(self, task: asyncio.Task[None]) -> None:
        # A run that ended well has started its own delivery, and the end of that wakes the worker.
        if self._tasks.get(task) != "run" or task.cancelled() or task.exception():
            self._woken.set()

    async def _execute(self, state: lifecycle.RunState) -> None:
        set_language(state.language)
        self._execution = Execution(self._host, self._chat, self.lease, state, self._pending_events)
        async with self._slots.hold(state.run):
            outgoing = await self._execution.run(self._progress_of(state))
        self._execution = None
        self._start("send", self._send(outgoing, then_clear=True, gives_way=state.run.trigger.low_priority))

    def _progress_of(self, state: lifecycle.RunState) -> Progress:
        if isinstance(state.run.trigger, AutomationTrigger):
            return HiddenProgress()
        show = partial(self._view.show_run, state.run.principal.user_id)
        return DeferredProgress(show) if state.in_outage else show()

    async def _send(
        self, messages: list[outbox.Outgoing], *, then_clear: bool, gives_way: bool = False
    ) -> None:
        if any(message.run_id for message in messages) and await self._chat.check_edits(self._conversation):
            messages = []  # `_next_work` finds what is still to be sent.
        if messages and gives_way:
            await self._slots.wait_for_turn_to_post(self._conversation.channel)
            await self._view.wait_for_spare_post()
        await self._sender.send(messages)
        if then_clear:
            await self._view.clear_progress()

    async def _run_command(self, conversation: Conversation, command: inbox.StoredEvent) -> None:
        place = await self._host.db.read(lifecycle.place_of, conversation, command.user_id)
        reply = await run_command(self._host, place, command.text)

        def record(conn: Connection) -> None:
            inbox.decide(conn, command.id, "command")
            if isinstance(reply, str):
                outbox.add(conn, conversation.id, "notice", reply, reply_to=command.id)
            else:  # Slack opens a dialog only for a click or a slash command.
                text = _("Press the button to go on in private.")
                outbox.add(conn, conversation.id, "notice", text, reply_to=command.id, dialog=asdict(reply))

        await self._write(record)

    async def _stop(self, conversation: Conversation, order: inbox.StoredEvent) -> None:
        """A thread can hold several people's work. An order that lists `owners` ends only theirs."""
        owners = order.data.get("owners")
        run = await self._host.db.read(runs.unfinished, conversation.id)
        if run and owners and run.user_id not in owners:
            await self._stop_jobs(owners)
            await self._write(lambda conn: inbox.decide(conn, order.id, "command"))
            return
        steps = self._execution.steps if self._execution else None
        await self._cancel("run")
        self._execution = None
        stopped_jobs = await self._stop_jobs(owners)
        stopped_jobs |= self._view.stop_sending()  # Like a job, a delivery reports its own end.
        note = _("Stopped by {name}", name=order.data.get("name") or order.user_id)
        ending = cut_short(
            self._host, steps, english(note), lifecycle.Ending("stopped", _("Stopped."), [note])
        )
        if steps and (text := steps.written.strip()):
            ending = replace(ending, text=text, untrusted=steps.is_untrusted_answer(text))
        await self._write(lambda conn: stopping.stop(conn, conversation, order, ending, stopped_jobs))

    async def _stop_jobs(self, owners: list[str] | None) -> bool:
        return any([await stopper(self._conversation.id, owners) for stopper in self._host.stoppers])

    async def _write(self, operation: Operation) -> None:
        await write_with_retries(self._host.db, lambda conn: self.lease.write(conn, operation))

    async def _withdraw(self, changes: list[inbox.StoredEvent]) -> None:
        """The question was deleted: end its run, and remove all signs of it."""
        await self._cancel("run")
        await self._cancel("send")
        self._execution = None
        await self._write(lambda conn: editing.apply_pending(conn, self._conversation.id, changes))
        self._start("send", self._send([], then_clear=True))

    async def _cancel(self, only: str | None = None) -> None:
        tasks = [task for task, job in self._tasks.items() if only in (None, job)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
