"""Runs storage operations, which are plain functions of a connection, without blocking the event loop.

On SQLite, reads go through aiosqlite and writes through one group-commit thread. On Postgres, both run
in a pool of threads.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import orjson
from sqlalchemy import Connection as Connection
from sqlalchemy import Engine, create_engine, event, exc, make_url
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from ram.store import damage
from ram.store.group_commit import GroupCommit
from ram.store.wakes import AfterCommit, Dispatcher, run_and_dispatch

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[[Connection], Any]
Outcome = tuple[Any, list[AfterCommit]]  # what an operation returned, and the wakes that it caused

# These errors mean a full disk, a lock or a lost connection. The same work may succeed later.
UNAVAILABLE = (
    sqlite3.OperationalError,
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    exc.TimeoutError,
)

READERS = 2  # A read on the event loop is short, and each connection has its own thread and page cache.
SQLITE_THREADS = 4
POSTGRES_THREADS = 6
POSTGRES_SCHEMA = "ram"  # Supabase publishes the tables in `public` through its data API
PAGE_CACHE_KB = 256  # for each of the bot's connections; the system caches the file anyway
WAL_BYTES = 8 << 20  # the log is cut back to this after a large write
LOCK_WAIT_SECONDS = 2  # below Slack's 3 s, so that a locked database refuses an event in time

ENGINE_OPTIONS: dict[str, Any] = {
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    # SQLite returns a JSON value that is only a number as a number, not as text.
    "json_deserializer": lambda value: value if isinstance(value, int | float) else orjson.loads(value),
    "hide_parameters": True,  # errors are logged, and parameters hold people's messages
}


def connect(url: str, *, read_only: bool = False) -> Engine:
    """Create a blocking engine, for a thread or for a command that has no event loop."""
    if url.startswith("sqlite"):
        engine = create_engine(url, connect_args={"timeout": LOCK_WAIT_SECONDS}, **ENGINE_OPTIONS)
        event.listen(engine, "connect", partial(_prepare_sqlite, read_only))
        return engine
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 5, "prepare_threshold": None},
        pool_size=POSTGRES_THREADS + 1,
        execution_options={"postgresql_readonly": read_only},
        **ENGINE_OPTIONS,
    )
    event.listen(engine, "begin", _prepare_postgres)
    return engine


def _connect_aiosqlite(url: str) -> AsyncEngine:
    engine = create_async_engine(
        make_url(url).set(drivername="sqlite+aiosqlite"),
        connect_args={"timeout": LOCK_WAIT_SECONDS},
        pool_size=READERS,
        max_overflow=0,
        pool_use_lifo=True,  # the connection that was used last has the warmest page cache
        # A read opens no transaction, so a rollback would only cost a trip to aiosqlite's thread.
        isolation_level="AUTOCOMMIT",
        skip_autocommit_rollback=True,
        **ENGINE_OPTIONS,
    )
    event.listen(engine.sync_engine, "connect", partial(_prepare_sqlite, True))
    return engine


def _prepare_sqlite(read_only: bool, connection: DBAPIConnection, _record: object) -> None:
    mode = "query_only = ON" if read_only else "journal_mode = WAL"
    cursor = connection.cursor()
    # FULL makes an acknowledged event survive a power cut too.
    for pragma in (mode, "synchronous = FULL", "foreign_keys = ON", f"journal_size_limit = {WAL_BYTES}"):
        cursor.execute(f"PRAGMA {pragma}")
    cursor.close()


def skip_disk_syncs(engine: Engine) -> None:
    """For a new SQLite database that need not survive a crash. Its commits do not wait for the disk."""
    event.listen(
        engine, "connect", lambda connection, _record: connection.execute("PRAGMA synchronous = OFF")
    )


def _limit_page_cache(connection: DBAPIConnection, _record: object) -> None:
    """SQLite's default is 2 MB for each connection, so the bot would grow as its database does."""
    cursor = connection.cursor()
    cursor.execute(f"PRAGMA cache_size = -{PAGE_CACHE_KB}")
    cursor.close()


def _prepare_postgres(connection: Connection) -> None:
    # These are set for each transaction, so they work behind a connection pooler in any mode.
    # The time-out frees the locks of a replica that froze in the middle of a transaction.
    connection.exec_driver_sql(
        f"SET LOCAL search_path = {POSTGRES_SCHEMA}; SET LOCAL idle_in_transaction_session_timeout = '5s'"
    )


