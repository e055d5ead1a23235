"""Questions and answers, for an index of them."""

from collections.abc import Collection, Iterator
from functools import partial

from sqlalchemy import Connection, func, select, tuple_

from midwatch.messages import Record
from midwatch.store.schema import OWN_TURNS, conversations, turns
from midwatch.store.store import Store

BATCH = 1000

Place = tuple[str, int]
"""A conversation, and the place of a reply in its journal."""


class SpokenTurn(Record, frozen=True):
    conversation: str
    seq: int
    at: float
    audience: str
    asker: str
    question: str
    answer: str


class Spoken:
    def __init__(self, store: Store) -> None:
        self._database, self._agent = store.database, store.agent
        audience = select(conversations.c.audience).where(OWN_TURNS).scalar_subquery()
        columns = (turns.c.get(name, audience) for name in SpokenTurn.__struct_fields__)
        self._all = select(*columns).where(turns.c.agent == self._agent)

    def each(self, since: float) -> Iterator[SpokenTurn]:
        """The oldest first. Blocks. In short reads, since erasing from SQLite has all writes wait for a reader."""
        order = turns.c.at, turns.c.conversation, turns.c.seq

        def after(last: tuple[float, str, int], connection: Connection) -> list[SpokenTurn]:
            query = self._all.where(turns.c.at >= last[0], tuple_(*order) > last).order_by(*order).limit(BATCH)
            return [SpokenTurn(*row) for row in connection.execute(query)]

        last = since, "", 0
        while batch := self._database.read_sync(partial(after, last)):
            yield from batch
            last = batch[-1].at, batch[-1].conversation, batch[-1].seq

    async def count(self, before: float) -> int:
        query = select(func.count()).where(turns.c.agent == self._agent, turns.c.at < before)
        return await self._database.value(query) or 0

    async def at(self, places: Collection[Place]) -> list[SpokenTurn]:
        """Those that have not been deleted, the newest first."""
        ids, wanted = {id for id, _ in places}, set(places)
        query = self._all.where(turns.c.conversation.in_(ids), turns.c.seq.in_({seq for _, seq in places}))
        rows = await self._database.rows(query)
        return sorted((SpokenTurn(*row) for row in rows if row[:2] in wanted), key=lambda it: -it.at)
