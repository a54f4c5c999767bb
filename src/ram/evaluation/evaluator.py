"""Works through an evaluation. Each result is stored when it is ready, so an interruption loses little."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from ram.agent.messages import Json
from ram.agent.model import ModelError, Reply, Request
from ram.agent.window import text_tokens
from ram.config import ConfigError
from ram.config.settings import Settings
from ram.evaluation import judge
from ram.evaluation.replayer import Replayer, replayer
from ram.evaluation.spending import Cap, CappedModel, price_of
from ram.host import Refusal
from ram.llm.model import LanguageModel
from ram.llm.registry import Registry
from ram.runs.writing import write_with_retries
from ram.secrets import clean_json
from ram.store import evaluations, recordings
from ram.store.database import Database
from ram.store.evaluations import Setup
from ram.store.opening import locked
from ram.store.reports import evaluations as reports

# These errors say nothing about a model's answers, so the run is tried again when the evaluation resumes.
NOT_THE_MODELS_FAULT = ("auth", "money", "throttled", "outage", "bad_request", "setup", "bug")
MAX_ERRORS_IN_A_ROW = 5


@dataclass
class Estimate:
    """What the work is likely to take, if each replay uses as many tokens as its run did."""

    models: Counter[str] = field(default_factory=Counter)  # the number of replays on each
    changed_prompts: int = 0  # the number of replays whose system prompt differs from the run's
    tokens: int = 0
    cost: float = 0
    unpriced: set[str] = field(default_factory=set)  # The cost leaves these models out.


@asynccontextmanager
async def evaluator(settings: Settings, db: Database, setup: Setup) -> AsyncIterator["Evaluator"]:
    cache = settings.ram_home / "cache"  # A backup leaves this folder out.
    cache.mkdir(exist_ok=True)
    models = Registry(settings)
    try:
        for name in (setup.model, setup.judge):
            models.get(name)  # A wrong name is refused before anything starts.
        busy = "Another `ram eval` is at work in this RAM_HOME. Wait for it, or stop it."
        with locked(cache / "eval.lock", busy):
            async with replayer(settings, cache / "eval", setup.prompts, models) as replays:
                await models.wait_for_prices()
                yield Evaluator(db, models, setup, replays)
    finally:
        await models.close()


class Evaluator:
    def __init__(self, db: Database, models: Registry, setup: Setup, replays: Replayer) -> None:
        self.problem = ""  # This is the latest error that left a run unfinished.
        self.prices = models.prices
        self._db, self._models, self._setup, self._replayer = db, models, setup, replays
        self._errors_in_a_row = 0

    async def estimate(self, work: Mapping[int, bool]) -> Estimate:
        """`work` is as `ram.store.evaluations.work_left` gives it."""
        estimate = Estimate()

        def add(model: LanguageModel, input_tokens: int, output_tokens: int) -> None:
            cost = price_of(self.prices, model, input_tokens, output_tokens)
            estimate.tokens += input_tokens + output_tokens
            estimate.cost += cost or 0
            estimate.unpriced.update([model.name] * (cost is None))

        for run_id, original in (await self._db.read_in_thread(reports.outcomes, list(work))).items():
            if work[run_id]:
                try:
                    today = await self._replayer.plan(await self._db.read_in_thread(recordings.load, run_id))
                except Refusal as refusal:
                    raise ConfigError(str(refusal)) from None
                model = self._model(self._setup.model or today.recording.model)
                estimate.models[model.name] += 1
                estimate.changed_prompts += today.changes_prompt
                add(model, original.input_tokens, original.output_tokens)
            if self._setup.judge:
                # The judge reads a part of what the run read, and both answers.
                size = min(judge.LIKELY_INPUT, original.input_tokens) + 2 * text_tokens(original.answer)
                add(self._model(self._setup.judge), 2 * size, 2 * judge.LIKELY_OUTPUT)
        return estimate

    async def work(self, work: Mapping[int, bool], cap: Cap, parallel: int, done: Callable[[], None]) -> None:
        """Return when all is done, the cap is reached, or a model keeps failing."""

        async def worker(queue: Iterator[int]) -> None:
            for run_id in queue:
                if cap.reached or self._errors_in_a_row >= MAX_ERRORS_IN_A_ROW:
                    return
                try:
                    if work[run_id]:
                        await self._replay(cap, run_id)
                    if self._setup.judge:
                        await self._judge(cap, run_id)
                except Refusal as refusal:
                    if await self._db.read(evaluations.is_wanted, cap.evaluation_id, run_id):
                        self.problem, self._errors_in_a_row = str(refusal), self._errors_in_a_row + 1
                        continue
                self._errors_in_a_row = 0
                done()

        queue = iter(work)
        async with asyncio.TaskGroup() as group:
            for _ in range(parallel):
                group.create_task(worker(queue))

    def _model(self, name: str) -> LanguageModel:
        model = self._models.get(name)
        model.fallback = None  # The fallback's answers would be taken for this model's.
        return model

    async def _replay(self, cap: Cap, run_id: int) -> None:
        check = partial(self._check_wanted, cap, run_id)
        await check()
        today = await self._replayer.plan(await self._db.read_in_thread(recordings.load, run_id))
        transcript = await self._db.read_in_thread(recordings.transcript, today.recording)
        model = CappedModel(self._model(self._setup.model or today.recording.model), cap)
        replayed = await self._replayer.replay(today, transcript, model, check)
        outcome = replayed.outcome
        if replayed.error_kind in NOT_THE_MODELS_FAULT:
            raise Refusal(replayed.traceback or outcome.error)
        status = "diverged" if replayed.divergence else "failed" if outcome.error else "answered"
        columns = {"status": status, "reason": replayed.divergence, "outcome": outcome.model_dump()}
        await self._record(cap, run_id, columns)

    async def _judge(self, cap: Cap, run_id: int) -> None:
        found = await self._db.read_in_thread(reports.pairs, cap.evaluation_id, run_id)
        if not found or found[0].status not in ("answered", "failed"):
            return
        recording = await self._db.read_in_thread(recordings.load, run_id)
        transcript = await self._db.read_in_thread(recordings.transcript, recording)

        async def ask(request: Request) -> Reply:
            await self._check_wanted(cap, run_id)
            return await cap.call(self._model(self._setup.judge), request)

        try:
            verdict, reason = await judge.judge(
                found[0], transcript, self._replayer.prompts.render("judge"), ask
            )
        except ModelError as error:
            if error.kind in NOT_THE_MODELS_FAULT:
                raise Refusal(str(error)) from None
            verdict, reason = "unclear", f"The judge failed: {error}"
        await self._record(cap, run_id, {"verdict": verdict, "verdict_reason": reason})

    async def _check_wanted(self, cap: Cap, run_id: int) -> None:
        """Text that a person deletes must not be sent to a model again."""
        if not await self._db.read(evaluations.is_wanted, cap.evaluation_id, run_id):
            raise Refusal("A message of this run was edited or deleted.")

    async def _record(self, cap: Cap, run_id: int, columns: Json) -> None:
        cleaned = clean_json(columns)
        await write_with_retries(
            self._db, lambda conn: evaluations.record(conn, cap.evaluation_id, run_id, cleaned)
        )
