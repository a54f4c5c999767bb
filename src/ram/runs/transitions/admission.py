"""Decides what a person's message or click means, in the transaction that stores it.

Each `accept_` function returns None, or the reason for a refusal, which the person is then told.
"""

from dataclasses import replace

from ram import clock
from ram.agent.excerpts import DELETED
from ram.i18n import N_, _, english, set_language
from ram.runs.transitions import asking, lifecycle
from ram.store import asks, conversations, inbox, jobs, runs
from ram.store.asks import StoredAsk
from ram.store.database import Connection
from ram.store.wakes import wake

NOT_YOURS = N_("Only the person who asked, or an admin, can stop this.")


def accept_message(
    conn: Connection, thread: inbox.Thread, new: inbox.Event, is_admin: bool, written_in: str = ""
) -> str | None:
    """Store a message that is addressed to Ram: as an answer to an open ask, as a stop, or as new work.

    `written_in` is the message's language, if it shows one. The conversation then goes on in that language.
    """
    is_reply = thread.ts != new.ts
    if is_reply and (conversation := conversations.in_thread(conn, thread.channel, thread.ts or "")):
        language = written_in or conversation.language or thread.language
        if language != conversation.language:
            conversations.change(conn, conversation.id, language=language)
        set_language(language)
        post = new.data.get("post") or {}
        # An answer that brings files or quotes also joins the run as a message, so that they are read.
        text_only = new.text and not (post.get("files") or post.get("quotes"))
        replies = _possible_replies(conn, conversation.id, new)
        if asked := _answer_first(conn, replies, new, is_admin):
            new = replace(new, kind="message")
            if text_only:
                inbox.record(conn, new, thread.channel, "answered", conversation.id, asked.run_id)
                return None
        elif barred := [
            reason
            for ask, reply in replies
            if ask.kind == "approval" and (reason := asking.refusal(conn, ask, reply, new.user_id, is_admin))
        ]:
            return barred[0] if refuse(conn, thread.channel, new, barred[0]) else None
        if new.kind == "stop":
            return accept_stop(conn, conversation.id, new, is_admin)
    if not inbox.submit(conn, thread, new) and new.data.get("post", {}).get("files"):
        # This is a repeated delivery, and the first copy may have lacked the files.
        add_attachments(conn, thread.channel, new.text, new.data["post"])
    return None


def _possible_replies(
    conn: Connection, conversation_id: int, new: inbox.Event
) -> list[tuple[StoredAsk, str]]:
    """The open asks that this message could answer, each with what the message would mean."""
    found = []
    for ask in asks.open_in(conn, conversation_id):
        # The asker's "status" or "normal" is an answer, but "/ram status" is a command.
        is_free_text = new.kind == "message" or (
            new.kind == "command" and new.user_id == ask.asker and not new.text.lstrip("`").startswith("/ram")
        )
        if (reply := asking.parse_reply(ask, new.text, new.ts)) and (is_free_text or reply in ask.options):
            found.append((ask, reply))
    return found


def _answer_first(
    conn: Connection, replies: list[tuple[StoredAsk, str]], new: inbox.Event, is_admin: bool
) -> StoredAsk | None:
    """Answer the first ask that this person may answer, and return it."""
    for ask, reply in replies:
        is_barred = asking.refusal(conn, ask, reply, new.user_id, is_admin)
        if not is_barred and asking.may_reply_with(ask, new.user_id, reply):
            wake(conn, ask.conversation_id)  # This takes the lock, so only one copy of the event counts.
            if not inbox.is_known(conn, new) and asking.answer(conn, ask, reply, new.user_id):
                return ask
    return None


