"""Records how a job ended, and tells its thread."""

import asyncio
from dataclasses import dataclass

from ram.agent.triggers import AutomationTrigger, JobResult, JobTrigger, PlannedCall
from ram.agent.truncation import truncate_middle
from ram.features.code.jobs import queries as jobs
from ram.features.code.jobs.progress import fenced, labelled, one_line, paragraphs, progress_key
from ram.features.code.jobs.queries import Ending, Job, Kind
from ram.features.code.jobs.submitter import LATEST, OFFER_TO_PUBLISH
from ram.features.code.jobs.verdict import SHOWN
from ram.features.code.jobs.workspace import JobWorkspace
from ram.features.code.secret_scan import masked
from ram.i18n import N_, _, english, join
from ram.secrets import clean
from ram.store import inbox, outbox, state
from ram.store.database import Connection

MAX_DIFF = 2 << 20
MAX_LISTED = 15
INLINE_DIFF, INLINE_REPORT = 2500, 3000  # This many bytes fit into an offer, beside its other parts.
ENDINGS: dict[tuple[Kind, Ending], str] = {
    ("code", "done"): N_("Coding finished"),
    ("code", "failed"): N_("Coding failed"),
    ("code", "stopped"): N_("Coding was stopped"),
    ("code", "interrupted"): N_("Coding was interrupted"),
    ("publish", "done"): N_("Publishing finished"),
    ("publish", "failed"): N_("Publishing failed"),
    ("publish", "stopped"): N_("Publishing was stopped"),
    ("publish", "interrupted"): N_("Publishing was interrupted"),
}


@dataclass
class JobOutcome:
    status: Ending
    report: str
    changed: bool = False  # There is unpublished work.
    diff: bytes = b""
    head: str = ""
    number: int = 0
    url: str = ""
    verified: str = ""
    verdict: str = ""  # This says what the checks found.

    async def add_changes(self, workspace: JobWorkspace) -> None:
        copy, mirror = workspace.copy, workspace.mirror
        self.head, self.number, self.url, self.changed = copy.head, copy.number, copy.url, bool(copy.work)
        if not copy.work:
            self.report = paragraphs(self.report, _("No files were changed."))
            return
        counts = (await mirror.diff(copy.tip, copy.work, "--numstat")).decode(errors="replace").splitlines()
        listed = [_file_line(*line.split("\t", 2)) for line in counts[:MAX_LISTED]]
        if len(counts) > MAX_LISTED:
            listed.append(_("- and {count:,} more", count=len(counts) - MAX_LISTED))
        self.report = paragraphs(self.report, join("\n", [_("**Unpublished changes**"), *listed]))
        patch = await mirror.diff(copy.tip, copy.work, "--patch")
        self.diff = await asyncio.to_thread(_masked_diff, patch)


def _file_line(added: str, removed: str, path: str) -> str:
    size = _("(binary)") if added == "-" else f"+{added} −{removed}"
    return join(" ", [f"- `{one_line(path, 200)}`", size])


def _masked_diff(patch: bytes) -> bytes:
    text = masked(patch[:MAX_DIFF].decode(errors="surrogateescape"))
    return text.encode(errors="surrogateescape") + b"\n[The diff is cut at 2 MB.]\n" * (len(patch) > MAX_DIFF)


def conclude(conn: Connection, job: Job, outcome: JobOutcome, duration: str) -> None:
    """Ends the job and queues its report in one transaction, so the thread is told exactly once."""
    thread, shown = job.conversation_id, paragraphs(outcome.report, outcome.verdict)
    ending, report = ENDINGS[job.kind, outcome.status], english(shown).strip()  # The model reads these.
    if not jobs.finish(conn, job, outcome.status, report):
        return
    latest = clean(f"{ending}. {truncate_middle(report, 1500)}")
    state.put(conn, state.conversation(thread), LATEST, latest)
    # A deleted question gets no new post, unless its work has been published already.
    silent = jobs.is_withdrawn(conn, job) and (job.kind, outcome.status) != ("publish", "done")
    # Work that was approved and went well needs no attention, so it only edits the progress message.
    routine = job.kind == "publish" or (job.request.get("pull") and outcome.verified != "failed")
    quiet = routine and outcome.status == "done"
    if not silent or _has_progress_message(conn, job):
        text = truncate_middle(shown.strip(), INLINE_REPORT) if quiet else _status_line(ending, duration)
        outbox.show_progress(conn, thread, progress_key(job), labelled(job.request, text), done=True)
    if silent:
        return
    trigger = _next_run(conn, job, outcome)
    if not quiet:
        _show_result(conn, job, outcome, in_offer=bool(trigger and trigger.calls == OFFER_TO_PUBLISH))
    if trigger:
        text = f"{ending}.\n\n{report}"
        inbox.submit(conn, thread, inbox.Event.of(trigger, f"job:{job.id}", job.user_id, text))


def _status_line(ending: str, duration: str) -> str:
    if duration:
        return _("{ending} after {duration}.", ending=_(ending), duration=duration)
    return _("{ending}.", ending=_(ending))


def _show_result(conn: Connection, job: Job, outcome: JobOutcome, *, in_offer: bool) -> None:
    """Puts the result into one message. Only a long report or diff gets a message of its own."""
    thread, report, diff = job.conversation_id, outcome.report.strip(), _inline(outcome.diff)
    if in_offer:
        fits = len(report.encode(errors="replace")) <= INLINE_REPORT
        state.put(conn, state.conversation(thread), SHOWN, [outcome.head, clean(report) * fits, diff])
        text = "" if fits else report
    else:
        text = paragraphs(report, outcome.verdict, diff and fenced(diff))
    if text:
        outbox.say(conn, thread, text, job.run_id)
    if outcome.diff and not diff:
        outbox.upload(conn, thread, "changes.diff", outcome.diff, job.run_id)


def _inline(diff: bytes) -> str:
    """The diff as text, or nothing if a message cannot show it exactly."""
    text = diff.decode(errors="surrogateescape") if len(diff) <= INLINE_DIFF else ""
    return text.removesuffix("\n") if all(c.isprintable() or c in "\n\t" for c in text) else ""


def _has_progress_message(conn: Connection, job: Job) -> bool:
    thread, key = job.conversation_id, progress_key(job)
    unsent = any(message.data.get("key") == key for message in outbox.pending(conn, thread))
    return unsent or bool(outbox.posts_about(conn, thread, "progress", key))


def _next_run(conn: Connection, job: Job, outcome: JobOutcome) -> JobTrigger | None:
    """The trigger of the run that follows the job: its `then` tool, or else the offer to publish."""
    if then := job.request["then"]:
        result = JobResult.model_validate(vars(outcome) | {"id": job.id, "kind": job.kind})
        return JobTrigger(untrusted=True, calls=(PlannedCall(name=then),), job=result)
    ready = job.kind == "code" and outcome.status == "done" and outcome.changed
    if ready and job.request["project"]["remote"] and not jobs.unfinished(conn, job.conversation_id):
        unattended = isinstance(inbox.cause_of(conn, job.run_id).trigger, AutomationTrigger)
        return JobTrigger(untrusted=True, calls=OFFER_TO_PUBLISH, yields=True, unattended=unattended)
    return None
