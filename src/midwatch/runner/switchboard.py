"""One task for each conversation that has something to do in this process, and none for one that waits."""

import asyncio
import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from midwatch.engine import Engine
from midwatch.engine.holder import Line
from midwatch.errors import MidwatchError, Unavailable
from midwatch.progress import Onlooker, Progress, Watcher
from midwatch.runner.tasks import Tasks
from midwatch.store.holds import HoldLost
from midwatch.store.journal import HandedIn, Letter, Superseded

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.25
"""How soon a turn hears an input from another process. One from this process rings its bell."""


@dataclass
class _Busy:
    line: Line
    ended: asyncio.Future[BaseException | None]
    again: bool = True


class Switchboard:
    """A caller that gives up does not stop the turn: what was accepted is carried out."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._busy: dict[str, _Busy] = {}
        self._arriving = Counter[str]()
        self.tasks = Tasks()
        self._polling: asyncio.TimerHandle | asyncio.Task[None] | None = None
        self.onlookers: dict[str | None, Onlooker] = {}
        """By platform."""

    @property
    def under_way(self) -> Collection[str]:
        return self._busy.keys()

    def overload(self, conversation: str) -> Unavailable | None:
        """Why there is no room for one more request in this conversation, if there is none."""
        limits, busy = self._engine.config.settings.limits, self._busy.get(conversation)
        if not (busy or conversation in self._arriving):
            if len(self._busy) + sum(id not in self._busy for id in self._arriving) >= limits.turns_at_once:
                return _no_room("OVERLOADED", f"{limits.turns_at_once:,} turns are under way", "turns_at_once")
        elif (
            self._arriving[conversation] + len(busy.line.replies if busy else ()) >= limits.queued_per_conversation
        ):
            cause = f"{limits.queued_per_conversation:,} requests in this conversation have no reply yet"
            return _no_room("QUEUE_FULL", cause, "queued_per_conversation")
        elif self._arriving.total() + sum(len(it.line.replies) for it in self._busy.values()) >= limits.queued:
            return _no_room("OVERLOADED", f"{limits.queued:,} requests have no reply yet", "queued")
        return None

    @contextmanager
    def arriving(self, conversation: str) -> Iterator[None]:
        """Counts a request while it is being stored, or all of a burst would find room."""
        self._arriving[conversation] += 1
        try:
            yield
        finally:
            self._arriving[conversation] -= 1
            if not self._arriving[conversation]:
                del self._arriving[conversation]

    def wake(self, conversation: str, key: str | None = None, handed_in: HandedIn | None = None) -> None:
        """Advance it, without waiting. If that fails, its job is still there. `key` counts until its reply."""
        busy = self._wake(conversation, handed_in)
        if key:
            busy.line.replies.setdefault(key, asyncio.get_running_loop().create_future())

    async def advance(self, conversation: str) -> None:
        """Return once the conversation rests."""
        if error := await asyncio.shield(self._wake(conversation).ended):
            raise error

    async def reply_to(self, conversation: str, key: str, watch: Watcher | None = None) -> Letter | None:
        """Advance until the input with `key` has its reply. None if the conversation rests without one."""
        busy = self._wake(conversation)
        reply = busy.line.replies.setdefault(key, asyncio.get_running_loop().create_future())
        if watch:
            busy.line.watchers[key] = _harmless(watch)
        either: list[asyncio.Future[Any]] = [reply, busy.ended]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if reply.done():
            return reply.result()
        if error := busy.ended.result():
            raise error
        return await self._engine.store.journal.reply_to(conversation, key)  # another process may have answered

    def _wake(self, conversation: str, handed_in: HandedIn | None = None) -> _Busy:
        if busy := self._busy.get(conversation):
            busy.again = True
            busy.line.ring()
        else:
            loop = asyncio.get_running_loop()
            busy = self._busy[conversation] = _Busy(Line(self.onlookers, handed_in), loop.create_future())
            self.tasks.start(self._serve(conversation, busy))
            self._polling = self._polling or loop.call_later(POLL_SECONDS, self._start_polling)
        return busy

    def _start_polling(self) -> None:
        self._polling = asyncio.create_task(self._poll())

    async def _poll(self) -> None:
        """One look for all the turns under way. It ends with the last of them."""
        while True:
            with suppress(MidwatchError):  # a turn learns at its next commit that the store is down
                for id in await self._engine.store.journal.with_unheard():
                    if busy := self._busy.get(id):
                        busy.line.ring()
            await asyncio.sleep(POLL_SECONDS)

    async def _serve(self, conversation: str, busy: _Busy) -> None:
        try:
            while busy.again:
                busy.again = False
                try:
                    await self._engine.advance(conversation, busy.line)
                except (Superseded, HoldLost):
                    busy.again = True  # which waits for the new holder to finish
            busy.ended.set_result(None)
        except BaseException as error:
            busy.ended.set_result(error)
            if not isinstance(error, Exception):
                raise
        finally:
            del self._busy[conversation]
            if self._polling and not self._busy:
                self._polling.cancel()
                self._polling = None


def _no_room(code: str, cause: str, setting: str) -> Unavailable:
    return Unavailable(code, f"{cause}, so this was not taken.", f"Try again in 5 s, or raise limits.{setting}.")


def _harmless(watch: Watcher) -> Watcher:
    def guarded(progress: Progress) -> None:
        try:
            watch(progress)
        except Exception:
            logger.exception("A watcher failed; the turn goes on")

    return guarded
