"""Azure DevOps and GitHub."""

from ram.forges.forge import Draft, Forge, ForgeError, PullRequest
from ram.forges.remotes import Forges
from ram.host import Host

__all__ = ["Draft", "Forge", "ForgeError", "Forges", "PullRequest", "install"]


async def install(host: Host) -> None:
    pass
