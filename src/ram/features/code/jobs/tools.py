"""The `code` tool."""

from ram.agent.tools import Context, Result, Tool, tool
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.projects.config import CliName


def code_tool(submitter: JobSubmitter, model: str) -> Tool:
    @tool(repeatable=True)
    async def code(
        ctx: Context,
        task: str,
        title: str = "",
        item: int = 0,
        branch: str = "",
        pull_request: int = 0,
        cli: CliName | None = None,
    ) -> Result:
        """Have a coding agent change the project. This ends your turn; the thread gets the result. It sees
        only `task`, earlier tasks and attachments, so include all details.
        `title`: for the commit. `item`: the work item or issue that it
        fixes. `branch` or `pull_request`: where to start, if not the default branch."""
        await submitter.start_coding(
            ctx,
            task,
            title=title,
            cli=cli,
            branch=branch,
            pull_request=pull_request,
            item=item,
            model=model,
        )
        return Result("", final=True)  # The job posts its own result.

    return code
