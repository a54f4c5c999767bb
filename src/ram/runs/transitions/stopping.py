"""Stopping work: on a person's order, or because the database was restored from a backup."""

from ram.agent.truncation import block_quote
from ram.i18n import N_, _, set_language
from ram.runs.transitions import lifecycle
from ram.store import conversations, inbox, jobs, outbox, runs
from ram.store.conversations import Conversation
from ram.store.database import Connection
from ram.store.wakes import wake
from ram.wording import RESTORE_NOTICE, RESTORE_REASON

STOPPED_EARLY = "stopped before its run began"
DROPPED = N_("Stopped, so these messages got no answer. Send again what is still needed.")
QUOTE_LENGTH = 200


def stop(
    conn: Connection,
    conversation: Conversation,
    order: inbox.StoredEvent,
    ending: lifecycle.Ending,
    stopped_jobs: bool,
) -> None:
    """End the unfinished run, and drop the messages that wait behind it, except other people's.

    The thread is told which messages get no answer. That includes those that had joined the run.
    """
    last = runs.latest(conn, conversation.id)
    earlier = [e for e in inbox.pending(conn, conversation.id) if e.kind == "message" and e.id < order.id]
    earlier = [e for e in earlier if e.user_id in (order.user_id, last and last.user_id)]
    for dropped in earlier:
        inbox.decide(conn, dropped.id, "stopped", reason=STOPPED_EARLY)
    if last and last.is_unfinished:
        lifecycle.finish(conn, conversation, last.id, last.user_id, ending)
        inbox.decide(conn, order.id, "command", last.id)
        earlier[:0] = inbox.merged_into(conn, last.id)
    else:
        inbox.decide(conn, order.id, "command")
        if not (stopped_jobs or earlier):  # A job reports its own end.
            outbox.add(
                conn, conversation.id, "notice", _("Nothing is running in this thread."), reply_to=order.id
            )
    if earlier:
        quotes = (block_quote(event.text or _("(files)"), QUOTE_LENGTH) for event in earlier)
        outbox.add(conn, conversation.id, "notice", "\n\n".join((_(DROPPED), *quotes)), reply_to=order.id)


def stop_missed_message(
    conn: Connection, thread: inbox.Thread, message: inbox.Event, order: inbox.Event, in_thread: bool
) -> None:
    """Record a message that was stopped before Ram saw it, so that it starts no run."""
    target = inbox.open_conversation(conn, thread, message.user_id, message.text)
    if not inbox.record(
        conn, message, thread.channel, "stopped", conversation_id=target, reason=STOPPED_EARLY
    ):
        return
    # If older work is unfinished here, the order stays unrecorded. It will stop that work too.
    idle = conversations.get(conn, target).due_at is None and not jobs.unfinished(conn, target)
    if idle and (
        not in_thread or inbox.record(conn, order, thread.channel, "command", conversation_id=target)
    ):
        outbox.say(conn, target, _("Stopped."))


def stoppable(conn: Connection, user_id: str, channel: str) -> set[int]:
    """The conversations of this channel in which this person has an unfinished run or job."""
    own_jobs = (job for job in jobs.unfinished(conn) if (job.user_id, job.channel) == (user_id, channel))
    return runs.busy_conversations(conn, user_id, channel) | {job.conversation_id for job in own_jobs}


def stop_all_after_restore(conn: Connection) -> None:
    """Drop all open work. It may have been finished since the backup, and must not be done twice."""
    for conversation_id in conversations.with_open_work(conn):
        set_language(conversations.language_of(conn, conversation_id))
        events = inbox.pending(conn, conversation_id)
        for event in events:
            inbox.decide(conn, event.id, "stopped", reason=RESTORE_REASON)
        if run := runs.unfinished(conn, conversation_id):
            conversation = conversations.get(conn, conversation_id)
            lifecycle.finish(
                conn, conversation, run.id, run.user_id, lifecycle.Ending("stopped", _(RESTORE_NOTICE))
            )
        elif events:
            outbox.add(conn, conversation_id, "notice", _(RESTORE_NOTICE))
        wake(conn, conversation_id)
    # This looks like a crash, so the next worker searches Slack for each pending message before posting it.
    for conversation_id in conversations.with_open_work(conn):
        conversations.change(conn, conversation_id, driver="restored")
