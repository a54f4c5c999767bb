"""Builds the feature's shared services once, and connects its layers to the bot."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from ram.agent.run import Place
from ram.features.code import triage
from ram.features.code.following.install import follow_published, install_following
from ram.features.code.forges.registry import Forges
from ram.features.code.jobs import queries as jobs
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.jobs.sweep import remove_unused_copies
from ram.features.code.jobs.worker import JobWorker
from ram.features.code.planner import CodePlanner
from ram.features.code.projects.install import install_projects
from ram.features.code.projects.project import main_project
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.triage.install import install_triage
from ram.host import Example, Host
from ram.i18n import N_, _
from ram.store.database import Connection

if TYPE_CHECKING:
    from ram.features.code.jobs.outcome import JobOutcome
    from ram.features.code.jobs.progress import JobProgress
    from ram.features.code.jobs.workspace import JobWorkspace


async def install(host: Host) -> None:
    storage = ProjectStorage(host, Forges(host.settings, host.cleanup))
    submitter = JobSubmitter(storage)
    planner = CodePlanner(storage, submitter)
    worker = JobWorker(storage, submitter.changed, partial(_run_job, storage))

    await install_projects(storage)
    host.add_planner(planner.offer_code_hosts)
    host.add_planner(planner.offer_reading, for_public=True)
    host.add_planner(planner.offer_coding)
    host.examples += [
        Example(N_("Explain how this project is laid out"), "read_file", partial(_is_bound, storage)),
        Example(N_("Add a missing test to this project, as a draft pull request"), "code"),
    ]
    host.status_lines.append(partial(_status, storage))
    host.services += [worker.serve, partial(remove_unused_copies, storage)]
    host.stoppers.append(worker.stop)
    host.retention_holds.append(_active_conversations)
    install_following(storage, submitter)
    if triage not in host.left_out:
        install_triage(storage, submitter)


async def _run_job(storage: ProjectStorage, job: jobs.Job, stopping: asyncio.Event) -> None:
    # These modules load the relay's HTTP server, so they are imported when the first job starts.
    from ram.features.code.jobs.attempt import attempt
    from ram.features.code.jobs.coding import run_coding_task
    from ram.features.code.publishing.publish import publish

    async def publish_and_follow(workspace: "JobWorkspace", progress: "JobProgress") -> "JobOutcome":
        outcome = await publish(workspace, progress)
        await storage.host.db.write(follow_published, job, outcome.url, outcome.number)
        return outcome

    await attempt(storage, job, stopping, publish_and_follow if job.kind == "publish" else run_coding_task)


def _active_conversations(conn: Connection) -> list[int]:
    """Retention keeps the threads of followed drafts and triaged issues. Few servers need these queries."""
    from ram.features.code.following import queries as drafts
    from ram.features.code.triage import queries as issues

    return [*drafts.active_conversations(conn), *issues.active_conversations(conn)]


def _is_bound(storage: ProjectStorage, place: Place) -> bool:
    return main_project(place, storage.config) is not None


async def _status(storage: ProjectStorage, place: Place) -> str:
    project = main_project(place, storage.config)
    states = [job.status for job in await storage.host.db.read(jobs.unfinished)]
    waiting = states.count("queued")
    line = _("Project: {name}", name=project.name if project else _("none"))
    if not states:
        return line
    return _(
        "{project} (coding jobs: {running} at work, {waiting} waiting)",
        project=line,
        running=len(states) - waiting,
        waiting=waiting,
    )
