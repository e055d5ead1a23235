"""Each time that writes were paused or resumed. It holds for every agent."""

from sqlalchemy import Connection, select

from midwatch.messages import Record
from midwatch.store.database import Database
from midwatch.store.schema import pauses


class Switch(Record, frozen=True, omit_defaults=False):
    at: float
    paused: bool
    by: str
    reason: str


_SWITCHES = select(*(pauses.c[name] for name in Switch.__struct_fields__))
_LAST = _SWITCHES.order_by(pauses.c.id.desc()).limit(1)


class Pauses:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def in_force(self) -> Switch | None:
        return await self._database.read(_in_force)

    async def switch(self, to: Switch) -> bool:
        """False if it stood so already."""

        def work(connection: Connection) -> bool:
            if changes := bool(_in_force(connection)) != to.paused:
                connection.execute(pauses.insert().values(at=to.at, paused=to.paused, by=to.by, reason=to.reason))
            return changes

        return await self._database.write(work)

    async def all(self) -> list[Switch]:
        query = _SWITCHES.order_by(pauses.c.id)
        return [Switch(*row) for row in await self._database.rows(query)]


def _in_force(connection: Connection) -> Switch | None:
    row = connection.execute(_LAST).first()
    return Switch(*row) if row and row.paused else None
