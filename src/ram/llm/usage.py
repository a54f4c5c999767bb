"""Token counts and their cost, from the `usage` object of either API."""

from ram.agent.messages import Json
from ram.agent.model import Usage
from ram.llm.config import Price


def reported(event: Json) -> Json | None:
    """The usage in a response or a streamed event. Keep the last one: they are running totals."""
    for holder in (event, event.get("response"), *(event.get("choices") or ())):  # Kimi's is in the choice
        if isinstance(holder, dict) and isinstance(usage := holder.get("usage"), dict):
            return usage
    return None


def count(raw: Json) -> Usage:
    taken = _number(raw, "prompt_tokens", "input_tokens")
    given = _number(raw, "completion_tokens", "output_tokens")
    unlisted = max(0, _number(raw, "total_tokens") - taken - given)  # Gemini's reasoning
    cached = _detail(raw, "cached_tokens") or _number(raw, "prompt_cache_hit_tokens", "cached_tokens")
    return Usage(taken, given + unlisted, min(cached, taken), _detail(raw, "reasoning_tokens") or unlisted)


def cost(price: Price, raw: Json, searches: int = 0) -> float:
    usage = count(raw)
    written = min(_detail(raw, "cache_write_tokens"), usage.input - usage.cached)
    per_million = (
        (usage.input - usage.cached - written) * price.input
        + usage.cached * (price.input if price.cached is None else price.cached)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + usage.output * price.output
    )
    return per_million / 1e6 + searches * price.searches / 1e3


def _detail(raw: Json, name: str) -> int:
    groups = (group for key, group in raw.items() if key.endswith("_details") and isinstance(group, dict))
    return max((_number(group, name) for group in groups), default=0)


def _number(raw: Json, *names: str) -> int:
    values = (raw.get(name) for name in names)
    return next((int(value) for value in values if isinstance(value, int | float) and value > 0), 0)
