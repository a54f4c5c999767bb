"""What the operator allows the tools at this moment."""

from ram.config import Config
from ram.host import Host


def rights(host: Host) -> Config:
    """While `config.json` is broken nothing is granted: the broken edit may have removed a right."""
    config = host.config.get()
    if host.config.error is None:
        return config
    return config.model_copy(update={"bash_allowlist": [], "bash_read_paths": [], "fetch_allowed_hosts": []})
