"""What the console counts and sums."""

from sqlalchemy import func, select

from midwatch.store.database import Database
from midwatch.store.schema import waits


class Overview:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def waiting(self, now: float, asker: str | None = None) -> dict[str, int]:
        """How many waits are open, by agent."""
        query = select(waits.c.agent, func.count()).group_by(waits.c.agent)
        query = query.where(waits.c.decision.is_(None), waits.c.deadline.is_(None) | (waits.c.deadline > now))
        if asker:
            query = query.where(waits.c.asker == asker, waits.c.kind != "reconciliation")
        return await self._database.read(lambda connection: {row[0]: row[1] for row in connection.execute(query)})
