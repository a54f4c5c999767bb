"""Makes events, runs and histories follow the edits and deletions that people make in Slack.

Events change at once. Only a conversation's worker may write its history. So while there is a worker,
the change waits as an event of the kind "change", and the worker applies it before its next request.
"""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ram.agent.excerpts import DELETED, Change, revised, unusual_words, without_echoes, without_words
from ram.agent.messages import Message
from ram.agent.results import reads_a_result
from ram.runs.transitions import lifecycle
from ram.secrets import clean
from ram.store import asks, conversations, edits, feedback, inbox, jobs, runs, sources, trace
from ram.store.conversations import Conversation
from ram.store.database import Connection
from ram.store.wakes import wake

WITHDRAWN = "[This result was removed: its channel may no longer be read here, or that could not be checked.]"


@dataclass(frozen=True, slots=True)
class Edit:
    """An edit or a deletion, with what a stored event needs of it."""

    change: Change
    question: str = ""  # This is the new text without Ram's name.
    post: inbox.StoredPost | None = None  # A deletion has none.
    thread_is_gone: bool = False  # Slack would show a reply to such a thread in the channel.


def record(conn: Connection, conversation_id: int, edit: Edit) -> None:
    """Apply the edit to one conversation, or queue it for that conversation's worker."""
    if not (conversation := conversations.lock(conn, conversation_id)):
        return
    change = edit.change
    data: inbox.EventData = {"change": edits.dump_change(change)}
    if conversation.thread_ts == change.thread_ts:
        data |= _revise_events(conn, conversation, edit)
        if change.was_answer and (
            run_id := edits.erase_answer(conn, conversation_id, conversation.channel, change.ts)
        ):
            data["answer_of"] = run_id
            runs.revise(conn, run_id, answer=DELETED)
        if edit.thread_is_gone:
            data["thread_is_gone"] = True
            edits.drop_unsent(conn, conversation_id)
            if run := runs.unfinished(conn, conversation_id):
                data["withdraws"] = run.id
    if conversation.driver:
        inbox.submit(
            conn, conversation_id, inbox.Event(f"change:{uuid.uuid4()}", "", "", "change", data=data)
        )
    else:
        _apply(conn, conversation, data)
        if "withdraws" in data:
            wake(conn, conversation_id)  # A worker has to close the run's card.


def withdrawals(events: Sequence[inbox.StoredEvent]) -> list[inbox.StoredEvent]:
    """The changes that delete the question of an unfinished run, or of an answer that is not sent yet."""
    return [event for event in events if event.kind == "change" and "withdraws" in event.data]


def alters(events: Sequence[inbox.StoredEvent], history: Sequence[Message]) -> bool:
    """Whether a change among these events concerns this history. Most concern other threads."""
    return any(
        event.data.keys() != {"change"}
        or any(m.transient for m in history)  # It has no excerpts, so any change may concern it.
        or any(revised(m, edits.load_change(event.data["change"])).text != m.text for m in history)
        for event in events
        if event.kind == "change"
    )


def apply_pending(
    conn: Connection, conversation_id: int, events: Sequence[inbox.StoredEvent]
) -> Conversation:
    """Apply the changes among these events, and return the updated conversation. Only its worker may."""
    for event in events:
        if event.kind == "change":
            _apply(conn, conversations.get(conn, conversation_id), event.data)
            inbox.remove(conn, event.id)
    return conversations.get(conn, conversation_id)


def apply_and_reload(
    conn: Connection, conversation_id: int, events: Sequence[inbox.StoredEvent], question_seq: int
) -> tuple[Conversation, list[Message]]:
    conversation = apply_pending(conn, conversation_id, events)
    return conversation, lifecycle.load_history(conn, conversation, question_seq)


def withdraw_sources(conn: Connection, conversation_id: int, channels: Collection[str]) -> None:
    """Take what was read from these other channels out of the history. Only the conversation's worker may."""
    steps = [step for channel in channels for step in sources.remove(conn, conversation_id, channel)]
    history = trace.all_messages(conn, conversation_id)
    # The message shortcut reads another channel without a tool call.
    quotes = {m.seq for m in history if m.role == "user" and any(e.channel in channels for e in m.excerpts)}
    if not (seqs := quotes.union(filter(None, edits.result_seqs(conn, steps)))):
        return
    # A later page of a large result holds its text too, and so may a command's output.
    pages = {call.id for m in history for call in m.calls if reads_a_result(call)}
    seqs |= {m.seq for m in history if m.seq > min(seqs) and m.call_id in pages}
    gone = [m for m in history if m.seq + (m.role == "whole") in seqs]
    rewrite(conn, conversation_id, [replace(m, text=WITHDRAWN, excerpts=(), images=()) for m in gone])


