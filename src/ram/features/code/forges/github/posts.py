"""What people wrote under an issue or a pull request."""

import asyncio

from ram.agent.messages import Json
from ram.features.code.forges import text
from ram.features.code.forges.feedback import Post
from ram.features.code.forges.github.api import RepositoryApi


def login(data: Json) -> str:
    """The author's login in lower case. The post of a deleted account has no user."""
    return str((data["user"] or {"login": "ghost"})["login"]).lower()


async def comments(repository: RepositoryApi, number: int) -> list[Post]:
    return [_post("comment", data) for data in await repository.all(f"issues/{number}/comments")]


async def feedback(repository: RepositoryApi, number: int) -> list[Post]:
    """A pull request's comments, reviews and inline comments, oldest first."""
    lists = (repository.all(f"pulls/{number}/{name}") for name in ("reviews", "comments"))
    posts, (reviews, inline) = await asyncio.gather(comments(repository, number), asyncio.gather(*lists))
    for data in reviews:
        if data["state"] != "PENDING" and (data["body"] or data["state"] != "COMMENTED"):
            posts.append(_post("review", data, data["state"]))
    for data in inline:
        posts.append(_post("inline", data, text.joined(data["path"], data.get("line"), by=":")))
    return sorted(posts, key=lambda post: post.when)


def _post(kind: str, data: Json, about: str = "") -> Post:
    when = data.get("submitted_at") or data["created_at"]
    return Post(f"{kind}:{data['id']}", login(data), data["body"] or "", when, about)
