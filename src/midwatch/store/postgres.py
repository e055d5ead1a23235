"""Sessions with PostgreSQL, set up so that a replica which freezes or vanishes keeps nothing locked."""

import hashlib
import selectors
import time
import weakref
from typing import Any

from sqlalchemy import Connection, Engine, event, text
from sqlalchemy.exc import DisconnectionError, OperationalError

NAME = "midwatch"
RESTART_SECONDS = 10

_END_STALLED = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user AND application_name = :name"
    " AND wait_event IN ('ClientRead', 'ClientWrite') AND backend_xid IS NOT NULL"
    " AND state_change < now() - make_interval(secs => :seconds)"
)
_OTHER_KEYS = text(
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
    f" AND application_name LIKE '{NAME} key %' AND application_name <> :label"
)


def label(secret_key: str | None) -> str:
    """Names a process's session. It tells two keys apart, and is too short to confirm a guess at one."""
    return f"{NAME} key {hashlib.sha256(f'label {secret_key}'.encode()).hexdigest()[:4]}" if secret_key else NAME


def other_key_in_use(connection: Connection, secret_key: str) -> bool:
    return connection.scalar(_OTHER_KEYS, {"label": label(secret_key)}) is not None


def arguments(engine: Engine, seconds: float) -> dict[str, Any]:
    """For psycopg's `connect`. It gives up a server that has been silent for `seconds`."""
    given = dict(engine.dialect.create_connect_args(engine.url)[1])
    given.pop("context", None)
    patience = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2}
    return {**patience, "tcp_user_timeout": round(seconds * 1000), **given, "application_name": NAME}


def set_up(engine: Engine, seconds: float) -> None:
    """The server ends a transaction whose client has been silent for `seconds`."""

    @event.listens_for(engine, "do_connect")
    def connect(_: Any, __: Any, ___: Any, given: dict[str, Any]) -> None:
        given.update(arguments(engine, seconds))

    @event.listens_for(engine.pool, "connect")
    def limit(connection: Any, place: Any) -> None:
        # A read that was cancelled runs on, and may give its connection back to a pool that has been closed.
        weakref.finalize(place, connection.close).atexit = False
        most = round(seconds * 1000)
        connection.execute(f"SET idle_in_transaction_session_timeout = {most}; SET tcp_user_timeout = {most}")
        connection.commit()

    @event.listens_for(engine.pool, "checkout")
    def check(connection: Any, *_: Any) -> None:
        if is_ended(connection):
            raise DisconnectionError


def is_ended(connection: Any) -> bool:
    """A server says nothing to an idle session but goodbye. So this costs no round trip, as a ping would."""
    if connection.closed:
        return True
    with selectors.PollSelector() as selector:
        selector.register(connection.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))


def end_stalled(connection: Connection, seconds: float) -> None:
    """No timeout of the server's ends a writer that froze within a statement, or just after an `executemany`."""
    connection.execute(_END_STALLED, {"name": NAME, "seconds": seconds})


class Reconnecting:
    """Waits out a restart of the server, so that the result of a call which ends meanwhile is still recorded."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._until = engine, 0.0

    def connection(self, kept: Connection | None) -> Connection:
        """`kept`, if it lives. Blocks. After RESTART_SECONDS without a server it fails at once."""
        if kept and not is_ended(kept.connection.dbapi_connection):
            return kept
        if kept:
            kept.invalidate()
        self._until = self._until or time.monotonic() + RESTART_SECONDS
        while True:
            try:
                connection = self._engine.connect()
            except OperationalError:
                if time.monotonic() > self._until:
                    raise
                time.sleep(0.1)
            else:
                self._until = 0
                # Or a frozen replica's writers would get a lock in turn, and each keep it until ended.
                connection.exec_driver_sql("SET lock_timeout = '1s'")
                connection.commit()
                return connection
