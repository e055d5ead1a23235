"""Gives Procrastinate the jobs that are due. The table `jobs` stays the record of what is owed.

A timer waits there until its time: Procrastinate reads every waiting row of its own each time that it fetches one.
Its `lock` is not used, as a job's hold already keeps it to one place.
"""

import hashlib

from sqlalchemy import Connection, text

from midwatch.store.statement import Statement

TASK = "midwatch"

# Procrastinate's own function raises if a twin is waiting, which would undo the job's cause.
_DEFER = Statement(
    text(
        "INSERT INTO procrastinate_jobs (queue_name, task_name, queueing_lock, args)"
        f" VALUES (:queue, '{TASK}', :twin,"
        " jsonb_build_object('kind', CAST(:kind AS text), 'key', CAST(:key AS text)))"
        " ON CONFLICT (queueing_lock) WHERE status = 'todo' DO NOTHING"
    )
)


def queue(agent: str, kind: str) -> str:
    """At most 40 bytes, since it is part of the name of a channel."""
    return f"{kind.encode('ascii', 'ignore').decode():.23} {_short(agent, kind):.16}"


def defer(connection: Connection, agent: str, kind: str, key: str) -> None:
    row = {"queue": queue(agent, kind), "twin": _short(agent, kind, key), "kind": kind, "key": key}
    _DEFER.run(connection, row)


def _short(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]
