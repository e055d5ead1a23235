"""A part of a journal, at a cost that does not grow with the rest of it."""

from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from midwatch.events import Entry, Replied
from midwatch.messages import Record
from midwatch.records import Reply
from midwatch.store.chain import Tail, from_rows
from midwatch.store.schema import events, turns
from midwatch.store.statement import Statement
from midwatch.store.store import Store

_WITHIN: dict[str, Any] = {"agent": bindparam("agent"), "conversation": bindparam("id")}
_END = Statement(select(func.max(events.c.seq)).filter_by(**_WITHIN))
_LINK = Statement(select(events.c.seq, events.c.chain).filter_by(**_WITHIN, seq=bindparam("after")))
_BETWEEN = Statement(
    events.select()
    .filter_by(**_WITHIN)
    .where(events.c.seq > bindparam("after"), events.c.seq <= bindparam("until"))
    .order_by(events.c.seq)
)
_REPLIES = Statement(
    select(func.count()).select_from(turns).filter_by(**_WITHIN).where(turns.c.seq <= bindparam("after"))
)


class Passage(Record, frozen=True):
    entries: list[Entry]
    after: int
    """The place of the event before the first of them."""
    replies: int
    """How many come before it."""
    opens: bool
    """Nothing that is left of the journal comes before it."""
    ends: bool


class Passages:
    def __init__(self, store: Store) -> None:
        self._database, self._agent = store.database, store.agent

    async def around(self, id: str, place: int | None, back: int, on: int = 0) -> Passage:
        """The `back` events up to `place`, which is by default the end, and the `on` that follow."""

        def work(connection: Connection) -> Passage:
            end = self._end(connection, id)
            middle = end if place is None else min(place, end)
            return self._between(connection, id, max(middle - back, 0), min(middle + on, end), end)

        return await self._database.read(work)

    async def since(self, id: str, after: int) -> Passage:
        def work(connection: Connection) -> Passage:
            return self._between(connection, id, after, end := self._end(connection, id), end)

        return await self._database.read(work)

    async def reply(self, id: str, number: int) -> Reply | None:
        """They count from 1."""
        query = select(turns.c.seq).filter_by(agent=self._agent, conversation=id).order_by(turns.c.seq)
        seq = await self._database.value(query.offset(number - 1).limit(1)) if 0 < number < 2**31 else None
        entries = (await self.around(id, seq, 1)).entries if seq else []
        return next((it.event.reply for it in entries if isinstance(it.event, Replied)), None)

    async def start_of(self, id: str, reply: int) -> int:
        """The place after the reply that comes before the one at the place `reply`."""
        query = select(func.max(turns.c.seq)).filter_by(agent=self._agent, conversation=id)
        return (await self._database.value(query.where(turns.c.seq < reply)) or 0) + 1

    def _end(self, connection: Connection, id: str) -> int:
        return _END.run(connection, {"agent": self._agent, "id": id}).fetchall()[0][0] or 0

    def _between(self, connection: Connection, id: str, after: int, until: int, end: int) -> Passage:
        values = {"agent": self._agent, "id": id, "after": after, "until": until}
        link = next((Tail(*row) for row in _LINK.run(connection, values).fetchall()), Tail())
        entries, tail = from_rows(link, _BETWEEN.run(connection, values).fetchall())
        erased = tail.seq - link.seq - len(entries)  # those always come first
        replies = _REPLIES.run(connection, values).fetchall()[0][0]
        return Passage(entries, link.seq + erased, replies, opens=bool(erased) or not after, ends=until == end)
