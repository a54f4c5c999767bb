"""Checks a commit of a mirror out, with its Git LFS files and its submodules."""

import asyncio
import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ram import disk
from ram.features.code.projects import lfs
from ram.features.code.projects.mirror import FETCH, UPLOAD_PACK, Mirror
from ram.git import GitError, ask_git, git

MAX_DEPTH = 3
# This splits a URL, also one like git@host:path, into its origin, the host in that, and its path.
URL = re.compile(r"((?:https?|ssh)://(?:[\w.-]+@)?(\w[\w.-]*(?::\d+)?)/|[\w.-]+@(\w[\w.-]*):)(.*)")


@dataclass(frozen=True, slots=True)
class Submodules:
    """Where a repository's submodules come from."""

    branch: str  # This branch's `.gitmodules` counts; if it is empty, the default branch's does.
    mirror_of: Callable[[str], Mirror]  # This takes a URL, and raises GitError if its host is not allowed.
    depth: int = MAX_DEPTH


def host_of(url: str) -> str:
    """The host, with its port if the URL has one. Empty for a local path or another protocol."""
    parts = URL.fullmatch(url)
    return (parts[2] or parts[3]).lower() if parts else ""


async def check_out(folder: Path, source: Path, commit: str, *refspecs: str) -> None:
    """Checks out the commit. Only it and the refspecs are fetched, so no other thread's work is there."""
    await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
    await git(folder, "init", "--quiet", "--template=")
    had_submodules = (folder / ".gitmodules").exists()
    wanted = f"+{commit}:refs/ram/start", *refspecs
    await git(folder, *FETCH, "--update-head-ok", "--prune", UPLOAD_PACK, str(source), *wanted)
    await git(folder, "checkout", "--quiet", "--force", "--detach", commit)
    if had_submodules:  # Git leaves the folder of a submodule that was removed.
        await git(folder, "clean", "-ffdxq")


async def complete(folder: Path, mirror: Mirror, commit: str, submodules: Submodules | None) -> list[str]:
    """Adds the LFS files and submodules to a checkout. Returns a sentence for each part that is missing."""
    missing = []
    try:
        await _add_large_files(folder, mirror, commit)
    except (GitError, disk.DiskFull) as error:
        missing.append(f"Git LFS files are only pointers. {error}")
    if not (submodules and submodules.depth and (folder / ".gitmodules").exists()):
        return missing
    urls = await submodule_urls(mirror, submodules.branch)
    for path, pinned in (await _gitlinks(mirror, commit)).items():
        try:
            missing += await _add_submodule(folder / path, urls.get(path, ""), pinned, submodules)
        except GitError as error:
            await asyncio.to_thread(_empty, folder / path)
            missing.append(f"The submodule {path} is empty. {error}")
    return missing


async def submodule_urls(mirror: Mirror, branch: str) -> dict[str, str]:
    """The URL of each submodule, by its path.

    Only the base branch may name them. Otherwise anyone's pull request could make Ram show any
    repository that its token can read.
    """
    blob = f"refs/heads/{branch or mirror.last_default_branch or await mirror.default_branch()}:.gitmodules"
    listed = await ask_git(mirror.path, "config", "--no-includes", "--blob", blob, "--null", "--list")
    values = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    return {
        path: _absolute(values.get(f"{key.removesuffix('.path')}.url", ""), mirror.project.remote)
        for key, path in values.items()
        if key.endswith(".path")
    }


async def _add_large_files(folder: Path, mirror: Mirror, commit: str) -> None:
    if not (oids := await lfs.objects(mirror.path, commit)):
        return
    try:
        if not all((mirror.path / lfs.location(oid)).exists() for oid in oids):
            await mirror.transfer_large_files("fetch", "origin", commit)
    finally:  # One object that the host lacks must not hold back the others.
        await lfs.check_out(folder, mirror.path, oids)


async def _add_submodule(folder: Path, url: str, commit: str, submodules: Submodules) -> list[str]:
    if not url:
        raise GitError("The base branch's .gitmodules does not name it.")
    if not await asyncio.to_thread(_is_plain_folder, folder):
        raise GitError("Its path is not a plain folder.")
    mirror = submodules.mirror_of(url)
    if not (mirror.fetched_at and await mirror.commit(commit)):
        await mirror.update()
        await mirror.fetch_commit(commit)
    await check_out(folder, mirror.path, commit)
    return await complete(folder, mirror, commit, Submodules("", submodules.mirror_of, submodules.depth - 1))


async def _gitlinks(mirror: Mirror, commit: str) -> dict[str, str]:
    """The commit of each submodule, by its path."""
    listed = await git(mirror.path, "ls-tree", "-r", "-d", "-z", commit)
    return {path: pinned for pinned, path in re.findall(r"(?:^|\0)160000 commit (\w+)\t([^\0]+)", listed)}


def _absolute(url: str, parent: str) -> str:
    if url.startswith(("./", "../")) and (parts := URL.fullmatch(parent)):
        return parts[1] + posixpath.normpath(f"/{parts[4].lstrip('/')}/{url}").lstrip("/")
    return url


def _is_plain_folder(folder: Path) -> bool:
    return folder.is_dir() and not folder.is_symlink() and os.path.realpath(folder) == str(folder)


def _empty(folder: Path) -> None:
    """Removes the files of an earlier commit, so that nobody takes them for this commit's."""
    if _is_plain_folder(folder):
        disk.remove_tree(folder)
        folder.mkdir()
