"""Says whether Ram is working, and what to do if it is not."""

import re

from pydantic import BaseModel

from ram import disk
from ram.i18n import N_, _
from ram.store.database import Connection, sqlite_file
from ram.store.reports.health import Activity, activity, live_nodes
from ram.wording import DAMAGED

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
        return Health(ok=False, problem=_translated(failure))
    if not nodes and file and disk.free(file) < disk.MIN_RESERVE:  # A full disk stops heartbeats too.
        return Health(ok=False, problem=_translated(disk.shortage(file)))
    if not nodes:
        return Health(ok=False, problem=_(NOT_RUNNING))
    if not any(each.slack for each in nodes):
        return Health(ok=False, problem=_("Ram is not connected to Slack. `ram doctor` names the fix."))
    return Health(ok=True, problem=next((_translated(each.warning) for each in nodes if each.warning), ""))


def _translated(problem: str) -> str:
    """A heartbeat holds its problem in English, because it does not know who will read it."""
    if found := re.fullmatch(re.escape(disk.SHORTAGE).replace(r"\{free\}", "(.+)"), problem):
        return _(disk.SHORTAGE, free=found[1])
    return _(DAMAGED) if problem == DAMAGED else problem


def status(conn: Connection) -> Status:
    return Status(**dict(health(conn)), **dict(activity(conn)))
