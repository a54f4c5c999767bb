"""Feedback on GitHub. Every read sends an ETag, so one that finds no change does not use the rate limit."""

from collections.abc import Sequence
from urllib.parse import quote

from ram.features.code.forges import text
from ram.features.code.forges.feedback import Check, Post
from ram.features.code.forges.forge import ForgeError, PullRequest
from ram.features.code.forges.github import checks, posts
from ram.features.code.forges.github.api import RepositoryApi

COMMENT_LIMIT = 65_000


class GitHubFeedback:
    """Implements `Feedback`."""

    def __init__(self, repository: RepositoryApi) -> None:
        self._repository = repository

    async def posts(self, number: int) -> list[Post]:
        return await posts.feedback(self._repository, number)

    async def is_from_reviewer(self, number: int, post: Post) -> bool:
        return not await self._is_own(post) and await self.can_write(post.author)

    async def checks(self, pull: PullRequest) -> list[Check]:
        return await checks.checks_of(self._repository, pull.head)

    async def explain(self, failed: Sequence[Check]) -> str:
        return await checks.explain(self._repository, failed)

    async def reply_once(self, number: int, key: str, markdown: str) -> None:
        """A marker in someone else's comment may be a copy, so it does not count."""
        marker = f"<!-- ram-{key} -->"
        for post in await posts.comments(self._repository, number):
            if marker in post.body and await self._is_own(post):
                return
        body = text.page(text.public(markdown, COMMENT_LIMIT), marker)
        await self._repository.write("POST", f"issues/{number}/comments", body=body)

    async def can_write(self, login: str) -> bool:
        try:
            rights = await self._repository.get(f"collaborators/{quote(login)}/permission")
        except ForgeError as error:
            if error.status != 404:
                raise
            return False
        return rights["permission"] in ("admin", "write")

    async def own_login(self) -> str:
        """This is empty for an app's token, which has no user and posts as a bot."""
        try:
            return (await self._repository.api.login()).lower()
        except ForgeError as error:
            if error.status != 403:
                raise
            return ""

    async def _is_own(self, post: Post) -> bool:
        return post.author.endswith("[bot]") or post.author == await self.own_login()
