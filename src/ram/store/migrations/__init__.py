"""Brings a database to this version's schema. `python -m ram.store.migrations` does the work."""

import os
import subprocess
import sys
from pathlib import Path

from sqlalchemy import Engine, inspect, text

from ram.config import ConfigError

FOLDER = Path(__file__).parent
REVISIONS = sorted(path.name.partition("_")[0] for path in (FOLDER / "versions").glob("[0-9]*.py"))


def revision(engine: Engine) -> str | None:
    """None for an empty database. Raises ConfigError for one that a newer Ram has written."""
    with engine.connect() as conn:
        if not inspect(conn).has_table("alembic_version"):
            return None
        found: str | None = conn.scalar(text("SELECT version_num FROM alembic_version"))
    if found and found not in REVISIONS:
        raise ConfigError(
            f"The database has schema {found}, from a newer Ram; this one knows up to {REVISIONS[-1]}."
            " Upgrade Ram, or restore the backup from before the upgrade."
        )
    return found


def upgrade(engine: Engine) -> None:
    if revision(engine) == REVISIONS[-1]:
        return
    # In a child, so that Alembic does not stay in the server's memory.
    url = engine.url.render_as_string(hide_password=False)
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.run(
        command, env=os.environ | {"RAM_DATABASE_URL": url}, capture_output=True, text=True
    )
    if child.returncode:
        raise ConfigError(f"The database could not be upgraded, and is unchanged:\n{child.stderr[-2000:]}")
