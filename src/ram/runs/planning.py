"""Works out a run's model, instructions and tools."""

from ram.agent.model import Model
from ram.agent.results import read_result
from ram.agent.run import Place, Run
from ram.host import DEEP, Host, Plan


async def make_plan(host: Host, run: Run) -> Plan:
    plan = Plan(host.config.get().context)
    for planner in host.planners_for(run.audience):
        await planner(run, plan)
        if added := len(plan.instructions) - len(plan.authors):
            plan.authors += [planner.__module__.removeprefix("ram.features.").partition(".")[0]] * added
    plan.tools = [tool for tool in plan.tools if plan.allows(tool.name)]
    if plan.tools:  # It only shows what the other tools returned, so an agent need not allow it.
        plan.tools.append(read_result)
    return plan


def mode(place: Place, plan: Plan) -> str:
    return "deep" if place.state.get(DEEP) and plan.deep_model else "normal"


def choose_model(host: Host, place: Place, plan: Plan) -> Model:
    return host.models.get(plan.deep_model if mode(place, plan) == "deep" else plan.own_model or plan.model)
