"""One worker at a time claims a conversation, and asks what to do next until nothing is left."""

from dataclasses import dataclass

from ram import clock
from ram.i18n import speaking
from ram.runs.transitions import asking, editing, lifecycle
from ram.store import conversations, inbox, nodes, outbox, runs, waits
from ram.store.conversations import Conversation, Lease, LeaseLost
from ram.store.database import Connection


@dataclass(slots=True)
class PendingWork:
    """What a conversation's rows ask its worker to do now."""

    conversation: Conversation
    stops: list[inbox.StoredEvent]
    commands: list[inbox.StoredEvent]
    outgoing: list[outbox.Outgoing]
    withdrawals: list[inbox.StoredEvent]  # These say that a run's question was deleted.
    has_pending_events: bool  # The event that began `run` does not count.
    run: lifecycle.RunState | None = None  # The worker starts or resumes this run.
    interrupted_at: float | None = None  # The last worker died. What it left in Slack is newer than this.
    released: bool = False  # Nothing was left to do, so the lease has ended.


Claim = tuple[Lease, PendingWork]


def claim_if_idle(conn: Connection, conversation_id: int, node_id: str) -> Claim | None:
    if taken := conversations.take_if_idle(conn, conversation_id, node_id):
        return Lease(taken.id, taken.epoch), _pending_work(conn, taken, may_run=True, may_release=True)
    return None


def claim(conn: Connection, conversation_id: int, node_id: str) -> Claim | None:
    """Take the conversation, also from a dead worker. Returns None if a live one has it, or it is gone."""
    conversation = conversations.lock(conn, conversation_id)
    if not (conversation and conversation.driver):
        return claim_if_idle(conn, conversation_id, node_id)
    if conversation.driver != node_id and nodes.is_alive(conn, conversation.driver):
        return None
    lease = Lease(conversation_id, conversation.epoch + 1)
    conversations.change(conn, conversation_id, epoch=lease.epoch, driver=node_id)
    last = runs.latest(conn, conversation_id)
    if last and last.status == "running":
        waits.record_pause(conn, last.id)
    work = _pending_work(conn, conversation, may_run=True, may_release=False)
    times = [message.created_at for message in work.outgoing]
    work.interrupted_at = min([*times, last.started_at if last else conversation.updated_at])
    return lease, work


def next_work(conn: Connection, lease: Lease, *, may_run: bool, may_release: bool) -> PendingWork:
    """Find the worker's next work. A busy worker passes False, to get no new run and keep its lease."""
    conversation = conversations.lock(conn, lease.conversation_id)
    if not conversation or conversation.epoch != lease.epoch:
        raise LeaseLost
    return _pending_work(conn, conversation, may_run=may_run, may_release=may_release)


def _pending_work(
    conn: Connection, conversation: Conversation, *, may_run: bool, may_release: bool
) -> PendingWork:
    events = inbox.pending(conn, conversation.id)
    if may_run and any(event.kind == "change" for event in events):
        conversation = editing.apply_pending(conn, conversation.id, events)
        events = inbox.pending(conn, conversation.id)
    queued = [event for event in events if event.kind in ("message", "trigger")]
    last = runs.latest(conn, conversation.id)
    unfinished = last if last and last.is_unfinished else None
    with speaking(conversation.language):
        waiting_until = asking.review(conn, unfinished, queued) if unfinished and may_run else None
    if unfinished and (unfinished.retry_at or 0) > clock.now():
        waiting_until = unfinished.retry_at
    work = PendingWork(
        conversation,
        stops=[event for event in events if event.kind == "stop"],
        commands=[event for event in events if event.kind == "command"],
        outgoing=outbox.pending(conn, conversation.id),
        withdrawals=editing.withdrawals(events),
        has_pending_events=bool(events),
    )
    # Messages are delivered, and commands take effect, before the next run starts.
    if work.stops or work.commands or work.outgoing or not may_run:
        return work
    if unfinished and not waiting_until:
        if unfinished.retry_at and unfinished.status == "waiting":
            waits.record_pause(conn, unfinished.id, "model")
        work.run = lifecycle.resume(conn, conversation, unfinished.id)
    elif queued and not unfinished:
        work.run = lifecycle.begin(conn, conversation, queued[0], last)
        work.has_pending_events = len(events) > 1
    elif may_release:
        if unfinished:
            runs.change(conn, unfinished.id, status="waiting")
        conversations.change(conn, conversation.id, driver=None, due_at=waiting_until)
        work.released = True
    return work
