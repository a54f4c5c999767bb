"""How much a sandbox may use, and what to say when it has used more."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ram.disk import MIB
from ram.i18n import N_, _

if TYPE_CHECKING:
    from ram.config import Config

Resource = Literal["memory", "processes", "disk"]

DEFAULT_MEMORY_SHARE = 0.75
NAMES: dict[Resource, str] = {
    "memory": N_("the memory limit of {amount:,.0f} MB"),
    "processes": N_("the limit of {amount:,.0f} processes and threads"),
    "disk": N_("the disk limit of {amount:,.0f} MB"),
}
ADVICE: dict[Resource, str] = {
    "memory": N_("Work on less data at a time (files in /tmp count too)"),
    "processes": N_("Start fewer at a time"),
    "disk": N_("Delete files that are no longer needed"),
}


@dataclass(frozen=True, slots=True)
class Limit:
    amount: float = math.inf  # bytes, or a number of processes and threads
    setting: str = ""  # the key in config.json that changes it

    def message(self, resource: Resource, *, shared: bool = False) -> str:
        """`shared` marks the limit of all sandboxes together."""
        limit = _(NAMES[resource], amount=self.amount if resource == "processes" else self.amount / MIB)
        advice = _(ADVICE[resource])
        if shared:
            advice = _("{advice}, try again later", advice=advice)
        if self.setting:
            advice = _("{advice}, or ask an admin to raise `{setting}`", advice=advice, setting=self.setting)
        if shared:
            return _(
                "All running commands and jobs together went over {limit}. {advice}.",
                limit=limit,
                advice=advice,
            )
        return _("It went over {limit}. {advice}.", limit=limit, advice=advice)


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
