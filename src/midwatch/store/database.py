"""Runs SQL off the event loop. Writes that wait together share one transaction, and so one flush."""

import asyncio
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

from midwatch.errors import MidwatchError, Unavailable
from midwatch.extras import needs

T = TypeVar("T")
Work = Callable[[Connection], T]
_Job = tuple[Work[Any], Future[Any], bool]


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
        self._queue: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closed = False
        self._connection: Connection | None = None
        self._writer = threading.Thread(target=self._serve, name="midwatch-store", daemon=True)
        self._writer.start()

    async def write(self, work: Work[T], flush: bool = True) -> T:
        """Returns once the work is on disk. Without `flush` it outlives the process at once, and a loss of power
        from the next flush on.
        """
        return await asyncio.wrap_future(self._submit(work, flush))

    async def read(self, work: Work[T]) -> T:
        return await asyncio.to_thread(self.read_sync, work)

    def write_sync(self, work: Work[T]) -> T:
        return self._submit(work).result()

    def read_sync(self, work: Work[T]) -> T:
        with explained(self.engine), self.engine.connect() as connection:
            return work(connection)

    def close(self) -> None:
        self._closed = True
        self._queue.put(None)
        self._writer.join()
        self.engine.dispose()

    def _submit(self, work: Work[T], flush: bool = True) -> Future[T]:
        if self._closed:
            raise MidwatchError("STORE_CLOSED", "The agent is closed.", "Use it inside its `async with` block.")
        future: Future[T] = Future()
        self._queue.put((work, future, flush))
        return future

    def _serve(self) -> None:
        while True:
            waiting = [self._queue.get()]
            while not self._queue.empty():
                waiting.append(self._queue.get())
            if batch := [job for job in waiting if job and job[1].set_running_or_notify_cancel()]:
                self._commit(batch)
            if None in waiting:
                return self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.invalidate()
            self._connection.close()
        self._connection = None

    def _commit(self, batch: list[_Job]) -> None:
        try:
            with explained(self.engine):
                connection = self._connection = self._connection or self.engine.connect()
                if self.engine.name == "sqlite":
                    level = "FULL" if any(flush for *_, flush in batch) else "NORMAL"
                    connection.connection.cursor().execute(f"PRAGMA synchronous = {level}")
                with transaction(connection):
                    results = [work(connection) for work, *_ in batch]
        except Exception as error:
            self._disconnect()  # it may be the connection that failed
            if len(batch) == 1:
                batch[0][1].set_exception(error)
            else:
                for job in batch:
                    self._commit([job])
        else:
            for (_, future, _), result in zip(batch, results, strict=True):
                future.set_result(result)


@contextmanager
def transaction(connection: Connection) -> Iterator[None]:
    with connection.begin():
        if connection.dialect.name == "sqlite":
            # Takes the write lock before the first read, so that a busy store means a wait and not an error.
            connection.connection.cursor().execute("BEGIN IMMEDIATE")
        yield


@contextmanager
def explained(engine: Engine) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, engine.dialect.loaded_dbapi.Error) as error:
        said = str(getattr(error, "orig", error)).strip().rstrip(".")
        cause = f"The store at {engine.url} failed: {said}."
        fix = "Check that it is reachable, writable and has room. What was accepted earlier is still in it."
        raise Unavailable("STORE_FAILED", cause, fix) from error
