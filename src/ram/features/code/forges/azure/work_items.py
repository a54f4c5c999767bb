"""Reading, finding and commenting on work items."""

import asyncio
import html
from urllib.parse import unquote

from ram.agent.messages import Json
from ram.features.code.forges import text
from ram.features.code.forges.azure.api import AzureApi
from ram.features.code.forges.forge import ForgeError

COMMENT_REVISIONS = {"5.0": 2, "5.1": 3, "7.1": 4}
COMMENTS = 50
VALUE_LIMIT = 250  # The server's limit for a short string is a little higher.
SUMMARY = ["System.WorkItemType", "System.State", "System.AssignedTo"]
DETAILS = {
    "Author": "System.CreatedBy",
    "Priority": "Microsoft.VSTS.Common.Priority",
    "Area": "System.AreaPath",
    "Iteration": "System.IterationPath",
    "Tags": "System.Tags",
}
LONG_TEXTS = {
    "Description": "System.Description",
    "Steps to reproduce": "Microsoft.VSTS.TCM.ReproSteps",
    "Acceptance criteria": "Microsoft.VSTS.Common.AcceptanceCriteria",
}
FILTERS = {
    "words": [
        "[System.Title] Contains",
        "[System.Description] Contains Words",
        "[Microsoft.VSTS.TCM.ReproSteps] Contains Words",
    ],
    "title": ["[System.Title] ="],
    "state": ["[System.State] ="],
    "type": ["[System.WorkItemType] ="],
    "assignee": ["[System.AssignedTo] Contains"],
    "tag": ["[System.Tags] Contains"],
    "area": ["[System.AreaPath] Under"],
    "iteration": ["[System.IterationPath] Under"],
}


async def read(api: AzureApi, id: int) -> str:
    item = await api.call("GET", "", f"wit/workitems/{id}", {"$expand": "relations"})
    project, newest = item["fields"]["System.TeamProject"], {"$top": COMMENTS, "order": "desc"}
    discussion = await api.call(
        "GET", project, f"wit/workitems/{id}/comments", newest, preview=COMMENT_REVISIONS
    )
    return await asyncio.to_thread(_render, api, item, discussion)


async def search(api: AzureApi, project: str, filters: dict[str, str], days: int, limit: int) -> str:
    items = await matching(api, project, filters, days, limit + 1, [*SUMMARY, "System.ChangedDate"])
    return text.listing([_headline(api, item) for item in items], limit)


async def matching(
    api: AzureApi, project: str, filters: dict[str, str], days: int, most: int, fields: list[str]
) -> list[Json]:
    """The work items that pass the filters, latest change first, with their titles and these fields."""
    query = {"query": wiql(filters, days)}
    found = await api.call("POST", project, "wit/wiql", {"$top": most}, json=query, repeatable=True)
    if not (ids := [item["id"] for item in found["workItems"]]):
        return []
    wanted = {"ids": ids, "fields": [*fields, "System.Title", "System.TeamProject"], "errorPolicy": "omit"}
    batch = await api.call("POST", project, "wit/workitemsbatch", json=wanted, repeatable=True)
    return sorted(filter(None, batch["value"]), key=lambda item: ids.index(item["id"]))


def wiql(filters: dict[str, str], days: int) -> str:
    """Field names come from FILTERS alone, and every value is a quoted string."""
    conditions = ["[System.TeamProject] = @project"]
    for name, value in filters.items():
        if len(value) > VALUE_LIMIT:
            raise ForgeError(f"`{name}` can have at most {VALUE_LIMIT} characters. Shorten it.")
        if literal := value.strip().replace("'", "''"):
            tests = [f"{test} '{literal}'" for test in FILTERS[name]]
            conditions.append(f"({' OR '.join(tests)})" if len(tests) > 1 else tests[0])
    if days:
        conditions.append(f"[System.ChangedDate] >= @Today - {days}")
    where = " AND ".join(conditions)
    return f"SELECT [System.Id] FROM WorkItems WHERE {where} ORDER BY [System.ChangedDate] DESC"


async def find(api: AzureApi, id: int) -> Json:
    item: Json = await api.call(
        "GET", "", f"wit/workitems/{id}", {"fields": "System.Title,System.TeamProject"}
    )
    return item


async def comment(api: AzureApi, item: Json, words: str) -> None:
    markup = as_html(words)
    if api.version == "5.0":  # The comments route of Server 2019 is read-only.
        await api.patch_work_item(item["id"], "/fields/System.History", markup)
    else:
        project, path = item["fields"]["System.TeamProject"], f"wit/workitems/{item['id']}/comments"
        await api.call("POST", project, path, json={"text": markup}, preview=COMMENT_REVISIONS)


def as_html(words: str) -> str:
    return html.escape(words).replace("\n", "<br>")


def link(api: AzureApi, item: Json) -> str:
    return api.link(item["fields"]["System.TeamProject"], f"_workitems/edit/{item['id']}")


def _headline(api: AzureApi, item: Json) -> str:
    fields = item["fields"]
    facts = (_plain(fields.get(name, "")) for name in SUMMARY)
    changed = f"changed {fields['System.ChangedDate'][:10]}"
    return text.joined(f"#{item['id']} {fields['System.Title']}", *facts, changed, link(api, item))


def _render(api: AzureApi, item: Json, discussion: Json) -> str:
    fields = item["fields"]
    details = (f"{label}: {_plain(fields[name])}" for label, name in DETAILS.items() if name in fields)
    texts = (
        text.section(label, [_markdown(fields[name]).strip()])
        for label, name in LONG_TEXTS.items()
        if name in fields
    )
    links = [_relation(relation) for relation in item.get("relations") or ()]
    comments = [_comment(comment) for comment in reversed(discussion["comments"])]
    return text.page(
        f"{_headline(api, item)}\n{text.joined(*details)}",
        *texts,
        text.section("Links", links),
        text.discussion("Comments", comments, discussion["totalCount"]),
    )


def _comment(comment: Json) -> str:
    # Server 2019 calls a comment a revision.
    author = comment.get("createdBy") or comment["revisedBy"]
    when = comment.get("createdDate") or comment["revisedDate"]
    body = comment["text"] if comment.get("format") == "markdown" else _markdown(comment["text"])
    return text.comment(_plain(author), when, body)


def _relation(relation: Json) -> str:
    name = relation.get("attributes", {}).get("name", relation["rel"])
    if relation["rel"] == "AttachedFile":
        return f"- Attachment: {name}"
    target = (
        relation["url"] if relation["rel"] == "Hyperlink" else unquote(relation["url"]).rpartition("/")[2]
    )
    return f"- {name}: {target}"


def _plain(value: object) -> str:
    return str(value["displayName"] if isinstance(value, dict) else value)


def _markdown(markup: str) -> str:
    from markdownify import markdownify

    return markdownify(markup, escape_underscores=False, escape_asterisks=False, strip=["img"])
