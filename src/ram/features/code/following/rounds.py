"""The steps of a round: code, publish, reply. Each is a tool call that can run again after a crash."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from ram.agent.messages import Json
from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.agent.triggers import JobResult, JobTrigger
from ram.features.code.following import queries as drafts
from ram.features.code.following.follower import forge_of, give_up
from ram.features.code.following.queries import FollowedDraft
from ram.features.code.following.routing import replaced
from ram.features.code.forges.forge import retry_while_unavailable
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.projects.storage import ProjectStorage
from ram.i18n import N_, _

Guard = Callable[[Context], Awaitable[object]]  # This raises ToolError if a round must not be published.

ROUND_TOOLS = "draft_round", "draft_continue"
NOT_DONE = {
    "failed": N_("{work} failed; its report is above."),
    "stopped": N_("{work} was stopped; its report is above."),
    "interrupted": N_("{work} was interrupted; its report is above."),
}


def round_tools(storage: ProjectStorage, submitter: JobSubmitter, guard: Guard | None = None) -> list[Tool]:
    """Only Ram calls these. A model never gets them."""

    async def perform(ctx: Context, step: Callable[["Round"], Awaitable[None]]) -> Result:
        for draft in await storage.host.db.read(drafts.in_thread, ctx.run.place.conversation_id):
            if draft.stage != "working":
                continue
            round = Round(storage, submitter, ctx, draft, guard)
            try:
                await retry_while_unavailable(partial(step, round))
            except ToolError as error:
                await storage.host.db.write(give_up, draft, error.for_people)
        return Result("", final=True)

    @tool(repeatable=True)
    async def draft_round(ctx: Context) -> Result:
        """Have the coding agent work on the draft's feedback."""
        return await perform(ctx, Round.begin)

    @tool(repeatable=True)
    async def draft_continue(ctx: Context) -> Result:
        """Go on from a job that has ended."""
        return await perform(ctx, Round.after_job)

    return [draft_round, draft_continue]


@dataclass(frozen=True)
class Round:
    """The work of one tool call on one draft."""

    storage: ProjectStorage
    submitter: JobSubmitter
    ctx: Context
    draft: FollowedDraft
    guard: Guard | None

    async def begin(self) -> None:
        title = f"Address {self.draft.note}"
        await self.submitter.start_coding(self.ctx, self.ctx.run.question, title=title, **self._job_options)

    async def after_job(self) -> None:
        job = finished_job(self.ctx)
        if job.kind == "publish":
            await self._finish("code_revised", [replaced(self.draft.head)], commit=job.head)
        elif job.changed:
            await self._publish(job)
        else:
            await self._unchanged()

    @property
    def _job_options(self) -> Json:
        draft = self.draft
        label = _(
            "Review round {round} of {rounds}, for {cause}",
            round=draft.rounds,
            rounds=draft.max_rounds,
            cause=_(draft.note),
        )
        return {"then": "draft_continue", "pull": draft.number, "label": label}

    async def _publish(self, job: JobResult) -> None:
        if job.verified == "failed":
            raise ToolError(
                _("The project's verify command fails on the round's work, so I did not push it.")
            )
        if self.guard:
            await self.guard(self.ctx)
        if (await forge_of(self.storage, self.draft).pull(self.draft.number)).state == "open":
            await self.submitter.start_publishing(self.ctx, head=job.head, **self._job_options)
        else:  # The next poll tells the thread.
            await self.storage.host.db.write(drafts.advance, self.draft, stage="open", note="")

    async def _unchanged(self) -> None:
        forge = forge_of(self.storage, self.draft)
        pull = await forge.pull(self.draft.number)
        is_tried = f"checks:{pull.head}" in self.draft.handled
        if is_tried and any(check.state == "failed" for check in await forge.feedback.checks(pull)):
            raise ToolError(_("Checks still fail, and the coding run changed nothing."))
        await self._finish("code_unchanged", [])

    async def _finish(self, prompt: str, handles: list[str], **values: object) -> None:
        draft, host = self.draft, self.storage.host
        reply = host.prompts.render(prompt, round=draft.rounds, rounds=draft.max_rounds, **values)
        key = f"round {draft.changed_at:.3f}"  # Unlike an id, the time does not recur in a new database.
        await forge_of(self.storage, draft).feedback.reply_once(draft.number, key, reply)
        await host.db.write(drafts.advance, draft, stage="open", note="", handled=[*draft.handled, *handles])


def finished_job(ctx: Context) -> JobResult:
    """The job whose end started this run. Raises ToolError if it did not succeed."""
    trigger = ctx.run.trigger
    assert isinstance(trigger, JobTrigger) and trigger.job
    if (job := trigger.job).status != "done":
        work = _("The coding run") if job.kind == "code" else _("Publishing")
        raise ToolError(_(NOT_DONE[job.status], work=work))
    return job
