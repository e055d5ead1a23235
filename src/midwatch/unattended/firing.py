"""Starts a schedule's turn when it is due: once, whatever crashes, and only while its creator still may."""

import asyncio
import logging
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from midwatch.channels.contract import Place
from midwatch.channels.station import Station
from midwatch.errors import MidwatchError
from midwatch.records import NOTHING_TO_REPORT, Principal, Ticket, chat_of, new_id
from midwatch.timetable import Schedule, Timetable, next_due, times
from midwatch.timetable.entries import last_status
from midwatch.unattended import places
from midwatch.unattended.rights import NoLongerServed, Rights, served

logger = logging.getLogger(__name__)

LATE_SECONDS = 120

_REPEATED = (
    "(This is a scheduled task, and your reply is posted for you. "
    f"If it asks for a report only on trouble and there is none, reply with just {NOTHING_TO_REPORT}.)"
)
_ONCE = "(This was scheduled earlier and is due now. Do it or, if it only reminds someone, say so in a line.)"


@dataclass(frozen=True)
class Firing:
    station: Station

    @cached_property
    def timetable(self) -> Timetable:
        desk = self.station.agent.desk
        return Timetable(desk.config, desk.store, desk.clock)

    @cached_property
    def _rights(self) -> Rights:
        return Rights(self.station)

    async def now(self, label: str) -> Ticket:
        """A run on top of those that are due, of a paused schedule too."""
        schedule = await self.timetable.get(label)
        if await self._is_busy(schedule):
            assert schedule.last
            fix = f"Wait for it, or end it with `midwatch cancel {schedule.last.conversation}`."
            raise MidwatchError("SCHEDULE_BUSY", f"The last run of {label} has not ended.", fix)
        ticket = await self._start(schedule, self.timetable.clock(), f"-{new_id()[:4]}")
        await self.timetable.rows.change(label, lambda it: replace(it, last=ticket, skipped=0))
        return ticket

    async def when_due(self, label: str) -> None:
        """The turn is stored under its due time before the schedule moves on, so a repeat starts no second one."""
        rows = self.timetable.rows
        if not (schedule := await rows.get(label)) or (due := schedule.next_at) is None:
            return
        if due > self.timetable.clock():
            await rows.change(label, lambda it: it)  # which sets its job by it again
            return
        try:
            ticket = await self._fire(schedule, due)
        except NoLongerServed as error:
            await self._pause(schedule, due, error)
            return
        # Counting from now makes one run of all that downtime missed.
        next_at = await asyncio.to_thread(next_due, schedule, max(due, self.timetable.clock()))

        def move_on(it: Schedule) -> Schedule | None:
            if it.at is not None and it.at == schedule.at:
                return None
            it = replace(it, next_at=next_at, doubted=0) if it.next_at == due else it  # or it was changed meanwhile
            if ticket:
                return replace(it, last=ticket, skipped=0)
            return it if it.remote else replace(it, skipped=it.skipped + 1)

        await rows.change(label, move_on)

    async def _fire(self, schedule: Schedule, due: float) -> Ticket | None:
        if schedule.remote:
            await self._rights.of(schedule, due)
        elif schedule.cron and await self._is_busy(schedule):
            logger.warning("The schedule %s skips a run, since its last one has not ended.", schedule.label)
        else:
            return await self._start(schedule, due)
        return None

    async def _is_busy(self, schedule: Schedule) -> bool:
        return await last_status(schedule, self.timetable.store) in ("running", "needs_approval")

    async def _start(self, schedule: Schedule, due: float, extra: str = "") -> Ticket:
        creator, place = await self._rights.of(schedule, due)
        agent, name = self.station.agent, _name(schedule, due) + extra
        if creator.kind == "key" and not creator.approver:
            name = f"key:{creator.id}:{name}"  # where the API lets it read
        journal = agent.desk.store.journal
        known = await journal.conversation(schedule.conversation or name)
        late = self.timetable.clock() - due > LATE_SECONDS
        return await agent.intake.say(
            known or places.conversation(self.station, name, place, schedule.audience),
            _in_place_of(creator, schedule),
            f"{schedule.task}\n\n{_REPEATED if schedule.cron else _ONCE}",
            key=name,
            heading=_heading(schedule, creator, due, late),
            doubted=schedule.doubted if late or due <= schedule.doubted else 0,
        )

    async def _pause(self, schedule: Schedule, due: float, error: NoLongerServed) -> None:
        label = schedule.label
        text = (
            f"The schedule `{label}`, made by {schedule.creator}, is paused. {error.cause} "
            f"Make it anew or, once that is put right, run `midwatch schedule resume {label}`."
        )
        logger.warning("%s", text)
        for number, place in enumerate(await self._places_to_tell(schedule)):
            id = f"{_name(schedule, due)}-paused-{number}"
            await self.station.agent.intake.announce(places.conversation(self.station, id, place, ""), text, id)
        await self.timetable.pause(label, error.cause)

    async def _places_to_tell(self, schedule: Schedule) -> list[Place]:
        """The team's channel too: its own may be a private chat that nobody reads any more."""
        team = self.timetable.config.settings.human.channel
        addresses = {chat_of(it): it for it in (team, schedule.address) if it}.values()
        return [place for address in addresses if (place := await served(self.station, address))]


def _name(schedule: Schedule, due: float) -> str:
    return f"schedule:{schedule.label}:{places.stamp(due)}"


def _in_place_of(creator: Principal, schedule: Schedule) -> Principal:
    """Skills see the creator's id. Not being a person, it has no grant and its words are not trusted."""
    return replace(creator, kind="schedule", name=f"{creator}'s schedule {schedule.label}")


def _heading(schedule: Schedule, creator: Principal, due: float, late: bool) -> str:
    """A reminder's holds its text, which so arrives even if the model fails."""
    notes = [f"Late: it was due on {times.local(due, schedule.zone)}."] * late
    if schedule.skipped:
        notes.append(f"Runs skipped while the last one had not ended: {schedule.skipped}.")
    title = f"**Schedule** `{schedule.label}`" if schedule.cron else f"**Reminder for {creator}:** {schedule.task}"
    return "\n\n".join([title, *notes])
