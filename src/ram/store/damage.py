"""Tells a damaged database from one that is only unavailable. Waiting does not mend damage."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

SQLITE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
POSTGRES_STATES = ("XX001", "XX002")  # data_corrupted, index_corrupted
STEPS_BETWEEN_POLLS = 1000


def is_damage(error: BaseException) -> bool:
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF  # the higher bits give details
    return code in SQLITE_CODES or getattr(cause, "sqlstate", None) in POSTGRES_STATES


def is_damaged(file: Path, give_up: Callable[[], bool] = lambda: False) -> bool:
    """Reads all of an SQLite file. Raises sqlite3.OperationalError if it cannot, or gives up."""
    try:
        with closing(sqlite3.connect(file)) as connection:
            connection.set_progress_handler(give_up, STEPS_BETWEEN_POLLS)
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",))
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            return True
        raise
