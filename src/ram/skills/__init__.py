"""Skills."""

from ram.host import Host


async def install(host: Host) -> None:
    pass
