"""The coding job: runs a CLI on one task, checks its work, and has it repair what fails."""

import asyncio

from ram.agent.tools import ToolError
from ram.features.code.jobs import clis, verification
from ram.features.code.jobs import queries as jobs
from ram.features.code.jobs.cli_run import attachments, run_cli
from ram.features.code.jobs.job_sandbox import set_up
from ram.features.code.jobs.outcome import JobOutcome
from ram.features.code.jobs.progress import JobProgress
from ram.features.code.jobs.workspace import JobWorkspace
from ram.i18n import _, english

KEPT_SUMMARIES = 10


async def run_coding_task(workspace: JobWorkspace, progress: JobProgress) -> JobOutcome:
    """Raises ToolError if the CLI did not finish. A job without a task only checks the work."""
    request, host = workspace.job.request, workspace.host
    progress.heading(_("Preparing a copy of **{name}**…", name=workspace.project.name))
    await _prepare(workspace)
    await set_up(workspace, progress)
    summary, repairs = request.get("checkpoint") or ("", 0)
    if request["task"] and not request.get("checkpoint"):
        summary = await _code(workspace, progress, await _task(workspace), repairs)
    most_repairs = workspace.config.coding.max_repairs if request["task"] else 0
    outcome, checked = JobOutcome("done", ""), ""
    while workspace.copy.work not in ("", checked):  # A repair that changed nothing ends the loop.
        checked = workspace.copy.work
        verdict, failure = await verification.check(workspace, progress)
        # A job with a next step is published without an offer, so nobody can approve a lock file.
        refusal = verification.refusal(verdict, [] if request["then"] else verdict.lock_files)
        outcome = JobOutcome("failed" if refusal else "done", "", verified=verdict.verified)
        outcome.verdict = refusal or verdict.text
        if (refusal or failure) and repairs < most_repairs:
            repairs += 1
            task = host.prompts.render("code_repair", problem=english(refusal) or failure)
            summary = await _code(workspace, progress, task, repairs)
    if not workspace.copy.work:
        outcome = JobOutcome("done", "")
    outcome.report = summary
    await outcome.add_changes(workspace)
    return outcome


async def _prepare(workspace: JobWorkspace) -> None:
    request = workspace.job.request
    if not await workspace.load():
        await workspace.start(request["branch"], request["pull_request"])
        return
    await workspace.follow()
    workspace.require_pull()
    # A review round publishes without asking, so it must not include earlier changes that nobody approved.
    if request.get("pull") and workspace.copy.work and not request.get("checkpoint"):
        raise ToolError(_("This thread has unpublished changes. Ask me to publish them, or to undo them."))


async def _task(workspace: JobWorkspace) -> str:
    render, parts = workspace.host.prompts.render, [workspace.job.request["task"]]
    if files := await asyncio.to_thread(attachments, workspace):
        parts.append(render("code_files", paths="\n".join(sorted(f"- {file.target}" for file in files))))
    if workspace.copy.conflicted:
        parts.append(render("code_conflict"))
    return "\n\n".join(parts)


async def _code(workspace: JobWorkspace, progress: JobProgress, task: str, repair: int) -> str:
    """Runs the CLI and collects its changes. It then saves a checkpoint, from which a restart continues."""
    job, copy, db = workspace.job, workspace.copy, workspace.host.db
    cli = await clis.load(*await clis.choose(workspace.config.coding, job.request["cli"], "responses"))
    copy.cli, copy.item = cli.name, job.request["item"] or copy.item
    await workspace.save()
    await db.write(jobs.set_checkpoint, job, None)
    most, project = workspace.config.coding.max_repairs, workspace.project.name
    if repair:
        progress.heading(
            _(
                "{title} is making repair {repair} of {most} on **{project}**…",
                title=cli.title,
                repair=repair,
                most=most,
                project=project,
            )
        )
    else:
        progress.heading(_("{title} is working on **{project}**…", title=cli.title, project=project))
    summary = await run_cli(workspace, progress, cli, task)
    earlier = copy.summaries[:-1] if repair else copy.summaries
    copy.summaries, copy.conflicted = [*earlier, english(summary)][-KEPT_SUMMARIES:], False
    await workspace.collect()
    await db.write(jobs.set_checkpoint, job, (english(summary), repair))
    return summary
