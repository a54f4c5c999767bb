"""Calls a model, with retries and the fallback."""

import asyncio
import random
import re
import time
from collections import Counter
from dataclasses import replace

import orjson

from ram.agent.messages import Json, Message
from ram.agent.model import Attempt, ErrorKind, ModelError, Reply, Request, Usage, Watcher
from ram.agent.window import text_tokens, tokens
from ram.i18n import join
from ram.llm import quirks, thinking, truncation
from ram.llm.apis import READERS
from ram.llm.catalog import ModelSpec
from ram.llm.errors import AttemptError
from ram.llm.markup import MarkupFilter
from ram.llm.prices import PriceList
from ram.llm.transport import Transport
from ram.llm.wire import prepared, request_body

MAX_ATTEMPTS: dict[ErrorKind, int] = {"outage": 4, "throttled": 5, "timeout": 2}  # others are not retried
FIRST_WAIT: dict[ErrorKind, float] = {"outage": 0.3, "throttled": 2, "timeout": 0}
MAX_WAIT = 3  # A longer wait is left to the caller, which can tell the asker about it.
COOLDOWN_SECONDS = 60  # after an outage, the fallback is asked first for this long
DEFAULT_WINDOW = 128_000
DEFAULT_REPLY_TOKENS = 16_000
ANTHROPIC_CAP = 32_000  # the Messages API demands a cap, and every current Claude model allows this one
# The chat templates of these models put the opening <think> into the prompt.
UNTAGGED_MODELS = (
    r"\br1\b|qwq|think|reason|distill|qwen-?3\.[5-9]|glm-?(4\.7|[5-9]|z)|minimax|nemotron|kimi|step-?3|exaone"
)
CAP_NAMES = ("max_tokens", "max_completion_tokens", "max_output_tokens")


class LanguageModel:
    """The `Model` that the agent loop uses. It remembers the provider's quirks between calls."""

    def __init__(self, spec: ModelSpec, transport: Transport, prices: PriceList) -> None:
        self.spec = spec
        self.fallback: LanguageModel | None = None
        self._transport = transport
        self._prices = prices
        self._options = _options(spec)
        self._cap: int | None = next(filter(None, map(self._options["body"].get, CAP_NAMES)), None)
        # Whether reasoning may come without an opening tag. The name decides until an answer shows it.
        self._untagged = bool(re.search(UNTAGGED_MODELS, spec.id.lower()))
        self._cooldown_until = 0.0

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def window(self) -> int:
        whole = self._prices.window(self.spec) or DEFAULT_WINDOW
        return whole - min(self._cap or DEFAULT_REPLY_TOKENS, whole // (2 if self._cap else 4))

    @property
    def sees_images(self) -> bool:
        return not self._options.get("no_images")

    @property
    def has_price(self) -> bool:
        models = (self, self.fallback) if self.fallback else (self,)
        return not any(self._prices.is_unpriced(model.spec) for model in models)

    async def reply(self, request: Request, watcher: Watcher) -> Reply:
        if self.fallback is None:
            return await self._reply_with_retries(request, watcher)
        cooling_down = time.monotonic() < self._cooldown_until
        first, second = (self.fallback, self) if cooling_down else (self, self.fallback)
        try:
            return await first._reply_with_retries(request, watcher)
        except ModelError as error:
            if error.kind == "overflow" or (error.kind not in MAX_ATTEMPTS and not cooling_down):
                raise
            self._cooldown_until = 0 if cooling_down else time.monotonic() + COOLDOWN_SECONDS
            earlier = error
        try:
            return await second._reply_with_retries(request, watcher)
        except ModelError as error:
            raise ModelError(
                error.kind, join("\n", [earlier, error]), retry_after=error.retry_after
            ) from None

    async def _reply_with_retries(self, request: Request, watcher: Watcher) -> Reply:
        deadline = time.monotonic() + self.spec.config.call_seconds
        options = self._options
        learned: Json = {}
        failures: Counter[ErrorKind] = Counter()
        while True:
            attempt = Attempt(self.name, self.spec.api, options)
            await watcher.began(attempt)
            try:
                reply = await self._attempt(attempt, request, watcher, deadline)
            except AttemptError as failure:
                error = failure.to_model_error(self.spec)
                watcher.failed(error)
                if quirk := quirks.find(failure, request, options):
                    options = options | quirk.options
                    learned |= quirk.options if quirk.permanent else {}
                    continue
                failures[error.kind] += 1
                wait = _retry_delay(error, failures[error.kind])
                if wait is None or wait > min(MAX_WAIT, deadline - time.monotonic()):
                    raise error from None
                await asyncio.sleep(wait)
            else:
                self._options = self._options | learned  # keep only the changes that led to a reply
                return reply

    async def _attempt(self, attempt: Attempt, request: Request, watcher: Watcher, deadline: float) -> Reply:
        markup = MarkupFilter(request.tools, untagged=self.spec.config.untagged_thinking or self._untagged)
        reader = READERS[self.spec.api](markup, watcher.wrote, self._cap)
        body = orjson.dumps(request_body(attempt, request))

        def used_so_far() -> Usage:
            partial = Message("assistant", markup.thought + markup.text)
            used = reader.usage or _estimate_usage(request, partial)
            return self._prices.usage(self.spec, used, reader.searches)

        try:
            await self._transport.stream(self.spec, body, reader, deadline)
            message = replace(reader.message(request), model=self._options["author"])
            if message.vendor and self.spec.is_claude:
                message = thinking.with_checksum(message, prepared(attempt, request))
            if message.text:
                self._untagged = markup.untagged
            if reader.usage and not self._prices.is_listed(self.spec):  # hosted models refuse instead
                truncation.check(request, reader.usage)
        except AttemptError as failure:
            # The provider also bills a reply that broke off. A lone event is just the error.
            if reader.usage or reader.events > 1:
                failure.usage = used_so_far()
            raise
        except asyncio.CancelledError:
            watcher.cancelled(used_so_far())
            raise
        finally:
            self._untagged |= markup.untagged
        usage = self._prices.usage(
            self.spec, reader.usage or _estimate_usage(request, message), reader.searches
        )
        return Reply(message, usage, reader.finish)


def _options(spec: ModelSpec) -> Json:
    """The options of a first attempt. `ram.llm.wire` explains them."""
    config = spec.config
    limit = config.max_output_tokens or (ANTHROPIC_CAP if spec.api == "anthropic" else None)
    cap = {spec.cap_parameter: limit} if limit else {}
    options: Json = {"id": spec.id, "author": f"{spec.provider.host}/{spec.id}", "body": cap | config.options}
    if isinstance(config.web_search, dict):
        options["web_search"] = config.web_search
    elif config.web_search and (spec.api == "responses" or "search" in spec.id):
        options["web_search"] = {}  # on Chat Completions, only the search models take it
    if spec.cache_lifetime:
        options["cache"] = spec.cache_lifetime
    if not config.images:
        options["no_images"] = True
    return options


def _retry_delay(error: ModelError, failures: int) -> float | None:
    if failures >= MAX_ATTEMPTS.get(error.kind, 1):
        return None
    if error.retry_after is not None:
        return error.retry_after
    # The jitter keeps many runs from retrying at the same moment.
    return FIRST_WAIT[error.kind] * 3.0 ** (failures - 1) * random.uniform(0.5, 1)


def _estimate_usage(request: Request, reply: Message) -> Json:
    """Estimate the usage that a server did not report, so that budgets still count the call."""
    preamble = text_tokens(request.system) + len(orjson.dumps(request.tools)) // 3
    return {"input_tokens": preamble + tokens(request.messages), "output_tokens": tokens([reply])}
