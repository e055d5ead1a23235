"""The tables of the learning loop. A row's payload is its record; the other columns are what it is found by."""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table, Text

from midwatch.store.schema import metadata

_TYPES = {
    **dict.fromkeys(("at", "started_at", "ended_at", "created_at", "confirmed_at", "scored_at", "signal"), Double),
    **dict.fromkeys(("number", "version", "events", "injections", "outcomes", "scheduled"), BigInteger),
    **dict.fromkeys(("reflections", "attempts"), Integer),
}
_OPTIONAL = ("ended_at", "outcome", "scored_at")


def _table(name: str, key: str, others: str, **indexes: str) -> Table:
    columns: list[Column[Any]] = [
        Column(it, _TYPES.get(it, Text), primary_key=it in ("agent", *key.split()), nullable=it in _OPTIONAL)
        for it in ("agent", *key.split(), *others.split(), "payload")
    ]
    return Table(
        name, metadata, *columns, *(Index(f"{name}_{by}", "agent", *on.split()) for by, on in indexes.items())
    )


runs = _table(
    "runs",
    "id",
    "project env agent_id session actor audience status cause started_at ended_at outcome signal"
    " events injections outcomes scheduled reflections attempts",
    by_age="started_at",
    by_partition="project env started_at",
    by_session="session",
)
run_events = _table("run_events", "run id", "number kind actor at", in_order="run number", by_kind="kind at")
receipts = _table("receipts", "run id", "at", by_age="at")
trials = _table("trials", "run lesson", "scored_at", by_lesson="lesson scored_at")
lessons = _table(
    "lessons",
    "id",
    "project env status scope source audience run actor fingerprint version created_at confirmed_at",
    by_version="version",
    by_fingerprint="fingerprint",
    by_run="run",
    by_status="status created_at",
    by_partition="project env created_at",
)
witnesses = _table("witnesses", "lesson run", "at", by_run="run")
transitions = _table(
    "transitions", "version", "lesson run project env at", by_lesson="lesson version", by_run="run version"
)
proposals = _table("proposals", "id", "lesson project env state at", by_lesson="lesson state", by_state="state at")
policies = _table("policies", "project env number", "")
kills = _table("kills", "number", "")

loop_state = Table(
    "loop_state",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("revision", BigInteger, nullable=False),
)
