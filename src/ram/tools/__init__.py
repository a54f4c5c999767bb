"""The built-in tools, one module a tool."""

from ram.host import Host


async def install(host: Host) -> None:
    pass
