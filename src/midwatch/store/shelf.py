"""Records of one type in one table, within a transaction."""

import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import msgspec
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Executable,
    Result,
    Table,
    bindparam,
    func,
    select,
)

from midwatch.store.chain import to_json
from midwatch.store.statement import Statement, upsert

T = TypeVar("T")
_Tests = tuple[tuple[str, str], ...]
"""Each a column and how it is compared."""
_COMPARISONS: dict[str, Callable[[Any, Any], ColumnElement[bool]]] = {
    "equal": operator.eq,
    "other": operator.ne,
    "low": operator.ge,
    "high": operator.le,
    "among": lambda column, values: column.in_(values),
    "set": lambda column, _: column.is_not(None),
}


@dataclass(frozen=True)
class Between:
    """Both ends count. None leaves one open."""

    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Not:
    value: str | None


@cache
def _upsert(table: Table) -> Statement:
    return Statement(upsert(table))


@dataclass
class Shelf(Generic[T]):
    """A filter is a column's value, a collection of values, a `Between` or a `Not`. None filters nothing."""

    connection: Connection
    table: Table
    record: type[T]
    agent: str

    def put(self, record: T, **columns: Any) -> T:
        """Columns that are not given are the record's fields of the same name."""
        row = {"agent": self.agent, "payload": to_json(record), **columns}
        names = (column.name for column in self.table.c)
        _upsert(self.table).run(
            self.connection, {it: row[it] if it in row else getattr(record, it) for it in names}
        )
        return record

    def find(self, order: str = "", limit: int | None = None, offset: int = 0, **filters: Any) -> list[T]:
        """`order` is a column, with a minus for the highest first."""
        rows = self._run("select", ("payload",), filters, order, limit, offset)
        return [msgspec.json.decode(payload, type=self.record) for payload in rows.scalars()]

    def first(self, order: str = "", **filters: Any) -> T | None:
        return next(iter(self.find(order, 1, **filters)), None)

    def values(self, column: str, order: str = "", limit: int | None = None, **filters: Any) -> list[Any]:
        return list(self._run("select", (column,), filters, order, limit).scalars())

    def pairs(self, one: str, two: str, order: str = "", limit: int | None = None, **filters: Any) -> list[Any]:
        return [tuple(row) for row in self._run("select", (one, two), filters, order, limit).all()]

    def count(self, **filters: Any) -> int:
        return int(self._run("count", (), filters).scalar_one())

    def count_by(self, column: str, **filters: Any) -> dict[str, int]:
        return {row[0]: row[1] for row in self._run("count", (column,), filters)}

    def sums(self, *columns: str, **filters: Any) -> list[int]:
        return [int(total or 0) for total in self._run("sum", columns, filters).one()]

    def remove(self, **filters: Any) -> None:
        self._run("delete", (), filters)

    def _run(
        self,
        verb: str,
        columns: tuple[str, ...],
        filters: Mapping[str, Any],
        order: str = "",
        limit: int | None = None,
        offset: int = 0,
    ) -> Result[*tuple[Any, ...]]:
        tests = {(name, how): value for name, wanted in filters.items() for how, value in _tests(wanted)}
        tests["agent", "equal"] = self.agent
        values = {f"{name}_{how}": value for (name, how), value in tests.items()}
        values |= {"most": 2**62 if limit is None else limit, "skipped": offset} if verb == "select" else {}
        return self.connection.execute(_query(self.table, verb, columns, tuple(tests), order), values)


@cache
def _query(table: Table, verb: str, columns: tuple[str, ...], tests: _Tests, order: str) -> Executable:
    """Once for each shape, since building a query costs several times what running it does."""
    where = [_COMPARISONS[how](table.c[name], bindparam(f"{name}_{how}")) for name, how in tests]
    wanted = [table.c[name] for name in columns]
    if verb == "delete":
        return table.delete().where(*where)
    if verb == "count":
        return select(*wanted, func.count()).where(*where).group_by(*wanted)
    if verb == "sum":
        return select(*map(func.sum, wanted)).where(*where)
    query = (
        select(*wanted)
        .where(*where)
        .limit(bindparam("most", type_=BigInteger))
        .offset(bindparam("skipped", type_=BigInteger))
    )
    if not order:
        return query
    column = table.c[order.lstrip("-")]
    return query.order_by(column.desc() if order[0] == "-" else column)


def _tests(wanted: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(wanted, Between):
        yield from (pair for pair in (("low", wanted.low), ("high", wanted.high)) if pair[1] is not None)
    elif isinstance(wanted, Not):
        yield "set" if wanted.value is None else "other", wanted.value
    elif isinstance(wanted, Collection) and not isinstance(wanted, str):
        yield "among", [_storable(each) for each in wanted]
    elif wanted is not None:
        yield "equal", _storable(wanted)


def _storable(value: Any) -> Any:
    """A driver fails on some characters, where a look-up should only find nothing."""
    return value.encode(errors="replace").decode().replace("\0", "\x01") if isinstance(value, str) else value
