"""A consistent copy of the database, taken while Ram runs, and the way back."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from sqlalchemy import make_url

from ram import disk
from ram.config import ConfigError
from ram.store.damage import is_damage, is_damaged
from ram.store.database import POSTGRES_SCHEMA
from ram.wording import DAMAGED

SQLITE_COPY, POSTGRES_COPY = "database.sqlite", "database.sql"
# A dump spells each byte of a blob as two digits.
POSTGRES_SIZE = (
    "SELECT 2 * coalesce(sum(pg_table_size(oid)), 0) FROM pg_class"
    f" WHERE relkind = 'r' AND relnamespace = '{POSTGRES_SCHEMA}'::regnamespace"
)


def sqlite_files(url: str) -> list[Path]:
    """The database's file first. Empty for Postgres."""
    path = make_url(url).database
    return [Path(f"{path}{end}") for end in ("", "-wal", "-shm")] if url.startswith("sqlite") else []


def is_empty(url: str) -> bool:
    """True until Ram has first started."""
    if files := sqlite_files(url):
        return not files[0].exists()
    return not _run_client(
        url, "psql", "-XAtc", f"SELECT 1 FROM pg_namespace WHERE nspname = '{POSTGRES_SCHEMA}'"
    )


def dump(url: str, folder: Path) -> Path:
    if not (files := sqlite_files(url)):
        copy = folder / POSTGRES_COPY
        disk.require(folder, int(_run_client(url, "psql", "-XAtc", POSTGRES_SIZE)))
        _run_client(url, "pg_dump", f"--schema={POSTGRES_SCHEMA}", "--no-owner", "--no-acl", f"--file={copy}")
        return copy
    copy = folder / SQLITE_COPY
    disk.require(folder, sum(path.stat().st_size for path in files if path.exists()))
    try:
        # In one step, as a copy made in several starts again after every write.
        with closing(sqlite3.connect(files[0])) as source, closing(sqlite3.connect(copy)) as target:
            source.backup(target)
        if is_damaged(copy):
            raise ConfigError(f"No backup was made. {DAMAGED}")
    except sqlite3.Error as error:
        if is_damage(error):
            raise ConfigError(f"No backup was made. {DAMAGED}") from None
        raise ConfigError(f"{files[0]} could not be copied ({error}). Check the free disk space.") from None
    return copy


def load(url: str, folder: Path, aside: Path) -> None:
    """Replace the database with the copy in `folder`. What it held goes to `aside`."""
    files = sqlite_files(url)
    copy = folder / (SQLITE_COPY if files else POSTGRES_COPY)
    if not copy.exists():
        raise ConfigError(
            f"This is no backup of {'SQLite' if files else 'Postgres'}."
            " Set RAM_DATABASE_URL to the kind of database that it was taken from."
        )
    if files:
        if not copy.stat().st_size or is_damaged(copy):
            raise ConfigError(
                "The database in this backup is damaged. Nothing was changed. Try an older one."
            )
        # Moved, not read: a damaged file is a common reason to restore.
        for path in filter(Path.exists, files):
            shutil.move(path, aside)
        shutil.move(copy, files[0])
        return
    if not is_empty(url):
        dump(url, aside)
    drop = f"DROP SCHEMA IF EXISTS {POSTGRES_SCHEMA} CASCADE"
    _run_client(url, "psql", "-X", "--single-transaction", "-vON_ERROR_STOP=1", "-c", drop, "-f", str(copy))


def _run_client(url: str, program: str, *arguments: str) -> str:
    if not shutil.which(program):
        raise ConfigError(f"{program} is not installed. Run: sudo apt-get install postgresql-client")
    # Any user of the machine can read a command line, so the password goes another way.
    address = make_url(url)
    password = address.password or address.query.get("password")
    public = address._replace(password=None).difference_update_query(["password"])
    child = subprocess.run(
        [program, "--no-password", f"--dbname={public}", *arguments],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        capture_output=True,
        text=True,
    )
    if child.returncode:
        raise ConfigError(
            f"{program} failed: {child.stderr.strip()[-1000:]}\n"
            f"Check RAM_DATABASE_URL, and that {program} is at least as new as the server."
        )
    return child.stdout.strip()
