"""The scheduled tasks, for the dashboard."""

from ram.automations import page_row
from ram.config import Config
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.schedules.queries import tasks
from ram.features.schedules.timing import in_words
from ram.i18n import N_, _
from ram.store.database import Connection


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    return [
        page_row(
            task,
            when=in_words(task.cron) if task.cron else _("Once"),
            cron=task.cron,
            timezone=task.timezone,
            next_at=task.due_at if task.status == "active" else None,
        )
        for task in sorted(tasks.find(conn), key=lambda task: (task.status != "active", task.due_at))
    ]


PAGE = SetupPage(
    "schedules",
    N_("Schedules"),
    page_rows,
    about=N_("The tasks that Ram runs at set times."),
    when_empty=N_('Ask Ram in Slack: "Every weekday at 9, summarise the failed builds here."'),
)
