"""The agents, for the dashboard."""

from typing import Any

from ram.config import Config
from ram.config.files import watch_folder
from ram.config.settings import Settings
from ram.feature import Rows, SetupPage
from ram.features.profiles.definition import AgentFile, AgentProfile, read_agent
from ram.features.profiles.selection import LAST_VALID, with_missing
from ram.i18n import N_, _
from ram.secrets import clean_json
from ram.store import state
from ram.store.database import Connection


def page_rows(settings: Settings, config: Config, conn: Connection) -> Rows:
    files = [file.get() for file in watch_folder(settings.ram_home / "agents", ".json", read_agent).get()]
    files = with_missing(files, state.get(conn, *LAST_VALID) or {})
    default = AgentFile("", AgentProfile(id="default", name=_("Built in; applies where no file does")))
    return [clean_json(_row(file)) for file in (*files, default)]


def _row(file: AgentFile) -> dict[str, Any]:
    if not (agent := file.agent):
        return dict.fromkeys(_row(AgentFile("", AgentProfile())), "") | {
            "file": file.name,
            "status": "broken",
            "error": file.error,
        }
    context = agent.context.model_dump(exclude_unset=True) if agent.context else {}
    return {
        "id": agent.id,
        "name": agent.name,
        "file": file.name,
        "status": "enabled" if agent.enabled else "disabled",
        "sources": agent.sources,
        "channels": agent.channels or "all",
        "model": agent.model,
        "deep_model": agent.deep_model,
        "tools": _allowed(agent.allowed_tools),
        "skills": _allowed(agent.allowed_skills),
        "context": context,
        "instructions": agent.instructions,
        "error": _("The file is missing, so its last valid version holds.") if file.missing else "",
    }


def _allowed(patterns: list[str] | None) -> list[str] | str:
    return "all" if patterns is None else patterns or "none"


PAGE = SetupPage(
    "agents",
    N_("Agents"),
    page_rows,
    about=N_("Which model, tools and skills apply where, from RAM_HOME/agents."),
)
