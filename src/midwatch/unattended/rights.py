"""Whether a schedule's creator, and its chat, are still served."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from weakref import WeakValueDictionary

from midwatch.channels.contract import Place
from midwatch.channels.station import Station
from midwatch.errors import MidwatchError, PermanentError, Unavailable
from midwatch.gate import people
from midwatch.records import OPERATOR, Principal
from midwatch.store.keys import TOKEN_ID, Keys
from midwatch.timetable import Schedule

SHARED_SECONDS = 10

Standing = tuple[Principal, Place | None]


class NoLongerServed(PermanentError):
    """The answer is no, as opposed to a platform that cannot be asked just now."""


@contextmanager
def _lapsing() -> Iterator[None]:
    try:
        yield
    except MidwatchError as error:
        if error.code in ("CHANNEL_NOT_SERVED", "PERSON_NOT_SERVED"):
            raise NoLongerServed(error.code, error.cause, error.fix) from None
        if isinstance(error, PermanentError):  # which would set the job aside, and so end every later run
            raise Unavailable(error.code, error.cause, error.fix) from None
        raise


async def served(station: Station, address: str) -> Place | None:
    """None if the agent may not speak there."""
    with suppress(NoLongerServed), _lapsing():
        return await station.locate(address)
    return None


class Rights:
    """Schedules that fall due together share a look-up, or 09:00 would use up the platform's rate limits."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._found: dict[object, tuple[float, Standing]] = {}
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    async def of(self, schedule: Schedule, due: float) -> Standing:
        """Its creator with the rights that they have now, and its chat. No look-up from before `due` counts."""
        key = schedule.creator, schedule.address, schedule.audience
        async with self._locks.setdefault(key, asyncio.Lock()):
            now = self._station.agent.desk.clock()
            self._found = {each: it for each, it in self._found.items() if it[0] > now - SHARED_SECONDS}
            if (found := self._found.get(key)) and found[0] > due:
                return found[1]
            standing = await _look_up(self._station, schedule)
            self._found[key] = now, standing
            return standing


async def _look_up(station: Station, schedule: Schedule) -> Standing:
    creator, desk = schedule.creator, station.agent.desk
    with _lapsing():
        place = await station.locate(schedule.address) if schedule.address else None
        if place and creator.platform == schedule.platform:
            return await station.channel(place.address).identify(creator.id, place.address), place
    if creator.platform in (OPERATOR, people.LIBRARY):  # whoever runs midwatch vouches for these
        return people.identify(desk.config.settings.people, creator.platform, creator.id), place
    if creator.platform == "http":
        if creator.id == TOKEN_ID or await Keys(desk.store.database).get(creator.id):
            # A key may post to a chat, and may not read it.
            return creator, place and Place(place.address, schedule.audience)
        raise NoLongerServed("PERSON_NOT_SERVED", f"The key {creator} has been revoked.")
    raise NoLongerServed("PERSON_NOT_SERVED", f"Nothing here can tell whether {creator} is still served.")
