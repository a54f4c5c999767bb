"""Connects triage to the bot. It can be switched on while Ram runs, so its modules load on first use."""

import asyncio
from typing import TYPE_CHECKING

from ram.agent.run import Audience, Place, Run
from ram.config import ConfigError
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.triage.config import triage_rules
from ram.host import Command, Person, Plan
from ram.i18n import N_

if TYPE_CHECKING:
    from fastapi import APIRouter

CONFIG_CHECK_SECONDS = 2


def install_triage(storage: ProjectStorage, submitter: JobSubmitter) -> None:
    host, delivered = storage.host, asyncio.Event()
    if triage_rules(host.config) and not host.settings.github_token:
        raise ConfigError(
            "config.json has `triage`, but GITHUB_TOKEN is not set. Set it, or remove `triage`."
        )

    async def restrict(run: Run, plan: Plan) -> None:
        if run.audience == Audience.PUBLIC:
            from ram.features.code.triage.planner import restrict_plan

            restrict_plan(storage, submitter, run, plan)

    async def triage_now(place: Place, repo: str, number: str) -> str:
        from ram.features.code.triage.commands import triage_now

        return await triage_now(storage, place, repo, number)

    async def status(place: Place) -> str:
        if not any(rules.channel == place.channel for rules in triage_rules(host.config)):
            return ""
        from ram.features.code.triage.commands import status

        return await status(host, place)

    async def poll() -> None:
        from ram.features.code.triage.queries import watch_only

        if not triage_rules(host.config):
            await host.db.write(watch_only, [], "")
        while not triage_rules(host.config):  # noqa: ASYNC110 - a file gives no event to wait for
            await asyncio.sleep(CONFIG_CHECK_SECONDS)
        from ram.features.code.triage.poller import IssuePoller

        await IssuePoller(storage, delivered).run()

    def may_triage(place: Place, person: Person) -> bool:
        return any(person.admin or rules.channel == place.channel for rules in triage_rules(host.config))

    def webhook() -> "APIRouter":
        from ram.features.code.triage.webhook import router

        return router(host.settings.github_webhook_secret.get_secret_value(), delivered)

    host.add_planner(restrict, for_public=True)
    if host.settings.github_token:
        usage = N_("triage <repo> <number>")
        host.commands.append(Command(usage, N_("Triage a GitHub issue now"), triage_now, offered=may_triage))
        host.status_lines.append(status)
        host.services.append(poll)
    if host.settings.github_webhook_secret:
        host.routers.append(webhook)
