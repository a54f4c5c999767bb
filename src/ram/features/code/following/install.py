"""Connects following to the bot. Only a code host has drafts, so its modules load on first use."""

from ram.agent.run import Run
from ram.features.code.jobs.queries import Job, is_running
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.projects.storage import ProjectStorage
from ram.host import Plan
from ram.store.database import Connection


def install_following(storage: ProjectStorage, submitter: JobSubmitter) -> None:
    host = storage.host

    async def offer_round_tools(run: Run, plan: Plan) -> None:
        if not run.trigger.calls:
            return
        from ram.features.code.following.rounds import ROUND_TOOLS, round_tools

        if any(call.name in ROUND_TOOLS for call in run.trigger.calls):
            plan.tools, plan.allowed_tools = round_tools(storage, submitter), [*ROUND_TOOLS]

    host.add_planner(offer_round_tools)
    if any(getattr(host.settings, kind.token_setting.lower()) for kind in storage.forges.hosts):
        from ram.features.code.following.follower import DraftFollower

        follower = DraftFollower(storage)
        host.services.append(follower.serve)
        host.stoppers.append(follower.stop)


def follow_published(conn: Connection, job: Job, url: str, number: int) -> None:
    """Follows the draft that this job has published, for as many rounds as its approval named."""
    from ram.features.code.following import queries as drafts

    if number and (rounds := job.request.get("follow")) and is_running(conn, job):
        project = job.request["project"]
        drafts.start(
            conn, drafts.FollowedDraft(url, number, job.conversation_id, project, rounds, job.user_id)
        )
