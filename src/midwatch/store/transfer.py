"""Moves rows from one database to another, a few megabytes at a time. All of it blocks."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Table, func, literal, select, text

from midwatch.errors import MidwatchError
from midwatch.store import learning_schema, schema
from midwatch.store.database import explained, transaction

FETCHED_ROWS = 50
BATCH_BYTES = 2**21

_TABLES = [it for it in learning_schema.runs.metadata.tables.values() if it is not schema.memory_files]
"""The files of memory go wherever the config keeps them."""
_MADE_BY_STARTING = {"jobs", "links", "rates", "shared_secrets", "loop_state", "note_versions"}
_OTHER_SESSIONS = text(
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user"
    " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
)


@contextmanager
def at_one_instant(engine: Engine) -> Iterator[Connection]:
    """Writers go on meanwhile."""
    with engine.connect() as connection:
        if engine.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            _be_patient(connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True))
        yield connection


def copy_rows(table: Table, source: Connection, target: Connection) -> None:
    batch: list[dict[str, Any]] = []
    size, names, strict = 0, table.c.keys(), target.dialect.name == "postgresql"
    for row in source.execute(table.select().execution_options(yield_per=FETCHED_ROWS)):
        batch.append(dict(zip(names, map(_without_nul, row) if strict else row, strict=True)))
        size += sum(100 + len(it) if isinstance(it, str | bytes) else 100 for it in row)
        if size >= BATCH_BYTES:
            _insert(target, table, batch)
            batch, size = [], 0
    if batch:
        _insert(target, table, batch)


def refuse_unless_empty(connection: Connection) -> None:
    for table in _TABLES:
        if table.name not in _MADE_BY_STARTING and connection.scalar(
            select(literal(1)).select_from(table).limit(1)
        ):
            raise not_empty(f"The store at {connection.engine.url} is not empty: it has {table.name}.")


def not_empty(cause: str) -> MidwatchError:
    return MidwatchError("STORE_NOT_EMPTY", cause, "Nothing was changed. To overwrite it, add --replace.")


@contextmanager
def filling(source: Connection, engine: Engine, replace: bool) -> Iterator[Connection]:
    """All or nothing, with whatever the block adds."""
    with explained(engine), engine.connect() as target, transaction(target):
        if engine.name == "postgresql":
            _be_patient(target)
            target.exec_driver_sql(f"LOCK TABLE {', '.join(it.name for it in _TABLES)} IN EXCLUSIVE MODE")
        if not replace:
            refuse_unless_empty(target)
        for table in _TABLES:
            target.execute(table.delete())
            copy_rows(table, source, target)
            if engine.name == "postgresql" and (serial := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, serial.name)
                target.execute(select(func.setval(sequence, func.max(serial))))
        yield target


def is_in_use(engine: Engine) -> bool:
    """Whether any connection but the one that asks is open."""
    engine.dispose()
    if engine.name == "postgresql":
        with explained(engine), engine.connect() as connection:
            for _ in range(20):  # a session that was just closed is listed for a moment longer
                if not connection.scalar(_OTHER_SESSIONS):
                    return False
                connection.rollback()
                time.sleep(0.1)
        return True
    try:
        with closing(sqlite3.connect(str(engine.url.database), timeout=0)) as alone:
            alone.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    except sqlite3.DatabaseError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def make_way(engine: Engine) -> Path | None:
    """Before a store is replaced. SQLite's file, which may be damaged, is kept under the name that is returned."""
    file = Path(str(engine.url.database))
    if engine.name == "sqlite" and not file.stat().st_size:
        return None
    if is_in_use(engine):
        cause = f"Another process has the store at {engine.url} open, and would go on from what it last read."
        raise MidwatchError("STORE_IN_USE", cause, "Nothing was changed. Stop every midwatch that uses it.")
    if engine.name == "postgresql":
        return None
    aside = file.with_name(f"{file.name}.replaced-{time.time_ns() // 10**6}")
    for suffix in ("-shm", "-wal", ""):
        if (part := Path(f"{file}{suffix}")).exists():
            part.rename(f"{aside}{suffix}")
    return aside


def _insert(target: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    with explained(target.engine):  # a full disk must not be blamed on the source
        target.execute(table.insert(), rows)


def _be_patient(connection: Connection) -> None:
    """These limits are meant for a replica that has frozen."""
    for limit in ("idle_in_transaction_session_timeout", "tcp_user_timeout", "statement_timeout"):
        connection.exec_driver_sql(f"SET LOCAL {limit} = 0")


def _without_nul(value: Any) -> Any:
    """PostgreSQL's text cannot hold it. No hashed text has one, since JSON escapes it."""
    return value.replace("\0", "␀") if isinstance(value, str) else value
