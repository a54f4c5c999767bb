"""`ram eval`. It may run beside `ram serve`."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

if TYPE_CHECKING:
    from ram.evaluation.commands import Commands, Limits, Output
    from ram.store.evaluations import Filters

ID = click.IntRange(1, 2**53)
Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def moment(text: str) -> float:
    """A date or a time in ISO form, or a period before now such as 12h or 7d."""
    if ago := re.fullmatch(r"(\d{1,5})([hd])", text):
        return time.time() - int(ago[1]) * {"h": 3600, "d": 86400}[ago[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("give a date such as 2026-03-01, or a period such as 12h or 7d.") from None


def number(text: str) -> float:
    """click's ranges let "nan" pass, and no comparison with it is ever true."""
    if not float(text) >= 0:
        raise ValueError("give a number that is 0 or more.")
    return float(text)


def share(text: str) -> float:
    if number(text) >= 1:
        raise ValueError("give a share below 1, such as 0.8.")
    return float(text)


def name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,59}", text):
        raise ValueError("use up to 60 letters, digits, dots and hyphens.")
    return text


def _options(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


choice_options = _options(
    click.option("--run", "runs", type=ID, multiple=True, metavar="ID", help="This run, even if private."),
    click.option("--set", "sets", multiple=True, metavar="NAME", help="The runs of a saved set."),
    click.option("--channel", "channels", multiple=True, help="Only this channel or DM, by id or name."),
    click.option("--agent", "agents", multiple=True, metavar="ID", help="Only this agent's runs."),
    click.option(
        "--feedback", type=click.Choice(["liked", "disliked", "corrected"]), help="Only rated runs."
    ),
    click.option("--since", type=moment, help="Only runs since a date, or a period such as 7d."),
    click.option("--until", type=moment, help="Only runs before it."),
    click.option("--limit", type=click.IntRange(1, 10_000), help="Take this many of the newest (100)."),
)
limit_options = _options(
    click.option("--max-cost", type=number, help="The cap, in US dollars (5)."),
    click.option("--max-tokens", type=ID, metavar="N", help="A cap in tokens (5 million without a price)."),
    click.option("--parallel", type=click.IntRange(1, 32), default=4, help="Replays at once (4)."),
    click.option("--yes", "-y", is_flag=True, help="Start without asking."),
)
output_options = _options(
    click.option("--markdown", type=click.Path(dir_okay=False, path_type=Path), help="Write a report there."),
    click.option("--fail-under", type=share, help="Exit with 1 if the score's interval starts below this."),
)


@click.group("eval", invoke_without_command=True)
@choice_options
@click.option("--model", default="", metavar="NAME", help="Replay on this model (each run's own).")
@click.option(
    "--prompt",
    "drafts",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="Try this in place of the file with its name, such as system.md, persona.md or an agent's .json.",
)
@click.option("--judge", default="", metavar="NAME", help="Let this model compare the answers.")
@limit_options
@output_options
@click.pass_context
def evaluate(
    context: click.Context, /, model: str, drafts: tuple[Path, ...], judge: str, **options: Any
) -> None:
    """Replay stored runs on another model or prompt, and compare the answers.

    A replay posts nothing and changes nothing. DMs and private channels are left out unless you name them.
    """
    if context.invoked_subcommand:
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")
        return

    async def start(commands: Commands) -> int:
        runs = sorted(await commands.choose(_filters(options), options["limit"]))
        return await commands.start(runs, model, judge, drafts, _limits(options), _output(options))

    _run(start)


@evaluate.command()
@click.argument("evaluation", type=ID)
@limit_options
@output_options
def resume(evaluation: int, **options: Any) -> None:
    """Go on with an evaluation that was interrupted, or reached its cap."""
    _run(lambda commands: commands.resume(evaluation, _limits(options), _output(options)))


@evaluate.command()
@click.argument("evaluation", type=ID)
@output_options
def show(evaluation: int, **options: Any) -> None:
    """Print an evaluation's result again."""
    _run(lambda commands: commands.show(evaluation, _output(options)))


@evaluate.command("list")
def list_all() -> None:
    """List the latest evaluations, and the sets."""
    _run(lambda commands: commands.list_all())


@evaluate.command()
@click.argument("name", type=name)
@choice_options
def save(name: str, **options: Any) -> None:
    """Save a choice of runs as a set, which retention keeps."""
    _run(lambda commands: commands.save(name, _filters(options), options["limit"]))


@evaluate.command()
@click.argument("name")
def forget(name: str) -> None:
    """Delete a set. Its runs stay until retention deletes them."""
    _run(lambda commands: commands.forget(name))


def _run(command: Callable[[Commands], Any]) -> None:
    from ram.config.settings import load_settings

    settings = load_settings()  # Settings load first: aiohttp reads SSL_CERT_FILE on import.
    from ram.evaluation.commands import run

    run(settings, command)


def _filters(options: dict[str, Any]) -> Filters:
    from ram.store.evaluations import Filters

    return Filters(**{key: options[key] for key in Filters.__dataclass_fields__})


def _limits(options: dict[str, Any]) -> Limits:
    from ram.evaluation.commands import Limits
    from ram.store.evaluations import Caps

    return Limits(Caps(options["max_cost"], options["max_tokens"]), options["parallel"], options["yes"])


def _output(options: dict[str, Any]) -> Output:
    from ram.evaluation.commands import Output

    return Output(options["markdown"], options["fail_under"])


COMMANDS: list[click.Command] = [evaluate]
