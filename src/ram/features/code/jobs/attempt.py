"""Makes one attempt at a job. Every attempt ends with an outcome, even after an error."""

import asyncio
from collections.abc import Awaitable, Callable

from ram.agent.tools import ToolError
from ram.config import ConfigError
from ram.features.code.jobs.outcome import JobOutcome, conclude
from ram.features.code.jobs.progress import JobProgress
from ram.features.code.jobs.queries import Job
from ram.features.code.jobs.workspace import JobWorkspace
from ram.features.code.projects.storage import ProjectStorage
from ram.i18n import N_, _, set_language
from ram.logs import log
from ram.store import conversations

Handler = Callable[[JobWorkspace, JobProgress], Awaitable[JobOutcome]]  # This does one kind of job.

MAX_ATTEMPTS = 3
INTERRUPTED = {
    "code": N_("Ram restarted while this was being coded, and I did not start it again. Ask me to go on."),
    "publish": N_("Ram restarted several times while publishing this. Ask me to publish it again."),
}


async def attempt(storage: ProjectStorage, job: Job, stopping: asyncio.Event, handler: Handler) -> None:
    """Runs the job and reports its end. A `job.status` of "running" means that its previous node died."""
    set_language(await storage.host.db.read(conversations.language_of, job.conversation_id))
    progress = JobProgress(storage.host, job)
    # Publishing and checking are safe to repeat after a crash, but a CLI's work is not.
    repeatable = job.kind == "publish" or job.request.get("checkpoint") or not job.request["task"]
    begin = job.status == "queued" or (job.status == "running" and bool(repeatable))
    begin = begin and job.attempts <= MAX_ATTEMPTS
    async with storage.copy_lock(job.conversation_id):
        if begin:
            outcome = await _work_until_stopped(stopping, handler, JobWorkspace(storage, job), progress)
        elif job.status == "stopping":
            outcome = JobOutcome("stopped", "")
        else:
            outcome = JobOutcome("interrupted", _(INTERRUPTED[job.kind]))
        if job.kind == "code" and not outcome.head and (begin or job.attempts > 1):
            await _keep_partial_work(JobWorkspace(storage, job), outcome)
    await storage.host.db.write(conclude, job, outcome, progress.duration if begin else "")


async def _work_until_stopped(
    stopping: asyncio.Event, handler: Handler, workspace: JobWorkspace, progress: JobProgress
) -> JobOutcome:
    work = asyncio.create_task(_work(handler, workspace, progress))
    stopped, showing = asyncio.create_task(stopping.wait()), asyncio.create_task(progress.show())
    try:
        await asyncio.wait([work, stopped], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in (work, stopped, showing):
            task.cancel()
        await asyncio.gather(work, stopped, showing, return_exceptions=True)
    return JobOutcome("stopped", "") if work.cancelled() else work.result()


async def _work(handler: Handler, workspace: JobWorkspace, progress: JobProgress) -> JobOutcome:
    job = workspace.job
    try:
        if not workspace.project.is_allowed(workspace.config):
            raise ToolError(_("The project is no longer under `project_roots`. An admin can put it back."))
        return await handler(workspace, progress)
    except (ToolError, ConfigError) as error:
        reason = error.for_people if isinstance(error, ToolError) else str(error)
    except Exception as error:
        log.exception("job failed", job=job.id, run=job.run_id)
        reason = _(
            "{kind}: {error}. An admin finds more in the log, under job {id}.",
            kind=type(error).__name__,
            error=error,
            id=job.id,
        )
    if job.kind == "code":
        return JobOutcome("failed", _("Coding failed. {reason}", reason=reason))
    return JobOutcome("failed", _("Publishing failed. {reason}", reason=reason))


async def _keep_partial_work(workspace: JobWorkspace, outcome: JobOutcome) -> None:
    """Keeps and shows the changes that the CLI made before the job was stopped or failed."""
    try:
        if await workspace.load() and workspace.clone.is_current(workspace.copy):
            await workspace.collect()
            if workspace.copy.work:
                await outcome.add_changes(workspace)
    except (ToolError, OSError) as error:
        log.warning("changes not collected", job=workspace.job.id, reason=error)
