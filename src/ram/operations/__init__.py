"""Running Ram as a service: set-up, checks, backups and retention."""

from functools import partial

from ram.host import Host
from ram.operations.retention import keep_sweeping


async def install(host: Host) -> None:
    host.services.append(partial(keep_sweeping, host))
