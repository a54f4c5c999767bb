"""Scheduled tasks."""

from ram.host import Host


async def install(host: Host) -> None:
    pass
