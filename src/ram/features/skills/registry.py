"""All the skills of a place, and what `/ram skills` and `ram skills` both do with them."""

import asyncio
import shutil
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from ram.agent.truncation import truncate
from ram.config import BUNDLED
from ram.features.skills.directory import Skill, SkillDirectory
from ram.features.skills.format import SkillError, slug
from ram.i18n import N_, _
from ram.store import state
from ram.store.database import Connection, Database

DISABLED = "skills_disabled"  # in the workspace's state: a list of names
PROJECT_FOLDER = ".agents/skills"
MAX_LISTED = 40  # with their descriptions
SUMMARY = 160
ORIGINS = {"shipped": N_("shipped"), "installed": N_("installed"), "project": N_("project")}


class SkillRegistry:
    """Finds skills among the shipped ones, the installed ones and those of a project."""

    def __init__(self, home: Path) -> None:
        self.installed = SkillDirectory("installed", home / "skills")
        self._shipped = SkillDirectory("shipped", BUNDLED / "skills")
        self._projects: dict[Path, SkillDirectory] = {}
        self._scanning = asyncio.Lock()

    def directories(self, project: Path | None = None) -> list[SkillDirectory]:
        """The directories of a place. If two skills have one name, the later directory wins."""
        if project and project not in self._projects:
            self._projects[project] = SkillDirectory("project", project / PROJECT_FOLDER, project)
        return [self._shipped, self.installed, *([self._projects[project]] if project else [])]

    async def skills(self, project: Path | None = None, *, rescan: bool = False) -> list[Skill]:
        directories = self.directories(project)
        for directory in directories:
            if rescan or directory.is_stale():
                async with self._scanning:  # a burst of runs shares one scan
                    if rescan or directory.is_stale():
                        await asyncio.to_thread(directory.scan)
        return merged(directories)

    async def named(self, name: str, project: Path | None = None) -> Skill:
        skills = {skill.name: skill for skill in reversed(await self.skills(project))}
        if skill := skills.get(slug(name)):
            return skill
        if close := get_close_matches(slug(name), skills, n=1):
            raise SkillError(_("There is no such skill. Did you mean {name}?", name=close[0]))
        raise SkillError(_("There is no such skill. List them."))

    async def listing(self, db: Database, project: Path | None = None, *, rescan: bool = False) -> str:
        skills, off = await self.skills(project, rescan=rescan), await db.read(disabled)
        if not rescan and any(skill.error for skill in skills):
            # An error is in the language of the last scan, which may not be this reader's.
            skills = await self.skills(project, rescan=True)
        valid = [skill for skill in skills if not skill.error]
        if len(valid) > MAX_LISTED:
            names = (_("{name} (disabled)", name=s.name) if s.name in off else s.name for s in valid)
            lines = [", ".join(names)]
        else:
            lines = [_line(skill, skill.name in off) for skill in valid]
        lines += (_("- **{name}** (broken): {error}", name=s.name, error=s.error) for s in skills if s.error)
        return "\n".join([_("**{count} skills**", count=len(valid)), *lines])

    async def show(self, name: str, project: Path | None = None) -> str:
        skill = await self.named(name, project)
        if skill.error:
            raise SkillError(_("The skill is broken. {error}", error=skill.error))
        return await asyncio.to_thread(skill.text)

    async def switch(self, db: Database, name: str, project: Path | None = None, *, on: bool) -> str:
        """Enable or disable a skill for the whole workspace."""
        skill = await self.named(name, project)
        await db.write(_switch, skill.name, on)
        return _("{name} is enabled.", name=skill.name) if on else _("{name} is disabled.", name=skill.name)

    async def remove(self, db: Database, name: str, project: Path | None = None) -> str:
        skill = await self.named(name, project)
        if skill.origin != "installed":
            raise SkillError(
                _(
                    "{name} is a {origin} skill, and stays. Disable it instead.",
                    name=skill.name,
                    origin=_(ORIGINS[skill.origin]),
                )
            )
        folder = skill.main.parent
        await asyncio.to_thread(Path.unlink if folder.is_symlink() else shutil.rmtree, folder)
        await db.write(_switch, skill.name, True)
        return _("{name} is removed.", name=skill.name)


def merged(directories: Iterable[SkillDirectory]) -> list[Skill]:
    """Return the valid skills, one for each name, and then the broken ones."""
    skills = [skill for directory in directories for skill in directory.skills]
    return [
        *{skill.name: skill for skill in skills if not skill.error}.values(),
        *(s for s in skills if s.error),
    ]


def disabled(conn: Connection) -> list[str]:
    return state.get(conn, state.WORKSPACE, DISABLED) or []


def _switch(conn: Connection, name: str, on: bool) -> None:
    others = set(disabled(conn)) - {name}
    state.put(conn, state.WORKSPACE, DISABLED, sorted(others if on else {*others, name}) or None)


def _line(skill: Skill, off: bool) -> str:
    summary = truncate(skill.description, SUMMARY)
    if skill.requires:
        summary += " " + _("Needs `{tools}`.", tools=" ".join(skill.requires))
    origin = _("{origin}, disabled", origin=_(ORIGINS[skill.origin])) if off else _(ORIGINS[skill.origin])
    return _("- **{name}** ({origin}): {summary}", name=skill.name, origin=origin, summary=summary)