def sqlite_file(engine: Engine) -> Path | None:
    return Path(engine.url.database or "") if engine.dialect.name == "sqlite" else None


class Database:
    """`await db.write(operation, ...)` returns after the commit; `db.read` sees what is committed.

    An operation may be run twice, so it must do nothing but use its connection.
    """

    def __init__(self, url: str) -> None:
        self.engine = connect(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self.file = sqlite_file(self.engine)
        self.damaged = False  # set by the first operation that meets damage
        self._closing = False
        self.dispatcher: Dispatcher | None = None  # `ram.runs.dispatch.connect` sets it when Ram starts work.
        self._pool = ThreadPoolExecutor(SQLITE_THREADS if self.is_sqlite else POSTGRES_THREADS, "database")
        self._reader = _connect_aiosqlite(url) if self.is_sqlite else None
        if self._reader:
            for engine in (self.engine, self._reader.sync_engine):
                event.listen(engine, "connect", _limit_page_cache)
        self._writer = GroupCommit(self.engine) if self.is_sqlite else None
        self._reads: set[asyncio.Task[Any]] = set()

    async def read(
        self, operation: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a query. On SQLite its Python code runs on the event loop, so its result must be small."""
        if not (reader := self._reader):
            return await self.read_in_thread(operation, *args, **kwargs)

        async def run() -> T:
            async with reader.connect() as conn:
                return await conn.run_sync(operation, *args, **kwargs)

        # SQLAlchemy discards a connection whose statement is cancelled, so the read always finishes.
        task = asyncio.create_task(run())
        self._reads.add(task)
        task.add_done_callback(self._reads.discard)
        with self._noting_damage():
            return await asyncio.shield(task)

    async def read_in_thread(
        self, operation: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run a query whose rows take long to decode, such as a whole history, off the event loop."""

        def run() -> T:
            with self.engine.connect() as conn:
                return operation(conn, *args, **kwargs)

        with self._noting_damage():
            return await asyncio.get_running_loop().run_in_executor(self._pool, copy_context().run, run)

    async def check(self) -> None:
        """Look for damage in the pages that no operation has read yet. Postgres has no such check."""
        if self.file:
            with suppress(*UNAVAILABLE):
                check = partial(damage.is_damaged, self.file, lambda: self._closing)
                if await asyncio.get_running_loop().run_in_executor(self._pool, check):
                    self.damaged = True

    def write(
        self, operation: Callable[Concatenate[Connection, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """Start the write at once. It is committed even if the caller is cancelled."""
        loop = asyncio.get_running_loop()
        result: asyncio.Future[T] = loop.create_future()

        context = copy_context()  # It takes the current language to the writing thread.

        def bound(conn: Connection) -> T:
            return context.run(operation, conn, *args, **kwargs)

        if self._writer:
            self._writer.submit(partial(self._apply, operation=bound), partial(self._settle, result))
        else:
            work = loop.run_in_executor(self._pool, self._transact, bound)
            work.add_done_callback(lambda done: self._settle(result, done.exception() or done.result()))
        return result

    async def write_urgently(self, operation: Operation) -> None:
        """Skip the pool's queue. A heartbeat uses this, so that a busy replica is not taken for dead."""
        await (self.write(operation) if self._writer else asyncio.to_thread(self._transact, operation))

    async def aclose(self) -> None:
        """Finish the reads and writes that have started, then close every connection."""
        self._closing = True
        if self._reader:
            await asyncio.gather(*self._reads, return_exceptions=True)
            await self._reader.dispose()
        if self._writer:
            self._writer.close()
        self._pool.shutdown()
        self.engine.dispose()

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.damaged |= damage.is_damage(error)
            raise

    def _transact(self, operation: Operation) -> Outcome:
        with self.engine.begin() as conn:
            return self._apply(conn, operation)

    def _apply(self, conn: Connection, operation: Operation) -> Outcome:
        return run_and_dispatch(conn, operation, self.dispatcher)

    def _settle(self, result: asyncio.Future[Any], outcome: Outcome | BaseException) -> None:
        if isinstance(outcome, BaseException):
            self.damaged |= damage.is_damage(outcome)
        else:
            for after_commit in outcome[1]:
                after_commit()
        if result.cancelled():
            return
        if isinstance(outcome, BaseException):
            result.set_exception(outcome)
        else:
            result.set_result(outcome[0])
