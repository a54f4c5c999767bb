"""How much is remembered where, for the dashboard. What it says stays in its channel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ram.config import Config
from ram.config.settings import Settings
from ram.store import memories

if TYPE_CHECKING:
    from sqlalchemy import Connection


def describe(settings: Settings, config: Config, conn: Connection) -> list[dict[str, Any]]:
    return memories.counts(conn)
