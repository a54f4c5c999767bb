"""Git LFS objects. The mirror holds them, and a checkout gets those of its own commit."""

import asyncio
import hashlib
import shutil
from collections.abc import Iterable
from pathlib import Path

from ram import disk
from ram.features.code.secret_scan import holds_secret
from ram.git import GitError, ask_git, git
from ram.i18n import _

FILTER = {"filter.lfs.process": "git-lfs filter-process", "filter.lfs.required": "true"}


def location(oid: str) -> str:
    """Where an object is stored, below a git directory."""
    return f"lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"


async def objects(repository: Path, *commits: str) -> list[str]:
    """The ids of one commit's objects, or of those that the second of two commits adds."""
    attributes = ":(glob)**/.gitattributes"
    if not await ask_git(repository, "grep", "-l", "filter=lfs", commits[-1], "--", attributes):
        return []
    if not shutil.which("git-lfs"):
        raise GitError(_("The project uses Git LFS. An admin must run: sudo apt-get install git-lfs"))
    listed = await git(repository, "lfs", "ls-files", "--long", *commits)
    return sorted({line[:64] for line in listed.splitlines()})


async def check_out(folder: Path, mirror: Path, oids: Iterable[str]) -> None:
    """Replaces the pointers in a checkout with their files. No network is used."""
    await asyncio.to_thread(_copy, mirror, folder / ".git", oids)
    for key, value in FILTER.items():  # A sandbox needs the filter to tell what has changed.
        await git(folder, "config", key, value)
    await git(folder, "lfs", "checkout")


def _copy(source: Path, target: Path, oids: Iterable[str]) -> None:
    for name in map(location, oids):
        if (source / name).exists() and not (target / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            disk.require(target, 2 * (source / name).stat().st_size)  # It is also checked out.
            shutil.copyfile(source / name, draft := (target / name).with_suffix(".new"))
            draft.replace(target / name)


def store(mirror: Path, oid: str, content: bytes) -> None:
    """Keeps an object that a job made. A diff shows only its pointer, so it is scanned for secrets here."""
    if hashlib.sha256(content).hexdigest() != oid:
        raise GitError(_("A Git LFS file in the copy is damaged. Ask me to write it again."))
    if holds_secret(content.decode(errors="replace")):
        raise GitError(_("A changed Git LFS file holds a secret. Ask me to remove it."))
    (path := mirror / location(oid)).parent.mkdir(parents=True, exist_ok=True)
    (draft := path.with_suffix(".new")).write_bytes(content)
    draft.replace(path)
