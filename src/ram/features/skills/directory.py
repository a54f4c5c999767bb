"""The skills in one folder, and their files. Below a trusted root, no link is followed."""

import fnmatch
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from ram import disk
from ram.features.skills.format import SkillError, decode, parse, slug
from ram.i18n import _, english
from ram.keyword_search import index_terms
from ram.logs import log
from ram.sandbox import UnsafeFile, read_file
from ram.secrets import clean

Origin = Literal["shipped", "installed", "project"]
MAIN_FILE = "SKILL.md"
GENERATED = ("node_modules", "__pycache__")
MAX_MAIN_BYTES = 100_000
MAX_FILE_BYTES = 2_000_000
MAX_FOLDERS = 2000
MAX_FILES, MAX_BYTES = 1000, 20_000_000  # of a skill that is installed, or shown in the sandbox


class FileStamp(NamedTuple):
    path: str
    size: int
    changed: int


@dataclass(frozen=True, eq=False)
class Skill:
    """A skill on disk. A broken skill has an `error`."""

    name: str
    origin: Origin
    root: Path  # links are trusted up to this folder, and not below it
    main: Path
    description: str = ""
    requires: tuple[str, ...] = ()
    error: str = ""

    @cached_property
    def keywords(self) -> set[str]:
        return index_terms(f"{self.name} {self.description}")

    def works_with(self, tools: Sequence[str]) -> bool:
        """Whether a run with these tools has every tool that the skill requires."""
        return all(any(fnmatch.filter(tools, each) for each in need.split("|")) for need in self.requires)

    def text(self) -> str:
        """All of SKILL.md."""
        return self.read(self.main.name, MAX_MAIN_BYTES)

    def read(self, file: str, limit: int = MAX_FILE_BYTES) -> str:
        path = Path(file)
        if path.is_absolute() or any(part.startswith(".") for part in path.parts):
            raise SkillError("that is no file of the skill")
        return decode(self._bytes(file, limit))

    def files(self, most: int) -> list[str]:
        return list(islice((file for file in walk(self.main.parent) if file != self.main.name), most))

    def contents(self) -> list[FileStamp]:
        """All its files, SKILL.md included. Raises SkillError if they are too many or too large to copy."""
        folder = str(self.main.parent)
        stats = {file: os.lstat(f"{folder}/{file}") for file in (self.main.name, *self.files(MAX_FILES))}
        if len(stats) > MAX_FILES or sum(stat.st_size for stat in stats.values()) > MAX_BYTES:
            raise SkillError(
                _(
                    "A skill has at most {files:,} files and {size} MB. Trim it.",
                    files=MAX_FILES,
                    size=MAX_BYTES // 10**6,
                )
            )
        return [FileStamp(file, stat.st_size, stat.st_ctime_ns) for file, stat in stats.items()]

    def copy_to(self, folder: Path, files: Sequence[FileStamp]) -> None:
        """Copy the files. A script with `#!` or a compiled program becomes executable."""
        disk.require(folder, sum(file.size for file in files))
        for file in files:
            (copy := folder / file.path).parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content := self._bytes(file.path, MAX_BYTES))
            copy.chmod(0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644)

    def _bytes(self, file: str, limit: int) -> bytes:
        try:
            return read_file(self.root, str(self.main.parent.relative_to(self.root) / file), limit)
        except UnsafeFile as error:
            raise SkillError(str(error)) from None


def walk(folder: Path) -> Iterator[str]:
    """Yield the regular files' relative paths. Links and hidden files, such as .git and .env, are skipped.

    This runs for each skill before each command, so it avoids `Path` objects, which are slow.
    """
    pending = [""]
    while pending:
        parent, entries = pending.pop(), []
        with suppress(OSError), os.scandir(f"{folder}/{parent}") as listing:
            entries = sorted((e for e in listing if not e.name.startswith(".")), key=lambda e: e.name)
        yield from (parent + entry.name for entry in entries if entry.is_file(follow_symlinks=False))
        folders = (e.name for e in reversed(entries) if e.is_dir(follow_symlinks=False))
        pending += (f"{parent}{name}/" for name in folders if name not in GENERATED)


def is_main(path: Path) -> bool:
    return path.name.lower() == MAIN_FILE.lower()


def read_skill(origin: Origin, root: Path, main: Path) -> Skill:
    skill = Skill(slug(main.parent.name), origin, root, main)
    try:
        document = parse(clean(skill.text()))
    except SkillError as error:
        return replace(
            skill, error=_("{folder}/{file}: {error}.", folder=main.parent.name, file=main.name, error=error)
        )
    name = document.name or skill.name
    return replace(skill, name=name, description=document.description, requires=document.requires)


class SkillDirectory:
    """A folder with one subfolder for each skill. `skills` also lists the broken ones."""

    def __init__(self, origin: Origin, folder: Path, root: Path | None = None) -> None:
        self.folder = folder
        self.skills: list[Skill] = []
        self._origin = origin
        self._root = root
        self._stamps: dict[str, tuple[int, int] | None] = {}

    def is_stale(self) -> bool:
        return not self._stamps or any(_stamp(path) != stamp for path, stamp in self._stamps.items())

    def scan(self) -> None:
        """Read all the skills again. This blocks, so call it in a thread."""
        stamps = {str(self.folder): _stamp(str(self.folder))}
        skills: dict[str, Skill] = {}
        broken = []
        for folder in self._folders():
            mains = sorted(filter(is_main, _entries(folder)))
            watched = str(mains[0] if mains else folder)
            stamps[watched] = _stamp(watched)
            main = mains[0] if mains else folder / MAIN_FILE
            # Only the operator can add a link to RAM_HOME, so trust it. Anyone can add one to a project.
            skill = read_skill(self._origin, self._root or folder, main)
            if not skill.error and (first := skills.get(skill.name)):
                clash = _(
                    "{folder}: {other} is named {name} too. Rename one.",
                    folder=folder.name,
                    other=first.main.parent.name,
                    name=skill.name,
                )
                skill = replace(skill, name=slug(folder.name), error=clash)
            if skill.error:
                log.warning("skill not loaded", reason=english(skill.error))
                broken.append(skill)
            else:
                skills[skill.name] = skill
        self.skills, self._stamps = [*skills.values(), *broken], stamps

    def _folders(self) -> list[Path]:
        if self._root and self.folder.resolve() != self._root.resolve() / self.folder.relative_to(self._root):
            return []
        visible = (path for path in _entries(self.folder) if not path.name.startswith("."))
        return sorted(path for path in visible if os.path.isdir(path))[:MAX_FOLDERS]


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return list(folder.iterdir())
    return []


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ctime_ns, stat.st_size
