"""Alerts, and the incidents that they belong to."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, func, select

from midwatch.messages import Record
from midwatch.store.chain import to_json
from midwatch.store.database import Database
from midwatch.store.jobs import Jobs
from midwatch.store.schema import UNCLOSED, alerts, inbox, incidents, turns
from midwatch.store.statement import Statement, upsert

T = TypeVar("T")

TEND = "incident"
"""The kind of an incident's job, whose key is its id."""
PREFIX = "alert:"
"""Of an incident's conversation."""
INVESTIGATE = "said:investigate"
"""The key of the input that starts its investigation."""

_CHUNK = 500
_SAVE_ALERT = Statement(upsert(alerts, change=["payload"]))
_SAVE_INCIDENT = Statement(upsert(incidents, change=["asked_at", "closed_at", "payload"]))


class Alert(Record, frozen=True, omit_defaults=False):
    """As its sender tells it. All its text is from outside."""

    fingerprint: str
    firing: bool
    labels: dict[str, str]
    annotations: dict[str, str]
    url: str = ""
    starts_at: float | None = None
    ends_at: float | None = None

    @property
    def name(self) -> str:
        return self.labels.get("alertname") or "Alert"


class Episode(Struct):
    """One alert, from when it fires until it resolves."""

    alert: Alert
    number: int
    """Among those of its fingerprint."""
    at: float
    critical: bool
    incident: str | None = None
    """None if a route ignores it, or it was first heard of as resolved."""
    place: int = 0
    """Among those of its incident, from 0."""
    resolved_at: float | None = None
    repeats: int = 0


class Incident(Struct):
    id: str
    kind: Literal["incident", "unrouted", "overflow"]
    """The other two gather alerts that get no thread of their own."""
    title: str
    channel: str | None
    keys: list[str]
    """Those of its first alert, the narrowest last. An alert that shares one joins it."""
    at: float
    joined_at: float = 0
    changed_at: float = 0
    heard_at: float = 0
    workloads: list[str] = []
    """The keys of those that its other alerts are about."""
    critical: bool = False
    urgent: bool = False
    """A critical alert has joined it since its last post."""
    total: int = 0
    firing: int = 0
    withheld: int = 0
    """The most alerts that a sender said it had left out of a webhook."""
    previous: str | None = None
    streak: int = 1
    """Of incidents that each began soon after the one before had resolved."""
    told: tuple[int, int, bool] | None = None
    """`total`, `firing` and `critical` as its thread last had them."""
    told_at: float = 0
    updates: int = 0
    investigation: str | None = None
    """None until that is decided. Then "started", or why there is none."""
    asked_at: float | None = None
    closed_at: float | None = None
    expired: bool = False
    due: float | None = None

    @property
    def conversation(self) -> str:
        return PREFIX + self.id


_episodes, _incidents = msgspec.json.Decoder(Episode), msgspec.json.Decoder(Incident)


