"""The tools through which triage acts. Each can run again after a crash without doing anything twice."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from pydantic import Field

from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.agent.triggers import IssueTrigger, PlannedCall
from ram.features.code.following.rounds import finished_job, round_tools
from ram.features.code.forges import text
from ram.features.code.forges.forge import retry_while_unavailable
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.secret_scan import holds_secret
from ram.features.code.triage import labels
from ram.features.code.triage import queries as triage
from ram.features.code.triage.actions import follow
from ram.features.code.triage.queries import ISSUE
from ram.features.code.triage.routing import IssueSnapshot
from ram.features.code.triage.tracker import tracker_for
from ram.i18n import _
from ram.store import inbox
from ram.store.database import Connection

SUBJECT_LIMIT = 72
Approver = Literal["admin", "asker"]
Reply = Annotated[str, Field(min_length=1, max_length=4000)]
Task = Annotated[str, Field(max_length=2500)]  # The approval card must be able to show the whole task.


def triage_tools(storage: ProjectStorage, submitter: JobSubmitter) -> list[Tool]:
    async def tracked_issue(ctx: Context) -> triage.TrackedIssue:
        repo, number, _mark = ctx.run.place.state[ISSUE]
        return await storage.host.db.read(triage.get, repo, number)

    async def perform(ctx: Context, work: Callable[["TriageStep"], Awaitable[str]]) -> Result:
        tracked = await tracked_issue(ctx)
        try:
            step = TriageStep(storage, submitter, ctx, tracked)
            return Result(await retry_while_unavailable(lambda: work(step)), final=True)
        except ToolError as error:
            if not ctx.run.trigger.calls:
                raise  # The model made the call, so it can correct it.
            # The poller finds the issue stalled, and hands it over with this reason.
            await storage.host.db.write(triage.advance, tracked, note=error.for_people)
            return Result(_("I cannot go on with this issue."), failed=True, final=True)

    @tool(repeatable=True)
    async def triage_report(
        ctx: Context, kind: labels.Kind, reply: Reply, summary: Reply, task: Task = ""
    ) -> Result:
        """Classify the issue. `reply` is posted on it in public; `summary` goes to the team in Slack.
        A ready issue needs `task`: complete instructions for a coding agent that cannot see the issue."""
        if kind in labels.READY and not task.strip():
            raise ToolError("A ready issue needs `task`. Call again with it.")
        if not reply.strip() or holds_secret(reply):
            raise ToolError("The reply is blank or holds something like a key. Write it again.")
        return await perform(ctx, lambda step: step.report(kind, reply, summary, task))

    @tool(repeatable=True)
    async def triage_fix(ctx: Context, task: Task) -> Result:
        """Have a coding agent do `task` for this issue, then open or update its draft pull request."""
        return await perform(ctx, lambda step: step.fix(task))

    @tool(repeatable=True)
    async def triage_revise(ctx: Context, notice: str) -> Result:
        """Work on feedback. Only a stored event from before `draft_round` existed calls this."""
        return await perform(ctx, lambda step: step.revise(notice))

    @tool(repeatable=True)
    async def triage_continue(ctx: Context) -> Result:
        """Go on from a job that has ended."""
        return await perform(ctx, TriageStep.after_job)

    async def still_wanted(ctx: Context) -> None:
        await TriageStep(storage, submitter, ctx, await tracked_issue(ctx)).still_wanted()

    own = [triage_report, triage_fix, triage_revise, triage_continue]
    return [*own, *round_tools(storage, submitter, still_wanted)]


class TriageStep:
    """The work of one triage tool call on one issue."""

    def __init__(
        self, storage: ProjectStorage, submitter: JobSubmitter, ctx: Context, tracked: triage.TrackedIssue
    ) -> None:
        self._submitter = submitter
        self._host = storage.host
        self._ctx = ctx
        self._tracked = tracked
        self._tracker = tracker_for(storage, tracked.repo)
        # This key allows one comment for each run, even if the model calls again after a lost reply.
        # It includes the conversation's random mark, because a new database uses the same ids again.
        self._key = f"{ctx.run.place.state[ISSUE][-1]}-{ctx.run.id}"

    async def report(self, kind: labels.Kind, reply: str, summary: str, task: str) -> str:
        tracked, tracker, asker = self._tracked, self._tracker, self._ctx.run.principal.user_id
        fixes = kind in labels.READY and tracker.rules.mode == "full" and not asker
        if asker and (tracked.pull or tracked.stage == "fixing"):
            raise ToolError("A fix is under way, so the issue is not classified again.")
        if approver := await self._approver():
            await self._ctx.approve(
                _("Label the issue `{kind}` and reply on GitHub", kind=kind), reply, by=approver
            )
        await tracker.github.feedback.reply_once(tracked.number, f"triage {self._key}", reply)
        await tracker.set_labels(tracked.number, *labels.for_kind(kind), replacing=labels.MANAGED)
        closed = await self._close_or_reopen(kind)

        def commit(conn: Connection) -> None:
            if not triage.lock(conn, tracked):
                return  # This replica stalled, and the one that took over has moved the issue on.
            stage = "fixing" if fixes else "waiting" if kind in labels.AWAITS_REPORTER else "triaged"
            triage.advance(conn, tracked, stage=stage, kind=kind, closed_by_ram=closed, note="")
            if fixes:
                call = PlannedCall(name="triage_fix", arguments={"task": task})
                trigger = IssueTrigger(untrusted=True, calls=(call,))
                order = inbox.Event.of(trigger, f"triage-fix:{self._key}", "", "Fix the issue.")
                inbox.submit(conn, self._ctx.run.place.conversation_id, order)

        await self._host.db.write(commit)
        if closed:
            done = _("[Replied]({url}) and closed the issue.", url=tracked.url)
        else:
            done = _("[Replied]({url}) and labelled the issue.", url=tracked.url)
        return f"**{kind}**: {summary}\n\n{done}"

    async def fix(self, task: str) -> str:
        """Starts the coding job. The CLI, the commit and the draft get only the approved title and task."""
        tracked, author = self._tracked, (await self.still_wanted()).author
        question = _(
            "Fix {repo}#{number} and publish a draft pull request", repo=tracked.repo, number=tracked.number
        )
        if not await self._tracker.github.feedback.can_write(author):
            await self._approve_fix(
                _("{question}. Its reporter has no write access", question=question), task, "admin"
            )
        elif approver := await self._approver():
            await self._approve_fix(question, task, approver)
        return await self._code(self._host.prompts.render("triage_fix", number=tracked.number, task=task), 0)

    async def revise(self, notice: str) -> str:
        await self._code(self._ctx.run.question, self._tracked.rounds)
        return notice

    async def after_job(self) -> str:
        job = finished_job(self._ctx)
        if job.kind == "publish":
            return await self._published(job.number, job.verified)
        if not job.changed:
            return await self._unchanged()
        await self.still_wanted()
        await self._tracker.create_labels([labels.BOT_PR])
        await self._submitter.start_publishing(
            self._ctx, head=job.head, then="triage_continue", labels=[labels.BOT_PR]
        )
        return ""  # The job posts its own result.

    @property
    def _title(self) -> str:
        """The title of the draft and its commits. It is escaped, as words like "[skip ci]" act there."""
        return text.title(f"Fix #{self._tracked.number}: {self._tracked.title}", SUBJECT_LIMIT)

    async def _code(self, task: str, rounds: int) -> str:
        tracked = self._tracked
        await self._submitter.start_coding(
            self._ctx, task, then="triage_continue", title=self._title, item=tracked.number
        )
        await self._host.db.write(triage.advance, tracked, stage="fixing", note="", rounds=rounds)
        return ""  # The job posts its own result.

    async def _approver(self) -> Approver | None:
        """Who must approve a public text. Approval is needed once the model has read the team's messages."""
        place = self._ctx.run.place
        if place.user:
            return "asker"
        return "admin" if await self._host.db.read(triage.has_team_messages, place.conversation_id) else None

    async def _approve_fix(self, question: str, task: str, by: Approver) -> None:
        try:
            await self._ctx.approve(question, f"{self._title}\n\n{task}", by=by)
        except ToolError:
            raise ToolError(_("The fix was denied, or nobody approved it in time.")) from None

    async def _published(self, pull: int, verified: str) -> str:
        tracked = self._tracked
        await self._host.db.write(triage.advance, tracked, pull=pull)
        if verified == "failed":
            raise ToolError(_("The draft is published, but the project's verify command fails on it."))
        await self.still_wanted()
        await self._tracker.set_labels(tracked.number, labels.FOR_AGENT)
        await self._tracker.set_labels(pull, labels.REVIEW_LOOP)
        url, rounds = (await self._tracker.github.pull(pull)).url, self._tracker.rules.max_review_rounds

        def commit(conn: Connection) -> None:
            follow(conn, triage.get(conn, tracked.repo, tracked.number), url, pull, rounds)

        await self._host.db.write(commit)
        return ""

    async def _unchanged(self) -> str:
        if not self._tracked.pull:
            raise ToolError(_("The coding run changed nothing."))
        await self._host.db.write(triage.advance, self._tracked, stage="review")
        return _("That led to no change. I am still watching the draft.")

    async def still_wanted(self) -> IssueSnapshot:
        """Raises ToolError if someone closed or took over the issue during an approval or a job."""
        if self._tracker.rules.mode != "full":
            raise ToolError(_("Ram fixes issues only where `mode` is `full`."))
        if not (snapshot := await self._tracker.snapshot(self._tracked)).is_open:
            raise ToolError(_("The issue is closed."))
        taken = labels.FOR_HUMAN in snapshot.labels or (snapshot.pull and snapshot.pull.state != "open")
        if taken and not self._ctx.run.principal.user_id:
            raise ToolError(_("Someone took it over while I was at work."))
        return snapshot

    async def _close_or_reopen(self, kind: labels.Kind) -> bool:
        """Returns whether the issue now stands closed by Ram. One that was reopened stays open."""
        number, tracker = self._tracked.number, self._tracker
        issue = await tracker.issue(number)
        may_close = tracker.rules.close_issues and issue.get("state_reason") != "reopened"
        if may_close and kind in labels.CLOSE_REASONS:
            if issue["state"] == "open":
                await tracker.set_state(number, "closed", labels.CLOSE_REASONS[kind])
            return True
        if self._tracked.closed_by_ram and issue["state"] == "closed":
            await tracker.set_state(number, "open", "reopened")
        return False