def add_attachments(conn: Connection, channel: str, text: str, post: inbox.StoredPost) -> None:
    """Give a stored message the files, or the forwarded message, that arrived after it."""
    if not (stored := inbox.slack_message(conn, channel, post["ts"])):
        return
    known = {file.get("id") for file in stored.data["post"]["files"]}
    files = [file for file in post["files"] if file.get("id") not in known]
    if not (files or post["quotes"] > stored.data["post"]["quotes"]):
        return
    wake(conn, stored.conversation_id)  # This takes the lock, so no run begins meanwhile.
    stored = inbox.slack_message(conn, channel, post["ts"]) or stored
    run = runs.unfinished(conn, stored.conversation_id)
    if stored.decision == "pending":
        inbox.revise(conn, stored.id, text, stored.data | {"post": post})
    elif stored.decision != "stopped" and (files or (run and run.id == stored.run_id)):
        key = f"{stored.key}:{files[0].get('id') if files else 'forward'}"
        data = stored.data | {"post": post | {"files": files}}
        late = inbox.Event(key, stored.user_id, text, "message", stored.ts, data=data)
        inbox.submit(conn, stored.conversation_id, late)


def record_deletion(conn: Connection, channel: str, ts: str, user_id: str) -> None:
    """A deletion can arrive before its message. This row makes every replica drop that message."""
    deleted = inbox.Event(inbox.slack_key(channel, ts), user_id, DELETED, "message", ts)
    inbox.record(conn, deleted, channel, "stopped", reason="deleted before its run began")


def refuse(conn: Connection, channel: str, new: inbox.Event, reason: str) -> bool:
    """Record a refusal without the message's text, which no run needs. Returns False for a duplicate."""
    return inbox.record(conn, replace(new, text="", data={}), channel, "refused", reason=english(reason))


def accept_stop(conn: Connection, conversation_id: int, order: inbox.Event, is_admin: bool) -> str | None:
    conversation, last = conversations.get(conn, conversation_id), runs.latest(conn, conversation_id)
    owners = {job.user_id for job in jobs.unfinished(conn, conversation_id)}
    if not owners or (last and last.is_unfinished):
        owners.add(last.user_id if last else conversation.user_id)
    owners |= jobs.latest_owner(conn, conversation_id)
    allowed = [order.user_id, ""]  # Any member may stop work that no member asked for.
    if is_admin or owners.intersection(allowed):
        limit: inbox.EventData = {} if is_admin else {"owners": allowed}
        inbox.submit(conn, conversation_id, replace(order, data=order.data | limit))
        return None
    return _(NOT_YOURS) if refuse(conn, conversation.channel, order, NOT_YOURS) else None


def accept_choice(conn: Connection, ask_id: int, index: int, user_id: str, is_admin: bool) -> str | None:
    """Take a click on the button of an ask's option."""
    ask = asks.get(conn, ask_id)
    if ask is None or not 0 <= index < len(ask.options):
        return _("This question is no longer on record. Ask me again.")
    if reason := asking.refusal(conn, ask, ask.options[index], user_id, is_admin):
        return reason
    if asking.answer(conn, ask, ask.options[index], user_id):
        return None
    if ask.status == "expired" or (ask.status == "open" and ask.expires_at <= clock.now()):
        return _("This has expired. Ask me again.")
    return _("This was already withdrawn.") if ask.status == "withdrawn" else _("This was already answered.")


def accept_retry(conn: Connection, failed: runs.StoredRun) -> str | None:
    """Take a click on Retry. The run's cause is submitted again, for the person who first asked."""
    cause, last = inbox.cause_of(conn, failed.id), runs.latest(conn, failed.conversation_id)
    again = inbox.Event(f"retry:{failed.id}", cause.user_id, cause.text, ts=cause.ts, data=cause.data)
    if inbox.is_known(conn, again):
        return _("This was already tried again.")
    if cause.text == DELETED:
        return _("The question was deleted, so there is nothing to try again.")
    if cause.kind == "message":
        again = replace(again, kind="message")
    elif last and last.id != failed.id:
        return _("The thread has gone on since then. Ask me here for what you still need.")
    reason = lifecycle.retry_reason(failed.id)
    if inbox.record(conn, again, failed.channel, "pending", failed.conversation_id, reason=reason):
        wake(conn, failed.conversation_id)
    return None
