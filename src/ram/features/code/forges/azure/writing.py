"""The ado_* tools that post a review or a work item. A repeated call adds only what is missing."""

from ram.agent.messages import Json
from ram.agent.tools import Context, ToolError
from ram.features.code.forges import posting
from ram.features.code.forges.azure import pulls, work_items
from ram.features.code.forges.azure.api import AzureApi, segment
from ram.features.code.forges.azure.repository import AzureRepository
from ram.features.code.forges.posting import InlineComment, InlineComments
from ram.i18n import _
from ram.secrets import clean

DESCRIPTION = work_items.LONG_TEXTS["Description"]
SAME_TITLE = 100  # This many work items with the same title are searched for the reference.


async def review(api: AzureApi, ctx: Context, id: int, summary: str, comments: InlineComments) -> str:
    """A review is one thread for each comment and one for the summary. Ram never votes."""
    summary, comments = posting.postable(summary), posting.postable_comments(comments)
    pull, shown = await pulls.find(api, id), posting.review_text(summary, comments)
    repository, path = AzureRepository.of(api, pull), f"pullrequests/{id}"
    threads = (await repository.call("GET", f"{path}/threads"))["value"]
    posted = "\n".join(each.get("content") or "" for thread in threads for each in thread["comments"])
    # The summary is posted last, so the review is whole if the summary is there.
    if (reference := posting.reference(ctx, id, shown)) not in posted:
        iteration = (await repository.call("GET", f"{path}/iterations"))["value"][-1]
        changes = await pulls.changes_in(repository, f"{path}/iterations/{iteration['id']}/changes")
        positions = [_position(comment, iteration, changes) for comment in comments]
        head = iteration["sourceRefCommit"]["commitId"]
        question = _(
            "Post this review on {name} !{id} ({title}), at {commit}?",
            name=repository.name,
            id=id,
            title=pull["title"],
            commit=head[:10],
        )
        await posting.approve(ctx, question, shown)
        for index, (comment, position) in enumerate(zip(comments, positions, strict=True)):
            if (own := posting.reference(ctx, id, shown, index)) not in posted:
                await pulls.comment(api, pull, posting.marked(comment.text, own), position)
        await pulls.comment(api, pull, posting.marked(summary, reference))
    return f"The review is posted: {pulls.link(api, pull)}"


def _position(comment: InlineComment, iteration: Json, changes: list[Json]) -> Json:
    path, start = f"/{comment.path}", {"line": comment.line, "offset": 1}
    change = next((each for each in changes if each["item"].get("path") == path), None)
    if not change or "delete" in change["changeType"]:
        raise ToolError(f"{comment.path} is not added or edited there. Move that comment to the summary.")
    compared = dict.fromkeys(("firstComparingIteration", "secondComparingIteration"), iteration["id"])
    return {
        "status": "active",
        "threadContext": {"filePath": path, "rightFileStart": start, "rightFileEnd": start},
        "pullRequestThreadContext": {
            "changeTrackingId": change["changeTrackingId"],
            "iterationContext": compared,
        },
    }


async def new_work_item(api: AzureApi, ctx: Context, project: str, kind: str, title: str, words: str) -> str:
    title, words = posting.postable_title(title), clean(words).strip()
    # The server removes hidden markup, so the reference is visible here.
    reference = posting.reference(ctx, project, kind, title, words)
    words = f"{words}\n\n({reference})".strip()
    found = await work_items.matching(api, project, {"title": title}, 0, SAME_TITLE, [DESCRIPTION])
    item = next((each for each in found if reference in each["fields"].get(DESCRIPTION, "")), None)
    if not item:
        await posting.approve(
            ctx, _("Open this {kind} in {project}?", kind=kind, project=project), f"{title}\n\n{words}"
        )
        markup = work_items.as_html(words)
        fields = {"System.Title": title, DESCRIPTION: markup}
        if kind.lower() == "bug":  # A bug's form shows this field in place of the description.
            fields[work_items.LONG_TEXTS["Steps to reproduce"]] = markup
        item = await api.call(
            "POST",
            project,
            f"wit/workitems/${segment(kind)}",
            json=[{"op": "add", "path": f"/fields/{name}", "value": value} for name, value in fields.items()],
            headers={"Content-Type": "application/json-patch+json"},
        )
    return f"The work item is open: {work_items.link(api, item)}"
