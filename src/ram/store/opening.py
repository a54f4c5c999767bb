"""Opens the database for Ram or for a command, and turns each failure into advice for the operator."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Engine, make_url

from ram import disk
from ram.config import ConfigError
from ram.store import migrations
from ram.store.damage import is_damage, is_damaged
from ram.store.database import UNAVAILABLE, connect, sqlite_file
from ram.wording import DAMAGED

NO_DRIVER = "Postgres needs the `postgres` extra. Start Ram with ./run.sh, which installs it."


@contextlib.contextmanager
def connected(url: str, *, read_only: bool = False) -> Iterator[Engine]:
    """Connect without taking the lock and without migrating."""
    try:
        engine = connect(url, read_only=read_only)
    except ModuleNotFoundError:
        raise ConfigError(NO_DRIVER) from None
    try:
        yield engine
    except Exception as error:
        if is_damage(error):
            raise ConfigError(DAMAGED) from None
        raise
    finally:
        engine.dispose()


@contextlib.contextmanager
def exclusively(url: str) -> Iterator[None]:
    """Lock an SQLite file. Two Rams on one file would each treat the other's runs as interrupted."""
    if not url.startswith("sqlite"):
        yield
        return
    path = Path(make_url(url).database or "").resolve()
    fix = "Stop it first. For several at once, use Postgres (RAM_DATABASE_URL)."
    with locked(path.with_name(f"{path.name}.lock"), f"Another Ram is already using {path}. {fix}"):
        yield


@contextlib.contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Hold a lock on this file, or raise ConfigError if another process does."""
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(refusal) from None
        yield


@contextlib.contextmanager
def opened(url: str) -> Iterator[Engine]:
    """Lock the database against a second Ram, and migrate it to today's schema."""
    with connected(url) as engine, exclusively(url):
        file = sqlite_file(engine)
        try:
            migrations.upgrade(engine)
        except UNAVAILABLE as error:
            raise ConfigError(_why_unopened(file, error)) from None
        except ConfigError:
            if file and is_damaged(file):  # the damage, not the migration, caused the failure
                raise ConfigError(DAMAGED) from None
            raise
        engine.dispose()  # an engine reconnects when it is used, so no idle connection stays open
        yield engine


def _why_unopened(file: Path | None, error: Exception) -> str:
    if file and disk.spare(file) < 0:
        return f"The database cannot be opened. {disk.shortage(file)}"
    cause = getattr(error, "orig", error)
    return f"The database cannot be opened ({cause}). Check RAM_DATABASE_URL and RAM_HOME."
