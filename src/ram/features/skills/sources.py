"""Where skills are installed from: a git URL or a local path. Nothing of the source is run."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from ram import git, secrets
from ram.config.values import password_in
from ram.features.skills.directory import MAIN_FILE, is_main
from ram.features.skills.format import SkillError, slug
from ram.i18n import _

CLONE_SECONDS = 120
MAX_SEARCHED = 20_000  # folders
_GIT_URL = re.compile(r"(https?|ssh|file)://|\w[\w.-]*@\w[\w.-]*:", re.IGNORECASE)
_GITHUB_PAGE = re.compile(r"(https://github\.com/[^/]+/[^/]+)/(?:tree|blob)/([^/]+)/?(.*?)(?:/?SKILL\.md)?")
_CREDENTIALS = re.compile(r"^(https?://)[^/]*@", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    address: str  # a git URL, or an absolute path
    branch: str = ""
    subfolder: str = ""

    @classmethod
    def parse(cls, text: str, subfolder: str = "") -> "Source":
        if _GIT_URL.match(text):
            url, _hash, branch = text.partition("#")
            if page := _GITHUB_PAGE.fullmatch(url):
                return cls(page[1], page[2], subfolder or page[3])
            return cls(url, branch, subfolder)
        path = Path(os.path.abspath(os.path.expanduser(text)))
        if os.path.isdir(path):
            return cls(str(path), "", subfolder)
        if os.path.isfile(path) and is_main(path):
            return cls(str(path.parent), "", ".")
        raise SkillError(_("That is neither a git URL (https://… or git@…) nor a folder on Ram's machine."))

    @property
    def public_address(self) -> str:
        """The address without a password or token, so that it can be stored and shown."""
        return _CREDENTIALS.sub(r"\1", self.address)

    def is_same_place(self, other: "Source") -> bool:
        return len({each.public_address.rstrip("/").removesuffix(".git") for each in (self, other)}) == 1

    @asynccontextmanager
    async def main_files(self) -> AsyncIterator[list[Path]]:
        """Each SKILL.md of the source. A clone is deleted when the block ends."""
        scratch = Path(mkdtemp(prefix="ram-skill-"))
        try:
            root = await self._clone(scratch) if _GIT_URL.match(self.address) else Path(self.address)
            yield await asyncio.to_thread(lambda: _find(root.resolve(), self.subfolder))
        finally:
            await asyncio.to_thread(shutil.rmtree, scratch)

    async def _clone(self, scratch: Path) -> Path:
        secrets.register(password_in(self.address))
        # Turn filters off, or the source's .gitattributes could start any filter program on this machine.
        (attributes := scratch / ".template/info/attributes").parent.mkdir(parents=True)
        attributes.write_text("* -filter\n")
        name = slug(re.split("[/:]", self.address.rstrip("/"))[-1].removesuffix(".git")) or "skill"
        branch = [f"--branch={self.branch}"] if self.branch else []
        options = ["--quiet", "--depth=1", "--template=.template", *branch]
        argv = ["git", "clone", *options, "--", self.address, name]
        try:
            git.output_of(await git.run(scratch, argv, timeout=CLONE_SECONDS, limit=git.MIB), "Cloning")
        except git.GitError as error:
            raise SkillError(
                _("{error}\nCheck the URL, or install from a local copy.", error=error)
            ) from None
        return scratch / name


def _find(root: Path, subfolder: str) -> list[Path]:
    """`subfolder` is the path of a folder, or the bare name of a skill's folder."""
    start = (root / subfolder.strip("/")).resolve()
    if not start.is_relative_to(root):
        raise SkillError(_("The subfolder must lie inside the source."))
    found = _search(start if start.is_dir() else root)
    if subfolder:
        named = [main for main in found if start == main.parent or subfolder == main.parent.name]
        found = named or (found if start.is_dir() else [])
    if not found:
        raise SkillError(_("There is no {file} there. Check the source and the subfolder.", file=MAIN_FILE))
    return found


def _search(start: Path) -> list[Path]:
    """Hidden folders count, because repositories keep skills in .agents/skills."""
    found: list[Path] = []
    for count, (parent, folders, names) in enumerate(os.walk(start)):
        if count == MAX_SEARCHED:
            raise SkillError(
                _(
                    "It has over {limit:,} folders. Add the subfolder that holds the skills.",
                    limit=MAX_SEARCHED,
                )
            )
        folders[:] = sorted(set(folders) - {".git", ".venv", "node_modules"})
        found += [main for name in sorted(names) if is_main(main := Path(parent, name))][:1]
    return found
