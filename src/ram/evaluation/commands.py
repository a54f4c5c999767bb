"""What the commands of `ram eval` do. `ram.cli.evaluation` reads their options."""

import asyncio
import math
import signal
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import click

from ram import logs
from ram.config import ConfigError
from ram.config.settings import Settings
from ram.evaluation import prompts, report
from ram.evaluation.evaluator import Estimate, evaluator
from ram.evaluation.spending import Cap
from ram.store import evaluations, migrations
from ram.store.database import UNAVAILABLE, Database, sqlite_file
from ram.store.evaluations import Caps, Filters, Setup
from ram.store.opening import connected, opened
from ram.store.reports import evaluations as reports
from ram.store.reports.lists import Paging
from ram.store.reports.reading import NotFound
from ram.wording import not_found

DEFAULT_RUNS, MAX_RUNS = 100, 10_000
DEFAULT_DOLLARS = 5.0
UNPRICED_TOKENS = 5_000_000  # This is the default cap when dollars cannot be counted.
BELOW_THE_BAR, UNFINISHED, INTERRUPTED = 1, 3, 130  # exit statuses


@dataclass(frozen=True)
class Limits:
    caps: Caps
    parallel: int
    yes: bool


@dataclass(frozen=True)
class Output:
    markdown: Path | None
    fail_under: float | None


def run(settings: Settings, command: Callable[["Commands"], Awaitable[int | None]]) -> None:
    """Run a command on the bot's database, and exit with the status that it returns."""
    logs.configure("CRITICAL")  # The report shows why a replay failed.

    async def main() -> int | None:
        async with aclosing(Database(settings.database_url)) as db:
            return await command(Commands(settings, db))

    try:
        _prepare_database(settings.database_url)
        sys.exit(asyncio.run(main()))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except NotFound as error:
        problem = not_found(error.kind, error.key)
        raise ConfigError(f"{problem} `ram eval list` shows the evaluations.") from None
    except UNAVAILABLE as error:
        raise ConfigError(f"The database failed ({getattr(error, 'orig', error)}). Try again.") from None


def _prepare_database(url: str) -> None:
    """Only a migration needs the lock that a running Ram holds."""
    with connected(url) as engine:
        file = sqlite_file(engine)
        if (file and not file.exists()) or not (revision := migrations.revision(engine)):
            raise ConfigError("Ram has no runs yet. If it has run, check RAM_HOME and RAM_DATABASE_URL.")
        if revision != migrations.REVISIONS[-1]:
            with opened(url):
                pass


