"""Reading the files that people write, with errors that name the file, the key and the fix."""

from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from ram.logs import log

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


class ConfigError(Exception):
    """Stops the start. The message is all that the operator sees."""


class Section(BaseModel):
    """A part of a JSON file. It refuses an unknown key, which is probably a typing mistake."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields and key != "$schema":
                close = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                fix = (
                    f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(cls.model_fields)}."
                )
                raise ValueError(f"unknown key {key!r}. {fix}")
        return data


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"{path} cannot be read ({error.strerror}). Check its path and owner.") from None


def is_absent(path: Path) -> bool:
    """Whether nothing is at `path`.

    A dangling link, or a file in a folder that Ram may not enter, is unreadable and does not count as
    absent.
    """
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def read_json(path: Path, model: type[M], *, required: bool = False) -> M:
    """Read JSON5, which allows comments and trailing commas. An absent file gives the defaults."""
    if is_absent(path):
        if required:
            raise ConfigError(f"{path} is missing. Put it back, or write {{}} into it for the defaults.")
        return model.model_validate({})
    if not (text := read_text(path)).strip():
        raise ConfigError(f"{path} is empty. Write its settings again, or {{}} for the defaults.")
    import json5

    try:
        return model.model_validate(json5.loads(text, allow_duplicate_keys=False))
    except ValidationError as error:
        raise ConfigError(f"{path}: {explain(error)}") from None
    except (ValueError, RecursionError) as error:
        problem = str(error).replace("<string>:", "line ")
        raise ConfigError(f"{path} is not valid JSON: {problem}. Correct it there.") from None


def explain(error: ValidationError) -> str:
    """Describe a validation error. It never quotes the value, which may be a secret."""
    problems = (
        (".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")) for e in error.errors()
    )
    return "; ".join(f"{key}: {problem}" if key else problem for key, problem in problems)


class WatchedFile(Generic[T]):
    """The content of a file or folder, which is read again whenever it changes."""

    def __init__(self, path: Path, load: Callable[[Path], T], fallback: T | None = None) -> None:
        """Without a `fallback`, a file that is broken from the start raises ConfigError."""
        self.path = path
        self.error: str | None = None  # why the latest version is not in use
        self._load = load
        self._stamp = self._stat()
        if fallback is None:
            self._value = load(path)
        else:
            self._value = fallback
            self._reload()

    def get(self) -> T:
        """Return the content. While the file is broken, as during an edit, this is the last good version."""
        if (stamp := self._stat()) != self._stamp:
            self._stamp = stamp
            self._reload()
        return self._value

    @property
    def last_read(self) -> T:
        """The content as `get` last returned it. Any thread may read this."""
        return self._value

    def _reload(self) -> None:
        try:
            self._value, self.error = self._load(self.path), None
        except ConfigError as error:
            self.error = str(error)
            log.error("settings not reloaded", reason=self.error)

    def _stat(self) -> tuple[int, int, int] | None:
        try:
            stat = self.path.stat()
        except OSError:
            return None
        return stat.st_ctime_ns, stat.st_size, stat.st_ino


def watch_folder(
    folder: Path, suffix: str, load: Callable[[Path], T], fallback: T | None = None
) -> WatchedFile[list[WatchedFile[T]]]:
    """Watch the files with this suffix, in order of name. A check costs one `stat` if nothing changed."""
    known: dict[Path, WatchedFile[T]] = {}  # each file keeps its last good version when the folder changes

    def watch_files(folder: Path) -> list[WatchedFile[T]]:
        nonlocal known
        try:
            paths = [] if is_absent(folder) else sorted(folder.iterdir())
        except OSError as error:
            raise ConfigError(f"{folder} cannot be read ({error.strerror}). Check its owner.") from None
        # Editors keep their locks and drafts in hidden files.
        paths = [path for path in paths if path.suffix.lower() == suffix and not path.name.startswith(".")]
        known = {path: known.get(path) or WatchedFile(path, load, fallback) for path in paths}
        return list(known.values())

    return WatchedFile(folder, watch_files)
