"""The dashboard's page of memory counts. It shows no memory's text, which stays in its channel."""

from ram.config import Config
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.memory import queries
from ram.i18n import N_
from ram.store.database import Connection


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    return queries.counts(conn)


PAGE = SetupPage(
    "memory",
    N_("Memory"),
    page_rows,
    about=N_("How much Ram remembers, and where. `/ram memory` lists it in that place."),
    when_empty=N_('Tell Ram in Slack: "Remember that we release on Tuesdays."'),
)
