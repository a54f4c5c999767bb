"""The list of code hosts, and finding a repository on them."""

from contextlib import AsyncExitStack
from typing import TypeVar

from ram.config.settings import Settings
from ram.features.code.forges.azure.host import AzureDevOps
from ram.features.code.forges.code_host import CodeHost
from ram.features.code.forges.forge import Forge, ForgeError
from ram.features.code.forges.github.host import GitHub
from ram.i18n import _, join

H = TypeVar("H", bound=CodeHost)

CODE_HOSTS: tuple[type[CodeHost], ...] = (GitHub, AzureDevOps)

ANY_NAME = " or ".join(f"{host.key}:{host.name_format}" for host in CODE_HOSTS)


def any_host() -> str:
    """Names every code host, for a message."""
    return join(_(" or "), [host.title for host in CODE_HOSTS])


def any_token() -> str:
    """Names every code host's token setting, for a message."""
    return join(_(" or "), [host.token_setting for host in CODE_HOSTS])


class Forges:
    """Finds a repository's forge. Only the configured hosts match, so a token is sent nowhere else."""

    def __init__(self, settings: Settings, cleanup: AsyncExitStack) -> None:
        self.hosts = [kind(settings, cleanup) for kind in CODE_HOSTS]

    def host(self, kind: type[H]) -> H:
        return next(host for host in self.hosts if isinstance(host, kind))

    def named(self, setting: str) -> Forge:
        """Takes a project's `forge` setting, such as "github:acme/shop"."""
        key, _, name = setting.strip().partition(":")
        for host in self.hosts:
            if host.key == key.lower() and (forge := host.named(name)):
                return forge
        raise ForgeError(f"{setting!r} names no repository. Write {ANY_NAME}.")

    def for_remote(self, url: str) -> Forge | None:
        """Returns None if the remote is on an unknown host, or Ram has no token for its host."""
        return next(filter(None, (host.for_remote(url) for host in self.hosts)), None)
