"""Who a run works for, and where."""

from dataclasses import dataclass, field
from typing import Any, Literal

Source = Literal["slack", "scheduler", "github"]
ChannelKind = Literal["channel", "group", "mpim", "im"]  # public, private, group DM, DM


@dataclass(frozen=True, slots=True)
class Place:
    user: str  # empty when no member asked, as for a GitHub issue
    channel: str
    kind: ChannelKind
    conversation_id: int = 0  # 0 for a slash command, which has no thread
    source: Source = "slack"
    # What is stored for this place under the scopes of `ram.store.state`; the narrowest wins.
    state: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Run:
    id: int
    place: Place
    question: str
    data: dict[str, Any] = field(default_factory=dict)  # from the trigger that started it
