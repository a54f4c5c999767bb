"""One git repository in Azure DevOps."""

from typing import Any, Literal

from ram.agent.messages import Json
from ram.agent.tools import Tool
from ram.features.code.forges import text
from ram.features.code.forges.azure.api import HEADS, OLDEST, AzureApi, segment
from ram.features.code.forges.azure.feedback import AzureFeedback
from ram.features.code.forges.forge import Draft, ForgeError, PullRequest, current_pull, reporting_open_draft
from ram.i18n import _

BODY_LIMIT = 4000
TITLE_LIMIT = 400
STATES: dict[str, Literal["open", "merged"]] = {"active": "open", "completed": "merged"}


class AzureRepository:
    def __init__(self, api: AzureApi, project: str, repository: str) -> None:
        self._api = api
        self._project = project
        self._path = f"git/repositories/{segment(repository)}"
        self.name = f"{project}/{repository}"
        self.git_url = api.link(project, f"_git/{segment(repository)}")
        self.git_config = api.git_config
        self.feedback = AzureFeedback(api, project, self.call)
        self.tools: list[Tool] = []  # The ado_* tools belong to the collection, not to a repository.

    @classmethod
    def of(cls, api: AzureApi, pull: Json) -> "AzureRepository":
        return cls(api, pull["repository"]["project"]["name"], pull["repository"]["name"])

    async def call(self, method: str, path: str, params: Json | None = None, **options: Any) -> Any:
        return await self._api.call(method, self._project, f"{self._path}/{path}", params, **options)

    async def file(self, path: str, commit: str, limit: int) -> bytes:
        version = {"versionDescriptor.versionType": "commit", "versionDescriptor.version": commit}
        options: Json = {"headers": {"Accept": "application/octet-stream"}, "limit": limit}
        params = version | {"path": path}
        return (await self._api.request("GET", self._project, f"{self._path}/items", params, **options)).body

    async def pull(self, number: int) -> PullRequest:
        return self.pull_request(await self.call("GET", f"pullrequests/{number}"))

    async def find_pull(self, branch: str) -> PullRequest | None:
        criteria = {"searchCriteria.sourceRefName": HEADS + branch, "searchCriteria.status": "all"}
        found = await self.call("GET", "pullrequests", criteria)
        return current_pull(
            [pull for pull in map(self.pull_request, found["value"]) if pull.branch == branch]
        )

    async def open_draft(self, draft: Draft) -> PullRequest:
        pull = await self.find_pull(draft.branch) or await self._create(draft)
        with reporting_open_draft(pull):
            await self._attach(pull.number, draft)
        return pull

    async def update_pull(self, number: int, draft: Draft) -> None:
        path = f"pullrequests/{number}"
        body = text.description((await self.call("GET", path)).get("description"), draft.body, BODY_LIMIT)
        await self.call("PATCH", path, json={"description": body}, repeatable=True)
        await self._attach(number, draft)

    def pull_request(self, data: Json) -> PullRequest:
        return PullRequest(
            number=data["pullRequestId"],
            url=f"{self.git_url}/pullrequest/{data['pullRequestId']}",
            title=data["title"],
            branch=data["sourceRefName"].removeprefix(HEADS),
            base=data["targetRefName"].removeprefix(HEADS),
            head=data.get("lastMergeSourceCommit", {}).get("commitId", ""),
            state=STATES.get(data["status"], "closed"),
            draft=data.get("isDraft", False),
            from_fork=bool(data.get("forkSource")),
        )

    async def _create(self, draft: Draft) -> PullRequest:
        refs = {"sourceRefName": HEADS + draft.branch, "targetRefName": HEADS + draft.base}
        items = [{"id": str(draft.item)}] if draft.item else []
        title, body = text.title(draft.title, TITLE_LIMIT), text.description("", draft.body, BODY_LIMIT)
        wanted = {"title": title, "description": body, **refs, "isDraft": True, "workItemRefs": items}
        try:
            pull = self.pull_request(await self.call("POST", "pullrequests", json=wanted))
        except ForgeError:
            # The reply may have been lost, or another replica may have been quicker.
            if found := await self.find_pull(draft.branch):
                return found
            raise
        if not pull.draft:  # A server without drafts ignores `isDraft`.
            await self.call("PATCH", f"pullrequests/{pull.number}", json={"status": "abandoned"})
            raise ForgeError(
                _(
                    "This server has no draft pull requests, so Ram abandoned {url}. Reactivate it there"
                    " if you want it.",
                    url=pull.url,
                )
            )
        return pull

    async def _attach(self, number: int, draft: Draft) -> None:
        path = f"pullrequests/{number}"
        for label in draft.labels:
            await self.call("POST", f"{path}/labels", json={"name": label}, preview={OLDEST: 1})
        if not draft.item:
            return
        linked = await self.call("GET", f"{path}/workitems")
        if all(int(item["id"]) != draft.item for item in linked["value"]):
            repository = (await self.call("GET", path))["repository"]
            url = f"vstfs:///Git/PullRequestId/{repository['project']['id']}%2F{repository['id']}%2F{number}"
            link = {"rel": "ArtifactLink", "url": url, "attributes": {"name": "Pull Request"}}
            await self._api.patch_work_item(draft.item, "/relations/-", link)
