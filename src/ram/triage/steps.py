"""The tools through which triage acts. Each can run again after a crash without doing anything twice."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Connection

from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.coding.orders import start_coding, start_publishing
from ram.forges import text
from ram.forges.forge import Unavailable
from ram.forges.github.checks import checks_of
from ram.forges.github.posts import login
from ram.forges.github.repository import TITLE_LIMIT
from ram.publishing.checks import holds_secret
from ram.store import inbox, triage
from ram.triage import labels
from ram.triage.actions import step
from ram.triage.desk import ISSUE, Desk

PAUSES = (1, 10, 60, 300)  # seconds between attempts while GitHub is down or throttling
Reply = Annotated[str, Field(min_length=1, max_length=4000)]
Task = Annotated[str, Field(max_length=2500)]  # an approval must be able to show all of it


def triage_tools(desk: Desk) -> list[Tool]:
    async def perform(ctx: Context, work: Callable[["Step"], Awaitable[str]]) -> Result:
        repo, number = ctx.run.place.state[ISSUE]
        case = await desk.host.db.read(triage.get, repo, number)
        try:
            return Result(await _patiently(lambda: work(Step(desk, ctx, case))), final=True)
        except ToolError as error:
            if "calls" not in ctx.run.data:
                raise  # the model made the call, and may do better
            # The watcher finds the issue stalled, and hands it over with this reason.
            await desk.host.db.write(triage.move, case, note=str(error))
            return Result("I cannot go on with this issue.", failed=True, final=True)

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
    async def triage_revise(ctx: Context) -> Result:
        """Have the coding agent work on the review's feedback."""
        return await perform(ctx, lambda step: step.code(ctx.run.question))

    @tool(repeatable=True)
    async def triage_continue(ctx: Context) -> Result:
        """Go on from a job that has ended."""
        return await perform(ctx, Step.after_job)

    return [triage_report, triage_fix, triage_revise, triage_continue]


