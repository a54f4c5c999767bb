"""For the statements of every turn: SQLAlchemy takes several times as long to run one as SQLite does."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import Connection, Dialect

from ram.store.dialects import Upsert

Values = dict[str, Any]


class Prepared:
    """`statement(conn, name=value, ...)` returns its rows.

    In a transaction on SQLite, it is compiled once and then handed straight to the driver.
    """

    def __init__(self, statement: Any) -> None:
        self._for = statement.spelled_for if isinstance(statement, Upsert) else lambda _dialect: statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def __call__(self, conn: Connection, /, **values: Any) -> Sequence[Any]:
        if conn.dialect.name != "sqlite" or not conn.in_transaction():
            result = conn.execute(self._for(conn.dialect.name), values)
            return result.all() if result.returns_rows else []
        # An INSERT or UPDATE has the columns that it is given values for.
        if (names := tuple(values)) not in self._compiled:
            self._compiled[names] = _Compiled(self._for("sqlite"), conn.dialect, names)
        return self._compiled[names].run(conn, values)


class _Compiled:
    def __init__(self, statement: Any, dialect: Dialect, names: Sequence[str]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(names))
        self._sql = str(compiled)
        self._constants = {name: bind.value for name, bind in compiled.binds.items() if not bind.required}
        self._encoders = [
            (name, compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect))
            for name in compiled.positiontup
        ]
        columns = list(statement.exported_columns)
        self._decoders = [
            column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns
        ]
        self._row: Callable[..., Any] = namedtuple("Row", [column.key for column in columns])  # type: ignore[misc]

    def run(self, conn: Connection, values: Values) -> list[Any]:
        values = self._constants | values
        parameters = [encode(values[name]) if encode else values[name] for name, encode in self._encoders]
        return [
            self._row(
                *[
                    decode(value) if decode else value
                    for decode, value in zip(self._decoders, row, strict=True)
                ]
            )
            for row in conn.connection.cursor().execute(self._sql, parameters).fetchall()
        ]
