"""What every report shares: a snapshot, pages, and the shapes of runs, events and deliveries."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Engine, Select, Table, Text, cast, func, select

from ram.store.tables import agent_run, ask, event, outgoing

T = TypeVar("T")
RunStatus = Literal["running", "waiting", "answered", "failed", "stopped"]
PREVIEW = 300  # characters of a text in a list
MAX_ID = 2**53  # JavaScript holds no larger whole number
IS_MESSAGE = outgoing.c.kind.not_in(["progress", "ask_closed"])  # those two edit a message


class NotFound(Exception):
    def __init__(self, what: str) -> None:
        super().__init__(f"There is no {what}. Check the id; retention may also have deleted it.")


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """A connection whose queries all see the same moment, while the bot goes on writing."""
    with engine.connect() as conn:
        is_sqlite = conn.dialect.name == "sqlite"
        conn.exec_driver_sql("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield conn


class Record(BaseModel):
    """Its fields are named after the columns that fill them."""

    @classmethod
    def select(cls, table: Table, **computed: ColumnElement[Any]) -> Select[Any]:
        stored = (table.c[name] for name in cls.model_fields if name in table.c and name not in computed)
        return select(*stored, *(column.label(name) for name, column in computed.items()))

    @classmethod
    def all(cls, conn: Connection, query: Select[Any]) -> list[Self]:
        result = conn.execute(query)
        names = list(result.keys())
        return [cls.model_validate(dict(zip(names, row, strict=True))) for row in result]


class Page(BaseModel, Generic[T]):
    items: list[T]
    more: bool

    @classmethod
    def of(cls, found: list[T], limit: int) -> Self:
        """From up to `limit` + 1 items."""
        return cls(items=found[:limit], more=len(found) > limit)


class RunSummary(Record):
    id: int
    conversation_id: int
    status: RunStatus
    user_id: str
    channel: str
    question: str
    answer: str
    error: str
    model: str
    steps: int
    tool_calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    started_at: float
    finished_at: float | None
    waited: float


class Event(Record):
    id: int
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


def preview(text: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(text, 1, PREVIEW)


def run_summaries(conn: Connection, ids: Iterable[int]) -> list[RunSummary]:
    """The newest first, with their texts cut short."""
    cut = {name: preview(agent_run.c[name]) for name in ("question", "answer", "error")}
    query = RunSummary.select(agent_run, **cut).where(agent_run.c.id.in_(ids))
    return RunSummary.all(conn, query.order_by(agent_run.c.id.desc()))


def events(conn: Connection, where: ColumnElement[bool]) -> list[Event]:
    return Event.all(conn, Event.select(event).where(where).order_by(event.c.id))


def deliveries(conn: Connection, where: ColumnElement[bool]) -> list[Delivery]:
    shown = (ask.c.run_id == outgoing.c.run_id) & (cast(ask.c.id, Text) == outgoing.c.data["key"].as_string())
    asked = {name: func.coalesce(ask.c[name], "") for name in ("detail", "answer", "answered_by")}
    query = Delivery.select(outgoing, **asked).select_from(outgoing.outerjoin(ask, shown))
    return Delivery.all(conn, query.where(where, IS_MESSAGE).order_by(outgoing.c.id))
