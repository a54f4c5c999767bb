"""`ram copy-to-postgres`."""

import click


@click.command()
def copy_to_postgres() -> None:
    """Copy RAM_HOME/ram.db into the empty database that RAM_DATABASE_URL names."""
    from ram.config import ConfigError
    from ram.config.settings import load_settings
    from ram.store import copying

    settings = load_settings()
    source = settings.ram_home / "ram.db"
    if not settings.database_url.startswith("postgres"):
        raise ConfigError("Set RAM_DATABASE_URL to the postgresql:// URL of the new database.")
    if not source.is_file():
        raise ConfigError(f"There is no {source} to copy. Check RAM_HOME.")
    counts = copying.copy_to_postgres(f"sqlite:///{source}", settings.database_url)
    click.echo(f"Copied {sum(counts.values()):,} rows in {len(counts)} tables; {source} is kept.")
    click.echo("Start Ram with the same RAM_DATABASE_URL.")


COMMANDS: list[click.Command] = [copy_to_postgres]
