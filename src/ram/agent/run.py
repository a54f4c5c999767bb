"""A run, and the three facts that its rights follow from: its trigger, its principal and its audience."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal

from ram.agent.triggers import MESSAGE, MessageTrigger, Trigger

Source = Literal["slack", "scheduler", "github"]  # what opened a conversation
TEAM_SOURCES = ("slack", "scheduler")  # Any other source counts as public, so a new one starts safe.
ChannelKind = Literal["channel", "group", "mpim", "im"]  # public, private, group DM, DM


class Audience(Enum):
    """Who will read what a run writes."""

    PERSON = auto()  # One person reads it, in a DM.
    PRIVATE_CHANNEL = auto()  # The members of a private channel or a group DM read it.
    WORKSPACE = auto()  # Anyone in the workspace can read it.
    OUTSIDERS = auto()  # Guests, or people of another workspace or organisation, can read it too.
    PUBLIC = auto()  # It may be published outside Slack, as a reply to an issue is.


@dataclass(frozen=True, slots=True)
class Principal:
    """Whose rights and budget a run uses. Another person's message never borrows them."""

    user_id: str  # This is empty when no member asked, as for a new GitHub issue.
    is_present: bool  # The person wrote the question just now. Otherwise the run acts for them.


@dataclass(frozen=True, slots=True)
class Place:
    """Where a run or a command happens, and for whom."""

    user: str
    channel: str
    kind: ChannelKind
    conversation_id: int = 0  # This is 0 for a slash command, which has no thread.
    source: Source = "slack"
    # What is stored for this place under the scopes of `ram.store.state`. The narrowest scope wins.
    state: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Run:
    """The work on one question, from its trigger to its answer."""

    id: int
    place: Place
    question: str
    trigger: Trigger = MESSAGE

    @property
    def principal(self) -> Principal:
        return Principal(self.place.user, is_present=isinstance(self.trigger, MessageTrigger))

    @property
    def audience(self) -> Audience:
        """This goes by the kind of place. `ram.slack.tools.access` asks Slack whether it is OUTSIDERS."""
        if self.place.source not in TEAM_SOURCES:
            return Audience.PUBLIC
        by_kind = {"im": Audience.PERSON, "channel": Audience.WORKSPACE}
        return by_kind.get(self.place.kind, Audience.PRIVATE_CHANNEL)
