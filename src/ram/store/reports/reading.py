"""What every report shares: a snapshot, records and pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Engine, Select, Table, func, select

T = TypeVar("T")
PREVIEW = 300  # characters of a text in a list
MAX_ID = 2**53  # JavaScript holds no larger whole number


class NotFound(Exception):
    """No stored row has this id. `ram.wording.not_found` says that to a person."""

    def __init__(
        self, kind: Literal["conversation", "run", "step", "image", "evaluation", "replay"], key: int | str
    ) -> None:
        super().__init__(kind, key)
        self.kind, self.key = kind, key


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """A connection whose queries all see the same moment, while the bot goes on writing."""
    with engine.connect() as conn:
        is_sqlite = conn.dialect.name == "sqlite"
        conn.exec_driver_sql("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield conn


class Record(BaseModel):
    """A row of a report. Each field is filled from the column with the same name."""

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
        """Make a page from up to `limit` + 1 items. The extra item only shows that there are more."""
        return cls(items=found[:limit], more=len(found) > limit)


def preview(text: ColumnElement[str]) -> ColumnElement[str]:
    return func.substr(text, 1, PREVIEW)
