"""Running Ram as a service."""

from ram.host import Host


async def install(host: Host) -> None:
    pass
