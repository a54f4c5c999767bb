"""`config.json`, with one module a section, and the settings from the environment."""

from pathlib import Path

from ram.config.azure_devops import AzureDevOpsConfig
from ram.config.core import CoreConfig
from ram.config.files import ConfigError, Watched, read_json
from ram.config.mcp import McpConfig
from ram.config.operations import OperationsConfig
from ram.config.projects import ProjectsConfig
from ram.config.tools import ToolsConfig
from ram.config.triage import TriageConfig

__all__ = ["BUNDLED", "Config", "ConfigError", "watch_config"]

BUNDLED = Path(__file__).parent.parent / "bundled"


class Config(
    OperationsConfig, TriageConfig, McpConfig, AzureDevOpsConfig, ProjectsConfig, ToolsConfig, CoreConfig
):
    pass


def watch_config(home: Path) -> Watched[Config]:
    return Watched(home / "config.json", lambda path: read_json(path, Config))
