"""A `CodeHost` is a service such as GitHub, and a `Forge` is one repository on it.

To add a code host, write a package beside `github` and list it in `registry`.
"""

from ram.features.code.forges.forge import Draft, Forge, ForgeError, PullRequest

__all__ = ["Draft", "Forge", "ForgeError", "PullRequest"]
