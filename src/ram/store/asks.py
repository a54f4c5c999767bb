"""The rows of questions and approvals. `ram.runs.transitions.asking` has the rules for them."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from enum import StrEnum
from typing import Literal

from sqlalchemy import Connection, insert, select, update

from ram import clock
from ram.store.records import first_record, records
from ram.store.tables import agent_run, ask, conversation
from ram.store.wakes import wake

AskStatus = Literal["open", "answered", "expired", "withdrawn"]


class Decision(StrEnum):
    """An answer to an approval. Rows hold these values, so never change them. `ram.wording` has labels."""

    APPROVE = "approve"
    APPROVE_FOR_THREAD = "approve_for_thread"
    APPROVE_ALWAYS = "approve_always"  # The tool that asked keeps this decision.
    DENY = "deny"
    # The person whose run made the request chooses these.
    WITHDRAW = "withdraw"
    FORWARD = "send_to_admins"  # The request stays open.


@dataclass(frozen=True, slots=True)
class Ask:
    """A question or an approval that a tool puts to people."""

    kind: Literal["question", "approval"]
    title: str
    options: Sequence[str]  # For an approval, each is a `Decision`.
    asker: str  # This person may answer beside the admins. If it is empty, only admins may.
    detail: str = ""
    grant: str = ""  # An approval for the whole thread covers every request with the same grant.
    asker_only: bool = False  # Not even an admin may answer for the asker.

    @property
    def dialog(self) -> dict[str, str]:
        """The `OpenDialog` that a question's card offers, if any. A question keeps it in `grant`."""
        return json.loads(self.grant) if self.kind == "question" and self.grant else {}


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredAsk(Ask):
    id: int
    conversation_id: int
    run_id: int
    tool_call_id: int
    status: AskStatus
    answer: str
    answered_by: str
    created_at: float
    expires_at: float


_columns = [ask.c[field.name] for field in fields(StoredAsk)]


def add(
    conn: Connection, conversation_id: int, run_id: int, step_id: int, new: Ask, timeout: float
) -> StoredAsk:
    values = asdict(new) | {"conversation_id": conversation_id, "run_id": run_id, "tool_call_id": step_id}
    values |= {"status": "open", "created_at": time.time(), "expires_at": clock.now() + timeout}
    return StoredAsk(**conn.execute(insert(ask).returning(*_columns), values).one()._asdict())


def get(conn: Connection, ask_id: int) -> StoredAsk | None:
    return first_record(StoredAsk, conn.execute(select(*_columns).where(ask.c.id == ask_id)))


def all_in(conn: Connection, conversation_id: int, status: AskStatus | None = None) -> list[StoredAsk]:
    """The conversation's asks, oldest first."""
    query = select(*_columns).where(ask.c.conversation_id == conversation_id).order_by(ask.c.id)
    rows = conn.execute(query.where(ask.c.status == status) if status else query)
    return records(StoredAsk, rows)


def open_in(conn: Connection, conversation_id: int) -> list[StoredAsk]:
    return all_in(conn, conversation_id, "open")


def open_for(conn: Connection, user_id: str, is_admin: bool) -> list[StoredAsk]:
    """The open asks of this person's runs and, for an admin, those that need one. The newest is first."""
    theirs = (agent_run.c.user_id == user_id) | ask.c.asker.in_([user_id, ""] if is_admin else [user_id])
    query = select(*_columns).join(agent_run, agent_run.c.id == ask.c.run_id)
    query = query.where(ask.c.status == "open", ask.c.expires_at > clock.now(), theirs)
    return records(StoredAsk, conn.execute(query.order_by(ask.c.id.desc())))


def close(conn: Connection, ask_id: int, status: AskStatus, **columns: str) -> StoredAsk | None:
    """Returns None if it was closed already. So an ask takes one answer, on whichever replica."""
    closing = update(ask).where(ask.c.id == ask_id, ask.c.status == "open").returning(*_columns)
    return first_record(
        StoredAsk, conn.execute(closing.values(status=status, closed_at=time.time(), **columns))
    )


def mark_forwarded(conn: Connection, ask_id: int, user_id: str) -> StoredAsk | None:
    """Returns None if it was forwarded or closed already. The final answer replaces this one."""
    marking = update(ask).where(ask.c.id == ask_id, ask.c.status == "open", ask.c.answer == "")
    marking = marking.values(answer=Decision.FORWARD.value, answered_by=user_id)
    return first_record(StoredAsk, conn.execute(marking.returning(*_columns)))


def answer_by_dialog(
    conn: Connection, name: str, key_prefix: str, answer: str, user_id: str, channels: Sequence[str] = ()
) -> None:
    """Answer the open questions that offer this dialog, only in `channels` if any are given.

    Each conversation's worker then closes its own.
    """
    waiting = select(*_columns).where(ask.c.status == "open", ask.c.kind == "question", ask.c.grant != "")
    if channels:
        waiting = waiting.join(conversation, conversation.c.id == ask.c.conversation_id)
        waiting = waiting.where(conversation.c.channel.in_(channels))
    for found in records(StoredAsk, conn.execute(waiting.order_by(ask.c.conversation_id))):
        if found.dialog["name"] == name and found.dialog["key"].startswith(key_prefix):
            wake(conn, found.conversation_id)
            answering = update(ask).where(ask.c.id == found.id, ask.c.status == "open")
            conn.execute(answering.values(answer=answer, answered_by=user_id))


def revise_answer(conn: Connection, run_id: int | None, old: str, new: str) -> list[int]:
    """Replace a typed answer to the run's questions. Returns the ids of the tool calls that asked."""
    answered = ask.c.run_id == run_id, ask.c.kind == "question", ask.c.answer == old
    return list(conn.scalars(update(ask).where(*answered).values(answer=new).returning(ask.c.tool_call_id)))
