"""`/ram triage`, and triage's line in `/ram status`."""

from ram.agent.run import Place
from ram.agent.tools import ToolError
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.triage import queries as triage
from ram.features.code.triage.actions import IssueActions
from ram.features.code.triage.config import triage_rules
from ram.features.code.triage.routing import from_reporter
from ram.features.code.triage.tracker import IssueTracker, tracker_for
from ram.host import Host, Refusal
from ram.i18n import _


async def triage_now(storage: ProjectStorage, place: Place, repo: str, number: str) -> str:
    try:
        tracker = tracker_for(storage, repo)
        # The command is restricted, because it posts in public and may reveal a private repository.
        if place.channel != tracker.rules.channel and not (await storage.host.team.person(place.user)).admin:
            raise Refusal(_("Use this in the repository's triage channel, or ask an admin."))
        return await _take(storage, tracker, place, int(number.removeprefix("#")))
    except ToolError as error:
        raise Refusal(error.for_people) from None


async def _take(storage: ProjectStorage, tracker: IssueTracker, place: Place, number: int) -> str:
    db, repo = storage.host.db, tracker.rules.repo
    if "pull_request" in (issue := await tracker.issue(number)):
        raise Refusal(
            _("{repo}#{number} is a pull request. Ram triages issues only.", repo=repo, number=number)
        )
    await db.write(triage.add, repo, number, issue["title"], issue["html_url"])
    notice = _("{name} asked me to triage this.", name=(await storage.host.team.person(place.user)).name)
    # Try again if a poll changes the issue between this read and the commit.
    while await db.read(triage.is_idle, tracked := await db.read(triage.get, repo, number)):
        snapshot = await tracker.snapshot(tracked)
        actions = IssueActions(storage, tracker, tracked)
        if await actions.classify(snapshot, from_reporter(snapshot), notice, place.user):
            return _(
                "I am triaging {repo}#{number}. Follow it in <#{channel}>.",
                repo=repo,
                number=number,
                channel=tracker.rules.channel,
            )
    return _(
        "I am already at work on {repo}#{number}. Follow it in <#{channel}>.",
        repo=repo,
        number=number,
        channel=tracker.rules.channel,
    )


async def status(host: Host, place: Place) -> str:
    repos, parts = await host.db.read(triage.watched), []
    for rules in triage_rules(host.config):
        if rules.channel == place.channel and (repo := repos.get(rules.repo)):
            used = _(
                "{used} of {budget} used today", used=triage.spent_today(repo), budget=rules.daily_budget
            )
            parts.append(f"{rules.repo} ({rules.mode}, {repo.problem or used})")
    return _("Triage: {repositories}", repositories="; ".join(parts))
