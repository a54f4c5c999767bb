"""The github_* tools that post. Each looks for its own post first, so a repeated call adds nothing."""

import asyncio
import re
from collections.abc import Sequence

from ram.agent.messages import Json
from ram.agent.tools import Context, Tool, ToolError, tool
from ram.features.code.forges import posting
from ram.features.code.forges.github.api import PAGE_SIZE, RepositoryApi
from ram.features.code.forges.posting import InlineComment, InlineComments
from ram.i18n import _

HUNK = re.compile(r"^@@ -[\d,]+ \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def writing_tools(repository: RepositoryApi) -> list[Tool]:
    @tool(repeatable=True)
    async def github_review(ctx: Context, number: int, summary: str, comments: InlineComments = ()) -> str:
        """Post a review of a pull request, once the asker approves it. `line` counts in the new file."""
        summary, comments = posting.postable(summary), posting.postable_comments(comments)
        shown, path = posting.review_text(summary, comments), f"pulls/{number}"
        reference = posting.reference(ctx, number, shown)
        if not (review := _find_post(reference, await repository.all(f"{path}/reviews"))):
            pull, files = await asyncio.gather(repository.get(path), repository.all(f"{path}/files"))
            _check_lines(comments, files)
            head = pull["head"]["sha"]
            question = _(
                "Post this review on {name}#{number} ({title}), at {commit}?",
                name=repository.name,
                number=number,
                title=pull["title"],
                commit=head[:10],
            )
            await posting.approve(ctx, question, shown)
            review = await repository.write(
                "POST",
                f"{path}/reviews",
                event="COMMENT",  # Ram never approves a pull request, and never blocks one.
                commit_id=head,
                body=posting.marked(summary, reference),
                comments=[
                    {"path": c.path, "line": c.line, "side": "RIGHT", "body": c.text} for c in comments
                ],
            )
        return f"The review is posted: {review['html_url']}"

    @tool(repeatable=True)
    async def github_new_issue(ctx: Context, title: str, body: str) -> str:
        """Open a GitHub issue, once the asker approves it."""
        title, body = posting.postable_title(title), posting.postable(body)
        reference, own = posting.reference(ctx, title, body), await repository.api.login()
        latest = await repository.get("issues", creator=own, state="all", per_page=PAGE_SIZE)
        if not (issue := _find_post(reference, latest)):
            await posting.approve(
                ctx, _("Open this issue in {name}?", name=repository.name), f"{title}\n\n{body}"
            )
            issue = await repository.write(
                "POST", "issues", title=title, body=posting.marked(body, reference)
            )
        return f"The issue is open: {issue['html_url']}"

    return [github_review, github_new_issue]


def _find_post(reference: str, posts: list[Json]) -> Json | None:
    return next((post for post in posts if reference in (post["body"] or "")), None)


def _check_lines(comments: Sequence[InlineComment], files: list[Json]) -> None:
    """GitHub refuses a whole review for one comment outside the diff, so check before anyone is asked."""
    patches = {file["filename"]: file.get("patch", "") for file in files}
    for comment in comments:
        hunks = HUNK.findall(patches.get(comment.path, ""))
        spans = [range(int(start), int(start) + int(count or 1)) for start, count in hunks]
        if not any(comment.line in span for span in spans):
            lines = ", ".join(f"{span[0]}-{span[-1]}" for span in spans if span) or "none"
            raise ToolError(
                f"{comment.path}:{comment.line} is not in the diff (its lines there: {lines})."
                " Choose one of those, or move the comment to the summary."
            )
