"""Says whether Ram is working, and what to do if it is not."""

from pydantic import BaseModel

from ram import disk
from ram.i18n import N_, _
from ram.store.damage import DAMAGED
from ram.store.database import Connection, sqlite_file
from ram.store.reports.health import Activity, activity, live_nodes

NOT_RUNNING = N_("Ram is not running. Start it with `ram serve`.")


class Health(BaseModel):
    ok: bool
    problem: str


class Status(Activity, Health):
    pass


def health(conn: Connection) -> Health:
    """If Ram still answers, `ok` is true and `problem` may hold a warning."""
    nodes, file = live_nodes(conn), sqlite_file(conn.engine)
    if failure := next((each.failure for each in nodes if each.failure), ""):
        return Health(ok=False, problem=_(DAMAGED) if failure == DAMAGED else failure)
    if not nodes and file and disk.free(file) < disk.MIN_RESERVE:  # A full disk stops heartbeats too.
        return Health(ok=False, problem=disk.shortage(file))
    if not nodes:
        return Health(ok=False, problem=_(NOT_RUNNING))
    if not any(each.slack for each in nodes):
        return Health(ok=False, problem=_("Ram is not connected to Slack. `ram doctor` names the fix."))
    return Health(ok=True, problem=next((each.warning for each in nodes if each.warning), ""))


def status(conn: Connection) -> Status:
    return Status(**dict(health(conn)), **dict(activity(conn)))
