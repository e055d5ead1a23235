"""The files of memory, where the database keeps them. Every method blocks."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, func, literal, select, text

from midwatch.store.database import Database
from midwatch.store.schema import memory_files as files

MEMORY, PROFILES = "memory", "profiles"

_OWN = (files.c.agent == bindparam("whose")) & (files.c.area == bindparam("within"))
_THE_FILE = _OWN & (files.c.path == bindparam("name"))
_UNCHANGED = _THE_FILE & (files.c.data == bindparam("before"))
# Not LIKE, which in SQLite is blind to case.
_UNDER = _OWN & (func.substr(files.c.path, 1, func.length(bindparam("prefix"))) == bindparam("prefix"))
_READ = select(files.c.data).where(_THE_FILE)
_ONE_UNDER = select(files.c.path, literal(b"")).where(_UNDER).limit(1).subquery()
_GLANCE = (
    select(files.c.path, files.c.data)
    .where(_OWN, files.c.path.in_(bindparam("names", expanding=True)))
    .union_all(_ONE_UNDER.select())
)
_ADD = text(
    "INSERT INTO memory_files (agent, area, path, data) VALUES (:whose, :within, :name, :after)"
    " ON CONFLICT (agent, area, path) DO NOTHING"
)
_CHANGE = files.update().where(_UNCHANGED).values(data=bindparam("after"))
_REMOVE = files.delete().where(_UNCHANGED)


def keep_only(connection: Connection, places: Collection[tuple[str, str, str]]) -> None:
    """Of all agents, by agent, area and path."""
    for row in connection.execute(select(*files.primary_key)).all():
        if tuple(row) not in places:
            connection.execute(files.delete().filter_by(**row._asdict()))


class MemoryFiles:
    def __init__(self, database: Database, agent: str, area: str) -> None:
        self._database, self._own = database, {"whose": agent, "within": area}

    def read(self, name: str) -> bytes | None:
        data: bytes | None = self._database.read_sync(lambda it: it.scalar(_READ, {**self._own, "name": name}))
        return data

    def glance(self, names: Sequence[str], prefix: str) -> dict[str, bytes]:
        """Those of `names` that exist, and the name of one that begins with `prefix`, if any does."""
        given = {**self._own, "names": list(names), "prefix": prefix}
        return self._database.read_sync(lambda it: {path: data for path, data in it.execute(_GLANCE, given)})  # noqa: C416

    def under(self, prefix: str) -> Sequence[str]:
        query = select(files.c.path).where(_UNDER)
        return self._database.read_sync(lambda it: it.scalars(query, {**self._own, "prefix": prefix}).all())

    def swap(self, name: str, before: bytes | None, after: bytes | None) -> bool:
        statement = _ADD if before is None else _REMOVE if after is None else _CHANGE

        def work(connection: Connection) -> bool:
            given = {**self._own, "name": name, "before": before, "after": after}
            return connection.execute(statement, given).rowcount > 0

        return self._database.write_sync(work)
