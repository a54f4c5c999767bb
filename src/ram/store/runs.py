"""The rows of runs. `ram.runs.transitions` decides when they change."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from ram.agent.excerpts import DELETED
from ram.agent.messages import Json
from ram.store import search
from ram.store.conversations import Conversation
from ram.store.tables import agent_run, conversation, event, outgoing

RunStatus = Literal["running", "waiting", "answered", "failed", "stopped"]
UNFINISHED = ("running", "waiting")


@dataclass(frozen=True, slots=True)
class StoredRun:
    """A run's row, without its long texts."""

    id: int
    conversation_id: int
    channel: str
    user_id: str
    status: RunStatus
    started_at: float
    outage_since: float | None
    retry_at: float | None
    context: Json
    steps: int
    input_tokens: int
    output_tokens: int
    language: str

    @property
    def is_unfinished(self) -> bool:
        return self.status in UNFINISHED

    @property
    def question_seq(self) -> int:
        """The place of the run's question in the history, or 0 while it is not there."""
        return int(self.context.get("question", 0))


class FinishedRun(NamedTuple):
    question: str
    started_at: float
    waited: float
    outage_since: float | None
    was_joined: bool  # Further messages joined the run after it began.


_runs = select(*(agent_run.c[field.name] for field in fields(StoredRun)))
_latest = (
    _runs.where(agent_run.c.conversation_id == bindparam("target")).order_by(agent_run.c.id.desc()).limit(1)
)
_add = insert(agent_run).returning(agent_run.c.id)
_update = update(agent_run).where(agent_run.c.id == bindparam("target"))
_joined = select(event.c.text).where(event.c.run_id == bindparam("target"), event.c.decision != "started")
_finish = _update.returning(
    *agent_run.c["question", "started_at", "waited", "outage_since"], _joined.exists().label("was_joined")
)


def add(conn: Connection, thread: Conversation, user_id: str, question: str) -> int:
    values = {"conversation_id": thread.id, "channel": thread.channel, "user_id": user_id}
    values |= {"status": "running", "question": question, "started_at": time.time()}
    values |= {"language": thread.language}
    return int(conn.execute(_add, values).scalar_one())


def get(conn: Connection, run_id: int) -> StoredRun:
    return StoredRun(*conn.execute(_runs.where(agent_run.c.id == run_id)).one())


def latest(conn: Connection, conversation_id: int) -> StoredRun | None:
    row = conn.execute(_latest, {"target": conversation_id}).first()
    return StoredRun(*row) if row else None


def unfinished(conn: Connection, conversation_id: int) -> StoredRun | None:
    """The conversation's run that is running or waiting. Only its latest run can be."""
    last = latest(conn, conversation_id)
    return last if last and last.is_unfinished else None


def with_message(conn: Connection, run_id: int, marker: str) -> StoredRun | None:
    """The run, if it sent the message with this marker. After a restore, an id may name another run."""
    query = _runs.join(outgoing).where(agent_run.c.id == run_id, outgoing.c.marker == marker)
    row = conn.execute(query).first()
    return StoredRun(*row) if row else None


def change(conn: Connection, run_id: int, /, **columns: Any) -> None:
    conn.execute(_update, {"target": run_id, **columns})


def mark_edited(conn: Connection, run_id: int) -> None:
    """Note that the run's answer may be to an earlier wording of its question."""
    change(conn, run_id, edited_at=time.time())


def mark_finished(conn: Connection, run_id: int, /, **columns: Any) -> FinishedRun:
    return FinishedRun(*conn.execute(_finish, {"target": run_id, **columns}).one())


def joined_texts(conn: Connection, run_id: int) -> Sequence[str]:
    """The text of every event that reached the run after it began."""
    return conn.scalars(_joined, {"target": run_id}).all()


def answers(conn: Connection, conversation_id: int) -> list[tuple[int, str]]:
    """The id and the answer of each run of the conversation."""
    query = select(agent_run.c.id, agent_run.c.answer).where(agent_run.c.conversation_id == conversation_id)
    return [(run_id, answer) for run_id, answer in conn.execute(query)]


def revise(conn: Connection, run_id: int, /, **texts: str) -> None:
    """Replace the run's `question` or `answer`, if given, and bring its search entry up to date.

    A run whose question was deleted has no entry, because its answer may repeat the question.
    """
    if texts:
        change(conn, run_id, **texts)
    search.runs.remove(conn, [run_id])
    query = select(*agent_run.c["status", "question", "answer", "error"]).where(agent_run.c.id == run_id)
    run = conn.execute(query).one()
    if run.status not in UNFINISHED and run.question != DELETED:
        said = run.question, *joined_texts(conn, run_id), run.answer or run.error
        search.runs.add(conn, run_id, "\n".join(said))


def busy_conversations(conn: Connection, user_id: str, channel: str) -> set[int]:
    """The conversations of this channel in which this person has an unfinished run."""
    due = select(conversation.c.id).where(
        conversation.c.due_at.is_not(None), conversation.c.channel == channel
    )
    query = select(agent_run.c.conversation_id).where(
        agent_run.c.conversation_id.in_(due),
        agent_run.c.user_id == user_id,
        agent_run.c.status.in_(UNFINISHED),
    )
    return set(conn.scalars(query))
