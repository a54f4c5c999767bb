"""Text for people about stored rows. The store holds facts, and the wording is kept here."""

from ram.i18n import N_, _

DAMAGED = N_("The database is damaged. Stop Ram, and restore a backup with `ram restore`.")
RESTORE_REASON = N_("Ram was restored from a backup")
RESTORE_NOTICE = N_(
    "I was restored from a backup, and have dropped what was open here. If you still need it, ask again."
)
JOB_FAILURES = {"code": N_("Coding failed. "), "publish": N_("Publishing failed. ")}  # by the kind of job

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
    "pending": N_("waits for its turn"),
    "merged": N_("joined the run at work"),
    "answered": N_("answers Ram's question"),
    "command": N_("command"),
    "stopped": N_("withdrawn"),
}
_NOT_FOUND = {
    "conversation": N_("There is no conversation {id}. Check the id; retention may also have deleted it."),
    "run": N_("There is no run {id}. Check the id; retention may also have deleted it."),
    "step": N_("This run has no step {id}. Check the id; retention may also have deleted the run."),
    "image": N_("There is no such image. Retention may have deleted it."),
    "evaluation": N_("There is no evaluation {id}. Check the id; retention may also have deleted it."),
    "replay": N_("This evaluation has no run {id}. Check the id; retention may also have deleted it."),
}


def event_note(decision: str, reason: str, *, is_retry: bool) -> str:
    """Say what Ram did with an event. The note is empty if the event simply started a run."""
    if note := _DECISIONS.get(decision):
        return _("{note}: {reason}", note=_(note), reason=reason) if reason else _(note)
    return _("tried again") if is_retry else ""


def translated(texts: dict[str, str]) -> dict[str, str]:
    return {key: _(text) for key, text in texts.items()}


def not_found(kind: str, key: int | str) -> str:
    return _(_NOT_FOUND[kind], id=key)
