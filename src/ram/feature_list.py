"""The one list of features. The bot, the dashboard, `ram doctor` and the settings reference all read it."""

from pathlib import Path

from ram.config import Config, watch_config_as
from ram.config.files import WatchedFile
from ram.feature import Feature
from ram.features.code import CodeFeature
from ram.features.mcp import McpFeature
from ram.features.memory import MemoryFeature
from ram.features.model_choice import ModelChoiceFeature
from ram.features.profiles import ProfilesFeature
from ram.features.questions import QuestionsFeature
from ram.features.schedules import SchedulesFeature
from ram.features.shell import ShellFeature
from ram.features.skills import SkillsFeature
from ram.features.tracing import TracingFeature
from ram.features.watches import WatchesFeature
from ram.features.web import WebFeature

# Their planners run in this order.
FEATURES: tuple[Feature, ...] = (
    ProfilesFeature(),
    ModelChoiceFeature(),
    ShellFeature(),
    WebFeature(),
    QuestionsFeature(),
    CodeFeature(),
    MemoryFeature(),
    SchedulesFeature(),
    WatchesFeature(),
    McpFeature(),
    SkillsFeature(),
    TracingFeature(),
)
FEATURE_SECTIONS = [section for feature in FEATURES for section in feature.config_sections]

# config.json is flat, so one model checks all of it and can suggest the right key for a misspelt one.
FullConfig: type[Config] = type("FullConfig", (*reversed(FEATURE_SECTIONS), Config), {"__module__": __name__})


def watch_config(home: Path) -> WatchedFile[Config]:
    return watch_config_as(FullConfig, home)
