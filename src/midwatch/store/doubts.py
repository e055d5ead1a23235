"""Marks the unfinished work of a store that was restored or copied: the other store may have done it."""

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, select, union

from midwatch.events import Doubted
from midwatch.records import new_id
from midwatch.store.chain import to_json
from midwatch.store.jobs import ADVANCE
from midwatch.store.schedules import Schedule
from midwatch.store.schema import arrivals, inbox, jobs, links, schedules, waits


def cast(connection: Connection, now: float) -> None:
    """For every agent. It needs no job, since a holder hears the whole inbox before its first step."""
    unfinished = union(
        select(jobs.c.agent, jobs.c.key).filter_by(kind=ADVANCE),
        select(waits.c.agent, waits.c.conversation).where(waits.c.decision.is_(None)),
    )
    input = {"key": f"doubted:{new_id()}", "payload": to_json(Doubted(now))}
    for agent, conversation in connection.execute(unfinished).all():
        connection.execute(inbox.insert(), {"agent": agent, "conversation": conversation, **input})
    connection.execute(arrivals.update().where(arrivals.c.payload.is_not(None)).values(doubted=now))
    connection.execute(links.delete())  # a link may have been used since, and a session ended
    for row in connection.execute(schedules.select()).all():
        payload = to_json(replace(msgspec.json.decode(row.payload, type=Schedule), doubted=now))
        connection.execute(schedules.update().filter_by(agent=row.agent, label=row.label).values(payload=payload))
