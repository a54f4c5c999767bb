"""Programs that Ram runs on the host. Never point them at a folder that a sandbox could write."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from ram import disk
from ram.agent.tools import ToolError
from ram.i18n import _, join
from ram.sandbox import Finished
from ram.secrets import redact

MIB = 1 << 20
GIT_SECONDS = 900  # a first fetch can be large
MAX_OUTPUT = 64 * MIB
GROWING = {"clone", "fetch", "checkout", "lfs", "gc"}  # git's commands that may write any amount
# What git needs to reach a remote the way the operator's own git does, and none of Ram's secrets.
INHERITED = (
    "PATH",
    "HOME",
    "XDG_CONFIG_HOME",
    "TMPDIR",
    "SSH_AUTH_SOCK",
    "GIT_SSH_COMMAND",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
)
PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
SETTINGS = {
    "safe.directory": "*",  # a checkout usually belongs to another user than the service's
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "core.autocrlf": "false",
    "commit.gpgSign": "false",
    "gc.autoDetach": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    "user.name": "Ram",
    "user.email": "ram@localhost",
}


class GitError(ToolError):
    pass


def environment(config: Mapping[str, str]) -> dict[str, str]:
    env = {name: os.environ[name] for name in INHERITED if name in os.environ}
    # curl reads `http_proxy` in lower case only.
    env |= {name: url for name in PROXIES if (url := os.environ.get(name) or os.environ.get(name.upper()))}
    if authorities := os.environ.get("SSL_CERT_FILE"):
        env.setdefault("GIT_SSL_CAINFO", authorities)
        env.setdefault("GIT_SSL_CAPATH", "/etc/ssl/certs")  # The system's authorities stay trusted too.
    settings = SETTINGS | dict(config)
    for index, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    fixed = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    return env | fixed | {"GIT_CONFIG_COUNT": str(len(settings)), "LC_ALL": "C.UTF-8"}


async def run(
    folder: Path,
    argv: Sequence[str],
    *,
    timeout: float,
    limit: int,
    stdin: bytes = b"",
    config: Mapping[str, str] = {},
) -> Finished:
    """The program is ended once it has printed more than `limit` bytes, or reaches the disk's reserve."""
    start = partial(_run, folder, argv, timeout, limit, stdin, config)
    if argv[0] != "git" or argv[1] not in GROWING:
        return await start()
    try:
        async with disk.watching(folder):
            return await start()
    except disk.DiskFull:
        await asyncio.to_thread(_remove_partial_packs, folder)
        text = _("`git {command}` was stopped, as the server's disk is nearly full.", command=argv[1])
        raise GitError(join(" ", [text, _(disk.ADVICE)])) from None


def _remove_partial_packs(folder: Path) -> None:
    for part in (*folder.glob("objects/pack/tmp_*"), *folder.glob(".git/objects/pack/tmp_*")):
        part.unlink(missing_ok=True)


async def _run(
    folder: Path, argv: Sequence[str], timeout: float, limit: int, stdin: bytes, config: Mapping[str, str]
) -> Finished:
    try:
        child = await asyncio.create_subprocess_exec(
            *argv,
            cwd=folder,
            env=environment(config),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise GitError(
            _(
                "`{program}` could not start in {folder} ({reason}). An admin should check that the folder"
                " exists, and that git and ripgrep are installed.",
                program=argv[0],
                folder=folder,
                reason=error.strerror,
            )
        ) from None
    assert child.stdin and child.stdout and child.stderr
    errors = asyncio.create_task(child.stderr.read())
    try:
        if stdin and not child.stdin.is_closing():
            child.stdin.write(stdin)
        child.stdin.close()
        finished = await read_up_to(child.stdout, child.wait, timeout, limit)
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGTERM)  # SIGTERM lets git remove its lock files.
        await child.stdout.read()
        await child.wait()
    return replace(finished, stderr=await errors)


async def read_up_to(
    stdout: asyncio.StreamReader, wait: Callable[[], Awaitable[int]], timeout: float, limit: int
) -> Finished:
    """Returns at the limit, so that a search for something common need not cover the whole project."""
    output, code = bytearray(), None
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while len(output) <= limit and (chunk := await stdout.read(MIB)):
                output += chunk
            code = await wait() if len(output) <= limit else 0
    return Finished(code, bytes(output[:limit]), b"", max(len(output) - limit, 0))


def output_of(finished: Finished, what: str) -> bytes:
    if finished.dropped:
        raise GitError(
            _(
                "{what} gave more than {size} MB. Leave large and generated files out.",
                what=what,
                size=MAX_OUTPUT // MIB,
            )
        )
    if finished.code != 0:
        errors = redact(finished.stderr.decode(errors="replace")).strip()[-600:]
        reason = finished.exceeded or (_("it took too long") if finished.code is None else errors)
        raise GitError(_("{what} failed: {reason}", what=what, reason=reason))
    return finished.stdout


async def git_bytes(folder: Path, *arguments: str, config: Mapping[str, str] = {}) -> bytes:
    finished = await run(folder, ["git", *arguments], timeout=GIT_SECONDS, limit=MAX_OUTPUT, config=config)
    return output_of(finished, f"`git {arguments[0]}`")


async def git(folder: Path, *arguments: str, config: Mapping[str, str] = {}) -> str:
    return (await git_bytes(folder, *arguments, config=config)).decode(errors="replace").strip()


async def ask_git(folder: Path, *arguments: str) -> str:
    """Run a git query that is allowed to fail. The output is empty if it does."""
    with suppress(GitError):
        return await git(folder, *arguments)
    return ""
