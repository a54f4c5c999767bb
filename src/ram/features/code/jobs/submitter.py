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
from ram.features.code.jobs.progress import labelled, one_line
from ram.features.code.jobs.queries import Kind
from ram.features.code.projects.config import CliName
from ram.features.code.projects.copies import COPY, ThreadCopy
from ram.features.code.projects.project import NO_PROJECT, Project, main_project
from ram.features.code.projects.storage import ProjectStorage
from ram.store import outbox, state
from ram.store.database import Connection

MAX_TASK = 100_000
MAX_WAITING = 5  # in one thread
CONFLICT = "New commits on the remote conflict with the changes. Ask me to resolve that."
LATEST = "latest_job"  # This key of the conversation's state tells the model about the last job.
PROGRESS = "progress_key"  # This key names the latest job's progress message.
OFFER_TO_PUBLISH = (PlannedCall(name="publish"),)  # the calls of the run that follows a job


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
        request |= {
            "cli": name,
            "model": spec.name,
            "branch": branch,
            "pull_request": pull_request,
            "item": item,
        }
        await self._submit(ctx, "code", project, copy, request | {"then": then, "pull": pull, "label": label})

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

        `lock_files` and `follow`, the most rounds on the draft, are what the approval named.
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
            raise ToolError(NO_PROJECT)
        stored = await self._host.db.read(state.get, state.conversation(ctx.run.place.conversation_id), COPY)
        if stored and stored["project"] != project.key:
            raise ToolError("This thread worked on the channel's earlier project. Start a new thread.")
        return project, ThreadCopy(**stored) if stored else None

    async def publishable(self, ctx: Context) -> tuple[Project, ThreadCopy]:
        """The thread's project and copy. Raises ToolError if there is nothing that can be published."""
        project, copy = await self._current(ctx)
        if not project.remote:
            raise ToolError(
                f"{project.name} has no remote to publish to. Add one, and bind the project again."
            )
        if not copy or not copy.publishable:
            raise ToolError("This thread has no unpublished changes.")
        if copy.conflicted:
            raise ToolError(CONFLICT)
        return project, copy

    async def _submit(
        self, ctx: Context, kind: Kind, project: Project, copy: ThreadCopy | None, request: Json
    ) -> None:
        place = ctx.run.place
        request["progress"] = request.get("progress") or f"step:{ctx.step_id}"
        columns: Json = {
            "conversation_id": place.conversation_id,
            "run_id": ctx.run.id,
            "step_id": ctx.step_id,
        }
        columns |= {"kind": kind, "project": project.name, "user_id": place.user, "channel": place.channel}
        columns |= {"node": copy.machine if copy else "", "request": request | {"project": asdict(project)}}
        written = self._host.db.write(_add, columns, self._storage.config.coding.max_jobs)
        written.add_done_callback(lambda _: self.changed.set())
        await asyncio.shield(written)


def _add(conn: Connection, columns: Json, places: int) -> None:
    thread, what = columns["conversation_id"], "Coding" if columns["kind"] == "code" else "Publishing"
    before = [job for job in jobs.unfinished(conn) if job.step_id != columns["step_id"]]
    in_thread = sum(job.conversation_id == thread for job in before)
    if in_thread >= MAX_WAITING:
        raise ToolError(f"This thread has {in_thread} jobs in line already. Wait for them, or say stop.")
    alike = sum(job.kind == columns["kind"] for job in before)
    ahead = max(in_thread, alike if alike >= places else 0)
    text = f"{what} is waiting for its turn: {ahead} ahead of it." if ahead else f"{what} has started."
    if jobs.add(conn, **columns):
        state.put(conn, state.conversation(thread), LATEST, f"{what} is under way; I will report its end.")
        request = columns["request"]
        state.put(conn, state.conversation(thread), PROGRESS, request["progress"])
        outbox.show_progress(conn, thread, request["progress"], labelled(request, text))