class Step:
    def __init__(self, desk: Desk, ctx: Context, case: triage.Case) -> None:
        self._host = desk.host
        self._ctx = ctx
        self._case = case
        self._tracker = desk.tracker(case.repo)
        # One comment a run, even if the model calls again after a lost reply.
        self._key = f"{case.conversation_id}-{ctx.run.id}"

    async def report(self, kind: labels.Kind, reply: str, summary: str, task: str) -> str:
        case, tracker, asker = self._case, self._tracker, self._ctx.run.place.user
        fixes = kind in labels.READY and tracker.rules.mode == "full" and not asker
        if asker:
            if case.pull or case.stage == "fixing":
                raise ToolError("A fix is under way, so the issue is not classified again.")
            await self._ctx.approve(f"Label the issue `{kind}` and reply on GitHub", reply, by="asker")
        await tracker.comment_once(case.number, self._key, reply)
        await tracker.set_labels(case.number, *labels.for_kind(kind), replacing=labels.MANAGED)
        closed = await self._close_or_reopen(kind)

        def commit(conn: Connection) -> None:
            stage = "fixing" if fixes else "waiting" if kind in labels.AWAITS_REPORTER else "triaged"
            triage.move(conn, case, stage=stage, kind=kind, closed_by_ram=closed, note="")
            if fixes:
                order = inbox.Event(
                    f"triage-fix:{self._key}", "", "Fix the issue.", data=step("triage_fix", task=task)
                )
                inbox.submit(conn, self._ctx.run.place.conversation_id, order)

        await self._host.db.write(commit)
        done = f"[Replied]({case.url}) and {'closed' if closed else 'labelled'} the issue."
        return f"**{kind}**: {summary}\n\n{done}"

    async def fix(self, task: str) -> str:
        """The CLI gets only the task, so what is approved is all that it is told of the issue."""
        author = login(await self._open_issue())
        title = f"Fix {self._case.repo}#{self._case.number} and publish a draft pull request"
        if not await self._tracker.can_write(author):
            await self._approve_fix(f"{title}. Its reporter has no write access", task, "admin")
        elif self._ctx.run.place.user:  # the model may have been steered by what it read
            await self._approve_fix(title, task, "asker")
        return await self.code(
            self._host.prompts.render("triage_fix", number=self._case.number, task=task), rounds=0
        )

    async def code(self, task: str, **columns: int) -> str:
        case = self._case
        title = text.title(f"Fix #{case.number}: {case.title}", TITLE_LIMIT)  # also the commit's subject
        started = await start_coding(
            self._host, self._ctx, task, then="triage_continue", title=title, item=case.number
        )
        await self._host.db.write(triage.move, case, stage="fixing", note="", **columns)
        return started

    async def after_job(self) -> str:
        job = self._ctx.run.data["job"]
        if job["status"] != "done":
            work = "The coding run" if job["kind"] == "code" else "Publishing"
            ending = "failed" if job["status"] == "failed" else f"was {job['status']}"
            raise ToolError(f"{work} {ending}; its report is above.")
        if job["kind"] == "publish":
            return await self._published(job["number"], job["head"], job["verified"])
        if not job["changed"]:
            return await self._unchanged()
        await self._open_issue()
        await self._tracker.create_labels([labels.BOT_PR])
        return await start_publishing(self._host, self._ctx, then="triage_continue", labels=[labels.BOT_PR])

    async def _approve_fix(self, title: str, task: str, by: Literal["admin", "asker"]) -> None:
        try:
            await self._ctx.approve(title, task, by=by)
        except ToolError:
            raise ToolError("The fix was denied, or nobody approved it in time.") from None

    async def _published(self, pull: int, head: str, verified: str) -> str:
        case = self._case
        await self._host.db.write(triage.move, case, pull=pull)
        if verified == "failed":
            raise ToolError("The draft is published, but the project's verify command fails on it.")
        await self._tracker.set_labels(case.number, labels.FOR_AGENT)
        await self._tracker.set_labels(pull, labels.REVIEW_LOOP)
        if case.rounds:
            await self._tell_reviewers("triage_revised", commit=head)
        await self._host.db.write(triage.move, case, stage="review")
        return "I am watching the draft for review comments and failed checks."

    async def _unchanged(self) -> str:
        github = self._tracker.github
        if not self._case.pull:
            raise ToolError("The coding run changed nothing.")
        pull = await github.pull(self._case.pull)
        if any(check.state == "failed" for check in await checks_of(github, pull.head)):
            raise ToolError("Checks still fail, and the coding run changed nothing.")
        if self._case.rounds:
            await self._tell_reviewers("triage_unchanged")
        await self._host.db.write(triage.move, self._case, stage="review")
        return "The feedback led to no change. I am still watching the draft."

    async def _tell_reviewers(self, prompt: str, **values: object) -> None:
        case, rounds = self._case, self._tracker.rules.max_review_rounds
        note = self._host.prompts.render(prompt, round=case.rounds, rounds=rounds, **values)
        await self._tracker.comment_once(case.pull, self._key, note)

    async def _open_issue(self) -> dict[str, object]:
        if self._tracker.rules.mode != "full":
            raise ToolError("Ram fixes issues only where `mode` is `full`.")
        if (issue := await self._tracker.issue(self._case.number))["state"] != "open":
            raise ToolError("The issue is closed.")
        return issue

    async def _close_or_reopen(self, kind: labels.Kind) -> bool:
        """Returns whether the issue now stands closed by Ram. One that was reopened stays open."""
        number, tracker = self._case.number, self._tracker
        issue = await tracker.issue(number)
        if (
            kind in labels.CLOSE_REASONS
            and tracker.rules.close_issues
            and issue["state_reason"] != "reopened"
        ):
            if issue["state"] == "open":
                await tracker.set_state(number, "closed", labels.CLOSE_REASONS[kind])
            return True
        if self._case.closed_by_ram and issue["state"] == "closed":
            await tracker.set_state(number, "open", "reopened")
        return False


async def _patiently(work: Callable[[], Awaitable[str]]) -> str:
    for pause in PAUSES:
        try:
            return await work()
        except Unavailable:
            await asyncio.sleep(pause)
    return await work()
