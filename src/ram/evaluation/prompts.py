"""The prompts of a replay: today's files, with the drafts that the operator wants to try."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ram.config import BUNDLED, ConfigError
from ram.config.files import read_json, read_text
from ram.features.memory.persona import read_instructions
from ram.features.profiles.definition import AgentProfile
from ram.host import Plan
from ram.secrets import clean
from ram.store.recordings import Recording

FILES = ("prompts/*.md", "agents/*.json", "persona.md", "channels/*.md")
# The features that add instructions, in the order of their planners.
ORDER = ("profiles", "shell", "code", "memory", "mcp", "skills")
# These plan again. The others would have to reach a code host or a server, so their text stays as recorded.
PLANNED_AGAIN = ("profiles", "shell", "memory")


def read_files(home: Path, drafts: Iterable[Path]) -> dict[str, str]:
    """The text of each prompt file, by its path in RAM_HOME. A draft replaces the file with its name."""
    found = (path for pattern in FILES for path in home.glob(pattern) if not path.name.startswith("."))
    paths = {str(path.relative_to(home)): path for path in found} | {_place_of(d): d for d in drafts}
    return {name: clean(read_text(path)) for name, path in paths.items()}  # The evaluation stores them.


def _place_of(draft: Path) -> str:
    """This also checks the draft. Ram goes on without a broken file, and the replay would test nothing."""
    if draft.suffix == ".json":
        read_json(draft, AgentProfile)
        return f"agents/{draft.name}"
    if (BUNDLED / "prompts" / draft.name).is_file():
        return f"prompts/{draft.name}"
    if draft.name == "persona.md" or re.fullmatch(r"[CDG][A-Z0-9]{2,}\.md", draft.name):
        read_instructions(draft)
        return draft.name if draft.name == "persona.md" else f"channels/{draft.name}"
    raise ConfigError(
        f"Name {draft} after the file that it replaces: a prompt such as system.md, persona.md,"
        " an agent's .json file, or a channel's instructions such as C012AB3CD.md."
    )


def instructions(recording: Recording, today: Plan, system_md: str) -> Sequence[str]:
    """The parts of the replay's system prompt that follow system.md. `system_md` is the one in use."""
    if "instructions" not in recording.context:
        # An older trace does not say where its parts end. Another system.md counts as one paragraph.
        is_unchanged = f"{recording.system}\n\n".startswith(f"{system_md}\n\n")
        rest = recording.system.removeprefix(system_md) if is_unchanged else recording.system
        return rest.split("\n\n", 1)[1:]
    parts, end = [], len(recording.system)
    for author, length in reversed(recording.context["instructions"]):
        parts.append((author, recording.system[end - length : end]))
        end -= length + len("\n\n")
    kept = [part for part in reversed(parts) if part[0] not in PLANNED_AGAIN]
    new = [part for part in zip(today.authors, today.instructions, strict=True) if part[0] in PLANNED_AGAIN]
    return [text for _, text in sorted(kept + new, key=lambda part: (*ORDER, part[0]).index(part[0]))]
