"""Notes: kept in the store, and found through an index that is made when first needed."""

import asyncio
import hashlib
import math
import secrets
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import msgspec
from msgspec.structs import replace

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.noting import Note, Query, Recalled, Visibility
from midwatch.plumbing import bounds
from midwatch.store import Store
from midwatch.store.notes import StoredNotes

if TYPE_CHECKING:
    from midwatch.memory.library import Library

__all__ = ["Note", "Notes", "Query", "Recalled"]

MOST_CHARS = 100_000
MOST_METADATA_BYTES = 2**20
MOST_NAME_CHARS = 512
MOST_FOUND = 1000
LAST_TIME = 253_402_300_799
"""The end of the year 9999."""
_NAMES = ("kind", "project", "env", "agent_id", "run", "audience", "actor", "lane", "upsert_key")


class Notes:
    """It trusts its caller about who writes and who reads, and keeps the walls between them."""

    def __init__(self, config: Config, store: Store, clock: Callable[[], float]) -> None:
        self._config, self._store, self._clock = config, store, clock
        self.stored = StoredNotes(store.database, store.agent)
        self._library: Library | None = None
        self._opening = threading.Lock()

    def library(self) -> "Library":
        """Blocks."""
        with self._opening:
            if not self._library:
                from midwatch.memory.library import Library

                self._library = Library(self._config, self._store, self._clock)
            return self._library

    async def add(self, notes: Sequence[Note]) -> list[Note]:
        """All or none. Whoever writes a note embeds it, so that no reader has to wait for that."""

        def prepare() -> list[Note]:
            ready = list(map(self._checked, notes))
            self.library().prepare(ready)
            return ready

        await self.stored.put(ready := await asyncio.to_thread(prepare))
        return ready

    async def search(self, query: Query) -> list[Recalled]:
        """The best first or, for blank text, the newest."""
        query = self.asked(query)
        if not (self._library or await self.stored.any()):
            return []
        return await asyncio.to_thread(lambda: self.library().notes(query))

    async def turns(self, query: Query) -> list[Recalled]:
        """The same among the past turns of its audience."""
        query = self.asked(query)
        if not (self._library or await self._store.history.conversations(1, query.audience)):
            return []
        return await asyncio.to_thread(lambda: self.library().turns(query))

    async def get(self, id: str, reader: Query) -> Note | None:
        note = await self.stored.get(id) if id.isprintable() else None
        return note if note and note.wall in reader.walls else None

    async def keyed(self, query: Query) -> list[Note]:
        """Those that its reader may see whose `upsert_key` is its text."""
        if not 0 < len(query.text) <= MOST_NAME_CHARS:
            return []
        return await self.stored.many([f"note_{_keyed_id(it, query.lane or '', query.text)}" for it in query.walls])

    async def remove(self, ids: Sequence[str]) -> int:
        if gone := await self.stored.remove([id for id in ids if id.isprintable()]):
            await self.purge("notes")
        return gone

    async def purge(self, part: Literal["notes", "turns"]) -> None:
        """Erase the cached vectors of what was deleted."""
        from midwatch.search.loading import vector_folder

        if await asyncio.to_thread(vector_folder(self._config, part).exists):
            await asyncio.to_thread(lambda: self.library().purge(part))

    async def warm(self) -> None:
        """Build the index, if there are notes, so that the first search need not."""
        await self.search(Query("anything"))

    def reader(self, text: str, audience: str, **more: Any) -> Query:
        """A query by our own agent, for an audience."""
        home = self._config.settings.learning
        return Query(text, home.project, home.env, self._config.agent, audience=audience, **more)

    def asked(self, query: Query) -> Query:
        if not 0 <= query.limit <= MOST_FOUND:
            raise MidwatchError("NOTE_BAD", f"{query.limit} is no limit.", f"Ask for 0 to {MOST_FOUND:,}.")
        return replace(
            query, text=self._config.redactor.text(query.text[:MOST_CHARS].encode(errors="replace").decode())
        )

    def stop(self) -> None:
        """End any embedding that a thread is still at."""
        if self._library:
            self._library.stop()

    def _checked(self, note: Note) -> Note:
        if excess := bounds.excess(note.metadata):
            raise _bad(f"has metadata that {excess}", "Flatten it.")
        try:
            metadata = msgspec.json.encode(note.metadata)
        except (TypeError, ValueError, RecursionError) as error:
            raise _bad(f"has metadata that is not JSON: {error}", "Use text, numbers, lists and dicts.") from None
        if len(note.text) > MOST_CHARS or len(metadata) > MOST_METADATA_BYTES:
            cause = f"A note takes up to {MOST_CHARS:,} characters, and 1 MB of metadata."
            raise MidwatchError("NOTE_TOO_LARGE", cause, "Split it into several.")
        if not note.text.strip():
            raise _bad("has no text", "Say what to remember.")
        if note.visibility not in get_args(Visibility):
            raise _bad(f'has the visibility "{note.visibility}"', "Use run, session or global.")
        if note.visibility == "run" and not note.run:
            raise _bad("is visible to its run alone, and has none", "Name its run.")
        if not (math.isfinite(note.at) and 0 <= note.at <= LAST_TIME):
            raise _bad(f"has the time {note.at}", "Give a time from 1970 on, in seconds and not milliseconds.")
        for name in _NAMES:
            if len(value := getattr(note, name)) > MOST_NAME_CHARS or not value.isprintable():
                raise _bad(f"has a bad {name}", f"Use up to {MOST_NAME_CHARS} printable characters.")
        redactor = self._config.redactor
        id = _keyed_id(note.wall, note.lane, note.upsert_key) if note.upsert_key else secrets.token_hex(12)
        return replace(
            note,
            id=f"note_{id}",
            text=redactor.text(note.text.encode(errors="replace").decode()),
            metadata=redactor.data(msgspec.json.decode(metadata)),
            at=note.at or self._clock(),
        )


def _keyed_id(wall: tuple[str, ...], lane: str, key: str) -> str:
    return hashlib.blake2b(msgspec.json.encode((wall, lane, key)), digest_size=12).hexdigest()


def _bad(what: str, fix: str) -> MidwatchError:
    return MidwatchError("NOTE_BAD", f"A note {what}.", fix)
