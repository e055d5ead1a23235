"""What the console lists, counts and sums. No query here grows with the number of conversations."""

from collections.abc import Collection

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, func, select, tuple_

from midwatch.events import Announced, Heard, Invoked, Said
from midwatch.messages import Record, Usage
from midwatch.plumbing.times import DAY
from midwatch.records import Decision, Principal, Wait
from midwatch.store.alerts import PREFIX, Incident
from midwatch.store.schema import OWN_TURNS, conversations, events, incidents, turns, usage, waits
from midwatch.store.store import Store

_OPEN = waits.c.decision.is_(None)
_ENDINGS: tuple[Decision, ...] = ("approved", "denied", "chosen", "expired", "withdrawn")


class Listed(Record, frozen=True):
    id: str
    audience: str
    updated_at: float
    turns: int
    cost: float
    status: str | None
    """Of its last reply."""
    waits: bool
    began: float | None
    """When the first that is left of it was heard."""
    title: str = ""
    """Its incident's, or else how it began."""
    asker: str = ""


class Closed(Record, frozen=True):
    wait: Wait
    decision: Decision
    by: tuple[Principal, ...]
    at: float


class Overview:
    def __init__(self, store: Store) -> None:
        self._database, self._agent = store.database, store.agent

    async def waiting(self, now: float, asker: str | None = None) -> dict[str, int]:
        """How many waits are open, for every agent that has any."""
        query = select(waits.c.agent, func.count()).group_by(waits.c.agent)
        query = query.where(_OPEN, waits.c.deadline.is_(None) | (waits.c.deadline > now))
        if asker:
            query = query.where(waits.c.asker == asker, waits.c.kind != "reconciliation")
        return await self._database.read(lambda connection: {row[0]: row[1] for row in connection.execute(query)})

    async def closed(self, limit: int) -> list[Closed]:
        """The latest first. One query for each ending, since only that reads an index in order."""
        query = select(waits.c.payload, waits.c.decision, waits.c.decided_by, waits.c.decided_at)
        query = query.filter_by(agent=self._agent).order_by(waits.c.decided_at.desc()).limit(limit)
        rows = await self._database.read(
            lambda connection: [row for it in _ENDINGS for row in connection.execute(query.filter_by(decision=it))]
        )
        decode = msgspec.json.decode
        return [
            Closed(decode(wait, type=Wait), decision, decode(by or "[]", type=tuple[Principal, ...]), at)
            for wait, decision, by, at in sorted(rows, key=lambda row: -row.decided_at)[:limit]
        ]

    async def days(self, until: float, count: int) -> dict[float, Usage]:
        """By the start of each day in UTC, the oldest first."""
        days = range(int(until // DAY) - count + 1, int(until // DAY) + 1)
        query = select(usage.c.day, *(usage.c[name] for name in Usage.__struct_fields__))
        query = query.where(usage.c.agent == self._agent, usage.c.day.between(days[0], days[-1]))
        rows = await self._database.rows(query)
        return {day * DAY: sum((Usage(*row[1:]) for row in rows if row.day == day), Usage()) for day in days}

    async def newest(
        self, limit: int, audience: str | None, before: tuple[float, str] | None = None
    ) -> list[Listed]:
        """`before` is the time and the id of the last one that was seen."""
        where = [] if audience is None else [conversations.c.audience == audience]
        if before:
            place = tuple_(conversations.c.updated_at, conversations.c.id)
            where += [conversations.c.updated_at <= before[0], place < before]
        return await self._listed(limit, *where)

    async def named(self, ids: Collection[str]) -> dict[str, Listed]:
        return {it.id: it for it in await self._listed(None, conversations.c.id.in_(ids))}

    async def _listed(self, limit: int | None, *where: ColumnElement[bool]) -> list[Listed]:
        own = {"agent": self._agent, "conversation": conversations.c.id}
        heard = select(events.c.payload).filter_by(**own, kind="heard").where(events.c.payload.is_not(None))
        heard = heard.order_by(events.c.seq).limit(1)
        query = select(
            conversations.c.id,
            conversations.c.audience,
            conversations.c.updated_at,
            select(func.count()).where(OWN_TURNS, turns.c.question != "").scalar_subquery(),
            select(func.coalesce(func.sum(turns.c.cost), 0.0)).where(OWN_TURNS).scalar_subquery(),
            select(turns.c.status).where(OWN_TURNS).order_by(turns.c.seq.desc()).limit(1).scalar_subquery(),
            select(waits.c.id).filter_by(**own).where(_OPEN).exists(),
            heard.with_only_columns(events.c.at).scalar_subquery(),
            heard.scalar_subquery(),
        ).where(conversations.c.agent == self._agent, *where)
        if limit:
            query = query.order_by(conversations.c.updated_at.desc(), conversations.c.id.desc()).limit(limit)

        def work(connection: Connection) -> list[Listed]:
            found = [_with_opening(Listed(*row[:-1]), row[-1]) for row in connection.execute(query)]
            ids = [it.id.removeprefix(PREFIX) for it in found if it.id.startswith(PREFIX)]
            fired = select(incidents.c.payload).filter_by(agent=self._agent).where(incidents.c.id.in_(ids))
            each = (msgspec.json.decode(it, type=Incident) for it in (connection.scalars(fired) if ids else ()))
            titles = {it.conversation: it.title for it in each}
            return [replace(it, title=titles.get(it.id, it.title)) for it in found]

        return await self._database.read(work)


def _with_opening(listed: Listed, heard: str | None) -> Listed:
    """From the journal, which has it while the first turn still runs."""
    match heard and msgspec.json.decode(heard, type=Heard).input:
        case Said(by, text):
            return replace(listed, title=text[:300], asker=str(by))
        case Invoked(calls):
            return replace(listed, title=str(calls[0]), asker=str(calls[0].asker))
        case Announced(text):
            return replace(listed, title=text[:300])
    return listed
