"""Heartbeats: which processes are alive, and how they are doing."""

import time

from sqlalchemy import Connection, delete, select

from ram.agent.messages import Json
from ram.store.dialects import replacing
from ram.store.tables import node

HEARTBEAT_SECONDS = 2
DEAD_SECONDS = 7  # of silence, after which other replicas take its conversations over

_beat = replacing(node)


def beat(conn: Connection, node_id: str, started_at: float, status: Json) -> None:
    _beat(conn, {"id": node_id, "started_at": started_at, "seen_at": time.time(), "status": status})


def alive(conn: Connection, seconds: float = DEAD_SECONDS) -> set[str]:
    """The nodes that were heard within that time."""
    return set(conn.scalars(select(node.c.id).where(node.c.seen_at >= time.time() - seconds)))


def is_alive(conn: Connection, node_id: str) -> bool:
    return node_id in alive(conn)


def leave(conn: Connection, node_id: str) -> None:
    conn.execute(delete(node).where(node.c.id == node_id))


def forget_silent(conn: Connection, seconds: float) -> None:
    conn.execute(delete(node).where(node.c.seen_at < time.time() - seconds))
