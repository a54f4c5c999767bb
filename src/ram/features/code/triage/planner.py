"""Limits the tools and the history of an issue's runs, because anyone can write an issue."""

from ram.agent.run import Run
from ram.agent.tools import ToolError
from ram.features.code.jobs.submitter import JobSubmitter
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.projects.tools import READ_TOOLS
from ram.features.code.triage.queries import ISSUE
from ram.features.code.triage.tools import triage_tools
from ram.features.code.triage.tracker import tracker_for
from ram.host import Plan, Refusal

NO_CHANNEL_HISTORY = {"dm_messages": 0, "private_messages": 0, "public_messages": 0}


def restrict_plan(storage: ProjectStorage, submitter: JobSubmitter, run: Run, plan: Plan) -> None:
    """Removes every tool that an issue's run does not need, and adds triage's own."""
    host, (repo, *_) = storage.host, run.place.state[ISSUE]
    try:
        tracker = tracker_for(storage, repo)
    except ToolError as error:
        raise Refusal(error.for_people) from None
    rules = tracker.rules
    if calls := run.trigger.calls:
        own, borrowed = [call.name for call in calls], []
    else:
        own, borrowed = ["triage_report"], [*READ_TOOLS, *["web_search"] * rules.web_search]
        role = "triage_team" if run.principal.user_id else "triage"
        plan.instructions += map(host.prompts.render, [role, "triage_criteria", "triage_tone"])
        if run.principal.user_id:
            own += ["triage_fix"] * (rules.mode == "full")
            borrowed += ["ask_user", *(tool.name for tool in tracker.github.tools)]
    kept = [tool for tool in plan.tools if tool.name in borrowed and plan.allows(tool.name)]
    plan.tools = kept + [tool for tool in triage_tools(storage, submitter) if tool.name in own]
    plan.allowed_tools = [tool.name for tool in plan.tools]
    plan.context = plan.context.model_copy(update=NO_CHANNEL_HISTORY)
