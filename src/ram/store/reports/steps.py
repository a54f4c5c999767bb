"""The bodies of steps: what went in and what came out."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self, TypeVar

import orjson
from pydantic import BaseModel, Field, field_validator, model_validator
from sqlalchemy import ColumnElement, Connection, Select, Table, case, exists, func, literal, select

from ram import wording
from ram.agent.messages import Json, Message
from ram.agent.model import Attempt, Request
from ram.store import blobs, trace
from ram.store.reports.messages import Picture, shown_answer
from ram.store.reports.reading import NotFound, Record
from ram.store.reports.runs import StepKind
from ram.store.tables import agent_run, ask, llm_call, message, pause, tool_call

R = TypeVar("R", bound=Record)


class Call(BaseModel):
    name: str
    arguments: str


class Said(BaseModel):
    role: str
    text: str = ""
    calls: list[Call] = []
    images: int = 0


class ModelCall(Record):
    kind: Literal["model"]
    id: int
    model: str
    api: str
    finish: str
    error: str
    cached_tokens: int
    reasoning_tokens: int
    reply: str
    calls: list[Call] | None
    reasoning: str

    @field_validator("reasoning", mode="before")
    @classmethod
    def _readable(cls, vendor: Json | None) -> str:
        """Extract the reasoning's text. Providers use different keys for it, and some use two."""
        vendor = vendor or {}
        fields = vendor.get("fields", {})
        thoughts = [item for item in vendor.get("items", ()) if item["type"] == "reasoning"]
        thoughts += [block.get("thinking") for block in vendor.get("blocks", ())]
        places = [fields.get(name) for name in ("reasoning_content", "reasoning", "reasoning_details")]
        return next(filter(None, map(_words, [*places, vendor.get("think"), thoughts])), "")


def _words(value: object) -> str:
    match value:
        case str():
            return value.strip()
        case list():
            return "\n\n".join(filter(None, map(_words, value)))
        case dict():
            return _words(value.get("text") or value.get("content") or value.get("summary"))
    return ""


class ToolCall(Record):
    kind: Literal["tool"]
    id: int
    arguments: str
    result: str  # This is the full result.
    preview: str | None  # The model got this instead, if the result was large.
    details: dict[str, Any]
    images: list[Picture] | None


class Wait(Record):
    kind: Literal["wait"]
    id: int
    title: str
    detail: str
    options: list[str]
    answer: str
    answered_by: str
    is_approval: bool = Field(exclude=True)

    @model_validator(mode="after")
    def _label(self) -> Self:
        if self.is_approval:
            self.options = [wording.APPROVAL_LABELS.get(option, option) for option in self.options]
        return self


class Pause(Record):
    kind: Literal["pause"]
    id: int
    reason: str


Body = ModelCall | ToolCall | Wait | Pause


@dataclass(frozen=True)
class Sent:
    attempt: Attempt
    request: Request


@dataclass(frozen=True)
class Relayed:
    """What a coding CLI sent through the relay."""

    api: str
    body: Json  # without its messages
    messages: list[object]


def bodies(conn: Connection, run_id: int, kind: StepKind, step_id: int | None = None) -> Sequence[Body]:
    """Read the body of one step, or the bodies of all the run's steps of this kind."""

    def read(shape: type[R], table: Table, query: Select[Any]) -> list[R]:
        query = query.add_columns(literal(kind).label("kind")).where(table.c.run_id == run_id)
        return shape.all(conn, query if step_id is None else query.where(table.c.id == step_id))

    if kind == "model":
        reply = func.coalesce(message.c.text, llm_call.c.reply)
        rest = message.c.rest
        query = ModelCall.select(llm_call, reply=reply, calls=rest["calls"], reasoning=rest["vendor"])
        return read(ModelCall, llm_call, _with_message(query, llm_call, llm_call.c.reply_seq))
    if kind == "tool":
        whole = message.alias()
        before = whole.c.conversation_id == message.c.conversation_id, whole.c.seq == message.c.seq - 1
        whole_text = select(whole.c.text).where(*before, whole.c.role == "whole").scalar_subquery()
        result = func.coalesce(whole_text, message.c.text, tool_call.c.result)
        preview = case((exists().where(*before, whole.c.role == "whole"), message.c.text))
        query = ToolCall.select(tool_call, result=result, preview=preview, images=message.c.rest["images"])
        return read(ToolCall, tool_call, _with_message(query, tool_call, tool_call.c.result_seq))
    if kind == "pause":
        return read(Pause, pause, Pause.select(pause))
    return read(Wait, ask, Wait.select(ask, answer=shown_answer(), is_approval=ask.c.kind == "approval"))


def _with_message(query: Select[Any], table: Table, seq: ColumnElement[int]) -> Select[Any]:
    written = (message.c.conversation_id == agent_run.c.conversation_id) & (message.c.seq == seq)
    return query.select_from(table.join(agent_run).outerjoin(message, written))


def sent(conn: Connection, run_id: int, call_id: int) -> Sent | Relayed:
    query = select(*llm_call.c["model", "api", "request"], agent_run.c.conversation_id).join(agent_run)
    call = conn.execute(query.where(llm_call.c.run_id == run_id, llm_call.c.id == call_id)).first()
    if not call:
        raise NotFound("step", call_id)
    if digests := call.request.get("parts"):
        parts = blobs.get(conn, digests)
        body, *messages = (orjson.loads(parts[sha]) for sha in digests)
        return Relayed(call.api, body, messages)
    attempt = Attempt(call.model, call.api, call.request["options"])
    return Sent(attempt, trace.request_of(conn, call.conversation_id, call.request))


def added(conn: Connection, conversation_id: int, run_id: int) -> dict[int, list[str]]:
    """What people's messages added to the prompt during a run, by the model call that first sent it."""
    last = llm_call.c.request["window"]["last"].as_integer()
    loop = select(llm_call.c.id, last).where(llm_call.c.run_id == run_id, llm_call.c.purpose == "step")
    calls = conn.execute(loop.order_by(llm_call.c.id)).all()
    own = message.c.conversation_id == conversation_id, message.c.run_id == run_id, message.c.role == "user"
    found: dict[int, list[str]] = {call_id: [] for call_id, _ in calls}
    for seq, text in conn.execute(select(message.c.seq, message.c.text).where(*own).order_by(message.c.seq)):
        if sender := next((call_id for call_id, sent_until in calls if seq <= sent_until), None):
            found[sender].append(text)
    return found


def said(source: Message) -> Said:
    calls = [Call(**asdict(call)) for call in source.calls]
    return Said(role=source.role, text=source.text, calls=calls, images=len(source.images))
