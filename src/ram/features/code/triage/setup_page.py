"""The repositories and issues under triage, for the dashboard."""

from dataclasses import replace

from ram.agent.messages import Json
from ram.config import Config
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.code.triage import queries as triage
from ram.i18n import N_, _
from ram.store.database import Connection

LIMIT = 500
SHOWN = "repo", "number", "title", "url", "stage", "kind", "pull", "rounds", "note", "conversation_id"


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    """Repositories whose polls fail, then the issues that moved last."""
    failing = [repo for repo in triage.watched(conn).values() if repo.problem]
    blank = dict.fromkeys([*SHOWN, "updated_at"])
    return [
        *(blank | {"repo": repo.repo, "stage": "held up", "note": repo.problem} for repo in failing),
        *map(_row, triage.latest(conn, LIMIT)),
    ]


def _row(tracked: triage.TrackedIssue) -> Json:
    if tracked.stage == "skipped":
        tracked = replace(tracked, note=tracked.note and _(tracked.note))
    return {name: getattr(tracked, name) or None for name in (*SHOWN, "updated_at")}


PAGE = SetupPage(
    "triage",
    N_("Triage"),
    page_rows,
    about=N_("What Ram has done with the issues of the repositories that it watches."),
    when_empty=N_("Add a repository under `triage` in config.json."),
)
