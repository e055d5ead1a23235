"""The turns of a conversation. Each builds on all before it, so what was read is kept for the next look."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache, partial

from midwatch import events as e
from midwatch.desk import Desk
from midwatch.explain.turns import Sorter, Turn
from midwatch.store.passages import Passages

MOST_KEPT = 4


def still_unheard(desk: Desk, inbox: Sequence[e.Heard], entries: Sequence[e.Entry]) -> list[e.Entry]:
    """Read the inbox before the journal, since an input only ever moves from there to here."""
    heard = {entry.event.key for entry in entries if isinstance(entry.event, e.Heard)}
    return [e.Entry(desk.clock(), it) for it in inbox if it.key not in heard]


class Reading:
    def __init__(self, desk: Desk, conversation: str) -> None:
        self._desk, self._id, self._lock = desk, conversation, asyncio.Lock()
        self._kept: tuple[int, Sorter] | None = None

    @asynccontextmanager
    async def turns(self) -> AsyncIterator[list[Turn]]:
        """With those that only the inbox has yet. They do not change within the block."""
        async with self._lock:
            (place, sorter), self._kept = self._kept or (0, Sorter()), None
            inbox = await self._desk.store.journal.unheard(self._id)
            new = await Passages(self._desk.store).since(self._id, place)
            unheard = still_unheard(self._desk, inbox, new.entries)
            every = await asyncio.to_thread(sorter.turns, new.entries + unheard)
            if not unheard:  # or it would take them again, from the journal
                self._kept = new.after + len(new.entries), sorter
            yield every


class Readings:
    """Of the conversations that were last looked at."""

    def __init__(self, desk: Desk) -> None:
        self.of = lru_cache(MOST_KEPT)(partial(Reading, desk))
