"""Deleting a note, a run, a conversation or a person, together with all that was derived from it."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from midwatch.accounts.linking import Linking
from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.experience import Partition, Run
from midwatch.gate.people import LIBRARY
from midwatch.learning import Loop
from midwatch.memory import Memory
from midwatch.memory.backends import PROFILES, on_disk
from midwatch.memory.notes import Notes
from midwatch.memory.profiles import Profile
from midwatch.noting import Erased
from midwatch.search.loading import erase_vectors
from midwatch.store import Store
from midwatch.store.erasure import Erasure, busy, is_among
from midwatch.store.schedules import Schedules

PATIENCE_SECONDS = 5


@dataclass
class Forgetting:
    """What is derived goes before its source, so a deletion that was cut off is finished by doing it again."""

    config: Config
    store: Store
    memory: Memory
    loop: Loop
    linking: Linking
    clock: Callable[[], float]

    @property
    def notes(self) -> Notes:
        return self.memory.notes

    async def note(self, id: str) -> Erased:
        if not await self.notes.remove([id]):
            raise MidwatchError("NOTE_UNKNOWN", f'There is no note "{id}".', "See `midwatch memory recall`.")
        await Erasure(self.store).scrub(rebuild=False)
        return Erased(notes=1)

    async def run(self, id: str, within: Partition | None, author: str) -> Erased:
        only = (_in(within) if within else {}) | ({"actor": [author]} if author else {})
        notes, known = await self.notes.stored.remove_by(run=[id], **only), await self.loop.runs.get(id)
        gone = await self.loop.forget([id] if known and within in (None, known.partition) else [])
        await self.notes.purge("notes")
        await Erasure(self.store).scrub(rebuild=False)
        return Erased(runs=len(gone.runs), notes=notes, lessons=len(gone.lessons))

    async def conversation(self, id: str) -> Erased:
        erased = await self._conversations([id])
        await self._caches()
        return erased

    def names(self, person: str) -> list[str]:
        """All under which one person is known: their name under `people:`, and their accounts."""
        for name, accounts in self.config.settings.people.items():
            if person == name or person in accounts:
                return [name, *accounts, f"{LIBRARY}:{name}"]
        return [person if ":" in person else f"{LIBRARY}:{person}"]

    async def person(self, person: str) -> Erased:
        """A shared conversation in which they spoke goes whole: its prompts and summaries hold their words."""
        names, erasure, schedules = self.names(person), Erasure(self.store), Schedules(self.store)
        erased = await self._conversations(await erasure.conversations_of(names))
        stored = self.notes.stored
        notes = await stored.remove_by(actor=names) + await stored.remove_by(audience=names)
        runs, lessons, profile = erased.runs, erased.lessons, False
        for run in (*await self._runs(actor=names), *await self._runs(audience=names)):
            # To a note a run's id is only a label, which other projects and users may have too.
            notes += await stored.remove_by(run=[run.id], audience=["", run.audience], **_in(run.partition))
        for name in names:
            gone = await self.loop.forget(actor=name, audience=name)
            runs, lessons = runs + len(gone.runs), lessons + len(gone.lessons)
            for backend in (self.memory.profiles, on_disk(self.config, PROFILES)):  # it may not have moved yet
                profile |= await asyncio.to_thread(Profile(backend, self.config.redactor, name).delete)
            await self.linking.unlink(name)
        for schedule in await schedules.all():
            if is_among(schedule.creator, names):
                await schedules.change(schedule.label, lambda _: None)
        await erasure.person(names)
        await self._caches()
        return Erased(erased.conversations, runs, erased.notes + notes, lessons, profile)

    async def _conversations(self, ids: Sequence[str]) -> Erased:
        erasure, erased, home = Erasure(self.store), Erased(tuple(ids)), self.loop.home
        await erasure.check(ids)
        for id in ids:
            async with self._holding(id):
                await erasure.check([id])
                # Only our own runs have a source. The config may have named another project or env since.
                own = [it for it in await self._runs(session=id) if it.source or it.partition == home]
                runs, notes = [it.id for it in own], 0
                for place in {home, *(it.partition for it in own)}:
                    notes += await self.notes.stored.remove_by(run=[id, *runs], **_in(place))
                lessons = len((await self.loop.forget(runs)).lessons)
                await erasure.conversation(id, self.clock())
            erased = replace(
                erased, runs=erased.runs + len(runs), notes=erased.notes + notes, lessons=erased.lessons + lessons
            )
        return erased

    async def _runs(self, **equal: str | Sequence[str]) -> list[Run]:
        return await self.loop.base.read(lambda book: book.runs.find("", None, 0, **equal))

    @asynccontextmanager
    async def _holding(self, id: str) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await stack.enter_async_context(self.store.holds.take(id))
            except TimeoutError:
                raise busy(id, "is in the middle of a turn", "Try again when that has ended.") from None
            yield

    async def _caches(self) -> None:
        await self.notes.purge("notes")
        await self.notes.purge("turns")
        await asyncio.to_thread(erase_vectors, self.config, "tools")  # it holds the requests that tools served
        await Erasure(self.store).scrub(rebuild=True)


def _in(place: Partition) -> dict[str, list[str]]:
    return {"project": [place.project], "env": [place.env]}