class Book:
    """One agent's alerts, within one transaction."""

    def __init__(self, connection: Connection, jobs: Jobs, agent: str) -> None:
        self.connection, self._jobs, self._agent = connection, jobs, agent

    def latest(self, fingerprints: Collection[str]) -> dict[str, Episode]:
        wanted, newer = list(fingerprints), alerts.alias()
        same = (newer.c.agent == alerts.c.agent) & (newer.c.fingerprint == alerts.c.fingerprint)
        last = alerts.c.episode == select(func.max(newer.c.episode)).where(same).scalar_subquery()
        chunks = (alerts.c.fingerprint.in_(wanted[at : at + _CHUNK]) for at in range(0, len(wanted), _CHUNK))
        return {it.alert.fingerprint: it for chunk in chunks for it in self._episodes(chunk, last)}

    def members(self, incident: str) -> list[Episode]:
        return sorted(self._episodes(alerts.c.incident == incident), key=lambda episode: episode.place)

    def episodes(self, limit: int) -> list[Episode]:
        """The newest first."""
        return self._episodes(limit=limit)

    def get(self, id: str) -> Incident | None:
        return next(iter(self._incidents(incidents.c.id == id)), None)

    def open(self) -> list[Incident]:
        return self._incidents(UNCLOSED)

    def since(self, at: float, limit: int | None = None) -> list[Incident]:
        """The newest first."""
        return self._incidents(incidents.c.at > at, limit=limit)

    def last_about(self, subject: str) -> Incident | None:
        return next(iter(self._incidents(incidents.c.subject == subject, limit=1)), None)

    def investigations(self, since: float) -> tuple[int, int]:
        """How many began after `since`, and how many of those have not ended."""
        asked = (inbox.c.agent == incidents.c.agent) & (inbox.c.conversation == PREFIX + incidents.c.id)
        query = select(inbox.c.reply_seq).join_from(incidents, inbox, asked & (inbox.c.key == INVESTIGATE))
        found = self.connection.scalars(query.where(incidents.c.agent == self._agent, incidents.c.asked_at > since))
        replies = list(found)
        return len(replies), replies.count(None)

    def spent(self, since: float) -> float:
        """Dollars, by every turn in the threads of incidents that were investigated."""
        own = (turns.c.agent == incidents.c.agent) & (turns.c.conversation == PREFIX + incidents.c.id)
        query = select(func.sum(turns.c.cost)).join_from(incidents, turns, own)
        recent = incidents.c.closed_at.is_(None) | (incidents.c.closed_at > since)
        asked = incidents.c.asked_at.is_not(None)
        found = self.connection.scalar(
            query.where(incidents.c.agent == self._agent, asked, recent, turns.c.at > since)
        )
        return found or 0.0

    def save_episodes(self, episodes: Iterable[Episode]) -> None:
        rows = [
            {
                "agent": self._agent,
                "fingerprint": it.alert.fingerprint,
                "episode": it.number,
                "incident": it.incident,
                "at": it.at,
                "payload": to_json(it),
            }
            for it in episodes
        ]
        _SAVE_ALERT.run_each(self.connection, rows)

    def save(self, incident: Incident, due: float | None) -> None:
        """With a `due`, its job moves there."""
        if due is not None:
            incident.due = due
            self._jobs.enqueue(self.connection, TEND, incident.id, due)
        row = {name: getattr(incident, name) for name in ("id", "at", "asked_at", "closed_at")}
        own = {"agent": self._agent, "subject": incident.keys[-1], "payload": to_json(incident)}
        _SAVE_INCIDENT.run(self.connection, row | own)

    def _episodes(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Episode]:
        query = select(alerts.c.payload).where(alerts.c.agent == self._agent, *conditions)
        query = query.order_by(alerts.c.at.desc()).limit(limit) if limit else query
        return list(map(_episodes.decode, self.connection.scalars(query)))

    def _incidents(self, *conditions: Any, limit: int | None = None) -> list[Incident]:
        query = select(incidents.c.payload).where(incidents.c.agent == self._agent, *conditions)
        query = query.order_by(incidents.c.at.desc()).limit(limit) if limit else query
        return sorted(map(_incidents.decode, self.connection.scalars(query)), key=lambda it: -it.at)


class Incidents:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._jobs, self._agent = database, Jobs(database, agent), agent

    async def read(self, work: Callable[[Book], T]) -> T:
        return await self._database.read(lambda connection: work(Book(connection, self._jobs, self._agent)))

    async def change(self, work: Callable[[Book], T]) -> T:
        """One at a time across all processes. It may be run twice, so it must change only what it has read."""

        def alone(connection: Connection) -> T:
            if connection.dialect.name == "postgresql":
                connection.execute(select(func.pg_advisory_xact_lock(0, 1)))
            return work(Book(connection, self._jobs, self._agent))

        return await self._database.write(alone)
