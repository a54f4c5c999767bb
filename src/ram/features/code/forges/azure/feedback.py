"""Feedback on Azure DevOps: a pull request's open threads, and the builds of its latest commit."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any

from ram.agent.messages import Json
from ram.features.code.forges import text
from ram.features.code.forges.azure import builds
from ram.features.code.forges.azure.api import HEADS, AzureApi
from ram.features.code.forges.feedback import Check, Post
from ram.features.code.forges.forge import PullRequest

COMMENT_LIMIT = 4000
RECENT_BUILDS = 25
RESOLVED = ("fixed", "wontFix", "closed", "byDesign")


class AzureFeedback:
    """Implements `Feedback`."""

    def __init__(self, api: AzureApi, project: str, call: Callable[..., Awaitable[Any]]) -> None:
        self._api, self._project = api, project
        self._call = call  # This sends a request to a path below the repository.

    async def posts(self, number: int) -> list[Post]:
        threads = await self._threads(number)
        active = (t for t in threads if t.get("status") not in RESOLVED and not t.get("isDeleted"))
        return [post for thread in active for post in posts_in(thread)]

    async def is_from_reviewer(self, number: int, post: Post) -> bool:
        """Only people who have pushed count. Readers can comment too, and the token cannot read rights."""
        pull = await self._call("GET", f"pullrequests/{number}")
        if post.author_id in ("", pull["createdBy"]["id"]):
            return False
        criteria = {"searchCriteria.pusherId": post.author_id, "$top": 1}
        return bool((await self._call("GET", "pushes", criteria))["value"])

    async def checks(self, pull: PullRequest) -> list[Check]:
        """A policy builds a merge commit, and names the branch's own commit in the build's parameters."""
        latest: dict[tuple[str, int], Check] = {}
        for ref in (f"refs/pull/{pull.number}/merge", HEADS + pull.branch):
            criteria = {"branchName": ref, "queryOrder": "queueTimeDescending"}
            for build in await self._api.values(self._project, "build/builds", criteria, most=RECENT_BUILDS):
                if pull.head and pull.head in f"{build.get('sourceVersion')} {build.get('parameters')}":
                    latest.setdefault((ref, build["definition"]["id"]), self._check(build))
        return list(latest.values())

    async def explain(self, failed: Sequence[Check]) -> str:
        shown = failed[: text.FAILURES]
        return text.page(*[await builds.explain(self._api, self._project, check.id) for check in shown])

    async def reply_once(self, number: int, key: str, markdown: str) -> None:
        """The thread is posted as closed, because a policy may block a merge while one is active."""
        marker = f"<!-- ram-{key} -->"
        comments = (comment for thread in await self._threads(number) for comment in thread["comments"])
        if not any(marker in (comment.get("content") or "") for comment in comments):
            thread = new_thread(text.page(text.public(markdown, COMMENT_LIMIT), marker)) | {
                "status": "closed"
            }
            await self._call("POST", f"pullrequests/{number}/threads", json=thread)

    async def _threads(self, number: int) -> list[Json]:
        return list((await self._call("GET", f"pullrequests/{number}/threads"))["value"])

    def _check(self, build: Json) -> Check:
        result = build.get("result") if build["status"] == "completed" else None
        url = builds.link(self._api, self._project, build)
        return Check(build["definition"]["name"], result, url, "", build["id"])


def new_thread(markdown: str) -> Json:
    """The request body that opens a thread with one comment."""
    return {"comments": [{"parentCommentId": 0, "content": markdown, "commentType": "text"}]}


def posts_in(thread: Json) -> Iterator[Post]:
    """The comments that people wrote in a thread."""
    context = thread.get("threadContext") or {}
    line = (context.get("rightFileStart") or {}).get("line")
    place = text.joined(context.get("filePath", "").lstrip("/"), line, by=":")
    for comment in thread["comments"]:
        if comment.get("commentType") != "system" and not comment.get("isDeleted"):
            key, author = f"thread:{thread['id']}:{comment['id']}", comment["author"]
            body, when = comment.get("content") or "", comment["publishedDate"]
            yield Post(key, author["displayName"], body, when, place, author.get("id", ""))
