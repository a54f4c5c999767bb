"""Gives each run the model, instructions and rights of its agent, and answers `/ram agents`."""

import asyncio

from ram.agent.run import Audience, Place, Run, Source
from ram.agent.triggers import ScheduleTrigger
from ram.config import ConfigError
from ram.config.files import watch_folder
from ram.features.profiles.definition import AgentFile, read_agent
from ram.features.profiles.selection import (
    LAST_VALID,
    Selection,
    Versions,
    choose,
    versions_to_store,
    with_missing,
)
from ram.host import Command, Host, Plan, Refusal
from ram.i18n import N_, _, ngettext
from ram.store import state


class ProfilePlanner:
    """Applies the selected agent to each run. It reads the agent files again when they change."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._folder = watch_folder(host.settings.ram_home / "agents", ".json", read_agent)
        self._files: list[AgentFile] = []
        self._last_valid: Versions = {}
        self._refreshing = asyncio.Lock()

    async def plan(self, run: Run, plan: Plan) -> None:
        source, channel = _source(run), run.place.channel
        selection = await self._choose(source, channel)
        if selection.file:
            self._apply(selection.file, plan)
        if source == "scheduler" and not _is_for_tasks(selection.file):
            # A task keeps its channel's limits. Otherwise a person could avoid them by scheduling.
            in_slack = await self._choose("slack", channel)
            selection = Selection(selection.file, selection.locked_by + in_slack.locked_by)
            if in_slack.file and (agent := in_slack.file.agent):
                plan.allowed_tools, plan.allowed_skills = agent.allowed_tools, agent.allowed_skills
        if selection.locked_by:
            plan.allowed_tools, plan.allowed_skills = [], []
            # The file may have been meant to keep this place's content with one provider.
            last_valid = self._last_valid.get(selection.locked_by[0].name, {})
            plan.model = last_valid.get("model") or plan.model or self._host.models.catalog.default
            plan.notes.append(self._host.prompts.render("agent_broken", file=selection.locked_by[0].name))

    async def status(self, place: Place) -> str:
        locked_by = (await self._choose("slack", place.channel)).locked_by
        broken = (
            _(
                "The agent file `{file}` is broken, so tools and skills are off here. `/ram agents` "
                "says why.",
                file=file.name,
            )
            if file in locked_by
            else _("The agent file `{file}` is broken. `/ram agents` says why.", file=file.name)
            for file in self._files
            if file.error
        )
        missing = (_missing(file) for file in self._files if file.missing)
        return " ".join([*broken, *missing])

    async def show(self, place: Place) -> str:
        """The reply to `/ram agents`."""
        chosen = (await self._choose("slack", place.channel)).file
        here = " ← " + _("**here**")
        lines = [_line(file) + (here if file is chosen else "") for file in self._files]
        if not chosen:
            lines.append("- " + _("**default** (built in)") + here)
        return "\n".join([_("**Agents**, from the files in `RAM_HOME/agents`"), *lines])

    async def forget(self, _place: Place, name: str) -> str:
        await self.refresh()
        if not any(file.missing and file.name == name for file in self._files):
            raise Refusal(_("No missing agent file has that name. `/ram agents` lists them."))
        await self.refresh(forget=name)
        return _("`{name}` is forgotten, and its limits have ended.", name=name)

    async def refresh(self, forget: str = "") -> None:
        """Store the valid versions, so that their limits are still known after a restart."""
        async with self._refreshing:
            stored = await self._host.db.read(state.get, *LAST_VALID) or {}
            files = with_missing(self._read(), {name: old for name, old in stored.items() if name != forget})
            if (versions := versions_to_store(files, stored)) != stored:
                await self._host.db.write(state.put, *LAST_VALID, versions)
            self._files, self._last_valid = files, versions

    def _read(self) -> list[AgentFile]:
        return [file.get() for file in self._folder.get()]

    async def _choose(self, source: Source, channel: str) -> Selection:
        # While a file is missing the lists always differ, so Ram notices when another replica forgets it.
        if self._read() != self._files:
            await self.refresh()
        return choose(self._files, self._last_valid, source, channel)

    def _apply(self, file: AgentFile, plan: Plan) -> None:
        agent = file.agent
        assert agent
        for model in filter(None, (agent.model, agent.deep_model)):
            try:
                self._host.models.get(model)
            except ConfigError as error:
                raise Refusal(
                    _(
                        "The agent file `{file}` needs an admin's attention: {error}",
                        file=file.name,
                        error=error,
                    )
                ) from None
        plan.agent, plan.model, plan.deep_model = agent.id, agent.model, agent.deep_model
        plan.allowed_tools, plan.allowed_skills = agent.allowed_tools, agent.allowed_skills
        if agent.instructions:
            plan.instructions.append(agent.instructions)
        if agent.context:
            plan.context = plan.context.model_copy(update=agent.context.model_dump(exclude_unset=True))


def _source(run: Run) -> Source:
    """The run's source, as agent files name it.

    A reply in a task's thread counts as `slack`, so it does not get the scheduler's rights.
    """
    if run.audience == Audience.PUBLIC:
        return "github"
    return "scheduler" if isinstance(run.trigger, ScheduleTrigger) else "slack"


def _is_for_tasks(file: AgentFile | None) -> bool:
    return bool(file and file.agent and "slack" not in file.agent.sources)


def _missing(file: AgentFile) -> str:
    return _(
        "The agent file `{file}` is missing, so its last valid version holds. Put it back, or"
        " have an admin say `/ram agents forget {file}`.",
        file=file.name,
    )


def _line(file: AgentFile) -> str:
    if file.missing:
        return f"- {_missing(file)}"
    if not (agent := file.agent):
        return "- " + _("`{file}` is broken: {error}", file=file.name, error=file.error)
    count = len(agent.channels)
    where = ngettext("{n} channel", "{n} channels", count) if count else _("every channel")
    facts = [", ".join(agent.sources), where, agent.model] if agent.enabled else [_("disabled")]
    return " · ".join(filter(None, [f"- **{agent.id}**", agent.name, *facts]))


async def install(host: Host) -> None:
    planner = ProfilePlanner(host)
    await planner.refresh()
    host.add_planner(planner.plan, for_public=True)
    host.status_lines.append(planner.status)
    host.commands += [
        Command(N_("agents"), N_("List the agents, and show which one works here"), planner.show),
        Command(
            N_("agents forget <file...>"), N_("End the limits of a deleted agent"), planner.forget, admin=True
        ),
    ]
