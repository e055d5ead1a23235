"""Keeps one connection to a server, with one set of credentials, and its list of tools up to date."""

import asyncio
import math
from collections.abc import Callable
from contextvars import Context
from copy import copy
from time import monotonic
from typing import TYPE_CHECKING

from midwatch.accounts import Credentials
from midwatch.errors import MidwatchError
from midwatch.plumbing.waiting import within
from midwatch.tools.mcp import failures, listing
from midwatch.tools.mcp.server import Server
from midwatch.tools.mcp.wire import Exchange, Wire

if TYPE_CHECKING:
    from midwatch.tools.mcp.connection import Connection

WAIT_SECONDS = 10.0
"""How long anyone waits for a server. The attempt itself goes on."""
FRESH_SECONDS = 60.0
"""An older list is fetched again when it is next used, since not every server tells of changes."""
IDLE_SECONDS = 60.0
CLOSE_SECONDS = 2.0
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
LEAST_SECONDS_BETWEEN_LISTS = 1.0


class Link:
    """A `lasting` one reconnects by itself. Another connects when it is used, and closes when it is idle."""

    def __init__(
        self, server: Server, handlers: listing.Handlers, report: Callable[["Link"], None], *, lasting: bool
    ) -> None:
        self.server, self.lasting, self._handlers, self._report = server, lasting, handlers, report
        self.account = Credentials({})
        self.listing = listing.Listing()
        self.connection: Connection | None = None
        self.trouble: MidwatchError | None = None
        self.connects = 0
        self._task: asyncio.Task[None] | None = None
        self._wake, self._settled = asyncio.Event(), asyncio.Event()
        self._settled.set()
        self._closed = False
        self._listed_at = self._changed_at = self._asked_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    @property
    def fresh(self) -> bool:
        if not self.connection or self.connection.wire.ended or self._changed_at > self._listed_at:
            return False
        return bool(self.connection.calls) or monotonic() - self._listed_at < FRESH_SECONDS

    @property
    def idle(self) -> bool:
        return not self._task or self._task.done()

    def poke(self) -> None:
        """Connect or list now, unless that is under way."""
        if self._settled.is_set() and not self._closed:
            self._settled.clear()
            self._asked_at = monotonic()
            self._wake.set()
            if self.idle:
                self._task = asyncio.create_task(self._keep(), context=Context())

    async def settle(self, patient: bool = False) -> bool:
        """Wait for what `poke` began. Unless `patient`, all who wait for one attempt share `WAIT_SECONDS`."""
        left = self.server.settings.connect_timeout + 5 if patient else self._asked_at + WAIT_SECONDS - monotonic()
        if not self._settled.is_set():
            await within(left, self._settled.wait())
        return self._settled.is_set()

    async def refresh(self) -> None:
        if self.connection:
            await self.settle(patient=True)  # a list that is under way may be from before the request
        self.poke()
        await self.settle(patient=True)

    def expire(self) -> None:
        """Its list is to be fetched again, and waited for, when it is next used."""
        self.listing, self.trouble, self._listed_at = listing.Listing(), None, -math.inf
        self._changed_at = monotonic()

    async def ready(self) -> "Connection":
        """Raises why there is none."""
        if not self.fresh:
            self.poke()
        if (self.fresh or await self.settle()) and self.connection:
            return self.connection
        raise copy(self.trouble or failures.slow(self.server))  # a copy, or its traceback would grow

    async def aclose(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()
        while self._task and self._task.cancel():  # again, since anyio may take a cancellation for its own
            await asyncio.wait([self._task], timeout=CLOSE_SECONDS)
        self._settled.set()

    def _headers(self) -> dict[str, str]:
        both = (*self.server.settings.headers.items(), *self.account.headers.items())
        return {name.lower(): value for name, value in both}

    def _change(self) -> None:
        self._changed_at = monotonic()
        if not self._closed and not self._timer:
            pause = self._listed_at + LEAST_SECONDS_BETWEEN_LISTS - monotonic()
            self._timer = asyncio.get_running_loop().call_later(max(pause, 0), self._wake.set)

    def _begin(self) -> None:
        """What has been asked for so far is about to be done."""
        self._wake.clear()
        if self._timer:
            self._timer.cancel()
        self._timer = None

    async def _keep(self) -> None:
        pause = FIRST_PAUSE
        while not self._closed:
            began, connects = monotonic(), self.connects
            await self._live()
            if self.connects == connects:
                self._begin()
                self._settled.set()
            elif not self._settled.is_set():
                continue  # whoever found the connection gone still waits for one
            elif monotonic() - began > LONGEST_PAUSE:
                pause = FIRST_PAUSE
            if self._closed or not self.lasting:
                return
            self._begin()
            await self._woken(pause)
            pause = min(pause * 2, LONGEST_PAUSE)

    async def _woken(self, seconds: float | None) -> bool:
        await within(seconds, self._wake.wait())
        return self._wake.is_set()

    async def _live(self) -> None:
        """One connection, from its start to its end."""
        from midwatch.tools.mcp.connection import connect, recorded

        server, lost = self.server, False
        wire = Wire(self._headers, self._change)
        with recorded(Exchange()) as record:
            try:
                async with asyncio.timeout(server.settings.connect_timeout) as limit, connect(server, wire) as made:
                    await self._list(made)
                    limit.reschedule(None)
                    self.connects += 1
                    lost = await self._serve(made, record)
            except Exception as error:
                if not lost:
                    self._down(failures.explain(server, error, record, wire))
            finally:
                self.connection = None

    async def _serve(self, connection: "Connection", record: Exchange) -> bool:
        """True if the connection was lost, and False if it was idle."""
        try:
            while (woken := await self._woken(None if self.lasting else IDLE_SECONDS)) or connection.calls:
                if woken:
                    async with asyncio.timeout(self.server.settings.connect_timeout):
                        await self._list(connection)
        except Exception as error:
            self._down(failures.explain(self.server, error, record, connection.wire))
            if connection.calls:  # cutting them off would only make them uncertain
                await asyncio.wait(connection.calls)
            return True
        self.connection = None
        return False

    async def _list(self, connection: "Connection") -> None:
        self._begin()
        began = monotonic()
        entries = await connection.tools()
        self.listing = await asyncio.to_thread(listing.read, self.server, entries, self._handlers, self.listing)
        self.connection, self.trouble, self._listed_at = connection, None, began
        self._settled.set()
        self._report(self)

    def _down(self, trouble: MidwatchError) -> None:
        self.connection, self.trouble = None, trouble
        if not self._closed:
            self._report(self)
