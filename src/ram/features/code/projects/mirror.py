"""Ram's own bare copy of a project's remote. All fetching and pushing goes through it."""

import asyncio
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ram import secrets
from ram.features.code.forges import Forge
from ram.features.code.forges.api import basic
from ram.features.code.forges.forge import Unavailable
from ram.features.code.forges.registry import any_token
from ram.features.code.projects import lfs
from ram.features.code.projects.project import Project
from ram.git import GitError, ask_git, git, git_bytes
from ram.i18n import N_, _, join

OWN_BRANCHES = "ram/"
BRANCHES_AND_TAGS = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
TEMPORARY = "refs/fetched"  # These refs keep single commits until the mirror is pruned.
# Git does not pass its settings to `upload-pack` for a local repository, so this repeats the one it needs.
UPLOAD_PACK = "--upload-pack=git -c 'safe.directory=*' upload-pack"
REFUSED = re.compile(r"terminal prompts disabled|Authentication failed|error: 40[13]|\(publickey")
HOST_FAILED = re.compile(r"returned error: (5\d\d|429)")
BAD_TOKEN = N_(
    "The host did not accept Ram's token. An admin should check that {token} has not expired, and may"
    " read and write this repository's code."
)
NO_LOGIN = N_("An admin should set this host's token, or give Ram's system user git credentials for it.")
FETCH = (
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
    "--update-shallow",
)


async def remote_of(checkout: Path) -> tuple[str, dict[str, str]]:
    """The checkout's remote without its credentials, and git settings that hold those."""
    names = (await ask_git(checkout, "remote")).split()
    name = "origin" if "origin" in names or not names else names[0]
    url = await ask_git(checkout, "remote", "get-url", "--", name)
    if url and ":" not in url:
        return str(checkout / url), {}
    if not (login := re.match(r"(https?://)([^/]*)@(.*)", url)):
        return url, {}
    bare, parts = login[1] + login[3], urlsplit(url)
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    if not password and len(user) < 32:  # A short value is a user name; a long one is a token.
        return bare, {f"credential.{bare}.username": user}
    secrets.register(password or user)
    return bare, {f"http.{bare}.extraHeader": f"Authorization: {basic(user, password)}"}


