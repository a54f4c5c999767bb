"""Whether the database is fit for use, for `ram doctor`."""

from sqlalchemy.exc import DBAPIError

from ram.config import ConfigError
from ram.store.backup import sqlite_files
from ram.store.migrations import revision
from ram.store.opening import connected


def schema_of(url: str) -> str | None:
    """The database's revision; None until Ram has first started. Changes nothing."""
    files = sqlite_files(url)
    if files and not files[0].exists():
        return None
    damaged = "Restore a backup with `ram restore`."
    try:
        with connected(url, read_only=True) as engine, engine.connect() as conn:
            if files and (verdict := conn.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
                raise ConfigError(f"{files[0]} is damaged ({verdict}). {damaged}")
            return revision(engine)
    except DBAPIError as error:
        fix = (
            f"Check the owner of {files[0]}. Is it damaged? {damaged}" if files else "Check RAM_DATABASE_URL."
        )
        raise ConfigError(f"The database cannot be read ({str(error.orig).splitlines()[0]}). {fix}") from None
