"""Submits a job from a tool call. A call that runs again after a crash does not add a second job."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict

from ram.agent.messages import Json
from ram.agent.tools import Context, ToolError
from ram.agent.triggers import JobTrigger, PlannedCall
from ram.config import ConfigError
from ram.features.code.jobs import clis
from ram.features.code.jobs import queries as jobs
from ram.features.code.jobs.progress import labelled, one_line, progress_key
from ram.features.code.jobs.queries import Job, Kind
from ram.features.code.projects.config import CliName
from ram.features.code.projects.copies import ThreadCopy, stored_copy
from ram.features.code.projects.project import NO_PROJECT, Project, main_project
from ram.features.code.projects.storage import ProjectStorage
from ram.i18n import N_, _
from ram.store import outbox, state
from ram.store.database import Connection

MAX_TASK = 100_000
MAX_WAITING = 5  # One thread can have this many open jobs.
CONFLICT = N_("New commits on the remote conflict with the changes. Ask me to resolve that.")
LATEST = "latest_job"  # This key of the conversation's state tells the model about the last job.
PROGRESS = "progress_key"  # This key names the latest job's progress message.
OFFER_TO_PUBLISH = (PlannedCall(name="publish"),)  # The run that follows a coding job makes this call.
KINDS: dict[Kind, str] = {"code": N_("Coding"), "publish": N_("Publishing")}


class JobSubmitter:
    """Adds jobs to the database, where a `JobWorker` finds them."""

    def __init__(self, storage: ProjectStorage) -> None:
        self._storage, self._host = storage, storage.host
        self.changed = asyncio.Event()  # This wakes the worker when the list of jobs changes.

    async def start_coding(
        self,
        ctx: Context,
        task: str,
        *,
        title: str = "",
        cli: CliName | None = None,
        branch: str = "",
        pull_request: int = 0,
        item: int = 0,
        model: str = "",
        then: str = "",
        pull: int = 0,
        label: str = "",
    ) -> None:
        """Queues a coding job.

        `then` names a tool that a new run calls when the job ends, in place of the offer to publish.
        A review round has its pull request in `pull`, and a heading for its progress in `label`.
        """
        if not task.strip() or len(task) > MAX_TASK:
            raise ToolError(f"Describe the task in 1 to {MAX_TASK:,} characters.")
        project, copy = await self._current(ctx)
        if copy and (
            branch not in ("", copy.base, copy.branch) or pull_request not in (0, copy.number, copy.source)
        ):
            raise ToolError(
                f"This thread already works on {copy.branch}, from {copy.base}. Leave out `branch` and"
                " `pull_request` to go on with that; another starting point needs a new thread."
            )
        config = self._storage.config
        settings = project.settings(config)
        try:
            spec = self._host.models.catalog.get(settings.model or config.coding.model or model)
        except ConfigError as error:
            raise ToolError(str(error)) from None
        wanted = cli or (copy.cli if copy else None) or settings.cli or config.coding.cli
        name, _ = await clis.choose(config.coding, wanted, spec.api)
        request: Json = {"task": task, "title": one_line(title.strip() or task.strip().splitlines()[0], 72)}
        request |= {"cli": name, "model": spec.name, "branch": branch, "pull_request": pull_request}
        request |= {"item": item, "then": then, "pull": pull, "label": label}
        await self._submit(ctx, "code", project, copy, request)

    async def start_checking(self, ctx: Context) -> None:
        """Queues a job that checks the thread's work, and then offers it."""
        project, copy = await self.publishable(ctx)
        await self._submit(ctx, "code", project, copy, {"task": "", "then": ""})

    async def start_publishing(
        self,
        ctx: Context,
        *,
        head: str = "",
        labels: Sequence[str] = (),
        then: str = "",
        lock_files: Sequence[str] = (),
        follow: int = 0,
        pull: int = 0,
        label: str = "",
    ) -> None:
        """Queues a publishing job, without asking for approval. Only the commit `head` is published.

        The approval named the `lock_files` that may change, and in `follow` the most review rounds.
        """
        project, copy = await self.publishable(ctx)
        request: Json = {"head": head or copy.head, "labels": list(labels), "then": then, "follow": follow}
        request |= {"lock_files": list(lock_files), "pull": pull, "label": label}
        if isinstance(ctx.run.trigger, JobTrigger):  # This goes on from a coding job, so it uses its message.
            request["progress"] = ctx.run.place.state.get(PROGRESS)
        await self._submit(ctx, "publish", project, copy, request)

    async def _current(self, ctx: Context) -> tuple[Project, ThreadCopy | None]:
        """Reads the copy from the database, because a job may have ended after the run began."""
        if not (project := main_project(ctx.run.place, self._storage.config)):
            raise ToolError(_(NO_PROJECT))
        copy = await self._host.db.read(stored_copy, ctx.run.place.conversation_id)
        if copy and copy.project != project.key:
            raise ToolError(_("This thread worked on the channel's earlier project. Start a new thread."))
        return project, copy

    async def publishable(self, ctx: Context) -> tuple[Project, ThreadCopy]:
        """The thread's project and copy. Raises ToolError if there is nothing that can be published."""
        project, copy = await self._current(ctx)
        if not project.remote:
            raise ToolError(
                _(
                    "{name} has no remote to publish to. Add one, and bind the project again.",
                    name=project.name,
                )
            )
        if not copy or not copy.publishable:
            raise ToolError(_("This thread has no unpublished changes."))
        if copy.conflicted:
            raise ToolError(_(CONFLICT))
        return project, copy

    async def _submit(
        self, ctx: Context, kind: Kind, project: Project, copy: ThreadCopy | None, request: Json
    ) -> None:
        place = ctx.run.place
        request["progress"] = request.get("progress") or f"step:{ctx.step_id}"
        request["project"] = asdict(project)
        job = Job(
            conversation_id=place.conversation_id,
            run_id=ctx.run.id,
            step_id=ctx.step_id,
            kind=kind,
            project=project.name,
            user_id=place.user,
            channel=place.channel,
            node=copy.machine if copy else "",
            request=request,
        )
        written = self._host.db.write(_add, job, self._storage.config.coding.max_jobs)
        written.add_done_callback(lambda _future: self.changed.set())
        await asyncio.shield(written)


def _add(conn: Connection, job: Job, slots: int) -> None:
    thread = job.conversation_id
    before = [old for old in jobs.unfinished(conn) if old.step_id != job.step_id]
    in_thread = sum(old.conversation_id == thread for old in before)
    if in_thread >= MAX_WAITING:
        raise ToolError(
            _("This thread has {count} jobs in line already. Wait for them, or say stop.", count=in_thread)
        )
    alike = sum(old.kind == job.kind for old in before)
    ahead, what = max(in_thread, alike if alike >= slots else 0), _(KINDS[job.kind])
    text = _("{what} has started.", what=what)
    if ahead:
        text = _("{what} is waiting for its turn: {ahead} ahead of it.", what=what, ahead=ahead)
    if jobs.add(conn, job):
        latest = f"{KINDS[job.kind]} is under way; I will report its end."
        state.put(conn, state.conversation(thread), LATEST, latest)
        state.put(conn, state.conversation(thread), PROGRESS, progress_key(job))
        outbox.show_progress(conn, thread, progress_key(job), labelled(job.request, text))
