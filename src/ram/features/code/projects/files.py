"""A project's files as the read tools see them: nothing outside it, and nothing that git ignores."""

import asyncio
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ram import git, sandbox
from ram.agent.tools import ToolError
from ram.sandbox import Finished, Sandbox

SECONDS = 30
ALWAYS_HIDDEN = (".git", ".env", ".env.local")  # These are hidden even if git does not ignore them.
ENV_FILE = re.compile(r"\.env\.(?!.*(example|sample|template|dist)$).+")  # such as .env.production


@dataclass(frozen=True, slots=True)
class ProjectFiles:
    """Runs commands on a project's files, and decides which paths may be shown."""

    root: Path
    box: Sandbox | None = None  # A thread's copy is read in this sandbox, as its files are not trusted.
    committed: bool = False  # Git tracks every file here, so its ignore rules do not apply.

    async def run(self, argv: Sequence[str], *, limit: int, stdin: bytes = b"") -> Finished:
        if self.box:
            async with sandbox.start(self.box, argv, stdin=stdin) as process:
                finished = await git.read_up_to(process.stdout, process.wait, SECONDS, limit)
            finished = replace(finished, stderr=process.stderr)
        else:
            finished = await git.run(self.root, argv, timeout=SECONDS, limit=limit, stdin=stdin)
        if finished.code is None:
            raise ToolError(f"That took more than {SECONDS} seconds. Narrow it with `path` or `glob`.")
        return finished

    async def locate(self, path: str) -> str:
        """Resolves `path` and its links, relative to the root. Raises ToolError if it may not be shown."""
        real = await asyncio.to_thread(self._resolve, path)
        # Hidden and missing files get the same error, so that it does not reveal which files exist.
        if real is None or (real != "." and await self.hidden([real])):
            raise ToolError(f"{path} is not in the project, or git ignores it. Use list_files to find it.")
        return real

    async def hidden(self, paths: Iterable[str]) -> set[str]:
        """The paths that must not be shown. Git decides, because ripgrep knows only some ignore rules."""
        asked = set(paths)
        always = {path for path in asked if any(map(_is_private, path.lower().split("/")))}
        if self.committed or not asked:
            return always
        argv = ["git", "check-ignore", "--no-index", "-z", "--stdin"]
        # "./" keeps a name that starts with a colon from being read as a pathspec's magic.
        stdin = b"".join(os.fsencode(f"./{path}\0") for path in asked)
        finished = await self.run(argv, limit=git.MAX_OUTPUT, stdin=stdin)
        ignored = b"" if finished.code == 1 else git.output_of(finished, "`git check-ignore`")
        return always | {os.fsdecode(path).removeprefix("./") for path in ignored.split(b"\0") if path}

    def _resolve(self, path: str) -> str | None:
        given = PurePosixPath(path.strip().replace("\\", "/"))
        for prefix in (sandbox.WORKSPACE, self.root, "/"):
            if given.is_relative_to(prefix):
                given = given.relative_to(prefix)
        try:
            real = (self.root / given).resolve(strict=True)
            return str(real.relative_to(self.root)) if real.is_dir() or real.is_file() else None
        except (OSError, ValueError, RuntimeError):
            return None


def _is_private(name: str) -> bool:
    return name in ALWAYS_HIDDEN or bool(ENV_FILE.fullmatch(name))
