"""The `publish` tool. It offers work that has been checked, and asks before anything leaves the machine."""

from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.features.code.forges.text import page
from ram.features.code.jobs import queries as jobs
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.jobs.verdict import SHOWN, Verdict, basis_of, stored_verdict
from ram.features.code.projects.storage import ProjectStorage
from ram.i18n import N_, _
from ram.store import state

FOLLOWING = N_(
    "I will then follow its checks and reviews, and push up to {rounds} rounds of fixes without"
    " asking. Say `stop` to end that."
)


def publish_tool(storage: ProjectStorage, submitter: JobSubmitter) -> Tool:
    @tool(repeatable=True)
    async def publish(ctx: Context) -> Result:
        """Ask to publish this thread's changes as a draft pull request."""
        try:
            await _ask_and_publish(storage, submitter, ctx)
        except ToolError as error:
            return Result(_("Nothing was published. {error}", error=error.for_people), final=True)
        return Result("", final=True)  # The job posts its own result.

    return publish


async def _ask_and_publish(storage: ProjectStorage, submitter: JobSubmitter, ctx: Context) -> None:
    db, thread = storage.host.db, ctx.run.place.conversation_id
    if any(job.step_id != ctx.step_id for job in await db.read(jobs.unfinished, thread)):
        raise ToolError(_("A job is still at work in this thread. I will report when it has ended."))
    project, copy = await submitter.publishable(ctx)
    forge, verdict = storage.mirror(project).forge, await db.read(stored_verdict, thread)
    if copy.number:
        question = _("Publish these changes to pull request {number}?", number=copy.number)
    elif forge:
        question = _("Publish these changes as a draft pull request?")
    else:
        question = _("Publish these changes as a branch?")
    commit = _("(commit {commit})", commit=copy.head[:10])
    detail = f"{copy.title}\n{project.name}: {copy.branch} → {copy.base} {commit}"
    # An open card from an older release has no verdict, and must keep its text. Publishing checks its work.
    if not verdict and any(asked.step_id == ctx.step_id for asked in await ctx.approvals()):
        verdict, rounds = Verdict([]), 0
    elif copy.work and not (
        verdict and verdict.basis == basis_of(copy.head, project.settings(storage.config))
    ):
        await submitter.start_checking(ctx)  # That job ends with the offer.
        return
    elif verdict and verdict.refusal and copy.work:
        raise ToolError(verdict.refusal)
    else:
        verdict, rounds = verdict or Verdict([]), storage.config.coding.max_rounds if forge else 0
        head, report, diff = await db.read(state.get, state.conversation(thread), SHOWN) or ("", "", "")
        is_current = head == copy.head
        promise = _(FOLLOWING, rounds=rounds) if rounds else ""
        question = page(report * is_current, verdict.text, f"**{question}** {promise}".strip())
        locks = "".join("\n" + _("Lock file: {path}", path=path) for path in verdict.lock_files)
        detail = page(detail + locks, diff * is_current)
    try:
        await ctx.approve(question, detail, by="asker")
    except ToolError:
        raise ToolError(
            _("The changes stay in this thread's copy until you ask me to publish them.")
        ) from None
    await submitter.start_publishing(ctx, head=copy.head, lock_files=verdict.lock_files, follow=rounds)
