"""What has been spent today, and whether a daily cap is reached."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from ram.config.core import Budget, Budgets
from ram.store.tables import agent_run

DAY = 86400


@dataclass(frozen=True, slots=True)
class Spent:
    runs: int
    tokens: int
    cost: float | None


def today(conn: Connection, *, user_id: str | None = None, channel: str | None = None) -> Spent:
    """By the runs that started since midnight UTC."""
    used = func.sum(agent_run.c.input_tokens + agent_run.c.output_tokens)
    query = select(func.count(), used, func.sum(agent_run.c.cost))
    query = query.where(agent_run.c.started_at >= time.time() // DAY * DAY)
    if user_id is not None:
        query = query.where(agent_run.c.user_id == user_id)
    if channel is not None:
        query = query.where(agent_run.c.channel == channel)
    runs, tokens, cost = conn.execute(query).one()
    return Spent(runs, int(tokens or 0), cost)


def is_set(budget: Budget) -> bool:
    return budget.tokens is not None or budget.cost is not None


def over_budget(conn: Connection, budgets: Budgets, user_id: str, channel: str) -> str | None:
    """The message for the first cap that is reached, if one is."""
    for name, whose, budget, scope in (
        ("person", "Your", budgets.person, {"user_id": user_id}),
        ("channel", "This channel's", budgets.channel, {"channel": channel}),
        ("workspace", "The workspace's", budgets.workspace, {}),
    ):
        if not is_set(budget):
            continue
        spent = today(conn, **scope)
        if budget.tokens is not None and spent.tokens >= budget.tokens:
            cap = f"{budget.tokens:,} tokens"
        elif budget.cost is not None and (spent.cost or 0) >= budget.cost:
            cap = f"${budget.cost:g}"
        else:
            continue
        return (
            f"{whose} daily budget of {cap} is used up. It renews at midnight UTC,"
            f" or an admin can raise `budgets.{name}` in config.json."
        )
    return None
