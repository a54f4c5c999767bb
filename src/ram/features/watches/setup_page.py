"""The watches, for the dashboard."""

from ram.automations import page_row
from ram.config import Config
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.watches.matching import in_words
from ram.features.watches.queries import watches
from ram.i18n import N_
from ram.store.database import Connection


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    return [
        page_row(
            row, fires_on=in_words(row.fires_on, row.words, row.emoji), folded=row.folded, skipped=row.skipped
        )
        for row in sorted(watches.find(conn), key=lambda row: row.status != "active")
    ]


PAGE = SetupPage(
    "watches",
    N_("Watches"),
    page_rows,
    about=N_("The messages that Ram looks into without being mentioned."),
    when_empty=N_('Ask Ram in a channel: "Look into every alert here."'),
)