def rewrite(conn: Connection, conversation_id: int, revisions: Sequence[Message]) -> None:
    """Store these revised messages, and remove their old text from later turns and summaries."""
    history = {m.seq: m for m in trace.all_messages(conn, conversation_id)}
    new = history | {m.seq: m for m in revisions}
    if changed := [seq for seq in history if new[seq].text != history[seq].text]:
        edits.erase_replays(conn, conversation_id, changed[0])
        derived = [m for m in new.values() if m.seq > changed[0] and m.role != "user" and not m.excerpts]
        skipped = {m.seq for m in derived}.difference(changed)
        kept = "\n".join(m.text for m in new.values() if m.seq not in skipped)
        words = unusual_words("\n".join(history[seq].text for seq in changed), kept)
        new |= {m.seq: without_echoes(m, words) for m in derived}
        for run_id, answer in runs.answers(conn, conversation_id) if words else ():
            if (scrubbed := without_words(answer, words)) != answer:
                runs.revise(conn, run_id, answer=scrubbed)
        if words:
            feedback.remove_words(conn, conversation_id, words)
        if summaries := [m for m in derived if m.role == "summary"]:
            # The next request writes a new summary, if it needs one.
            new |= {m.seq: replace(m, text="[This summary was out of date.]") for m in summaries}
            conversations.drop_summary(conn, conversation_id)
        if any(new[seq].untrusted for seq in changed):
            conversations.change(conn, conversation_id, holds_untrusted_text=True)
    for seq in history:
        if new[seq] != history[seq]:
            trace.replace_message(conn, conversation_id, new[seq])


def _revise_events(conn: Connection, conversation: Conversation, edit: Edit) -> inbox.EventData:
    """Update the events of the edited message. Returns what `_apply` needs besides the change itself."""
    found: inbox.EventData = {}
    change, deleted = edit.change, edit.change.text is None
    text = DELETED if deleted else clean(edit.question)
    for event in inbox.messages_at(conn, conversation.id, change.ts):
        if "post" not in event.data or event.text == DELETED:
            continue
        if not deleted and change.edited < event.data["post"].get("edited", ""):
            continue
        post = edit.post or event.data["post"] | {"text": DELETED, "files": []}
        inbox.revise(conn, event.id, text, event.data | {"post": post})
        if conversation.title == event.text[: inbox.TITLE_LENGTH]:
            conversations.change(conn, conversation.id, title=text[: inbox.TITLE_LENGTH])
        if event.run_id:
            runs.revise(conn, event.run_id, **({"question": text} if event.decision == "started" else {}))
            if text != event.text:
                runs.mark_edited(conn, event.run_id)
        if event.decision == "answered":
            found |= {
                "answered_steps": asks.revise_answer(conn, event.run_id, event.text, text),
                "answer": text,
            }
        elif deleted and event.decision == "pending":
            inbox.decide(conn, event.id, "stopped", reason="deleted before its run began")
        elif deleted and event.decision == "started" and (run_id := event.run_id):
            jobs.withdraw(conn, run_id)
            if edits.drop_unsent(conn, conversation.id, run_id) or runs.get(conn, run_id).is_unfinished:
                found["withdraws"] = run_id
    return found


def _apply(conn: Connection, conversation: Conversation, data: inbox.EventData) -> None:
    if run_id := data.get("withdraws"):
        _withdraw(conn, conversation, run_id)
    if data.get("thread_is_gone"):
        edits.drop_unsent(conn, conversation.id)
    texts: dict[int, str] = {}  # These are new texts, by `seq`, for messages that have no excerpt.
    if steps := data.get("answered_steps"):
        texts = dict.fromkeys(edits.result_seqs(conn, steps), data["answer"])
    if run_id := data.get("answer_of"):
        texts[edits.last_seq_of(conn, conversation.id, run_id)] = DELETED
    change, history = edits.load_change(data["change"]), trace.all_messages(conn, conversation.id)
    texts |= {m.seq: texts[m.seq + 1] for m in history if m.role == "whole" and m.seq + 1 in texts}
    revisions = [replace(m, text=texts[m.seq]) if m.seq in texts else revised(m, change) for m in history]
    rewrite(conn, conversation.id, revisions)


def _withdraw(conn: Connection, conversation: Conversation, run_id: int) -> None:
    """End the run and post nothing. The messages that had joined it get runs of their own."""
    run = runs.unfinished(conn, conversation.id)
    if run and run.id == run_id:
        lifecycle.finish(conn, conversation, run_id, run.user_id, lifecycle.Ending("stopped", ""))
        runs.revise(conn, run_id, question=DELETED)
        jobs.withdraw(conn, run_id)
    edits.drop_unsent(conn, conversation.id, run_id)
    for event in inbox.merged_into(conn, run_id):
        if event.text != DELETED:
            inbox.decide(conn, event.id, "pending")
