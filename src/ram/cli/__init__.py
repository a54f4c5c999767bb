"""The `ram` program. Each command imports what it needs when it runs, so `--help` is instant."""

import os
import sys

import click

from ram.cli import database, evaluation, management, operations, playground, serve, skills


@click.group(
    commands=[
        *serve.COMMANDS,
        *playground.COMMANDS,
        *management.COMMANDS,
        *evaluation.COMMANDS,
        *operations.COMMANDS,
        *database.COMMANDS,
        *skills.COMMANDS,
    ]
)
@click.version_option(package_name="ram-agent")
def ram() -> None:
    """Ram, a self-hosted AI agent for Slack."""


def main() -> None:
    os.umask(0o077)  # all that Ram writes is private to its owner
    try:
        ram()
    except Exception as error:
        from ram.config import ConfigError
        from ram.secrets import redact

        if not isinstance(error, ConfigError):
            raise
        sys.exit(f"ram: {redact(str(error))}")
