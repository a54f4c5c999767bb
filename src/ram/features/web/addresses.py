"""Which addresses `web_fetch` may connect to."""

import asyncio
import socket
from collections.abc import Sequence
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network

from ram.agent.tools import ToolError
from ram.net import is_public


def is_permitted(host: str, address: str, exceptions: Sequence[str]) -> bool:
    """`exceptions` holds names, `*.domains` and networks, as `fetch_allowed_hosts` does."""
    ip = ip_address(address)
    return is_public(ip) or any(
        ip in ip_network(rule) if "/" in rule else fnmatchcase(host.rstrip("."), rule) for rule in exceptions
    )


async def resolve(host: str, exceptions: Sequence[str]) -> list[str]:
    """Return the host's permitted addresses. Connect to these, because a second look-up could differ."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise ToolError("The host's name was not found. Check the URL.") from None
    addresses = dict.fromkeys(str(entry[4][0]) for entry in found)
    if permitted := [address for address in addresses if is_permitted(host, address, exceptions)]:
        return permitted
    raise ToolError(
        "The host has no public address, so it was not fetched. An admin can add it to fetch_allowed_hosts."
    )
