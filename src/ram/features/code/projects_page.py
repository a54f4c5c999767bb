"""The projects, for the dashboard."""

from ram.config import Config
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.code.jobs import queries as jobs
from ram.features.code.projects.config import ProjectsConfig
from ram.features.code.projects.project import assignments
from ram.i18n import N_
from ram.secrets import redact
from ram.store import state
from ram.store.database import Connection


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    """A row for each project in each channel."""
    projects = config.section(ProjectsConfig)
    totals, rows = jobs.totals(conn), []
    for scope, access, project in assignments(conn):
        if (channel := scope.removeprefix(state.channel(""))) == scope:
            continue  # This project belongs to a single conversation.
        own = project.settings(projects)
        done = [row for row in totals if (row.project, row.channel) == (project.name, channel)]
        rows.append(
            {
                "name": project.name,
                "channel": channel,
                "access": access if project.is_allowed(projects) else "off: not under project_roots",
                "path": project.path,
                "remote": project.remote,
                "cli": own.cli or projects.coding.cli or "automatic",
                "verify": redact(own.verify) or None,
                "coding_runs": sum(row.jobs for row in done if row.kind == "code"),
                "published": sum(row.jobs for row in done if (row.kind, row.status) == ("publish", "done")),
                "at_work": sum(row.jobs for row in done if row.status in ("queued", "running")),
            }
        )
    return sorted(rows, key=lambda row: (row["name"].lower(), row["channel"]))


PAGE = SetupPage(
    "projects",
    N_("Projects"),
    page_rows,
    about=N_("The repositories that each channel can read and change."),
    when_empty=N_("An admin binds one to a channel with `/ram bind <URL>`."),
)
