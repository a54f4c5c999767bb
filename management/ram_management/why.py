"""Answers "Why didn't it answer?" for a link to a Slack message."""

import re

from ram.agent.excerpts import DELETED
from ram.i18n import N_, _
from ram.store.reports.messages import Delivery, Event
from ram.store.reports.outcomes import MessageOutcome
from ram.store.reports.summaries import RunSummary
from ram_management.health import NOT_RUNNING, Status

EXAMPLE = "https://example.slack.com/archives/C012AB3CD/p1700000000123456"
LINK = re.compile(r"/archives/(\w+)/p(\d{9,11})(\d{6})\b", re.ASCII | re.IGNORECASE)
NO_RECORD = N_(
    "Ram has no record of this message. It acts only on what is addressed to it, so check that the"
    " message mentions Ram (or is a DM) and that Ram is a member of the channel. If both hold, then Ram"
    " was not connected at the time, or retention has deleted the conversation."
)
AWAITED = {
    "approval": N_("an approval"),
    "private approval": N_("the asker's consent to send its request to the admins"),
    "question": N_("the answer to its question"),
}
UNDELIVERED = {
    "file": N_("the file `{name}`"),
    "ask": N_("its question"),
    "dm": N_("a direct message about it"),
    "message": N_("its message to another place"),
}


class Explanation(MessageOutcome):
    verdict: str


def parse_link(link: str) -> tuple[str, str] | None:
    """The message's channel and `ts`."""
    found = LINK.search(link)
    return (found[1].upper(), f"{found[2]}.{found[3]}") if found else None


def explain(traced: MessageOutcome, status: Status) -> Explanation:
    if not traced.event:
        verdict = _joined(status.problem, _(NO_RECORD))
    elif status.ok or not _is_unfinished(traced):
        verdict = _verdict(traced, traced.event)
    elif status.problem == _(NOT_RUNNING):
        verdict = _("Ram is not running; it resumes at start. Start it with `ram serve`.")
    else:  # For example, the disk is full or Slack is unreachable.
        verdict = _joined(status.problem, _("Ram has the message, and goes on with it once that is mended."))
    return Explanation(verdict=verdict, **dict(traced))


def _joined(*sentences: str) -> str:
    """Join sentences with a space, which Chinese does not have."""
    return " ".join(filter(None, sentences)).replace("。 ", "。")


def _is_unfinished(traced: MessageOutcome) -> bool:
    parts = [post.status for post in traced.deliveries]
    parts += [traced.event.decision if traced.event else "", traced.run.status if traced.run else ""]
    return bool(traced.open_job or {"pending", "running", "waiting"}.intersection(parts))


def _verdict(traced: MessageOutcome, event: Event) -> str:
    if event.decision == "refused":
        return _("Ram refused the message: {reason}", reason=event.reason)
    if event.decision == "pending":
        return _joined(_("Ram has the message."), _queued(traced))
    if event.decision == "stopped":
        return _("The message got no run: {reason}.", reason=event.reason or _("it was withdrawn"))
    if event.decision == "command" or not traced.run:
        outcome = _("Ram took the message as a command, which needs no run.")
    elif event.decision == "answered":
        outcome = _joined(
            _("Ram took the message as the answer to its question."), _outcome(traced, traced.run)
        )
    elif event.decision == "merged":
        outcome = _joined(
            _("Ram read it together with an earlier message in the thread."), _outcome(traced, traced.run)
        )
    else:
        outcome = _outcome(traced, traced.run)
    return _joined(outcome, *_delivery_problems(traced.deliveries))


def _queued(traced: MessageOutcome) -> str:
    if traced.run and traced.open_ask:
        return _(
            "It waits behind run {id}, which needs {what} in the thread.",
            id=traced.run.id,
            what=_(AWAITED[traced.open_ask]),
        )
    if traced.run and traced.run.retry_at:
        return _("It waits behind run {id}, whose model is not responding.", id=traced.run.id)
    if traced.run:
        return _("It waits for run {id}, which is at work in the same thread.", id=traced.run.id)
    return (
        _("It waits until Slack takes an earlier reply.")
        if traced.deliveries
        else _("Its run is about to begin.")
    )


def _outcome(traced: MessageOutcome, run: RunSummary) -> str:
    answers = [post for post in traced.deliveries if post.kind == "answer"]
    match run.status:
        case "running" | "waiting" if traced.open_ask:
            return _(
                "Ram waits for someone in the thread: it needs {what}.", what=_(AWAITED[traced.open_ask])
            )
        case "running" | "waiting" if run.retry_at:
            return _("The model is not responding. Ram keeps trying, and will answer in the thread.")
        case "running" | "waiting" if not run.model:
            return _("The run waits for a free slot, or is still reading the thread and its files.")
        case "running" | "waiting":
            return _("Ram is still working on it.")
        case _ if run.question == DELETED and not answers:
            return _("The question was deleted, so Ram ended the run and posted nothing.")
        case "failed":
            return _("The run failed: {error}", error=run.error)
        case "stopped":
            return _("The run was stopped before it had an answer.")
        case _ if traced.open_job == "queued":
            return _("Ram ordered a job, which is queued. It reports in the thread when it ends.")
        case _ if traced.open_job:
            return _("Ram ordered a job, which is running. It reports in the thread when it ends.")
    if not answers:  # A watch that stays silent has its reason as its answer.
        return _joined(_("The run ended without an answer to post."), run.answer)
    if answers[-1].text == DELETED:
        return _("Ram answered, and someone deleted the answer in Slack.")
    return (
        _("Ram answered, and Slack took the answer.")
        if answers[-1].delivered_at
        else _("The answer is ready.")
    )


def _delivery_problems(posts: list[Delivery]) -> list[str]:
    def name(post: Delivery) -> str:
        return _(UNDELIVERED.get(post.kind, N_("the reply")), name=post.text)

    failed = [
        _("Slack did not take {what}: {error}", what=name(post), error=post.error)
        for post in posts
        if post.status == "failed"
    ]
    late = [
        _("Ram is still trying to deliver {what}.", what=name(post))
        for post in posts
        if post.status == "pending"
    ]
    return [*dict.fromkeys(failed + late)]
