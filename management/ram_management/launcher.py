"""Serves the management port beside the bot."""

from ram.host import Host


async def install(host: Host) -> None:
    pass