class Mirror:
    """A bare repository on the host. No sandbox can write it, so Ram can safely run git there."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.project = project
        self.folder = folder
        self.path = folder / "mirror.git"
        self.forge: Forge | None = None
        self.on_forge = False  # True if the remote's URL is on the forge, so git may use the forge's token.
        self._fetching = asyncio.Lock()
        self._creating = asyncio.Lock()
        self._stamp = folder / "default-branch"  # Its modification time is that of the last fetch.

    @property
    def fetched_at(self) -> float:
        """When the mirror was last known to equal the remote; 0 if it never was."""
        return self._stamp.stat().st_mtime if self._stamp.exists() else 0

    @property
    def last_default_branch(self) -> str:
        return self._stamp.read_text() if self._stamp.exists() else ""

    async def default_branch(self) -> str:
        found = re.search(
            r"^ref: refs/heads/(\S+)", await self._git_remote("ls-remote", "--symref", "", "HEAD")
        )
        if not found:
            raise GitError(
                _("The remote of {name} has no default branch. Push a first commit.", name=self.project.name)
            )
        return found[1]

    async def update(self) -> None:
        """Makes the branches and tags equal the remote's. Those that it has deleted are removed."""
        async with self._fetching:
            default = await self.default_branch()
            await self._git_remote(*FETCH, "--prune", "", *BRANCHES_AND_TAGS)
            (draft := self._stamp.with_suffix(".new")).write_text(default)
            draft.replace(self._stamp)

    async def fetch(self, branch: str) -> str:
        """The branch's head on the remote, now in the mirror; empty if there is no such branch."""
        async with self._fetching:
            await self._git_remote(*FETCH, "--prune", "", *BRANCHES_AND_TAGS)
            return await self.ref(f"refs/heads/{branch}")

    async def fetch_commit(self, commit: str) -> None:
        """Fetches a commit that may be on no branch, as a fork's is. `prune` removes it later."""
        async with self._fetching:
            if not (self.path.exists() and await self.commit(commit)):
                await self._git_remote(*FETCH, "", f"+{commit}:{TEMPORARY}/{commit}")

    async def push(self, commit: str, branch: str) -> None:
        """Pushes without force, so that nobody's commits are overwritten."""
        if not branch.startswith(OWN_BRANCHES) or branch == await self.default_branch():
            raise GitError(
                _(
                    "Ram does not push to {branch}. Start a new thread, which gets its own branch.",
                    branch=branch,
                )
            )
        if objects := await lfs.objects(self.path, f"{commit}^", commit):
            await self.transfer_large_files("push", "--object-id", "origin", *objects)
        try:
            await self._git_remote("push", "--quiet", "--no-follow-tags", "", f"{commit}:refs/heads/{branch}")
        except GitError as error:
            if HOST_FAILED.search(str(error)):
                raise Unavailable(error.for_people) from None
            raise

    async def transfer_large_files(self, *arguments: str) -> None:
        """Runs `git lfs` with the remote as "origin". HEAD names no commit, so no `.lfsconfig` is read."""
        await git(self.path, "symbolic-ref", "HEAD", "refs/ram/unborn")
        url, config = await self._address()
        if url.startswith("http"):
            # The header is for this endpoint alone. A download or an upload has its own authorization.
            endpoint = f"{url.rstrip('/')}/info/lfs"
            headers = [value for key, value in config.items() if key.endswith(".extraHeader")]
            config = {key: value for key, value in config.items() if not key.endswith(".extraHeader")}
            config |= {f"http.{endpoint}.extraHeader": header for header in headers}
            config |= {"lfs.url": endpoint} if self.on_forge or url.endswith(".git") else {}
        await git(self.path, "lfs", *arguments, config=config | {"remote.origin.url": url})

    async def ref(self, name: str) -> str:
        """The commit of a full ref name, which is never read as an expression. Empty if there is none."""
        found = await ask_git(self.path, "show-ref", "--verify", "--hash", "--", name.replace("\0", " "))
        return found and await self.commit(found)

    async def commit(self, name: str) -> str:
        """Resolves a name to a commit id. Returns an empty string if the mirror does not have it."""
        return await ask_git(self.path, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")

    async def tree(self, commit: str) -> str:
        return await git(self.path, "rev-parse", f"{commit}^{{tree}}")

    async def diff(self, old: str, new: str, *options: str) -> bytes:
        return await git_bytes(self.path, "diff-tree", "-r", "--no-renames", *options, old, new)

    async def _address(self) -> tuple[str, dict[str, str]]:
        """The remote's URL, and the git settings that sign in there."""
        url, config = self.project.remote, {}
        if self.forge and self.on_forge:
            # After a redirect, git would send the token to the new address too.
            url, config = self.forge.git_url, self.forge.git_config | {"http.followRedirects": "false"}
        elif self.project.path:
            url, config = await remote_of(Path(self.project.path))
        return url or self.project.path, config

    async def _git_remote(self, *arguments: str) -> str:
        """Runs a git command that contacts the remote. An empty argument is replaced by the remote's URL."""
        async with self._creating:
            if not (self.path / "objects").exists():
                self.path.mkdir(parents=True, exist_ok=True)
                await git(self.path, "init", "--quiet", "--bare")
        url, config = await self._address()
        command, *rest = (part for word in arguments for part in ((word,) if word else ("--", url)))
        local = [UPLOAD_PACK] if url.startswith("/") and command != "push" else []
        try:
            return await git(self.path, command, *local, *rest, config=config)
        except GitError as error:
            if not REFUSED.search(str(error)):
                raise
            advice = _(BAD_TOKEN, token=any_token()) if self.on_forge else _(NO_LOGIN)
            raise GitError(join("\n\n", [error.for_people, advice])) from None
