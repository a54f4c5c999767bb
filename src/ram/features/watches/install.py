"""Offers the `watch` tool, and starts listening in the watched channels."""

from ram.agent.run import Run
from ram.agent.triggers import AutomationTrigger, WatchTrigger
from ram.features.watches.commands import WatchCommands
from ram.features.watches.firing import WATCHES
from ram.features.watches.tool import watch_tool
from ram.features.watches.watcher import Watcher
from ram.host import Example, Host, Plan
from ram.i18n import N_


async def install(host: Host) -> None:
    watcher = Watcher(host)
    await watcher.load()
    watch = watch_tool(host, watcher)

    async def plan(run: Run, plan: Plan) -> None:
        if isinstance(run.trigger, WatchTrigger):
            plan.notes.append(host.prompts.render("watch_fired", number=run.trigger.watch))
        if not isinstance(run.trigger, AutomationTrigger):
            plan.tools.append(watch)

    host.add_planner(plan)
    commands = WatchCommands(host, WATCHES, watcher.changed)
    host.commands += commands.all()
    host.home_sections.append(commands.home_section)
    host.examples.append(
        Example(N_("Look into every alert here"), watch.name, lambda place: place.kind != "im")
    )
    host.listeners.append(watcher)
    host.services.append(watcher.serve)
