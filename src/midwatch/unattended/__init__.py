"""Turns that no person starts: schedules and the heartbeat."""

import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from midwatch.channels.station import Station
from midwatch.store.jobs import DELIVER, on
from midwatch.store.schedules import FIRE
from midwatch.unattended import places
from midwatch.unattended.firing import Firing
from midwatch.unattended.heartbeat import Heartbeat
from midwatch.upkeep import retention

logger = logging.getLogger(__name__)


@asynccontextmanager
async def attending(station: Station) -> AsyncIterator[None]:
    """Have the agent's runner fire its schedules and its heartbeat, and prune its store."""
    runner, firing = station.agent.runner, Firing(station)
    runner.handle(on(places.KEPT, DELIVER), places.keeper(station), to_the_last=True)
    for platform, count in Counter(each.platform for each in await firing.timetable.rows.all()).items():
        if places.is_served_elsewhere(station, platform):
            logger.warning("Schedules for %s (%d) fire only in a process that serves it.", platform, count)
    for platform in (None, *places.CHATS):
        if not places.is_served_elsewhere(station, platform):
            runner.handle(on(platform, FIRE), firing.when_due)
    await Heartbeat(station).start()
    await retention.prune_daily(station.agent.desk, runner)
    yield
