"""Which model answers in a place, and which ones people may choose there.

The narrowest choice wins: deep mode, the person's, the channel's, the agent's, the default. But a run sends
other people's messages too, so a choice cannot leave a provider that an agent or an admin has set.
"""

from collections.abc import Collection
from dataclasses import dataclass

from ram.agent.run import Place
from ram.host import DEEP, Plan
from ram.llm.catalog import Catalog

# These have different names, because a narrower scope of a place's state hides a wider one.
CHANNEL_MODEL, OWN_MODEL = "channel_model", "own_model"


@dataclass(frozen=True)
class Choices:
    """What may be chosen in a place."""

    model: str  # This answers people who have chosen nothing.
    deep: str  # This is empty if deep mode has no model here.
    for_channel: list[str]
    for_person: list[str]


def choices_at(place: Place, agent: Plan, catalog: Catalog) -> Choices:
    """`agent` is the plan before any choice was applied."""
    offered = [name for name in catalog.models if catalog.selectable(name) != "nobody"]
    for_channel = _at_providers(offered, [agent.model], catalog) if agent.model else offered
    chosen = place.state.get(CHANNEL_MODEL)
    model = chosen if chosen in for_channel else agent.model or catalog.default
    is_fixed = bool(agent.model or chosen)

    # An agent's own deep model may be at any provider, unless an admin has moved the channel elsewhere.
    deep = agent.deep_model or catalog.deep
    is_agents_own = agent.deep_model and (agent.model or not chosen)
    if deep and is_fixed and not is_agents_own and not _at_providers([deep], [model], catalog):
        deep = ""

    for_person = [name for name in offered if catalog.selectable(name) == "anyone"]
    if is_fixed or place.kind in ("group", "mpim"):
        for_person = _at_providers(for_person, [model, deep], catalog)
    return Choices(model, deep, for_channel, for_person)


def lapsed(place: Place, choices: Choices, deep: str) -> list[str]:
    """The models that were chosen here and cannot be used any more. `deep` is the operator's deep model."""
    allowed = {CHANNEL_MODEL: choices.for_channel, OWN_MODEL: choices.for_person}
    names = [place.state.get(key) for key in allowed if place.state.get(key) not in allowed[key]]
    if place.state.get(DEEP) and not choices.deep:
        names.append(deep or DEEP)
    return list(dict.fromkeys(filter(None, names)))


def _at_providers(names: Collection[str], models: Collection[str], catalog: Catalog) -> list[str]:
    """Those of `names` that are served from the same endpoint as one of `models`."""
    endpoints = {catalog.get(model).provider.endpoint for model in models if model}
    return [name for name in names if catalog.get(name).provider.endpoint in endpoints]
