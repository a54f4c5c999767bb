"""What the bot tells the management service: its socket and settings, but no key to any other service."""

import json
import socket
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from pydantic import SecretStr

from ram.config.settings import Settings
from ram.secrets import MASK

NEEDED_SECRETS = ("ram_database_url", "ram_management_token")
INHERITED = ("PATH", "HOME", "LANG", "LC_", "TZ", "TMPDIR", "PYTHON", "LD_LIBRARY_PATH", "PG", "SSL_CERT_")
IDLE_SECONDS = 900


@dataclass(frozen=True)
class Handover:
    descriptor: int
    settings: dict[str, Any]
    idle_seconds: float = IDLE_SECONDS

    @classmethod
    def of(cls, settings: Settings, listener: socket.socket) -> Self:
        values = settings.model_dump(mode="json")
        for name, value in settings:
            if isinstance(value, SecretStr):
                secret = value.get_secret_value()
                # The set-up pages only ask whether a key is set.
                values[name] = secret if name in NEEDED_SECRETS else secret and MASK
        return cls(listener.fileno(), values)

    def line(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"


def child_environment(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.startswith(INHERITED)}
