"""`ram dashboard` and `ram export`."""

import sys
from typing import TYPE_CHECKING, BinaryIO

import click

if TYPE_CHECKING:
    from ram.config.settings import Settings


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="In place of RAM_MANAGEMENT_PORT.")
@click.option("--link", is_flag=True, help="Only print a link that signs a browser in, once.")
def dashboard(port: int | None, link: bool) -> None:
    """Serve the dashboard and the management API without the bot, or print a sign-in link."""
    from ram.config.settings import load_settings
    from ram.sign_in import ensure_token
    from ram_management import links

    settings = load_settings() if link else _settings_with_a_database()
    if port is not None:
        settings.ram_management_port = port
    if link:
        if not settings.ram_management_port:
            raise click.UsageError(
                "The port is chosen at start. Find it in Ram's log, and give it as --port."
            )
        click.echo(links.link(settings))
        click.echo(links.instructions(settings), err=True)
        return

    from secrets import token_hex

    from ram_management.listener import listen
    from ram_management.server import serve

    with listen(settings) as listener:
        ensure_token(settings)
        if sys.stdout.isatty():  # Other output may go to a log, which must not hold a sign-in link.
            click.echo(f"The dashboard is at {links.link(settings)}\n{links.instructions(settings)}")
        else:
            click.echo(f"The dashboard is at http://{links.address(settings)}/")
            click.echo(f"To sign in, run `ram dashboard --link --port {settings.ram_management_port}`.")
        serve(settings, listener, start=token_hex())


@click.command()
@click.argument("kind", type=click.Choice(["run", "conversation"], case_sensitive=False))
@click.argument("number", metavar="ID", type=click.IntRange(1, 2**53))
@click.option("--messages", is_flag=True, help="Only what was said, without the steps.")
@click.option(
    "-o", "--output", type=click.File("wb"), default="-", help="A file in place of standard output."
)
def export(kind: str, number: int, messages: bool, output: BinaryIO) -> None:
    """Write a run or a conversation as Markdown, as in `ram export run 42`."""
    from ram.store.database import connect
    from ram.store.reports.reading import NotFound, snapshot
    from ram.wording import not_found
    from ram_management.export import conversation, run

    write = run if kind == "run" else conversation
    with snapshot(connect(_settings_with_a_database().database_url, read_only=True)) as conn:
        try:
            text = write(conn, number, "messages" if messages else "trace")
        except NotFound as error:
            raise click.ClickException(not_found(error.kind, error.key)) from None
    output.write(text.encode())


def _settings_with_a_database() -> "Settings":
    """These commands only read, so they neither create a database nor upgrade one."""

    from sqlalchemy.exc import DBAPIError

    from ram.config import ConfigError
    from ram.config.settings import load_settings
    from ram.store import migrations
    from ram.store.backup import sqlite_files
    from ram.store.opening import connected

    settings = load_settings()
    if (files := sqlite_files(settings.database_url)) and not files[0].exists():
        raise ConfigError(f"There is no database at {files[0]}. Set RAM_HOME, or run Ram first.")
    try:
        with connected(settings.database_url, read_only=True) as engine:
            revision = migrations.revision(engine)
    except DBAPIError as error:
        raise ConfigError(f"The database cannot be read ({error.orig}). Run `ram doctor`.") from None
    if revision != migrations.REVISIONS[-1]:
        raise ConfigError("The database is empty or from an older Ram. Run `ram serve` once to upgrade it.")
    return settings


COMMANDS: list[click.Command] = [dashboard, export]
