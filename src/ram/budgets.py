"""The daily budgets, which cap the model calls of runs and of features alike."""

from ram.config.core import Budget, Budgets
from ram.i18n import N_, _
from ram.store import spending
from ram.store.database import Connection

USED_UP = {
    "person": N_(
        "Your daily budget of {cap} is used up. It renews at midnight UTC,"
        " or an admin can raise `budgets.person` in config.json."
    ),
    "channel": N_(
        "This channel's daily budget of {cap} is used up. It renews at midnight UTC,"
        " or an admin can raise `budgets.channel` in config.json."
    ),
    "workspace": N_(
        "The workspace's daily budget of {cap} is used up. It renews at midnight UTC,"
        " or an admin can raise `budgets.workspace` in config.json."
    ),
}


def is_set(budget: Budget) -> bool:
    return budget.tokens is not None or budget.cost is not None


def usage_line(spent: spending.Spent, budget: Budget) -> str:
    """The runs, the tokens and the cost, each with its budget if it has one."""
    tokens = f"{spent.tokens:,}"
    cost = f"${spent.cost or 0:.2f}" if spent.cost is not None or not spent.tokens else _("unknown")
    if budget.tokens is not None:
        tokens = _("{used} of {cap:,}", used=tokens, cap=budget.tokens)
    if budget.cost is not None:
        cost = _("{used} of ${cap:g}", used=cost, cap=budget.cost)
    return _("Runs: {runs} · Tokens: {tokens} · Cost: {cost}", runs=spent.runs, tokens=tokens, cost=cost)


def over_budget(conn: Connection, budgets: Budgets, user_id: str, channel: str) -> str | None:
    """The message for the first cap that is reached, if one is."""
    for name, budget, scope in (
        ("person", budgets.person, {"user_id": user_id}),
        ("channel", budgets.channel, {"channel": channel}),
        ("workspace", budgets.workspace, {}),
    ):
        if not is_set(budget):
            continue
        spent = spending.today(conn, **scope)
        if budget.tokens is not None and spent.tokens >= budget.tokens:
            cap = _("{tokens:,} tokens", tokens=budget.tokens)
        elif budget.cost is not None and (spent.cost or 0) >= budget.cost:
            cap = f"${budget.cost:g}"
        else:
            continue
        return _(USED_UP[name], cap=cap)
    return None
