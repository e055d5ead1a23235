"""Our own agent as a client of the learning loop: what its turns are given."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from midwatch import events as e
from midwatch.desk import Desk
from midwatch.engine.stretches import Stretch
from midwatch.experience import Run
from midwatch.records import ALERTS, Conversation, Principal
from midwatch.store import learned

SOURCE = "conversation"
FRESH_SECONDS = 2


def voice(by: Principal) -> str:
    """Whoever can send one alert can send many, so all of them are one voice. So are a widget's visitors."""
    if by.kind == "key" and not by.person:
        return by.identity.partition(".")[0]
    return ALERTS if by.kind == "alert" else by.identity


def run_of(desk: Desk, place: Conversation, stretch: Stretch, task: str = "") -> Run:
    assert stretch.asker
    settings = desk.config.settings.learning
    return Run(
        stretch.run,
        settings.project,
        settings.env,
        agent_id=place.agent,
        actor=voice(stretch.asker),
        audience=place.audience,
        owner=SOURCE,
        session=place.id,
        source=SOURCE,
        task=task,
        urgent=place.id.startswith("alert:") or stretch.asker.kind == "alert",
        started_at=stretch.began,
    )


@dataclass
class Tutor:
    desk: Desk
    _any: bool = False
    _looked_at: float = -float("inf")

    async def lacks(self) -> str:
        """The first lesson or note of another process may go unseen for two seconds."""
        desk = self.desk
        if not desk.config.settings.learning.enabled:
            return "disabled"
        if self._any:
            return ""
        if "learning" in vars(desk) and desk.learning.base.version:
            self._any = True
        elif time.monotonic() > self._looked_at + FRESH_SECONDS:
            self._any = await learned.anything(desk.store.database, desk.store.agent)
            self._looked_at = time.monotonic()
        return "" if self._any else "no_lessons"

    async def stand(self, place: Conversation, stretch: Stretch, units: Collection[str]) -> bool:
        from midwatch.learning import reaches

        loop, run = self.desk.learning, run_of(self.desk, place, stretch)
        if not loop.enabled or (await loop.killed()).on:
            return False
        lessons = await loop.base.read(lambda book: book.lessons.find(id=units))
        notes = [await self.desk.memory.notes.stored.get(id) for id in {*units} - {it.id for it in lessons}]
        return all(notes) and all(it.status == "active" and reaches(it, run) for it in lessons)

    async def give(
        self, place: Conversation, stretch: Stretch, task: str, known: Collection[str]
    ) -> tuple[e.Reminded, str] | str:
        found = await self.desk.learning.context(run_of(self.desk, place, stretch), task, skip=known)
        if not found.receipt:
            return found.reason
        return e.Reminded(stretch.run, found.receipt, tuple(unit.id for unit in found.units)), found.text
