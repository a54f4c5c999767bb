"""Installs and updates skills. Each is copied whole or not at all, and one failure does not stop the rest."""

import asyncio
import hashlib
import os
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from ram.features.skills.directory import MAIN_FILE, Skill, SkillDirectory, read_skill, walk
from ram.features.skills.format import SkillError, slug
from ram.features.skills.needs import unmet_needs
from ram.features.skills.sources import Source
from ram.i18n import _

RECEIPT = ".source.json"
_writing = threading.Lock()


class Receipt(BaseModel):
    """Kept in an installed skill's folder: where it came from, and what its files were then."""

    source: Source
    digest: str


class Outcome(NamedTuple):
    line: str
    failed: bool = False
    lacks: str = ""


async def install_skills(directory: SkillDirectory, source: str, subfolder: str = "") -> str:
    """Install every skill of the source, and update those that came from it before."""
    return _report(await _install_from(directory, Source.parse(source, subfolder)))


async def update_skills(directory: SkillDirectory, name: str = "") -> str:
    """Update one installed skill, or all of them. Each source is read once, and no skill is added."""
    outcomes: list[Outcome] = []
    for source, names in (await asyncio.to_thread(_by_source, directory, slug(name))).items():
        try:
            outcomes += await _install_from(directory, source, only=names)
        except SkillError as error:
            outcomes.append(_not_updated(names, str(error)))
    if name and not outcomes:
        raise SkillError(
            _(
                "No skill named {name} was installed from a known source. Use `skills install <source>`.",
                name=slug(name),
            )
        )
    if not outcomes:
        raise SkillError(_("No skill was installed from a known source. Use `skills install <source>`."))
    if not name and (unknown := await asyncio.to_thread(_without_source, directory)):
        outcomes.append(_not_updated(unknown, _("No source is known. Use `skills install <source>` once.")))
    return _report(outcomes)


def _not_updated(names: Sequence[str], reason: str) -> Outcome:
    return Outcome(_("Not updated: {names}. {reason}", names=", ".join(names), reason=reason), failed=True)


def _without_source(directory: SkillDirectory) -> list[str]:
    return [skill.name for skill in directory.skills if not _receipt(skill.main.parent)]


def _by_source(directory: SkillDirectory, name: str) -> dict[Source, list[str]]:
    directory.scan()
    names: dict[Source, list[str]] = {}
    for skill in directory.skills:
        if name in ("", skill.name) and (receipt := _receipt(skill.main.parent)):
            names.setdefault(receipt.source, []).append(skill.name)
    return names


async def _install_from(
    directory: SkillDirectory, source: Source, only: Collection[str] = ()
) -> list[Outcome]:
    try:
        async with source.main_files() as mains:
            return await asyncio.to_thread(_copy_all, directory, source, mains, only)
    except OSError as error:
        raise SkillError(_("Nothing was installed: {error}.", error=error)) from None


def _copy_all(
    directory: SkillDirectory, source: Source, mains: Sequence[Path], only: Collection[str]
) -> list[Outcome]:
    skills = [read_skill("installed", main.parent, main) for main in mains]
    gone = sorted(set(only) - {skill.name for skill in skills})
    outcomes = [Outcome(_("Kept {name}: its source no longer has it.", name=name)) for name in gone]
    taken: set[str] = set()
    with _writing:
        directory.scan()
        for skill in (skill for skill in skills if not only or skill.name in only):
            try:
                if skill.error or not skill.name:
                    raise SkillError(skill.error or _("Give it a name in {file}.", file=MAIN_FILE))
                if skill.name in taken:
                    raise SkillError(_("The source has another skill of this name."))
                taken.add(skill.name)
                line = _copy(directory, source, skill, with_description=len(mains) == 1)
                outcomes.append(Outcome(line, lacks=unmet_needs(skill)))
            except (SkillError, OSError) as error:
                line = _("Skipped {name}: {error}", name=skill.name or _("a skill"), error=error)
                outcomes.append(Outcome(line, failed=True))
    return outcomes


def _copy(directory: SkillDirectory, source: Source, skill: Skill, *, with_description: bool) -> str:
    """Install or update one skill, and return a sentence that says which it was."""
    present = (other.main.parent for other in directory.skills if other.name == skill.name)
    target = next(present, directory.folder / skill.name)
    is_update = os.path.lexists(target)
    files = skill.contents()
    directory.folder.mkdir(parents=True, exist_ok=True)
    # The copy stays in a hidden folder until it is complete.
    with TemporaryDirectory(prefix=".installing-", dir=directory.folder) as staging:
        skill.copy_to(copy := Path(staging, "new"), files)
        receipt = Receipt(source=replace(source, address=source.public_address), digest=_digest(copy))
        (copy / RECEIPT).write_text(receipt.model_dump_json())
        if is_update:
            _require_replaceable(target, source, receipt.digest)
        if is_update and _digest(target) == receipt.digest:
            (copy / RECEIPT).replace(target / RECEIPT)  # The branch may be another one now.
            return _("{name} is up to date.", name=skill.name)
        if is_update:
            target.rename(Path(staging, "old"))
        copy.rename(target)
    if is_update:
        return _("Updated {name}.", name=skill.name)
    if with_description:
        return _("Installed {name}: {description}", name=skill.name, description=skill.description)
    return _("Installed {name}.", name=skill.name)


def _require_replaceable(folder: Path, source: Source, new_digest: str) -> None:
    if not (receipt := _receipt(folder)):
        if _digest(folder) == new_digest:  # Nothing is lost, and the skill gains a source to update from.
            return
        raise SkillError(
            _("It is here already, with other files and no known source. To replace it, remove it first.")
        )
    if not receipt.source.is_same_place(source):
        raise SkillError(_("It is installed already, from another source. To replace it, remove it first."))
    if receipt.digest != _digest(folder):
        raise SkillError(_("It was edited after it was installed. To replace it, remove it first."))


def _receipt(folder: Path) -> Receipt | None:
    try:
        return Receipt.model_validate_json((folder / RECEIPT).read_bytes())
    except (OSError, ValidationError):
        return None


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in walk(folder):
        with (folder / path).open("rb") as file:
            digest.update(os.fsencode(path) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _report(outcomes: Sequence[Outcome]) -> str:
    """List the outcomes. Raise them as a SkillError if all of them failed."""
    lines = [
        _("{line} The sandbox lacks: {needs}.", line=each.line, needs=each.lacks) if each.lacks else each.line
        for each in outcomes
    ]
    text = lines[0] if len(lines) == 1 else "\n".join(f"- {line}" for line in lines)
    if all(each.failed for each in outcomes):
        raise SkillError(text)
    if any(each.lacks for each in outcomes):
        text += "\n\n" + _(
            "Steps that use what is lacking will fail. Install programs under /usr on Ram's machine,"
            " and Python modules in Ram's environment."
        )
    return text
