"""Gives a run the instructions and tools for its code hosts and projects."""

from functools import cache

from ram import sandbox
from ram.agent.run import Run
from ram.agent.triggers import JobTrigger
from ram.features.code.jobs.submitter import LATEST, OFFER_TO_PUBLISH, JobSubmitter
from ram.features.code.jobs.tools import code_tool
from ram.features.code.projects.access import reads_own_channels
from ram.features.code.projects.guide import Guides
from ram.features.code.projects.project import main_project, projects_at
from ram.features.code.projects.storage import ProjectStorage
from ram.features.code.projects.tools import FILES, FileResolver, read_tools
from ram.features.code.publishing.tools import publish_tool
from ram.host import Plan


class CodePlanner:
    """The feature's planners. Only `offer_reading` also serves runs whose answer is public."""

    def __init__(self, storage: ProjectStorage, submitter: JobSubmitter) -> None:
        self._storage, self._host = storage, storage.host
        resolver = FileResolver(storage)
        self._read = read_tools(resolver)
        self._sandbox = resolver.sandbox
        self._code = cache(lambda model: code_tool(submitter, model))
        self._publish = publish_tool(storage, submitter)
        self._guides = Guides(storage)

    async def offer_code_hosts(self, run: Run, plan: Plan) -> None:
        for code_host in self._storage.forges.hosts:
            plan.tools += code_host.tools_for(run.place, self._host.config.get())
        main = main_project(run.place, self._storage.config)
        if main and (forge := self._storage.mirror(main).forge):
            plan.tools += [tool for tool in forge.tools if not tool.read_only]

    async def offer_reading(self, run: Run, plan: Plan) -> None:
        config, render = self._storage.config, self._host.prompts.render
        projects, main = projects_at(run.place, config), main_project(run.place, config)
        if projects or reads_own_channels(run):
            plan.tools += self._read
        if reads_own_channels(run):  # No project is named, so the prompt stays the same when they change.
            plan.instructions.append(render("project_dm"))
        if main:
            guide = await self._guides.of(main, run.place.conversation_id)
            plan.instructions.append(render("project", name=main.name, guide=guide))
            forge = self._storage.mirror(main).forge
            plan.tools += [tool for tool in forge.tools if tool.read_only] if forge else []
        if main and LATEST in run.place.state and not run.trigger.calls:
            plan.notes.append(render("code_latest", report=run.place.state[LATEST]))
        if others := [project.name for project in projects if project != main]:
            plan.instructions.append(render("project_others", names=", ".join(others)))

    async def offer_coding(self, run: Run, plan: Plan) -> None:
        if not main_project(run.place, self._storage.config):
            return
        render = self._host.prompts.render
        if await sandbox.problem():
            plan.instructions.append(render("project_no_coding"))
            return
        plan.sandbox, plan.files_folder = self._sandbox, FILES
        if plan.allows("bash"):
            plan.instructions.append(render("project_shell", files=FILES))
        if plan.allows("code"):
            plan.tools += [self._code(plan.model), self._publish]
            plan.instructions.append(render("project_coding"))
        elif isinstance(end := run.trigger, JobTrigger) and end.calls == OFFER_TO_PUBLISH and end.unattended:
            plan.tools.append(self._publish)  # The automation's agent allowed coding, so it may publish.
        else:
            return
        if plan.allowed_tools is not None:  # An agent that may code may also publish, with approval.
            plan.allowed_tools = [*plan.allowed_tools, self._publish.name]
