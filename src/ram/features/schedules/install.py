"""Offers the `schedule` tool, and starts the scheduler."""

from ram.agent.run import Run
from ram.agent.triggers import AutomationTrigger, ScheduleTrigger
from ram.automations import local
from ram.features.schedules.commands import TaskCommands
from ram.features.schedules.scheduler import Scheduler
from ram.features.schedules.timing import zone_named
from ram.features.schedules.tool import schedule_tool
from ram.host import Example, Host, Plan
from ram.i18n import N_, english


async def install(host: Host) -> None:
    scheduler = Scheduler(host)
    schedule = schedule_tool(host, scheduler.wake)

    async def plan(run: Run, plan: Plan) -> None:
        if isinstance(task := run.trigger, ScheduleTrigger):
            zone = zone_named(task.timezone)
            due = f"{english(local(task.due_at, zone))} ({zone.key})"
            plan.notes.append(host.prompts.render("schedule_due", number=task.schedule, due=due))
        if not isinstance(run.trigger, AutomationTrigger):
            plan.tools.append(schedule)

    host.add_planner(plan)
    commands = TaskCommands(host, scheduler.wake)
    host.commands += commands.all()
    host.home_sections.append(commands.home_section)
    host.examples.append(
        Example(N_("Every Friday at 16:00, remind me to write my weekly report"), schedule.name)
    )
    host.services.append(scheduler.serve)
