"""A run waits for a model that is down. The wait is two columns of its row, and holds no task."""

import math
import random
import re

from ram import clock
from ram.agent.model import ModelError
from ram.agent.triggers import AutomationTrigger
from ram.i18n import _
from ram.store import inbox, outbox, runs
from ram.store.conversations import Conversation
from ram.store.database import Connection

TRANSIENT = ("outage", "throttled", "timeout")  # These kinds of error may end by themselves.
MIN_PAUSE, MAX_PAUSE = 5, 60


def postpone(
    conn: Connection, conversation: Conversation, run_id: int, error: ModelError, patience: float
) -> bool:
    """Have the run ask again later. False if waiting cannot help, or has lasted `patience` seconds."""
    now, began = clock.now(), runs.get(conn, run_id).outage_since
    since = began or now
    left, told = since + patience - now, error.retry_after or 0
    if error.kind not in TRANSIENT or left <= told:
        return False
    # The jitter keeps many runs from coming back at the same instant.
    pause = min(max(MIN_PAUSE, (now - since) / 3), MAX_PAUSE) * random.uniform(0.8, 1)
    retry_at = now + min(max(pause, told), left)
    runs.change(conn, run_id, status="waiting", outage_since=since, retry_at=retry_at)
    if not began and _is_awaited(conn, conversation, run_id):
        # Remove the advice at the end of each line, because it is meant for a run that has failed.
        cause = re.sub(r"(\)\.(?= )|）。)[^)）\n]*$", r"\1", str(error), flags=re.MULTILINE)
        text = _(
            "I am waiting for the model, and will keep trying for up to {minutes} min."
            " There is no need to ask again.",
            minutes=math.ceil(patience / 60),
        )
        outbox.add(conn, conversation.id, "progress", f"{text}\n\n{cause}", key=_key(run_id), done=False)
    return True


def end(conn: Connection, conversation: Conversation, run_id: int) -> None:
    """Clear the wait of a run that has one, and take the Stop button off its notice."""
    runs.change(conn, run_id, outage_since=None, retry_at=None)
    if _is_awaited(conn, conversation, run_id):
        outbox.show_progress(
            conn, conversation.id, _key(run_id), _("I had to wait for the model."), done=True
        )


def _is_awaited(conn: Connection, conversation: Conversation, run_id: int) -> bool:
    """Without a thread, a notice would take the answer's place. An automation may end in silence."""
    is_automation = isinstance(inbox.cause_of(conn, run_id).trigger, AutomationTrigger)
    return bool(conversation.thread_ts) and not is_automation


def _key(run_id: int) -> str:
    return f"outage:{run_id}"
