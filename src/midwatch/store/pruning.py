"""Finds what is past its time and has nothing open, and deletes results and alerts."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, select, tuple_

from midwatch.store import schema as t
from midwatch.store.alerts import PREFIX, TEND, Episode
from midwatch.store.jobs import ADVANCE, CHECK, CheckKey
from midwatch.store.store import Store

BATCH = 200
"""For one transaction, so that other writers never wait long."""

_AGENT: Any = bindparam("agent")
_UNDER_WAY = select(t.jobs.c.kind, t.jobs.c.key).filter_by(agent=_AGENT).where(t.jobs.c.kind.in_((ADVANCE, CHECK)))


class Pruning:
    def __init__(self, store: Store) -> None:
        self._database, self._agent = store.database, store.agent

    async def conversations(self, before: float) -> list[str]:
        return await self._database.read(lambda connection: self.idle(connection, before))

    def idle(self, connection: Connection, before: float, id: str | None = None) -> list[str]:
        """The conversations, or the one, in which nothing has happened since `before` and nothing is open."""
        found = connection.scalars(_aged(bool(id)), {"agent": self._agent, "id": id, "before": before}).all()
        busy = self._busy(connection, id)
        return [it for it in found if it not in busy]

    async def results(self, before: float, delete: bool) -> int:
        """Those that their conversation has not named since `before`."""
        chunks, events = t.result_chunks.c, t.events.c
        named = select(events.seq).where(events.agent == chunks.agent, events.conversation == chunks.conversation)
        named = named.where(events.at >= before, events.payload.contains(chunks.handle))
        aged = select(chunks.conversation, chunks.handle).filter_by(agent=self._agent, number=0)
        aged = aged.where(~named.exists())

        def one(connection: Connection, id: str, handle: str) -> bool:
            if id in self._busy(connection, id):
                return False
            if not connection.execute(aged.filter_by(conversation=id, handle=handle)).first():
                return False
            if delete:
                place = {"agent": self._agent, "conversation": id, "handle": handle}
                connection.execute(t.result_chunks.delete().filter_by(**place))
            return True

        count = 0
        for id, handle in await self._database.rows(aged):
            count += await self._run(delete, one, id, handle)
        return count

    async def incidents(self, before: float, delete: bool) -> int:
        """Those that closed before then, with their alerts."""
        tended = select(t.jobs.c.key).filter_by(agent=self._agent, kind=TEND)
        aged = select(t.incidents.c.id).filter_by(agent=self._agent)
        aged = aged.where(t.incidents.c.closed_at < before, t.incidents.c.id.not_in(tended))

        def some(connection: Connection, ids: Sequence[str]) -> int:
            busy = self._busy(connection)
            ids = [
                id for id in connection.scalars(aged.where(t.incidents.c.id.in_(ids))) if PREFIX + id not in busy
            ]
            for column in (t.alerts.c.incident, t.incidents.c.id) if delete else ():
                connection.execute(column.table.delete().filter_by(agent=self._agent).where(column.in_(ids)))
            return len(ids)

        found = await self._database.values(aged)
        return sum([await self._run(delete, some, found[at : at + BATCH]) for at in range(0, len(found), BATCH)])

    async def lone_alerts(self, before: float, delete: bool) -> int:
        """Those of no incident that resolved before then."""
        key = t.alerts.c.fingerprint, t.alerts.c.episode
        aged = select(*key, t.alerts.c.payload).filter_by(agent=self._agent, incident=None)

        def find(connection: Connection) -> list[tuple[str, int]]:
            rows = connection.execute(aged.where(t.alerts.c.at < before).execution_options(yield_per=BATCH))
            ends = ((row, msgspec.json.decode(row.payload, type=Episode).resolved_at) for row in rows)
            return [(row.fingerprint, row.episode) for row, end in ends if end is not None and end < before]

        def some(connection: Connection, keys: Sequence[tuple[str, int]]) -> None:
            connection.execute(t.alerts.delete().filter_by(agent=self._agent).where(tuple_(*key).in_(keys)))

        found = await self._database.read(find)
        for at in range(0, len(found) * delete, BATCH):
            await self._run(delete, some, found[at : at + BATCH])
        return len(found)

    async def _run(self, write: bool, work: Any, *arguments: Any) -> int:
        run = self._database.write if write else self._database.read
        return int(await run(lambda connection: work(connection, *arguments)) or 0)

    def _busy(self, connection: Connection, id: str | None = None) -> set[str]:
        """The conversations with anything open, uncertain, unheard or undelivered. Given `id`, at least that."""
        values = {"agent": self._agent, "id": id}
        busy = {it for query in _open(bool(id)) for it in connection.scalars(query, values)}
        for kind, key in connection.execute(_UNDER_WAY, values):
            busy.add(CheckKey.of(key).conversation if kind == CHECK else key)
        return busy


@cache
def _aged(only_one: bool) -> Select[Any]:
    own = (t.events.c.agent == _AGENT) & (t.events.c.conversation == t.conversations.c.id)
    last = (t.events.c.at < bindparam("before")) & (t.events.c.kind != "erased")
    aged = select(last).where(own).order_by(t.events.c.seq.desc()).limit(1).scalar_subquery()
    query = select(t.conversations.c.id).filter_by(agent=_AGENT, **({"id": bindparam("id")} if only_one else {}))
    return query.where(t.conversations.c.updated_at < bindparam("before"), aged)


@cache
def _open(only_one: bool) -> tuple[Select[Any], ...]:
    def having(table: Table, *conditions: ColumnElement[bool] | Any) -> Select[Any]:
        query = select(table.c.conversation).filter_by(agent=_AGENT).where(*conditions)
        return query.filter_by(conversation=bindparam("id")) if only_one else query

    undrawn = t.waits.c.card.is_not(None) & (t.waits.c.drawn != t.waits.c.version)
    return (
        having(t.calls, t.UNSETTLED),
        having(t.waits, t.waits.c.decision.is_(None) | undrawn),
        having(t.inbox, t.inbox.c.payload.is_not(None)),
        having(t.outbox),
        select(PREFIX + t.incidents.c.id).where(t.incidents.c.agent == _AGENT, t.UNCLOSED),
    )
