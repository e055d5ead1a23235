"""Runs SQL off the event loop. On SQLite, writes that wait together share one transaction, and so one flush."""

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import URL, Connection, Engine, Executable, Row, create_engine, event
from sqlalchemy.exc import DBAPIError

from midwatch.errors import MidwatchError, Unavailable
from midwatch.plumbing.extras import needs
from midwatch.store.postgres import Reconnecting

POSTGRES_WRITERS = 4
"""With one, a replica would spend its time waiting for round trips and flushes."""

T = TypeVar("T")
Work = Callable[[Connection], T]


class _Job(NamedTuple):
    work: Work[Any]
    future: Future[Any] | asyncio.Future[Any]
    flush: bool


def connect(url: URL) -> Engine:
    if url.get_backend_name() == "postgresql":
        with needs("postgres", "A PostgreSQL store"):
            return create_engine(url.set(drivername="postgresql+psycopg"), hide_parameters=True)
    options = {"timeout": 30, "isolation_level": None}
    engine = create_engine(url, hide_parameters=True, paramstyle="named", connect_args=options)

    @event.listens_for(engine.pool, "connect")
    def durable(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")  # what is deleted must not stay in a free page

    return engine


class Database:
    """A piece of work may be run twice, if another in its transaction fails, so it must only touch the database."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._closed, self._closing = False, threading.Lock()
        self._writers = [Writer(engine) for _ in range(1 if engine.name == "sqlite" else POSTGRES_WRITERS)]

    async def write(self, work: Work[T], flush: bool = True, lane: str = "") -> T:
        """Returns once the work is on disk. Without `flush` it outlives the process at once, and a loss of power
        from the next flush on. The writes of one `lane` are committed in the order they were made.
        """
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._submit(_Job(work, future, flush), lane)
        return await future

    async def read(self, work: Work[T]) -> T:
        return await asyncio.to_thread(self.read_sync, work)

    async def rows(self, query: Executable) -> Sequence[Row[*tuple[Any, ...]]]:
        return await self.read(lambda connection: connection.execute(query).all())

    async def row(self, query: Executable) -> Row[*tuple[Any, ...]] | None:
        return await self.read(lambda connection: connection.execute(query).first())

    async def values(self, query: Executable) -> list[Any]:
        """Of its first column."""
        return await self.read(lambda connection: list(connection.scalars(query)))

    async def value(self, query: Executable) -> Any:
        """None if there is no row."""
        return await self.read(lambda connection: connection.scalar(query))

    async def change(self, statement: Executable, flush: bool = True) -> int:
        """How many rows it met."""
        return await self.write(lambda connection: connection.execute(statement).rowcount, flush)

    def write_sync(self, work: Work[T]) -> T:
        future: Future[T] = Future()
        self._submit(_Job(work, future, True), "")
        return future.result()

    def read_sync(self, work: Work[T]) -> T:
        with explained(self.engine), self.engine.connect() as connection:
            return work(connection)

    def close(self) -> None:
        with self._closing:  # or a job could be queued behind the end, and never be answered
            self._closed = True
        for writer in self._writers:
            writer.close()
        self.engine.dispose()

    def _submit(self, job: _Job, lane: str) -> None:
        with self._closing:
            if self._closed:
                raise MidwatchError("STORE_CLOSED", "The agent is closed.", "Use it inside its `async with` block.")
            self._writers[hash(lane) % len(self._writers)].queue.put(job)


class Writer:
    """A thread, with a connection from its first job on."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.queue: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._connection: Connection | None = None
        self._flushing: bool | None = None
        self._reconnecting = Reconnecting(engine)
        self._thread = threading.Thread(target=self._serve, name="midwatch-store", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self.queue.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while True:
            waiting = [self.queue.get()]
            while not self.queue.empty():
                waiting.append(self.queue.get())
            batch = [job for job in waiting if job and not job.future.cancelled()]
            # A batch keeps the row locks of all its jobs, in no order, so those of two replicas would deadlock.
            left = [batch] * bool(batch) if self.engine.name == "sqlite" else [[job] for job in batch]
            while left:
                left[:1] = ([job] for job in self._commit(left[0]))
            if None in waiting:
                return self._disconnect()

    def _connected(self) -> Connection:
        if self.engine.name == "postgresql":
            return self._reconnecting.connection(self._connection)
        return self._connection or self.engine.connect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.invalidate()
            self._connection.close()
        self._connection = self._flushing = None

    def _commit(self, batch: list[_Job]) -> list[_Job]:
        """Returns those to run again, each alone."""
        try:
            with explained(self.engine):
                connection = self._connection = self._connected()
                flush = any(job.flush for job in batch)
                if self.engine.name == "sqlite" and flush != self._flushing:
                    connection.connection.cursor().execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
                    self._flushing = flush
                with transaction(connection):
                    results = [job.work(connection) for job in batch]
        except Exception as error:
            self._disconnect()  # it may be the connection that failed
            if len(batch) > 1 or _gave_way(error):
                return batch
            _answer(batch, [error], failed=True)
        else:
            _answer(batch, results)
        return []


def _gave_way(error: Exception) -> bool:
    """PostgreSQL has rolled it back, from a deadlock or a long wait for a lock. Running it again is the cure."""
    cause = getattr(error.__cause__, "orig", error.__cause__)
    return getattr(cause, "sqlstate", None) in ("40P01", "55P03")


def _answer(batch: list[_Job], values: list[Any], failed: bool = False) -> None:
    """Wakes each event loop once, however many of the jobs are its own."""

    by_loop: dict[asyncio.AbstractEventLoop, list[tuple[Any, Any]]] = {}
    for (_, future, _), value in zip(batch, values, strict=True):
        if isinstance(future, Future):
            _settle([(future, value)], failed)
        else:
            by_loop.setdefault(future.get_loop(), []).append((future, value))
    for loop, answers in by_loop.items():
        with suppress(RuntimeError):  # it has closed
            loop.call_soon_threadsafe(_settle, answers, failed)


def _settle(answers: list[tuple[Any, Any]], failed: bool) -> None:
    for future, value in answers:
        if not future.cancelled():
            (future.set_exception if failed else future.set_result)(value)


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    """Begun and ended on the driver, so that work made of `Statement`s alone costs SQLAlchemy nothing."""
    driver = connection.connection
    if connection.dialect.name == "sqlite":
        # Takes the write lock before the first read, so that a busy store means a wait and not an error.
        driver.cursor().execute("BEGIN IMMEDIATE")
    try:
        yield
    except BaseException:
        connection.invalidate()  # which rolls back, whatever state it is in
        raise
    (connection if connection.in_transaction() else driver).commit()


@contextmanager
def explained(engine: Engine) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, engine.dialect.loaded_dbapi.Error) as error:
        said = str(getattr(error, "orig", error)).strip().rstrip(".")
        cause = f"The store at {engine.url} failed: {said}."
        fix = "Check that it is reachable, writable and has room. What was accepted earlier is still in it."
        raise Unavailable("STORE_FAILED", cause, fix) from error
