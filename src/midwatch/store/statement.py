"""The statements that run on every turn: written in SQLAlchemy, compiled once, and run on the driver's cursor."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, Connection, Table, TextClause, text


class Statement:
    """`Connection.execute` costs several times what SQLite does. Values must be of the driver's own types."""

    def __init__(self, clause: ClauseElement) -> None:
        self._clause = clause
        self._compiled: dict[tuple[str, ...], str] = {}

    def run(self, connection: Connection, values: Mapping[str, Any]) -> Any:
        """Returns the cursor, whose rows are tuples."""
        return connection.connection.cursor().execute(self._sql(connection, values), values)

    def run_each(self, connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        """The rows all have the same keys."""
        if rows:
            connection.connection.cursor().executemany(self._sql(connection, rows[0]), rows)

    def _sql(self, connection: Connection, values: Mapping[str, Any]) -> str:
        key = (connection.dialect.name, *values)
        if key not in self._compiled:
            self._compiled[key] = str(self._clause.compile(dialect=connection.dialect, column_keys=list(values)))
        return self._compiled[key]


def upsert(table: Table, *, change: Collection[str] | None = None) -> TextClause:
    """Adds a row. One that has its key takes the columns in `change`, by default all, or with none stays as it is.

    As text, since SQLAlchemy has a separate construct for each database, though the two spell it alike.
    """
    names, key = table.c.keys(), table.primary_key.columns.keys()
    changed = [name for name in names if name not in key] if change is None else change
    then = f"UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in changed)}" if changed else "NOTHING"
    return text(
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join(f':{name}' for name in names)})"
        f" ON CONFLICT ({', '.join(key)}) DO {then}"
    )
