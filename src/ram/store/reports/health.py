"""How Ram is doing right now, from the heartbeats and the work at hand."""

import time
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, func, select

from ram.store.tables import agent_run, event, node, outgoing

SILENT_SECONDS = 10  # five missed heartbeats


class Node(BaseModel):
    id: str
    started_at: float
    seen_at: float
    slack: bool = False
    transport: str = ""
    version: str = ""
    active_runs: int = 0


class Health(BaseModel):
    ok: bool
    problem: str


class Status(Health):
    database: str
    nodes: list[Node]  # the live ones
    running: int
    waiting: int
    refused: int
    failed_deliveries: int


def live_nodes(conn: Connection) -> list[Node]:
    rows = conn.execute(select(node).where(node.c.seen_at > time.time() - SILENT_SECONDS).order_by(node.c.id))
    return [Node.model_validate(row.status | row._asdict()) for row in rows]


def health(nodes: list[Node]) -> Health:
    if not nodes:
        return Health(ok=False, problem="Ram is not running. Start it with `ram serve`.")
    if not any(each.slack for each in nodes):
        return Health(ok=False, problem="Ram is not connected to Slack. `ram doctor` names the fix.")
    return Health(ok=True, problem="")


def status(conn: Connection) -> Status:
    def count(where: ColumnElement[Any]) -> int:
        return conn.execute(select(func.count()).where(where)).scalar_one()

    nodes = live_nodes(conn)
    return Status(
        **dict(health(nodes)),
        database=conn.dialect.name,
        nodes=nodes,
        running=count(agent_run.c.status == "running"),
        waiting=count(agent_run.c.status == "waiting"),
        refused=count(event.c.decision == "refused"),
        failed_deliveries=count(outgoing.c.status == "failed"),
    )
