"""Carries what was revoked or paused in a store over to the backup that replaces it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, Engine, RowMapping, Table, func, literal_column, select

from midwatch.errors import Unavailable
from midwatch.records import Grant
from midwatch.store.database import explained
from midwatch.store.keys import Key
from midwatch.store.schema import grants, keys, pauses


@dataclass(frozen=True)
class Known:
    """What the replaced store said. Its rows are by id."""

    keys: Mapping[Any, RowMapping] = field(default_factory=dict)
    grants: Mapping[Any, RowMapping] = field(default_factory=dict)
    pauses: Mapping[Any, RowMapping] = field(default_factory=dict)


class Carried(NamedTuple):
    revoked: int
    paused: bool
    keys: list[Key]
    grants: list[tuple[str, Grant]]
    """These and `keys` are in force, and may have been revoked for all that is known. Each has its agent."""


def read(engine: Engine) -> Known:
    return Known(*(_rows(engine, table) for table in (keys, grants, pauses)))


def carry(connection: Connection, known: Known, now: float) -> Carried:
    revoked, unknown_keys, unknown_grants = 0, list[Key](), list[tuple[str, Grant]]()
    for row in connection.execute(keys.select().filter_by(revoked_at=None).order_by(keys.c.id)).all():
        if (later := known.keys.get(row.id)) is None:
            unknown_keys.append(msgspec.json.decode(row.payload, type=Key))
        elif later["revoked_at"] is not None:
            connection.execute(keys.update().filter_by(id=row.id).values(revoked_at=later["revoked_at"]))
            revoked += 1
    for row in connection.execute(grants.select().filter_by(revoked_by=None).order_by(grants.c.at)).all():
        if (later := known.grants.get(row.id)) is None:
            if row.expires_at > now:
                unknown_grants.append((row.agent, msgspec.json.decode(row.payload, type=Grant)))
        elif later["revoked_by"] is not None:
            values = {name: later.get(name) for name in ("revoked_by", "revoked_at")}
            connection.execute(grants.update().filter_by(id=row.id).values(values))
            revoked += 1
    return Carried(revoked, _carry_pause(connection, known), unknown_keys, unknown_grants)


def _carry_pause(connection: Connection, known: Known) -> bool:
    """Unless the backup holds a later word, as it does when it is the newer of the two."""
    last = known.pauses[max(known.pauses)] if known.pauses else None
    if not last or not last["paused"] or last["at"] <= (connection.scalar(select(func.max(pauses.c.at))) or 0):
        return False
    connection.execute(pauses.insert().values(at=last["at"], paused=True, by=last["by"], reason=last["reason"]))
    return True


def _rows(engine: Engine, table: Table) -> dict[Any, RowMapping]:
    """Whatever its columns, since it may be of another release. Nothing if it is missing or damaged."""
    try:
        with explained(engine), engine.connect() as connection:
            rows = connection.execute(select(literal_column("*")).select_from(table)).mappings()
            return {row["id"]: row for row in rows}
    except Unavailable:
        return {}
