"""A folder of files that people edit while Ram runs."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ram.config.files import ConfigError, Watched

T = TypeVar("T")


def watch_folder(folder: Path, suffix: str, load: Callable[[Path], T]) -> Watched[list[Watched[T]]]:
    """The files with the suffix, in order of name. Looking costs a `stat` while nothing changes."""

    def watch_files(folder: Path) -> list[Watched[T]]:
        try:
            paths = sorted(folder.iterdir()) if folder.exists() else []
        except OSError as error:
            raise ConfigError(f"{folder} cannot be read ({error.strerror}). Check its owner.") from None
        # Editors keep their locks and drafts in hidden files.
        return [Watched(p, load) for p in paths if p.suffix.lower() == suffix and not p.name.startswith(".")]

    return Watched(folder, watch_files)
