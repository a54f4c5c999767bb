"""The limits that are checked before each model call: steps, tokens and daily budgets."""

from ram.agent.model import Model
from ram.agent.run import Place
from ram.budgets import is_set, over_budget
from ram.host import Host, Refusal
from ram.i18n import _


class LimitReached(Refusal):
    """The run has used up its steps, time, tokens or a daily budget."""


async def check_limits(host: Host, place: Place, model: Model, steps: int, tokens: int) -> None:
    """Raise a Refusal if a run that has used this much may not call the model again."""
    config = host.config.get()
    if steps >= config.max_steps:
        raise LimitReached(
            _(
                "I reached the limit of {max_steps} steps. Say “continue” to go on.",
                max_steps=config.max_steps,
            )
        )
    if tokens >= config.max_run_tokens:
        raise LimitReached(
            _(
                "I reached the limit of {max_run_tokens:,} tokens. Say “continue” to go on.",
                max_run_tokens=config.max_run_tokens,
            )
        )
    if caps_cost := any(budget.cost is not None for _scope, budget in config.budgets):
        await host.models.wait_for_prices()
    if caps_cost and not model.has_price:
        raise Refusal(
            _(
                "A daily cost budget is set, but `{name}` or its fallback has no known price. An admin"
                ' can give it a "price" in models.json, or cap tokens instead.',
                name=model.name,
            )
        )
    if any(is_set(budget) for _scope, budget in config.budgets) and (
        reason := await host.db.read(over_budget, config.budgets, place.user, place.channel)
    ):
        raise LimitReached(reason)