@dataclass(frozen=True)
class Commands:
    settings: Settings
    db: Database

    async def start(
        self,
        runs: Sequence[int],
        model: str,
        judge: str,
        drafts: Sequence[Path],
        limits: Limits,
        output: Output,
    ) -> int:
        """Evaluate these runs, or go on with an unfinished evaluation that is the same."""
        setup = Setup(model, judge, prompts.read_files(self.settings.ram_home, drafts))
        if earlier := await self.db.read_in_thread(evaluations.interrupted, setup, runs):
            _say(f"Going on with evaluation {earlier}, which is the same and is unfinished.")
            return await self.resume(earlier, limits, output)
        return await self.show(await self._evaluate(None, setup, dict.fromkeys(runs, True), limits), output)

    async def resume(self, evaluation_id: int, limits: Limits, output: Output) -> int:
        found = await self.db.read(reports.one, evaluation_id)
        if work := await self.db.read_in_thread(evaluations.work_left, evaluation_id):
            await self._evaluate(found, await self.db.read(evaluations.setup_of, evaluation_id), work, limits)
        return await self.show(evaluation_id, output)

    async def show(self, evaluation_id: int, output: Output) -> int:
        comparison = await self.db.read_in_thread(reports.comparison, evaluation_id)
        click.echo(report.table(comparison))
        if output.markdown:
            try:
                output.markdown.write_text(report.markdown(comparison), encoding="utf-8")
            except OSError as error:
                again = f"`ram eval show {evaluation_id} --markdown FILE` tries again."
                raise ConfigError(
                    f"{output.markdown} cannot be written ({error.strerror}). {again}"
                ) from None
        if left := await self.db.read_in_thread(evaluations.work_left, evaluation_id):
            _say(f"{len(left)} run(s) are not done. `ram eval resume {evaluation_id}` goes on.")
            return UNFINISHED
        if output.fail_under is not None and (reason := report.shortfall(comparison, output.fail_under)):
            _say(f"Failed: {reason}")
            return BELOW_THE_BAR
        return 0

    async def choose(self, filters: Filters, limit: int | None) -> dict[int, bool]:
        """The matching runs, with whether each is private."""
        if unknown := set(filters.sets).difference(await self.db.read(evaluations.sets)):
            raise ConfigError(f"There is no set {min(unknown)!r}. `ram eval list` shows the sets.")
        if unusable := await self.db.read(evaluations.unusable, filters.runs):
            raise ConfigError(
                f"Run {', '.join(map(str, unusable))} cannot be replayed. It may not exist, be unfinished or"
                " stopped, or have asked no model. Or its question was edited or deleted, or its answer was."
            )
        limit = limit or (MAX_RUNS if filters.runs or filters.sets else DEFAULT_RUNS)
        choice = await self.db.read_in_thread(evaluations.choose, filters, limit)
        if choice.private:
            _say(
                f"Left out {choice.private} run(s) with text from DMs or private channels."
                " To send them to the model, name them with --run, or all their channels with --channel."
            )
        if not choice.runs:
            raise ConfigError("No finished run matches. Widen the choice.")
        if choice.has_more:
            _say(f"More runs match, so only the newest {limit:,} are taken. --limit changes that.")
        return choice.runs

    async def save(self, name: str, filters: Filters, limit: int | None) -> None:
        if name in await self.db.read(evaluations.sets):
            raise ConfigError(f"The set {name!r} exists. Choose another name, or `ram eval forget {name}`.")
        runs = await self.choose(filters, limit)
        await self.db.write(evaluations.save_set, name, runs)
        click.echo(f"Saved {len(runs):,} run(s), which retention now keeps. Use them with --set {name}.")

    async def forget(self, name: str) -> None:
        if name not in await self.db.read(evaluations.sets):
            raise ConfigError(f"There is no set {name!r}. `ram eval list` shows the sets.")
        await self.db.write(evaluations.save_set, name, {})
        click.echo(f"The set {name} is gone, so retention may delete its runs.")

    async def list_all(self) -> None:
        page = await self.db.read_in_thread(reports.find_evaluations, Paging())
        sets = await self.db.read(evaluations.sets)
        lines = [
            f"{report.title(e)}, {datetime.fromtimestamp(e.created_at):%Y-%m-%d %H:%M}: {report.counts(e)}"
            for e in page.items
        ]
        lines += [f"Set {name}: {size:,} run(s)" for name, size in sets.items()]
        click.echo("\n".join(lines) or "There are no evaluations and no sets yet.")

    async def _evaluate(
        self, earlier: reports.Evaluation | None, setup: Setup, work: dict[int, bool], limits: Limits
    ) -> int:
        """State the likely cost, ask, and do the work. Returns the evaluation's id."""
        cost, tokens = (earlier.spent_cost or 0, earlier.spent_tokens) if earlier else (0, 0)
        caps = limits.caps.or_else(await self.db.read(evaluations.caps_of, earlier.id) if earlier else Caps())
        max_cost = DEFAULT_DOLLARS if caps.max_cost is None else caps.max_cost
        async with evaluator(self.settings, self.db, setup) as working:
            estimate = await working.estimate(work)
            max_tokens = caps.max_tokens or (UNPRICED_TOKENS if estimate.unpriced else math.inf)
            _state_plan(estimate, setup.judge)
            token_cap = f" or {max_tokens:,} tokens" if max_tokens < math.inf else ""
            used = f", of which {report.dollars(cost)} and {tokens:,} tokens are used" if earlier else ""
            _say(f"Cap: {report.dollars(max_cost)}{token_cap}{used}.")
            if cost + estimate.cost > max_cost or tokens + estimate.tokens > max_tokens:
                _say("The cap will probably stop it early. --max-cost and --max-tokens raise the cap.")
            if not limits.yes:
                _confirm()
            number = earlier.id if earlier else await self.db.write(evaluations.create, setup, list(work))
            await self.db.write(evaluations.set_caps, number, caps)
            _say(f"This is evaluation {number}. After an interruption, `ram eval resume {number}` goes on.")
            cap = Cap(self.db, working.prices, number, max_cost, max_tokens, cost, tokens)
            await working.work(work, cap, limits.parallel, _progress(len(work), cap))
        if cap.reached:
            _say(f"Stopped at the cap. Give a higher {cap.reached} to go on.")
        elif working.problem:
            _say(f"Not every run could be done. The last error: {working.problem}")
        return number


def _state_plan(estimate: Estimate, judge: str) -> None:
    if replays := estimate.models.total():
        models = ", ".join(f"{count:,} on {name}" for name, count in estimate.models.items())
        _say(f"Replays: {models}. The system prompt has changed for {estimate.changed_prompts} of {replays}.")
    if judge:
        _say(f"Judge: {judge}.")
    cost = report.dollars(estimate.cost)
    if names := " or ".join(sorted(estimate.unpriced)):
        cost = f"{cost} and more" if estimate.cost else "unknown"
        cost += f', as models.json has no "price" for {names}'
    _say(f"Likely use: {estimate.tokens:,} tokens. Likely cost: {cost}.")


def _confirm() -> None:
    # asyncio's handler only cancels the task, so the question would go on waiting after Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        click.confirm("Start?", abort=True, err=True)
    except click.Abort:
        raise ConfigError("Nothing was sent. Give --yes to start without this question.") from None
    finally:
        signal.signal(signal.SIGINT, handler)


def _progress(total: int, cap: Cap) -> Callable[[], None]:
    """A terminal gets one line that changes. A log gets a line for each twentieth."""
    done = 0

    def advance() -> None:
        nonlocal done
        done += 1
        cost = f", {report.dollars(cap.cost)}" if cap.cost > 0 else ""
        line = f"{done:,} of {total:,} done: {cap.tokens:,} tokens{cost}"
        if sys.stderr.isatty():
            click.echo(f"{line}\x1b[K", nl=done == total, err=True)
            click.echo("\r", nl=False, err=True)
        elif done * 20 // total > (done - 1) * 20 // total:
            _say(line)

    return advance


def _say(text: str) -> None:
    """Only the report goes to standard output."""
    click.echo(f"\x1b[K{text}", err=True)  # click drops the code, which clears the line, outside a terminal.
