"""Reads events (people's messages and Ram's own triggers) and the messages that Ram posted."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, field_validator, model_validator
from sqlalchemy import ColumnElement, Connection, Select, Text, case, cast, func, select

from ram import wording
from ram.agent.messages import Json
from ram.agent.triggers import trigger_class
from ram.i18n import _
from ram.store import blobs
from ram.store.reports.reading import NotFound, Record
from ram.store.tables import agent_run, ask, event, message, outgoing

IS_HEARD = event.c.kind != "change"  # A "change" event only passes an edit on to the run.
IS_MESSAGE = outgoing.c.kind.not_in(["progress", "ask_forwarded", "ask_closed"])  # These edit a message.


class Picture(BaseModel):
    sha: str
    mime: str


class Event(Record):
    id: int
    key: str = Field(exclude=True)
    conversation_id: int | None
    run_id: int | None
    kind: str
    decision: str
    reason: str
    user_id: str
    channel: str
    ts: str
    text: str
    received_at: float
    files: list[str]  # their names
    images: Sequence[Picture] = ()  # those of its files that the model was shown
    origin: str = ""  # what made Ram write this event itself; empty for a person's words
    note: str = ""  # what became of it, unless it simply started a run

    @field_validator("files", mode="before")
    @classmethod
    def _names(cls, files: list[Json] | None) -> list[str]:
        return [str(file.get("name") or file.get("id")) for file in files or ()]

    @field_validator("origin", mode="before")
    @classmethod
    def _origin(cls, trigger: Json | None) -> str:
        origin = "" if trigger is None else trigger_class(trigger).origin
        return origin and _(origin)

    @model_validator(mode="after")
    def _describe(self) -> Self:
        self.note = wording.event_note(self.decision, self.reason, is_retry=self.key.startswith("retry:"))
        return self


class Delivery(Record):
    id: int
    conversation_id: int
    run_id: int | None
    kind: str
    status: str
    error: str
    text: str
    created_at: float
    delivered_at: float | None
    # Of a question or an approval:
    detail: str = ""
    answer: str = ""
    answered_by: str = ""
    ended: str = ""  # "expired" or "withdrawn", if nobody answered it


def select_events(where: ColumnElement[bool]) -> Select[Any]:
    trigger = case((event.c.kind == "trigger", event.c.data))
    return Event.select(event, origin=trigger, files=event.c.data["post", "files"]).where(where, IS_HEARD)


def events(conn: Connection, where: ColumnElement[bool]) -> list[Event]:
    found = Event.all(conn, select_events(where).order_by(event.c.id))
    for heard in found:
        if heard.files and heard.run_id:
            heard.images = _images(conn, heard)
    return found


def _images(conn: Connection, heard: Event) -> list[Picture]:
    """Find an event's images in the history: in the run's question, or in a message that quotes it."""
    question_seq = agent_run.c.context["question"].as_integer()
    read = select(message.c.rest, message.c.seq == question_seq).join(
        agent_run, agent_run.c.id == message.c.run_id
    )
    own = message.c.conversation_id == heard.conversation_id, message.c.run_id == heard.run_id
    for rest, is_question in conn.execute(read.where(*own, message.c.role == "user")):
        quotes_it = any(excerpt["ts"] == heard.ts for excerpt in rest.get("excerpts", ()))
        if quotes_it or (is_question and heard.decision == "started"):
            return [Picture(**image) for image in rest.get("images", ())]
    return []


def image(conn: Connection, sha: str) -> bytes:
    if content := blobs.get(conn, [sha]).get(sha):
        return content
    raise NotFound("image", sha)


def shown_answer() -> ColumnElement[str]:
    """The answer to a question, or the label of the decision on an approval."""
    label = case(wording.translated(wording.APPROVAL_LABELS), value=ask.c.answer)
    return func.coalesce(case((ask.c.kind == "approval", label)), ask.c.answer, "")


def deliveries(conn: Connection, where: ColumnElement[bool]) -> list[Delivery]:
    shown = (ask.c.run_id == outgoing.c.run_id) & (cast(ask.c.id, Text) == outgoing.c.data["key"].as_string())
    asked = {name: func.coalesce(ask.c[name], "") for name in ("detail", "answered_by")} | {
        "answer": shown_answer()
    }
    ended = case((ask.c.status.in_(["expired", "withdrawn"]), ask.c.status), else_="")
    query = Delivery.select(outgoing, ended=ended, **asked).select_from(outgoing.outerjoin(ask, shown))
    return Delivery.all(conn, query.where(where, IS_MESSAGE).order_by(outgoing.c.id))
