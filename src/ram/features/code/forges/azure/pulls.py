"""Reading pull requests, with their threads and changes."""

import asyncio
import difflib

from ram.agent.messages import Json
from ram.features.code.forges import text
from ram.features.code.forges.azure.api import AzureApi, segment
from ram.features.code.forges.azure.feedback import new_thread, posts_in
from ram.features.code.forges.azure.repository import AzureRepository
from ram.features.code.forges.forge import ForgeError

FILE_BYTES = 300_000
DIFF_FILES = 20  # Each takes two downloads.
MAX_CHANGES = 2000
MAX_EFFORT = 10_000_000
VOTES = {10: "approved", 5: "approved with suggestions", -5: "waiting for the author", -10: "rejected"}


async def search(api: AzureApi, project: str, repository: str, status: str, limit: int) -> str:
    path = f"git/repositories/{segment(repository)}/pullrequests" if repository else "git/pullrequests"
    found = await api.call("GET", project, path, {"searchCriteria.status": status, "$top": limit + 1})
    return text.listing([headline(api, pull) for pull in found["value"]], limit)


async def find(api: AzureApi, id: int) -> Json:
    pull: Json = await api.call("GET", "", f"git/pullrequests/{id}")
    return pull


async def read(api: AzureApi, id: int, diff: str) -> str:
    pull = await find(api, id)
    repository, path = AzureRepository.of(api, pull), f"pullrequests/{id}"
    lists = (repository.call("GET", f"{path}/{name}") for name in ("threads", "workitems", "iterations"))
    threads, items, iterations = (reply["value"] for reply in await asyncio.gather(*lists))
    changes = await changes_in(repository, f"{path}/iterations/{iterations[-1]['id']}/changes")
    if diff:
        wanted = [change for change in changes if text.under(_path(change)[1:], diff)]
        return text.page(headline(api, pull), await _diff(repository, iterations[-1], wanted))
    files = [f"- {change['changeType']} {_path(change)[1:]}" for change in changes]
    return text.page(
        text.joined(headline(api, pull), pull.get("mergeStatus") == "conflicts" and "has conflicts"),
        pull.get("description", ""),
        text.section("Work items", (f"- #{item['id']}" for item in items)),
        text.section("Files", files),
        text.discussion("Threads", [entry for thread in threads for entry in _thread(thread)]),
    )


async def comment(api: AzureApi, pull: Json, markdown: str, position: Json | None = None) -> None:
    path, thread = f"pullrequests/{pull['pullRequestId']}/threads", new_thread(markdown) | (position or {})
    await AzureRepository.of(api, pull).call("POST", path, json=thread)


def link(api: AzureApi, pull: Json) -> str:
    return AzureRepository.of(api, pull).pull_request(pull).url


def headline(api: AzureApi, data: Json) -> str:
    pull = AzureRepository.of(api, data).pull_request(data)
    votes = (f"{r['displayName']}: {VOTES.get(r['vote'], 'no vote')}" for r in data.get("reviewers", ()))
    return text.joined(
        f"!{pull.number} {pull.title}",
        data["status"],
        pull.draft and "draft",
        f"by {data['createdBy']['displayName']} on {data['creationDate'][:10]}",
        f"{data['repository']['name']}: {pull.branch} → {pull.base}",
        *votes,
        pull.url,
    )


def _thread(thread: Json) -> list[str]:
    about = text.joined(f"thread {thread['id']}", thread.get("status"), by=" ")
    return [
        text.comment(p.author, p.when, p.body, text.joined(about, p.about, by=" ")) for p in posts_in(thread)
    ]


async def changes_in(repository: AzureRepository, path: str) -> list[Json]:
    changes: list[Json] = []
    skip = 0
    while len(changes) < MAX_CHANGES:
        page = await repository.call("GET", path, {"$top": MAX_CHANGES, "$skip": skip})
        changes += page["changeEntries"]
        if not (skip := page.get("nextSkip", 0)):
            break
    return [change for change in changes if not change["item"].get("isFolder")]


def _path(change: Json) -> str:
    """A deleted file may have only its former path."""
    return str(change["item"].get("path") or change["originalPath"])


async def _diff(repository: AzureRepository, iteration: Json, changes: list[Json]) -> str:
    """The API has no route for a diff, so this downloads both versions of each file and compares them."""
    before, after = (iteration[name]["commitId"] for name in ("commonRefCommit", "sourceRefCommit"))

    async def patch(change: Json) -> str:
        path, kinds = _path(change), change["changeType"].split(", ")
        former = change.get("originalPath") or path
        try:
            old = b"" if "add" in kinds else await repository.file(former, before, FILE_BYTES)
            new = b"" if "delete" in kinds else await repository.file(path, after, FILE_BYTES)
        except ForgeError as error:
            if error.status != 413:
                raise
            return f"{path[1:]} is too large to compare."
        return await asyncio.to_thread(_compare, former, old, path, new)

    patches = await asyncio.gather(*map(patch, changes[:DIFF_FILES]))
    return text.diff(patches, len(changes))


def _compare(former: str, old: bytes, path: str, new: bytes) -> str:
    if b"\0" in old + new:
        return f"{path[1:]} is binary."
    before, after = (side.decode(errors="replace").splitlines() for side in (old, new))
    # Comparing takes time in proportion to the lines times the changes, which can be many seconds.
    if len(before) * len({*before} ^ {*after}) > MAX_EFFORT and {*before} & {*after}:
        return f"{path[1:]} has too many changes to compare."
    lines = difflib.unified_diff(before, after, f"a{former}", f"b{path}", lineterm="")
    return "\n".join(lines) or f"{path[1:]} has no changed line."
