"""What the checks found in a thread's unpublished work. It is stored in the conversation's state."""

from dataclasses import asdict, dataclass, field

from ram.features.code.projects.config import ProjectSettings
from ram.i18n import english, translated
from ram.store import state
from ram.store.database import Connection

VERDICT = "verdict"
SHOWN = "shown_in_offer"  # This holds the report and the diff of the latest coding job, if they are short.
TEXTS = "refusal", "text"  # These fields of a verdict are translated.


@dataclass
class Verdict:
    basis: list[str]  # See `basis_of`.
    refusal: str = ""  # This says why the work must not be published.
    lock_files: list[str] = field(default_factory=list)  # An approval must name each of these.
    verified: str = ""  # "passed", "failed" or "not set up"
    text: str = ""  # This tells people the result of the `verify` command.


def basis_of(commit: str, settings: ProjectSettings) -> list[str]:
    """A verdict holds only while the commit and these settings stay the same."""
    return [commit, settings.verify, *settings.protected_paths]


def store_verdict(conn: Connection, conversation_id: int, verdict: Verdict) -> None:
    """Stores the texts in two languages. The thread reads its own, and the pull request gets English."""
    stored = asdict(verdict) | {name: english(getattr(verdict, name)) for name in TEXTS}
    if translations := {name: text for name in TEXTS if (text := getattr(verdict, name)) != stored[name]}:
        stored["translations"] = translations
    state.put(conn, state.conversation(conversation_id), VERDICT, stored)


def stored_verdict(conn: Connection, conversation_id: int) -> Verdict | None:
    if not (stored := state.get(conn, state.conversation(conversation_id), VERDICT)):
        return None
    for name, text in stored.pop("translations", {}).items():
        stored[name] = translated(text, stored[name])
    return Verdict(**stored)
