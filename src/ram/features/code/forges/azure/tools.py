"""The ado_* tools."""

from typing import Annotated, Literal

from pydantic import Field

from ram.agent.tools import Context, Tool, ToolError, tool
from ram.features.code.forges import text
from ram.features.code.forges.azure import builds, pulls, work_items, writing
from ram.features.code.forges.azure.api import AzureApi
from ram.features.code.forges.forge import Limit
from ram.features.code.forges.posting import InlineComments
from ram.i18n import _
from ram.secrets import clean

COMMENT_LIMIT = 2500  # The approval card must be able to show the whole comment.


def azure_tools(api: AzureApi, default_project: str) -> list[Tool]:
    def project_or_default(project: str) -> str:
        if not (project or default_project):
            raise ToolError("AZURE_DEVOPS_PROJECT is not set, so give `project`. Ask if you do not know it.")
        return project or default_project

    @tool(read_only=True)
    async def ado_work_item(ctx: Context, id: int) -> str:
        """Read an Azure DevOps work item with its comments."""
        return await work_items.read(api, id)

    @tool(read_only=True)
    async def ado_search(
        ctx: Context,
        words: str = "",
        state: str = "",
        type: str = "",
        assignee: str = "",
        tag: str = "",
        area: str = "",
        iteration: str = "",
        changed_days: Annotated[int, Field(ge=0)] = 0,
        project: str = "",
        limit: Limit = 20,
    ) -> str:
        """Find work items, latest change first. `assignee` is a name; `area` and `iteration` are paths."""
        filters = {"words": words, "state": state, "type": type, "assignee": assignee}
        filters |= {"tag": tag, "area": area, "iteration": iteration}
        return await work_items.search(api, project_or_default(project), filters, changed_days, limit)

    @tool(read_only=True)
    async def ado_pull_requests(
        ctx: Context,
        repository: str = "",
        status: Literal["active", "completed", "abandoned", "all"] = "active",
        project: str = "",
        limit: Limit = 20,
    ) -> str:
        """List Azure DevOps pull requests."""
        return await pulls.search(api, project_or_default(project), repository, status, limit)

    @tool(read_only=True)
    async def ado_pull_request(ctx: Context, id: int, diff: str = "") -> str:
        """Read a pull request's threads and files or, with `diff` ("/" or a path), its diff."""
        return await pulls.read(api, id, diff)

    @tool(read_only=True)
    async def ado_builds(
        ctx: Context,
        pipeline: str = "",
        branch: str = "",
        result: Literal["succeeded", "partiallySucceeded", "failed", "canceled"] | None = None,
        project: str = "",
        limit: Limit = 10,
    ) -> str:
        """List Azure DevOps pipelines and their latest builds."""
        return await builds.search(api, project_or_default(project), pipeline, branch, result or "", limit)

    @tool(read_only=True)
    async def ado_build(ctx: Context, id: int, project: str = "") -> str:
        """Read a build, with the errors and the log's end of each failed step."""
        return await builds.explain(api, project_or_default(project), id)

    @tool()
    async def ado_comment(
        ctx: Context, on: Literal["work_item", "pull_request"], id: int, comment: str
    ) -> str:
        """Comment in Azure DevOps. The asker is asked to approve it."""
        if not 0 < len(comment := clean(comment).strip()) <= COMMENT_LIMIT:
            raise ToolError(f"A comment must have 1 to {COMMENT_LIMIT} characters. Write it again.")
        if on == "work_item":
            item = await work_items.find(api, id)
            await ctx.approve(
                _("Comment on work item {id}: {title}", id=id, title=item["fields"]["System.Title"]),
                comment,
                by="asker",
            )
            await work_items.comment(api, item, comment)
            return f"Commented on {work_items.link(api, item)}"
        pull = await pulls.find(api, id)
        await ctx.approve(
            _("Comment on pull request {id}: {title}", id=id, title=pull["title"]), comment, by="asker"
        )
        await pulls.comment(api, pull, text.public(comment, 2 * COMMENT_LIMIT))
        return f"Commented on {pulls.link(api, pull)}"

    @tool(repeatable=True)
    async def ado_review(ctx: Context, id: int, summary: str, comments: InlineComments = ()) -> str:
        """Post a review of a pull request, once the asker approves it. `line` counts in the new file."""
        return await writing.review(api, ctx, id, summary, comments)

    @tool(repeatable=True)
    async def ado_new_work_item(
        ctx: Context, title: str, description: str, type: str = "Task", project: str = ""
    ) -> str:
        """Open a work item, once the asker approves it. `description` is plain text."""
        return await writing.new_work_item(api, ctx, project_or_default(project), type, title, description)

    return [
        ado_work_item,
        ado_search,
        ado_pull_requests,
        ado_pull_request,
        ado_builds,
        ado_build,
        ado_comment,
        ado_review,
        ado_new_work_item,
    ]
