"""Holds as PostgreSQL's advisory locks, all in one session, which the server ends when its client falls silent."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from psycopg import AsyncConnection
from sqlalchemy import Connection, Engine, text

from midwatch.errors import MidwatchError, Unavailable
from midwatch.plumbing.waiting import within
from midwatch.store import postgres
from midwatch.store.database import explained
from midwatch.store.holds import HoldLost, Holds

logger = logging.getLogger(__name__)

PING_SECONDS = 0.5
GRACE_SECONDS = 2
"""After a restart of the server, how long the locks are left to those who had them."""

_SILENT = Unavailable(
    "STORE_FAILED", "The store does not answer.", "Check that it is reachable. The log says more."
)
"""Anyone may read it at /ready, so it names no host."""

_CHANGE = (
    "SELECT CASE WHEN wanted THEN pg_try_advisory_lock(key) ELSE pg_advisory_unlock(key) END"
    " FROM unnest(%s::bigint[], %s::boolean[]) AS asked (key, wanted)"
)
_HELD = text(
    "SELECT int8send(classid::bigint << 32 | objid::bigint) FROM pg_locks"
    " WHERE locktype = 'advisory' AND objsubid = 1 AND granted"
    " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)


class _Request(NamedTuple):
    digest: bytes
    wanted: bool
    answer: asyncio.Future[bool]


def held(connection: Connection) -> set[bytes]:
    """The digests of all that any process holds."""
    return set(connection.scalars(_HELD))


class AdvisoryHolds(Holds):
    """If the session ends, its locks are taken again. If that fails or comes too late, every holder is stopped."""

    def __init__(self, engine: Engine, seconds: float, label: str) -> None:
        self.seconds, self._engine, self._label = seconds, engine, label
        self.sessions = 0
        """How many it has begun."""
        self._connection: AsyncConnection[Any] | None = None
        self._locked: set[bytes] = set()
        self._holders: dict[bytes, asyncio.Timeout] = {}
        self._requests: list[_Request] = []
        self._asked = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None
        self._lease: asyncio.TimerHandle | None = None
        self._lapsed = self._closed = False
        self._grace_until = 0.0

    async def is_held(self, name: str) -> bool:
        if self.digest(name) in self._locked:
            return self.digest(name) in self._holders  # the server may not have heard yet that it was let go

        def work() -> bool:
            with explained(self._engine), self._engine.connect() as connection:
                return self.digest(name) in held(connection)

        return await asyncio.to_thread(work)

    @asynccontextmanager
    async def _attempt(self, digest: bytes) -> AsyncIterator[bool]:
        answer = self._ask(digest, True)
        try:
            got = await asyncio.shield(answer)
        except asyncio.CancelledError:
            answer.add_done_callback(lambda it: not it.exception() and it.result() and self._ask(digest, False))
            raise
        if not got or digest not in self._locked:
            yield False
            return
        stopper = asyncio.timeout(None)
        try:
            async with stopper:
                self._holders[digest] = stopper
                yield True
        except TimeoutError:
            if not stopper.expired():
                raise
            cause = "This process lost touch with the store, and another may have taken over its work."
            raise HoldLost("HOLD_LOST", cause, "Try again. Nothing that was accepted is lost.") from None
        finally:
            if self._holders.get(digest) is stopper:
                del self._holders[digest]
                await asyncio.shield(self._ask(digest, False))

    async def open(self) -> None:
        await asyncio.shield(self._ask(b"", False))

    async def aclose(self) -> None:
        self._closed = True
        self._asked.set()
        if self._keeper:
            await self._keeper

    def _ask(self, digest: bytes, wanted: bool) -> asyncio.Future[bool]:
        request = _Request(digest, wanted, asyncio.get_running_loop().create_future())
        if self._closed:
            _refuse([request], MidwatchError("STORE_CLOSED", "The agent is closed."))
        else:
            self._requests.append(request)
            self._asked.set()
            self._keeper = self._keeper or asyncio.create_task(self._keep())
        return request.answer

    async def _keep(self) -> None:
        """Requests that wait together share one query. One with none tells the server that this process lives."""
        while not self._closed or self._requests:
            requests, self._requests = self._requests, []
            self._asked.clear()
            try:
                with explained(self._engine):
                    await self._serve(requests)
                self.trouble = None
            except Unavailable as error:
                self.trouble = _SILENT
                await self._disconnect()
                self._locked -= {each.digest for each in requests if not each.wanted}
                _refuse(requests, error)
            await within(0 if self._closed else PING_SECONDS, self._asked.wait())
        if self._lease:
            self._lease.cancel()
        await self._disconnect()

    async def _serve(self, requests: list[_Request]) -> None:
        if self._lapsed or not self._connection or postgres.is_ended(self._connection):
            await self._connect()
        patient = asyncio.get_running_loop().time() < self._grace_until
        # PostgreSQL would give a session the same lock twice.
        sent = {each.digest: each for each in requests if not each.wanted and each.digest in self._locked}
        for each in requests:
            if each.wanted and each.digest not in self._locked and not patient:
                sent.setdefault(each.digest, each)
        done = await self._change({digest: each.wanted for digest, each in sent.items()})
        self._locked ^= done
        for each in requests:
            if each.wanted and each.digest in sent and not sent[each.digest].wanted:
                self._requests.append(each)  # it has just been let go
                self._asked.set()
            else:
                each.answer.set_result(each.digest in done and sent[each.digest] is each)

    async def _connect(self) -> None:
        await self._disconnect()
        arguments = postgres.arguments(self._engine, self.seconds)
        arguments["application_name"] = self._label
        self._connection = await AsyncConnection.connect(**arguments, autocommit=True)
        await self._connection.execute(f"SET idle_session_timeout = {round(self.seconds * 1000)}".encode())
        if self.sessions and not self._lapsed:
            self._grace_until = asyncio.get_running_loop().time() + GRACE_SECONDS
        self.sessions, self._lapsed = self.sessions + 1, False
        if await self._change(dict.fromkeys(self._locked, True)) != self._locked:
            self._give_up()
            await self._connect()

    async def _change(self, wanted: dict[bytes, bool]) -> set[bytes]:
        """Take or let go of each lock. Returns those for which that worked."""
        assert self._connection
        loop = asyncio.get_running_loop()
        began, keys = loop.time(), [int.from_bytes(digest, signed=True) for digest in wanted]
        rows = await (await self._connection.execute(_CHANGE, (keys, list(wanted.values())))).fetchall()
        if self._lease:
            self._lease.cancel()
        # A process that wakes from a freeze meets this timer before any of its holders can take two steps.
        self._lease = loop.call_at(began + self.seconds * 0.9, self._give_up)
        return set() if self._lapsed else {digest for digest, row in zip(wanted, rows, strict=True) if row[0]}

    def _give_up(self) -> None:
        if self._holders:
            logger.warning("This process lost touch with the store, and leaves the work that it held to others.")
        for stopper in self._holders.values():
            stopper.reschedule(0)
        self._holders, self._locked, self._lapsed = {}, set(), True
        self.trouble = _SILENT
        self._asked.set()

    async def _disconnect(self) -> None:
        if connection := self._connection:
            self._connection = None
            await connection.close()


def _refuse(requests: list[_Request], error: MidwatchError) -> None:
    """Letting go cannot fail: the lock went with the session."""
    for each in requests:
        if each.wanted:
            each.answer.set_exception(error)
        else:
            each.answer.set_result(True)
