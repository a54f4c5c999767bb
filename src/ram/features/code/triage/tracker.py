"""What triage reads and writes in one GitHub repository. Every write is safe to repeat."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import quote

from ram.agent.messages import Json
from ram.agent.tools import ToolError
from ram.features.code.forges import ForgeError
from ram.features.code.forges.github import posts
from ram.features.code.forges.github.host import GitHub
from ram.features.code.forges.github.repository import GitHubRepository, pull_request
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.triage.config import TriageRules, triage_rules
from ram.features.code.triage.labels import MANAGED, TURNS
from ram.features.code.triage.queries import TrackedIssue
from ram.features.code.triage.routing import IssueSnapshot, is_own
from ram.i18n import _


class IssueTracker:
    """Reads issues from GitHub, and sets their labels and states."""

    def __init__(self, github: GitHubRepository, rules: TriageRules) -> None:
        self.github = github
        self.rules = rules

    async def issue(self, number: int) -> Json:
        issue: Json = await self.github.get(f"issues/{number}")
        return issue

    async def snapshot(self, tracked: TrackedIssue) -> IssueSnapshot:
        # Read the issue first. If a merge has closed it, the pull request that is read next shows the merge.
        issue = await self.issue(tracked.number)
        snapshot = IssueSnapshot(
            title=issue["title"],
            body=issue["body"] or "",
            author=posts.login(issue),
            is_open=issue["state"] == "open",
            labels=_names(issue["labels"]),
            comments=await posts.comments(self.github, tracked.number) if issue["comments"] else (),
            own={await self.github.feedback.own_login(), *self.rules.own_accounts},
        )
        if tracked.pull:
            pull = await self.github.get(f"pulls/{tracked.pull}")
            snapshot = replace(
                snapshot, pull=pull_request(pull), labels=_names([*issue["labels"], *pull["labels"]])
            )
        authors = {snapshot.author, *(post.author for post in snapshot.comments)}
        people = (login for login in authors if not is_own(login, snapshot.own))
        writers = {login for login in people if await self.github.feedback.can_write(login)}
        return replace(snapshot, writers=writers)

    async def set_labels(self, number: int, *wanted: str, replacing: Iterable[str] = TURNS) -> None:
        present = _names((await self.issue(number))["labels"])
        missing = [name for name in wanted if name not in present]
        await self.create_labels(missing)
        await self.github.add_labels(number, missing)
        for name in present.intersection(replacing).difference(wanted):
            with _ignore_status(404):
                await self.github.write("DELETE", f"issues/{number}/labels/{quote(name)}")

    async def create_labels(self, names: Sequence[str]) -> None:
        known = _names(await self.github.all("labels")) if names else ()
        for name in (name for name in names if name not in known):
            color, description = MANAGED[name]
            with _ignore_status(422):  # Someone else has just created it.
                await self.github.write("POST", "labels", name=name, color=color, description=description)

    async def set_state(self, number: int, state: str, reason: str) -> None:
        await self.github.write("PATCH", f"issues/{number}", state=state, state_reason=reason)


def tracker_for(storage: ProjectStorage, repo: str) -> IssueTracker:
    """Uses the repository's current rules. Raises ToolError if triage is off for it."""
    for rules in triage_rules(storage.host.config):
        if rules.repo == repo.lower():
            return IssueTracker(storage.forges.host(GitHub).repository(rules.repo), rules)
    raise ToolError(
        _("Triage is off for {repo}. An admin can add it under `triage` in config.json.", repo=repo)
    )


@contextmanager
def _ignore_status(status: int) -> Iterator[None]:
    try:
        yield
    except ForgeError as error:
        if error.status != status:
            raise


def _names(labels: Iterable[Json]) -> set[str]:
    return {label["name"].lower() for label in labels}
