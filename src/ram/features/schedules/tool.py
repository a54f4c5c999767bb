"""The `schedule` tool."""

from collections.abc import Callable, Sequence
from functools import partial

from ram import automations, clock
from ram.agent.tools import Context, Result, Tool, ToolError, tool
from ram.automations import Draft, checked_prompt, local
from ram.features.schedules import queries
from ram.features.schedules.queries import Task
from ram.features.schedules.scheduler import TASKS
from ram.features.schedules.timing import InvalidTime, in_words, moment_at, next_times, runs_a_day, zone_named
from ram.host import Host
from ram.i18n import english

MAX_RUNS_A_DAY = 1500  # for one person; room for one task that runs every minute
TIMES_STATED = 3


def schedule_tool(host: Host, wake: Callable[[], None]) -> Tool:
    @tool(repeatable=True)
    async def schedule(ctx: Context, prompt: str, cron: str = "", at: str = "", timezone: str = "") -> Result:
        """Run prompt here later, without this thread's context: by cron (5 fields) or once at an ISO 8601
        time. Times are the asker's local ones unless timezone (IANA) is given."""
        asker = await host.team.person(ctx.run.place.user)
        draft = partial(_draft, prompt, " ".join(cron.split()), at, timezone or asker.timezone)
        try:
            task = await automations.create(host, ctx, TASKS, draft)
        except InvalidTime as error:
            # Ram wrote this error, so it is trusted and the corrected call needs no approval.
            return Result(str(error), failed=True, untrusted=False)
        wake()
        await host.db.write(queries.forget_done)
        zone = zone_named(asker.timezone)
        times = "; ".join(english(local(moment, zone)) for moment in _first_times(task))
        text = host.prompts.render("schedule_made", number=task.id, times=times, timezone=zone.key)
        return Result(text, {"schedule": task.id}, untrusted=False)

    return schedule


def _draft(prompt: str, cron: str, at: str, timezone: str) -> Draft[Task]:
    prompt = checked_prompt(prompt)
    if bool(cron) == bool(at.strip()):
        raise InvalidTime("Give either `cron`, for a task that repeats, or `at`, for one that runs once.")
    zone, now = zone_named(timezone), clock.now()
    due_at = next_times(cron, zone, now, 1)[0] if cron else moment_at(at, zone, now)
    when = f"{in_words(cron) if cron else local(due_at, zone)} ({zone.key})"
    columns = {"cron": cron, "timezone": zone.key, "due_at": due_at}
    return Draft(prompt, when, columns, partial(_check_runs_a_day, cron))


def _check_runs_a_day(cron: str, owned: Sequence[Task]) -> None:
    if sum(map(runs_a_day, filter(None, [cron, *(task.cron for task in owned)]))) > MAX_RUNS_A_DAY:
        limit = f"A person's tasks may run {MAX_RUNS_A_DAY:,} times a day."
        raise ToolError(f"{limit} Run it less often. {TASKS.how_to_make_room}")


def _first_times(task: Task) -> list[float]:
    if not task.cron:
        return [task.due_at]
    return next_times(task.cron, zone_named(task.timezone), task.due_at - 1, TIMES_STATED)
