"""One repository on GitHub."""

from collections.abc import Sequence
from functools import cached_property

from ram.agent.messages import Json
from ram.agent.tools import Tool
from ram.features.code.forges import text
from ram.features.code.forges.forge import Draft, ForgeError, PullRequest, current_pull, reporting_open_draft
from ram.features.code.forges.github.api import GitHubApi, RepositoryApi
from ram.features.code.forges.github.feedback import GitHubFeedback
from ram.features.code.forges.github.tools import github_tools
from ram.i18n import _

BODY_LIMIT = 65_000
TITLE_LIMIT = 256


class GitHubRepository(RepositoryApi):
    """Implements `Forge`."""

    def __init__(self, api: GitHubApi, name: str) -> None:
        super().__init__(api, name)
        self.git_url = f"{api.web_url}/{name}.git"
        self.git_config = api.git_config
        self.feedback = GitHubFeedback(self)

    @cached_property
    def tools(self) -> list[Tool]:
        return github_tools(self)

    async def pull(self, number: int) -> PullRequest:
        return pull_request(await self.get(f"pulls/{number}"))

    async def find_pull(self, branch: str) -> PullRequest | None:
        found = await self.get("pulls", head=f"{self.name.partition('/')[0]}:{branch}", state="all")
        return current_pull([pull for pull in map(pull_request, found) if pull.branch == branch])

    async def open_draft(self, draft: Draft) -> PullRequest:
        pull = await self.find_pull(draft.branch) or await self._create(draft)
        with reporting_open_draft(pull):
            await self.add_labels(pull.number, draft.labels)
        return pull

    async def update_pull(self, number: int, draft: Draft) -> None:
        present = (await self.get(f"pulls/{number}"))["body"]
        await self.write("PATCH", f"pulls/{number}", body=_body(draft, present))
        await self.add_labels(number, draft.labels)

    async def add_labels(self, number: int, labels: Sequence[str]) -> None:
        if labels:
            await self.write("POST", f"issues/{number}/labels", labels=list(labels))

    async def _create(self, draft: Draft) -> PullRequest:
        content = {"title": text.title(draft.title, TITLE_LIMIT), "body": _body(draft)}
        wanted = content | {"head": draft.branch, "base": draft.base, "draft": True}
        try:
            return pull_request(await self.write("POST", "pulls", **wanted))
        except ForgeError as error:
            if "Draft pull requests are not supported" in str(error):
                raise ForgeError(
                    _(
                        "The GitHub plan of {name} has no draft pull requests, and Ram opens no other"
                        " kind. The branch {branch} is pushed: open the pull request from it yourself.",
                        name=self.name,
                        branch=draft.branch,
                    )
                ) from None
            # The reply may have been lost, or another replica may have been quicker.
            if pull := await self.find_pull(draft.branch):
                return pull
            raise


def _body(draft: Draft, present: str | None = None) -> str:
    return text.description(present, draft.body, BODY_LIMIT, f"Closes #{draft.item}" if draft.item else "")


def pull_request(data: Json) -> PullRequest:
    head, base = data["head"], data["base"]
    return PullRequest(
        number=data["number"],
        url=data["html_url"],
        title=data["title"],
        branch=head["ref"],
        base=base["ref"],
        head=head["sha"],
        state="merged" if data.get("merged_at") else data["state"],
        draft=data.get("draft", False),
        # A deleted fork leaves no repository.
        from_fork=not head["repo"] or head["repo"]["full_name"] != base["repo"]["full_name"],
    )
