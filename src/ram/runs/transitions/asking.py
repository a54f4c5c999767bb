"""The rules for questions and approvals: when one is shown, who may answer it, and when it closes."""

from collections.abc import Sequence
from dataclasses import asdict

from ram import clock
from ram.i18n import N_, _
from ram.secrets import clean, clean_json
from ram.store import asks, inbox, outbox, runs, trace
from ram.store.asks import Ask, AskStatus, Decision, StoredAsk
from ram.store.database import Connection
from ram.store.runs import StoredRun
from ram.store.wakes import wake

CLOCK_MARGIN = 10  # Slack's clock and this machine's may differ by this many seconds.
QUEUED = "waiting for the answer to an earlier question"
QUEUED_NOTICE = N_(
    "I am waiting for a decision above, and will read this after it. Say `withdraw` or `stop` to drop it."
)
ASKER_OR_ADMIN = N_("Only the person who asked, or an admin, can answer this.")
TYPED_DECISIONS = {
    **dict.fromkeys(("approve", "批准", "同意"), Decision.APPROVE),
    **dict.fromkeys(("approve for this thread", "本消息列内都批准"), Decision.APPROVE_FOR_THREAD),
    **dict.fromkeys(("always allow", "始终允许"), Decision.APPROVE_ALWAYS),
    **dict.fromkeys(("deny", "拒绝"), Decision.DENY),
    **dict.fromkeys(("withdraw", "cancel", "撤回", "取消"), Decision.WITHDRAW),
    **dict.fromkeys(("send", "send to admins", "发送", "发给管理员"), Decision.FORWARD),
}


def find_or_open(
    conn: Connection, conversation_id: int, run_id: int, step_id: int, new: Ask, timeout: float
) -> StoredAsk:
    """The ask that decides this request: a grant for the thread, an earlier copy of it, or a new one."""
    new = Ask(**clean_json(asdict(new)))
    earlier = reversed(asks.all_in(conn, conversation_id))
    if not (ask := next((old for old in earlier if _decides(old, new, run_id, step_id)), None)):
        ask = asks.add(conn, conversation_id, run_id, step_id, new, timeout)
        _show(conn, "ask", ask)
    if ask.status == "open":
        # The step is marked in the same transaction, so that after a crash it does not look started.
        trace.set_tool_call(conn, step_id, "waiting")
    return ask


def holds_for_thread(ask: StoredAsk) -> bool:
    return ask.answer == Decision.APPROVE_FOR_THREAD or (
        ask.answer == Decision.APPROVE and Decision.APPROVE_FOR_THREAD not in ask.options
    )


def _decides(old: StoredAsk, new: Ask, run_id: int, step_id: int) -> bool:
    # Calls of one run that need the same grant share one card, unless it was approved for a single use.
    shared = old.run_id == run_id and old.answer not in (Decision.APPROVE, Decision.APPROVE_ALWAYS)
    if new.grant and old.grant == new.grant and (holds_for_thread(old) or shared):
        return True
    # With a grant, the detail is the whole request. The title gives a reason, which may change in the wait.
    is_same = old.detail == new.detail and (old.title == new.title or bool(old.grant and new.grant))
    return old.tool_call_id == step_id and is_same


def refusal(conn: Connection, ask: StoredAsk, reply: str, user_id: str, is_admin: bool) -> str | None:
    """Why this person may not give this reply, or None if they may."""
    if ask.asker_only:
        return None if ask.asker == user_id else _("Only the person who asked can answer this.")
    if ask.asker:
        return None if is_admin or ask.asker == user_id else _(ASKER_OR_ADMIN)
    is_own = runs.get(conn, ask.run_id).user_id == user_id
    if ask.kind == "approval" and reply == Decision.FORWARD:
        return None if is_own else _("Only the person who asked can send this to the admins.")
    if ask.kind == "approval" and reply == Decision.WITHDRAW:
        return None if is_own or is_admin else _("Only the person who asked, or an admin, can withdraw this.")
    if is_admin:
        return None
    if is_own:
        return _("Only an admin can answer this. Say `withdraw` to take the request back.")
    return _("Only an admin can answer this.")


def may_reply_with(ask: StoredAsk, user_id: str, reply: str) -> bool:
    """If an ask has options, only the asker may answer in other words.

    An admin's other words are a request of their own, which must not run with the asker's rights.
    """
    return ask.kind == "approval" or user_id == ask.asker or not ask.options or reply in ask.options


def parse_reply(ask: StoredAsk, text: str, ts: str) -> str | None:
    """What a typed reply means. Any text answers a question, but only a clear word decides an approval."""
    if float(ts) < clock.from_local(ask.created_at) - CLOCK_MARGIN:
        return None  # The message was written before the question, and delivered late.
    word = text.strip(" .!。！").casefold()
    if ask.kind == "approval":
        decision = TYPED_DECISIONS.get(word)
        # Every approval can be withdrawn, also one without that button.
        return decision.value if decision and decision in (*ask.options, Decision.WITHDRAW) else None
    named = next((option for option in ask.options if option.casefold() == word), None)
    return named or text or "(see the next message)"


def answer(conn: Connection, ask: StoredAsk, text: str, user_id: str) -> bool:
    """Store the answer. Returns False if the ask was closed already, or has expired."""
    wake(conn, ask.conversation_id)
    if clock.now() >= ask.expires_at:
        return False
    if ask.kind == "approval" and text == Decision.FORWARD:
        if forwarded := asks.mark_forwarded(conn, ask.id, user_id):
            _show(conn, "ask_forwarded", forwarded)
        return forwarded is not None
    status: AskStatus = "withdrawn" if ask.kind == "approval" and text == Decision.WITHDRAW else "answered"
    return _close(conn, ask.id, status, answer=clean(text), answered_by=user_id)


def withdraw_all(conn: Connection, conversation_id: int) -> None:
    for ask in asks.open_in(conn, conversation_id):
        _close(conn, ask.id, "withdrawn")


def review(conn: Connection, run: StoredRun, queued: Sequence[inbox.StoredEvent]) -> float | None:
    """Close the run's asks that are done, expired or superseded. Returns when the next open one expires."""
    expiries = []
    for ask in asks.open_in(conn, run.conversation_id):
        if ask.dialog and ask.answer:
            _close(conn, ask.id, "answered")
        elif ask.expires_at <= clock.now():
            _close(conn, ask.id, "expired")
        elif queued and inbox.cause_of(conn, run.id).trigger.yields:
            _close(conn, ask.id, "withdrawn")
        else:
            expiries.append(ask.expires_at)
    untold = [event for event in queued if event.kind == "message" and not event.reason]
    if expiries and untold:
        for event in untold:
            inbox.decide(conn, event.id, "pending", reason=QUEUED)
        outbox.add(conn, run.conversation_id, "notice", _(QUEUED_NOTICE))
    return min(expiries, default=None)


def _close(conn: Connection, ask_id: int, status: AskStatus, **columns: str) -> bool:
    if closed := asks.close(conn, ask_id, status, **columns):
        _show(conn, "ask_closed", closed)
    return closed is not None


def _show(conn: Connection, kind: outbox.Kind, ask: StoredAsk) -> None:
    card = outbox.OutgoingData(key=str(ask.id), type=ask.kind, detail=ask.detail, options=ask.options)
    card |= {"asker": ask.asker, "status": ask.status, "answer": ask.answer, "answered_by": ask.answered_by}
    if ask.asker_only:
        card["asker_only"] = True
    if ask.dialog:
        card["dialog"] = ask.dialog
    outbox.add(conn, ask.conversation_id, kind, ask.title, ask.run_id, **card)
