"""The virtual machine as the stages see it: its commands, its service and its memory."""

import asyncio
import contextlib
import re
import subprocess
import time
from pathlib import Path

HOME = Path("/var/lib/ram")
SERVICE_GROUP = Path("/sys/fs/cgroup/system.slice/ram.service")
PATIENCE = 900  # seconds; an emulated CPU on a busy host is very slow


async def sh(line, *, check=True):
    """What the line prints, errors included."""
    child = await asyncio.create_subprocess_exec(
        "bash", "-eo", "pipefail", "-c", line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    output = (await child.communicate())[0].decode(errors="replace").strip()
    assert child.returncode == 0 or not check, f"`{line}` failed:\n{output[-6000:]}"
    return output


async def until(condition, explain=lambda: ""):
    """Like the tests' own, but it looks rarely, so that it leaves the CPU to Ram."""
    deadline = time.monotonic() + PATIENCE
    while not (value := await found if asyncio.iscoroutine(found := condition()) else found):
        assert time.monotonic() < deadline, f"Still waiting after {PATIENCE} s. {explain()}"
        await asyncio.sleep(0.5)
    return value


def report(text):
    print(f"   {text}")


def number(path, name):
    """A figure from a file such as /proc/meminfo or memory.stat, or 0 if the file is gone."""
    with contextlib.suppress(OSError):
        return int(re.search(rf"^{name}:?\s+(\d+)", Path(path).read_text(), re.MULTILINE)[1])
    return 0


async def service_pid():
    return int(await sh("systemctl show ram --property MainPID --value"))


@contextlib.asynccontextmanager
async def measured(what, group=None):
    """Report the block's time and peak memory. The page cache is left out, as the kernel can drop it."""
    began, total = time.monotonic(), number("/proc/meminfo", "MemTotal")
    machine = ram = 0

    async def sample():
        nonlocal machine, ram
        while True:
            machine = max(machine, total - number("/proc/meminfo", "MemAvailable"))
            if group:
                ram = max(ram, sum(number(group / "memory.stat", kind) for kind in ("anon", "shmem")))
            await asyncio.sleep(0.2)

    sampling = asyncio.create_task(sample())
    try:
        yield
    finally:
        sampling.cancel()
    peaks = f"{machine >> 10} of {total >> 10} MB in the machine"
    peaks += f", {ram >> 20} MB in Ram and its children" if group else ""
    report(f"{what}: {time.monotonic() - began:.0f} s; peak {peaks}; {oom_kills()} ended by the kernel")


def oom_kills():
    return number("/proc/vmstat", "oom_kill")
