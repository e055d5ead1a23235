"""Notes. Every change takes the next version, so an index catches up by asking for what follows its own."""

from collections.abc import Sequence

import msgspec
from sqlalchemy import ColumnElement, Connection, bindparam, select, text

from midwatch.noting import Note
from midwatch.store.chain import to_json
from midwatch.store.database import Database
from midwatch.store.schema import notes
from midwatch.store.statement import Statement, upsert

_decode = msgspec.json.Decoder(Note).decode

# The row stays locked until the commit, so versions become visible in order.
_ADVANCE = Statement(
    text(
        "INSERT INTO note_versions (agent, version) VALUES (:agent, :count) ON CONFLICT (agent)"
        " DO UPDATE SET version = note_versions.version + excluded.version RETURNING version"
    )
)
_PUT = Statement(upsert(notes))
_SINCE = Statement(
    select(notes.c.id, notes.c.version, notes.c.payload)
    .where(notes.c.agent == bindparam("agent"), notes.c.version > bindparam("after"))
    .order_by(notes.c.version)
)


class StoredNotes:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    async def put(self, given: Sequence[Note]) -> None:
        rows = [(note, to_json(note)) for note in given]
        await self._database.write(lambda connection: self._write(connection, rows))

    async def any(self) -> bool:
        query = select(notes.c.id).filter_by(agent=self._agent).limit(1)
        return await self._database.value(query) is not None

    async def get(self, id: str) -> Note | None:
        return next(iter(await self.many([id])), None)

    async def many(self, ids: Sequence[str]) -> list[Note]:
        query = select(notes.c.payload).filter_by(agent=self._agent).where(notes.c.id.in_(ids))
        payloads = await self._database.values(query)
        return [_decode(payload) for payload in payloads if payload]

    async def remove(self, ids: Sequence[str]) -> int:
        return await self._remove(notes.c.id.in_(ids))

    async def remove_by(self, **among: Sequence[str]) -> int:
        return await self._remove(*(notes.c[name].in_(values) for name, values in among.items()))

    def since(self, version: int) -> tuple[dict[str, Note | None], int]:
        """The changes in order, with None for a removal, and the last one's version. Blocks."""
        values = {"agent": self._agent, "after": version}
        rows = self._database.read_sync(lambda connection: _SINCE.run(connection, values).fetchall())
        return {id: payload and _decode(payload) for id, _, payload in rows}, rows[-1][1] if rows else version

    async def _remove(self, *conditions: ColumnElement[bool]) -> int:
        query = select(notes.c.id).where(notes.c.agent == self._agent, notes.c.payload.is_not(None))

        def work(connection: Connection) -> int:
            found = list(connection.scalars(query.where(*conditions)))
            self._write(connection, [(Note("", id=id), None) for id in found])
            return len(found)

        return await self._database.write(work)

    def _write(self, connection: Connection, given: Sequence[tuple[Note, str | None]]) -> None:
        last = _ADVANCE.run(connection, {"agent": self._agent, "count": len(given)}).fetchall()[0][0]
        rows = [
            {"agent": self._agent, "version": version, "payload": payload}
            | {name: getattr(note, name) for name in ("id", "project", "env", "run", "actor", "audience")}
            for version, (note, payload) in enumerate(given, last - len(given) + 1)
        ]
        _PUT.run_each(connection, rows)
