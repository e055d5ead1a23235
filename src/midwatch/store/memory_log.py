"""Who wrote what to memory, with enough kept to take each write back."""

import time
from typing import Literal

from sqlalchemy import select

from midwatch.messages import Record
from midwatch.store.database import Database
from midwatch.store.schema import memory_writes

Mode = Literal["append", "overwrite", "delete"]


class MemoryWrite(Record, frozen=True):
    id: int
    at: float
    path: str
    author: str
    mode: Mode
    before: str | None
    """What an overwrite or a deletion replaced, if the file existed."""
    text: str | None


class MemoryLog:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    def add(self, path: str, author: str, mode: Mode, before: str | None, text: str | None) -> int:
        statement = memory_writes.insert().values(
            agent=self._agent, at=time.time(), path=path, author=author, mode=mode, before=before, text=text
        )
        adding = statement.returning(memory_writes.c.id)
        return self._database.write_sync(lambda connection: int(connection.scalars(adding).one()))

    def drop(self, id: int) -> None:
        """Of a write that did not happen."""
        self._database.write_sync(lambda connection: connection.execute(memory_writes.delete().filter_by(id=id)))

    def find(self, limit: int, offset: int = 0, **equal: str | int) -> list[MemoryWrite]:
        """The newest first."""
        # The ids alone are sorted: with their texts, a late page would take the better part of a second.
        newest = memory_writes.c.id.desc()
        ids = select(memory_writes.c.id).filter_by(agent=self._agent, **equal).order_by(newest)
        query = select(*(memory_writes.c[name] for name in MemoryWrite.__struct_fields__)).order_by(newest)
        query = query.where(memory_writes.c.id.in_(ids.limit(limit).offset(offset).correlate(None)))
        return self._database.read_sync(lambda connection: [MemoryWrite(*row) for row in connection.execute(query)])
