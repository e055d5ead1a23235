"""Counts of what needs someone's attention. Each reads only what is open, and blocks."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from midwatch.store.projection import spent_on_day
from midwatch.store.schema import jobs, waits


class Census(NamedTuple):
    waits: dict[str, tuple[int, float]]
    """By kind: how many are open, and since when the oldest is."""
    set_aside: int
    failing: int
    """Jobs that have failed, and will be tried again."""
    spent_today: float


def census(connection: Connection, agent: str, now: float) -> Census:
    open = select(waits.c.kind, func.count(), func.min(waits.c.at)).filter_by(agent=agent, decision=None)
    counted = select(func.count()).select_from(jobs).filter_by(agent=agent)
    return Census(
        {kind: (count, since) for kind, count, since in connection.execute(open.group_by(waits.c.kind))},
        connection.scalar(counted.where(jobs.c.set_aside)) or 0,
        connection.scalar(counted.where(~jobs.c.set_aside, jobs.c.failures > 0)) or 0,
        spent_on_day(connection, agent, now),
    )
