"""Text for people about stored rows. The store holds facts, and the wording is kept here."""

from ram.i18n import N_

RESTORE_REASON = N_("Ram was restored from a backup")
RESTORE_NOTICE = N_(
    "I was restored from a backup, and have dropped what was open here. If you still need it, ask again."
)
JOB_FAILURES = {"code": "Coding failed. ", "publish": "Publishing failed. "}  # by the kind of job

# The labels of `ram.store.asks.Decision`.
APPROVAL_LABELS = {
    "approve": N_("Approve"),
    "approve_for_thread": N_("Approve for this thread"),
    "approve_always": N_("Always allow"),
    "deny": N_("Deny"),
    "withdraw": N_("Withdraw"),
    "send_to_admins": N_("Send to admins"),
}
_DECISIONS = {
    "pending": "waits for its turn",
    "merged": "joined the run at work",
    "answered": "answers Ram's question",
    "command": "command",
    "stopped": "withdrawn",
}


def event_note(decision: str, reason: str, *, is_retry: bool) -> str:
    """Say what Ram did with an event. The note is empty if the event simply started a run."""
    if note := _DECISIONS.get(decision):
        return f"{note}: {reason}" if reason else note
    return "tried again" if is_retry else ""


def not_found(what: str) -> str:
    return f"There is no {what}. Check the id; retention may also have deleted it."
