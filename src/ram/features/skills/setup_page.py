"""The skills, for the dashboard."""

from pathlib import Path

from ram.config import Config
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.skills.commands import TRUSTED
from ram.features.skills.registry import SkillRegistry, disabled, merged
from ram.i18n import N_
from ram.store import state
from ram.store.database import Connection


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    registry, off = SkillRegistry(settings.ram_home), disabled(conn)
    projects = [
        registry.directories(Path(path))[-1] for path in sorted({*state.named(conn, TRUSTED).values()})
    ]
    for directory in (*registry.directories(), *projects):
        directory.scan()
    return [
        {
            "name": skill.name,
            "status": "broken" if skill.error else "disabled" if skill.name in off else "enabled",
            "origin": skill.origin,
            "description": skill.description,
            "needs": list(skill.requires),
            "path": str(skill.main),
            "error": skill.error,
        }
        for skill in (
            *merged(registry.directories()),
            *(skill for directory in projects for skill in directory.skills),
        )
    ]


PAGE = SetupPage(
    "skills",
    N_("Skills"),
    page_rows,
    about=N_("Instructions that the model loads when a task calls for them."),
    when_empty=N_("Install one with `ram skills install`."),
)
