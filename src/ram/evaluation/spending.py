"""Keeps an evaluation within its cap. The bot's budgets do not count it."""

from dataclasses import dataclass, field

import orjson

from ram.agent.model import Attempt, ModelError, Reply, Request, Usage, Watcher
from ram.agent.window import text_tokens, tokens
from ram.host import Refusal
from ram.llm.model import LanguageModel
from ram.llm.prices import PriceList
from ram.runs.writing import write_with_retries
from ram.store import evaluations
from ram.store.database import Database


def price_of(prices: PriceList, model: LanguageModel, input_tokens: int, output_tokens: int) -> float | None:
    """In US dollars, without a cache's discount. None if the price is unknown."""
    price = prices.price(model.spec)
    return (input_tokens * price.input + output_tokens * price.output) / 1e6 if price else None


@dataclass
class Cap:
    """What an evaluation may spend, and what it has spent or is spending now."""

    db: Database
    prices: PriceList
    evaluation_id: int
    max_cost: float
    max_tokens: float
    cost: float
    tokens: int
    reached: str = ""  # This names the option to raise, once a call has been refused.

    async def call(self, model: LanguageModel, request: Request, watcher: Watcher | None = None) -> Reply:
        """Raises a Refusal if the request would pass the cap. A reply's size is known only afterwards."""
        size = text_tokens(request.system + orjson.dumps(request.tools).decode()) + tokens(request.messages)
        cost = price_of(self.prices, model, size, 0) or 0
        if self.cost + cost > self.max_cost or self.tokens + size > self.max_tokens:
            self.reached = "--max-cost" if self.cost + cost > self.max_cost else "--max-tokens"
            raise Refusal("The evaluation has reached its cap.")
        self._add(size, cost)
        counter = _UsageCounter(watcher)
        try:
            reply = await model.reply(request, counter)
            counter.used.append(reply.usage)
            return reply
        finally:
            used = sum(usage.input + usage.output for usage in counter.used)
            costs = [usage.cost for usage in counter.used if usage.cost is not None]
            self._add(used - size, sum(costs) - cost)
            spent = self.evaluation_id, used, sum(costs) if costs else None
            await write_with_retries(self.db, lambda conn: evaluations.record_spending(conn, *spent))

    def _add(self, tokens: int, cost: float) -> None:
        self.tokens, self.cost = self.tokens + tokens, self.cost + cost


class CappedModel:
    """Implements `ram.agent.model.Model`, and makes each call through the cap."""

    def __init__(self, model: LanguageModel, cap: Cap) -> None:
        self.name, self.window = model.name, model.window
        self.sees_images, self.has_price = model.sees_images, model.has_price
        self._model, self._cap = model, cap

    async def reply(self, request: Request, watcher: Watcher) -> Reply:
        return await self._cap.call(self._model, request, watcher)


@dataclass
class _UsageCounter:
    """A `Watcher` that notes what failed and cancelled attempts used, and passes everything on."""

    watcher: Watcher | None
    used: list[Usage] = field(default_factory=list)

    async def began(self, attempt: Attempt) -> None:
        if self.watcher:
            await self.watcher.began(attempt)

    def wrote(self, text: str) -> None:
        if self.watcher:
            self.watcher.wrote(text)

    def failed(self, error: ModelError) -> None:
        self.used.append(error.usage or Usage())
        if self.watcher:
            self.watcher.failed(error)

    def cancelled(self, usage: Usage) -> None:
        self.used.append(usage)
        if self.watcher:
            self.watcher.cancelled(usage)
