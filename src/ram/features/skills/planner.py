"""Offers each run the skills that it may use."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache, partial

from ram.agent.run import Place, Run
from ram.features.skills.catalog import SkillCatalog
from ram.features.skills.commands import commands, trusted_project
from ram.features.skills.mounting import SkillMounter
from ram.features.skills.registry import DISABLED, SkillRegistry
from ram.host import Host, Plan
from ram.i18n import _

_catalog = lru_cache(maxsize=64)(SkillCatalog)


async def install(host: Host) -> None:
    registry = SkillRegistry(host.settings.ram_home)
    mounter = SkillMounter(host.data_folder / "skill-copies")

    async def plan(run: Run, plan: Plan) -> None:
        if not plan.allows("load_skill"):
            return
        tools = [tool.name for tool in plan.tools if plan.allows(tool.name)]
        disabled = set(run.place.state.get(DISABLED, ()))
        usable = tuple(
            skill
            for skill in await registry.skills(trusted_project(host, run.place))
            if not skill.error
            and skill.name not in disabled
            and _allowed(skill.name, plan.allowed_skills)
            and skill.works_with(tools)
        )
        if usable:
            catalog = _catalog(usable, "bash" in tools)
            plan.instructions.append(catalog.instruction(host.prompts))
            plan.notes += catalog.notes(host.prompts, run.question)
            plan.tools.append(catalog.tool)
            plan.mounts.append(partial(mounter.mounts, usable))

    async def status(place: Place) -> str:
        broken = [skill.name for skill in await registry.skills(trusted_project(host, place)) if skill.error]
        names = ", ".join(broken)
        return _("Broken skills: {names}. `/ram skills` says why.", names=names) if broken else ""

    host.add_planner(plan)
    host.status_lines.append(status)
    host.commands += commands(host, registry)


def _allowed(name: str, patterns: Sequence[str] | None) -> bool:
    return patterns is None or any(fnmatchcase(name, pattern) for pattern in patterns)
