"""`/ram tasks`."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

from ram import clock
from ram.agent.run import Place
from ram.automations import AutomationCommands, local
from ram.features.schedules import queries
from ram.features.schedules.queries import Task
from ram.features.schedules.scheduler import TASKS, next_due
from ram.features.schedules.timing import in_words
from ram.host import Command, Host, Refusal
from ram.i18n import N_, _


class TaskCommands(AutomationCommands[Task]):
    how_to_change = N_("`/ram tasks pause <number>`, and likewise `resume`, `run` and `delete`.")

    def __init__(self, host: Host, wake: Callable[[], None]) -> None:
        super().__init__(host, TASKS, wake)

    def all(self) -> list[Command]:
        return [
            Command(N_("tasks"), N_("List the tasks here; in a DM, all of yours"), self._list),
            Command(N_("tasks pause <number>"), N_("Pause a task"), self._pause),
            Command(N_("tasks resume <number>"), N_("Resume a task"), self._resume),
            Command(N_("tasks delete <number>"), N_("Delete a task"), self._delete),
            Command(N_("tasks run <number>"), N_("Run a task now"), self._run),
        ]

    def _facts(self, row: Task, zone: ZoneInfo, is_hidden: bool) -> list[str]:
        when = f"{in_words(row.cron)} ({row.timezone})" if row.cron else _("Once")
        return [when, _("next {time}", time=local(row.due_at, zone))] if row.status == "active" else [when]

    def _resumed(self, row: Task, zone: ZoneInfo) -> tuple[dict[str, float], str]:
        now = clock.now()
        due_at = (row.status == "paused" and next_due(row, now)) or row.due_at
        outlook = _("It runs next on {time} ({zone}).", time=local(max(due_at, now), zone), zone=zone.key)
        return {"due_at": due_at}, outlook

    async def _run(self, place: Place, number: str) -> str:
        task = await self._own(place, number)
        if task.busy:
            raise Refusal(_("Task {id} is still on its previous run. Wait for that, or stop it.", id=task.id))
        await self._check(task)
        await self._write(queries.fire, task, clock.now())
        return _("Task {id} is running now. Its schedule stays as it is.", id=task.id)
