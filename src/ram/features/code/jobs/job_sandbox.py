"""The sandbox of a job: its clone, its home, the project's cache, and its sockets to the outside."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ram import sandbox
from ram.agent.tools import ToolError
from ram.features.code.jobs.progress import JobProgress, fenced, paragraphs
from ram.features.code.jobs.proxy import Proxy
from ram.features.code.jobs.workspace import JobWorkspace
from ram.git import MIB
from ram.i18n import _, join
from ram.sandbox import Mount, Sandbox

PROXY_PORT = 18788
TAIL = 4000
CACHES = {
    "RAM_CACHE": "",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "GOMODCACHE": "go-modules",
    "GOCACHE": "go-build",
    "NUGET_PACKAGES": "nuget",
}
# Programs need a TCP port, so socat forwards a port on the sandbox's own loopback to each Unix socket.
BRIDGE = """for socket in /run/ports/*; do
  port=${socket##*/}; test -S "$socket" || continue
  socat TCP-LISTEN:$port,bind=127.0.0.1,fork,backlog=128 UNIX-CONNECT:$socket </dev/null &>/dev/null &
  until (: </dev/tcp/127.0.0.1/$port) 2>/dev/null; do kill -0 $! || exit; sleep 0.01; done
done; exec "$@"
"""
# This makes git ignore the files that the set-up command created, so that they are not published.
IGNORE_LEFTOVERS = (
    "git -c core.quotePath=false ls-files --others --exclude-standard --directory"
    r" | sed 's/[][*?]/\\&/g; s|^|/|' >>.git/info/exclude && git reset -q --hard"
)


@dataclass(frozen=True, slots=True)
class JobSandbox:
    """A job's sandbox, with the Unix sockets that are its only way to the outside."""

    box: Sandbox
    scratch: Path
    proxy: Proxy

    def port(self, number: int) -> Path:
        """The path of the Unix socket that programs in the sandbox reach as this TCP port."""
        return self.scratch / "ports" / str(number)

    def command(self, argv: Sequence[str]) -> list[str]:
        return ["bash", "-c", BRIDGE, "bash", *argv]

    @property
    def refused_hosts(self) -> str:
        """A sentence that names the hosts that the proxy refused. It is empty if there were none."""
        hosts = ", ".join(f"`{host}`" for host in sorted(self.proxy.refused))
        return hosts and _(
            "Refused, because they are not in the project's `allowed_hosts`: {hosts}", hosts=hosts
        )


@asynccontextmanager
async def job_sandbox(workspace: JobWorkspace) -> AsyncIterator[JobSandbox]:
    async with AsyncExitStack() as stack:
        # This is outside RAM_HOME, because a socket's path can have only about 100 bytes.
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="ram-job-")))
        (scratch / "ports").mkdir()
        job_box = JobSandbox(_box(workspace, scratch), scratch, Proxy(workspace.settings.allowed_hosts))
        if workspace.settings.allowed_hosts:
            await stack.enter_async_context(job_box.proxy.serving(job_box.port(PROXY_PORT)))
        yield job_box


def _box(workspace: JobWorkspace, scratch: Path) -> Sandbox:
    settings, coding = workspace.settings, workspace.config.coding
    mounts = [Mount(scratch / "ports", "/run/ports"), *(Mount(path, str(path)) for path in coding.toolchains)]
    env = {"CI": "1", "PATH": ":".join([*(f"{path}/bin" for path in coding.toolchains), sandbox.PATH])}
    if settings.cache:
        (cache := workspace.mirror.folder / "cache").mkdir(exist_ok=True)
        mounts.append(Mount(cache, "/cache", writable=True))
        env |= {name: f"/cache/{folder}" for name, folder in CACHES.items()}
    if settings.allowed_hosts:
        url = f"http://127.0.0.1:{PROXY_PORT}"
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
        env |= proxies | {name.upper(): value for name, value in proxies.items()}
    home = workspace.clone.folder / "home"
    limits = replace(
        sandbox.command_limits(workspace.host.config.get()),
        memory=sandbox.Limit(coding.max_memory_mb * MIB, "coding.max_memory_mb"),
        disk=sandbox.Limit(coding.max_disk_mb * MIB, "coding.max_disk_mb"),
    )
    return replace(workspace.clone.box(writable=True), home=home, mounts=mounts, env=env, limits=limits)


async def run_command(workspace: JobWorkspace, progress: JobProgress, name: str, command: str) -> str:
    """Runs one of the project's commands. Returns how it failed in Markdown, or "" if it succeeded."""
    seconds, tail, code = workspace.config.coding.max_seconds, b"", None
    step = await progress.begin(name, command, {"command": command})
    async with job_sandbox(workspace) as job_box:
        argv = job_box.command(["bash", "-c", command])
        async with sandbox.start(job_box.box, argv, merge_stderr=True) as process:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while chunk := await process.stdout.read(MIB):
                        tail = (tail + chunk)[-TAIL:]
                        await asyncio.sleep(0.005)  # Endless output must not keep the event loop busy.
                    code = await process.wait()
    output = tail.decode(errors="replace").strip()
    await progress.end(step, output, failed=code != 0)
    if code == 0:
        return ""
    if process.exceeded:
        ending = _("`{command}` was ended. {reason}", command=command, reason=process.exceeded)
    elif code is None:
        ending = _("`{command}` took more than {seconds:g} s.", command=command, seconds=seconds)
    else:
        ending = _("`{command}` ended with exit code {code}.", command=command, code=code)
    return paragraphs(join("\n", [ending, fenced(output)]) if output else ending, job_box.refused_hosts)


async def set_up(workspace: JobWorkspace, progress: JobProgress) -> None:
    """Runs the project's `setup` command once for each clone, and again when the command changes."""
    command, clone = workspace.settings.setup, workspace.clone
    if not command or clone.state.setup == command:
        return
    async with clone.tidied_by(IGNORE_LEFTOVERS):
        failure = await run_command(workspace, progress, "setup", command)
    if failure:
        raise ToolError(
            _("The set-up command {failure}\n\nAn admin should check the project's `setup`.", failure=failure)
        )
    clone.state.setup = command
    clone.save_state()
