"""Whether the database is fit for use, for `ram doctor`."""

from sqlalchemy.exc import DBAPIError

from ram.config import ConfigError
from ram.store.backup import sqlite_files
from ram.store.damage import is_damaged
from ram.store.database import UNAVAILABLE
from ram.store.migrations import revision
from ram.store.opening import connected
from ram.wording import DAMAGED


def schema_of(url: str) -> str | None:
    """The database's revision; None until Ram has first started. Changes nothing."""
    files = sqlite_files(url)
    if files and not files[0].exists():
        return None
    try:
        with connected(url, read_only=True) as engine:
            if files and is_damaged(files[0]):
                raise ConfigError(DAMAGED)
            return revision(engine)
    except (DBAPIError, *UNAVAILABLE) as error:
        fix = f"Check the owner of {files[0]}." if files else "Check RAM_DATABASE_URL."
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise ConfigError(f"The database cannot be read ({cause}). {fix}") from None
