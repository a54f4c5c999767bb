"""The publishing job: checks the work, pushes it, and opens or updates the draft. It is safe to repeat."""

from ram.agent.tools import ToolError
from ram.features.code.forges import Draft, Forge
from ram.features.code.forges.forge import retry_while_unavailable
from ram.features.code.forges.registry import any_host
from ram.features.code.jobs import verification
from ram.features.code.jobs.outcome import JobOutcome
from ram.features.code.jobs.progress import JobProgress, paragraphs
from ram.features.code.jobs.submitter import CONFLICT
from ram.features.code.jobs.verdict import Verdict, stored_verdict
from ram.features.code.jobs.workspace import JobWorkspace
from ram.features.code.projects.copies import DRAFTS
from ram.i18n import _, english
from ram.store import state


async def publish(workspace: JobWorkspace, progress: JobProgress) -> JobOutcome:
    progress.heading(_("Publishing to **{name}**…", name=workspace.project.name))
    await _take_approved_work(workspace)
    verdict = await _check(workspace, progress)
    copy, forge = workspace.copy, workspace.mirror.forge
    step = await progress.begin("push", copy.branch, {"branch": copy.branch, "commit": copy.head})
    await retry_while_unavailable(lambda: workspace.mirror.push(copy.head, copy.branch))
    await progress.end(step, f"Pushed {copy.head}.", failed=False)
    if forge:
        report = await retry_while_unavailable(lambda: _draft(workspace, forge, english(verdict.text)))
    else:
        report = _(
            "I pushed the branch `{branch}`. Open the pull request yourself: Ram has no {host} token"
            " for this remote.",
            branch=copy.branch,
            host=any_host(),
        )
    await workspace.mark_pushed()
    await workspace.save()
    if workspace.job.request.get("pull"):  # A review round has no approval card to show its summary.
        report = paragraphs(report, *copy.summaries[-1:])
    outcome = JobOutcome("done", report, head=copy.head, number=copy.number, url=copy.url)
    outcome.verified, outcome.verdict = verdict.verified, verdict.text
    return outcome


async def _take_approved_work(workspace: JobWorkspace) -> None:
    job, clone = workspace.job, workspace.clone
    await workspace.load()
    # An earlier attempt may have moved the work onto new commits, and no other job can have run since.
    if job.attempts == 1 and workspace.copy.head != job.request["head"]:
        raise ToolError(_("The changes are no longer the ones that were approved. Ask me to publish again."))
    if (work := workspace.copy.work) and not await workspace.mirror.commit(work):
        await workspace.mirror.fetch(
            workspace.copy.branch
        )  # The machine that has the work may have pushed it.
    if work and not await workspace.mirror.commit(work):
        raise ToolError(_("The changes are on a machine that is not running. Ask me to make them again."))
    await clone.tidy()
    clone.state.tidy = verification.PUT_ASIDE  # Changes that were not collected were not shown or approved.
    await workspace.follow()
    workspace.require_pull()
    if workspace.copy.conflicted:
        raise ToolError(_(CONFLICT))
    if not workspace.copy.work and not workspace.copy.pushed:
        raise ToolError(_("`{base}` has these changes already.", base=workspace.copy.base))


async def _check(workspace: JobWorkspace, progress: JobProgress) -> Verdict:
    """Scans the work again, and tests it if it has changed. A review round must pass the tests."""
    job, verdict = workspace.job, await verification.scan(workspace)
    if refusal := verification.refusal(verdict, job.request.get("lock_files", [])):
        raise ToolError(_("Nothing was pushed. {reason}", reason=refusal))
    earlier = await workspace.host.db.read(stored_verdict, job.conversation_id)
    if earlier and earlier.basis == verdict.basis:
        return earlier
    if await verification.verify(workspace, progress, verdict) and job.request.get("pull"):
        raise ToolError(_("Nothing was pushed. {reason}", reason=verdict.text))
    return verdict


async def _draft(workspace: JobWorkspace, forge: Forge, verdict: str) -> str:
    copy = workspace.copy
    body = workspace.host.prompts.render("code_draft", verdict=verdict, summary="\n\n".join(copy.summaries))
    draft = Draft(copy.branch, copy.base, copy.title, body, copy.item, workspace.job.request["labels"])
    if copy.number:
        await forge.update_pull(copy.number, draft)
        report = _("I updated pull request {number}: {url}", number=copy.number, url=copy.url)
    else:
        pull = await forge.open_draft(draft)
        copy.number, copy.url = pull.number, pull.url
        report = _("I opened draft pull request {number}: {url}", number=copy.number, url=copy.url)
    await workspace.host.db.write(
        state.put, DRAFTS, copy.url, {"summaries": copy.summaries, "item": copy.item}
    )
    return report
