"""How much a sandbox may use, and what to say when it has used more."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ram.disk import MIB

if TYPE_CHECKING:
    from ram.config import Config

Resource = Literal["memory", "processes", "disk"]

DEFAULT_MEMORY_SHARE = 0.75
ADVICE: dict[Resource, str] = {
    "memory": "Work on less data at a time (files in /tmp count too)",
    "processes": "Start fewer at a time",
    "disk": "Delete files that are no longer needed",
}


@dataclass(frozen=True, slots=True)
class Limit:
    amount: float = math.inf  # bytes, or a number of processes and threads
    setting: str = ""  # the key in config.json that changes it

    def message(self, resource: Resource, *, shared: bool = False) -> str:
        """`shared` marks the limit of all sandboxes together."""
        if resource == "processes":
            limit = f"the limit of {self.amount:,.0f} processes and threads"
        else:
            limit = f"the {resource} limit of {self.amount / MIB:,.0f} MB"
        subject, advice = "It", ADVICE[resource]
        if shared:
            subject, advice = "All running commands and jobs together", f"{advice}, try again later"
        raising = f", or ask an admin to raise `{self.setting}`" if self.setting else ""
        return f"{subject} went over {limit}. {advice}{raising}."


@dataclass(frozen=True, slots=True)
class Limits:
    """The defaults are for Ram's own programs, such as git, which must work in a folder of any size."""

    memory: Limit = Limit(1024 * MIB)
    processes: Limit = Limit(512)
    disk: Limit = Limit()
    total: "Limits | None" = None  # for all running sandboxes together

    def of(self, resource: Resource) -> Limit:
        return {"memory": self.memory, "processes": self.processes, "disk": self.disk}[resource]


@cache
def server_memory() -> int:
    """The machine's memory, or the container's limit if that is lower."""
    amounts = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError, ValueError):  # The file exists only in a container, and may say "max".
        amounts.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(amounts)


def command_limits(config: "Config") -> Limits:
    settings = config.sandbox
    total_memory = (settings.total_memory_mb or 0) * MIB or server_memory() * DEFAULT_MEMORY_SHARE
    return Limits(
        Limit(settings.max_memory_mb * MIB, "sandbox.max_memory_mb"),
        Limit(settings.max_processes, "sandbox.max_processes"),
        Limit(settings.max_disk_mb * MIB, "sandbox.max_disk_mb"),
        total=Limits(
            Limit(total_memory, "sandbox.total_memory_mb"),
            Limit(settings.total_processes, "sandbox.total_processes"),
            Limit(settings.total_disk_mb * MIB, "sandbox.total_disk_mb"),
        ),
    )
