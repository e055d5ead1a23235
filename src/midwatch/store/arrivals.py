"""What a platform sent, kept from its acknowledgement until it has become an input or been turned away."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select, text

from midwatch.errors import MidwatchError
from midwatch.messages import Record
from midwatch.plumbing.times import DAY
from midwatch.store.chain import to_json
from midwatch.store.database import Database
from midwatch.store.jobs import RECEIVE, Jobs, on
from midwatch.store.schema import arrivals, overheard
from midwatch.store.statement import Statement

REMEMBERED_SECONDS = 7 * DAY
"""How long a repeat is known for one. Slack retries for a day at most, and Telegram keeps an update as long."""
MOST_OVERHEARD = 50

_ADD = Statement(
    text(
        "INSERT INTO arrivals (agent, platform, key, lane, position, at, payload)"
        " VALUES (:agent, :platform, :key, :lane, :position, :at, :payload)"
        " ON CONFLICT (agent, platform, key) DO NOTHING"
    )
)
_FIRST = Statement(
    text(
        "SELECT key, payload, doubted FROM arrivals"
        " WHERE agent = :agent AND platform = :platform AND lane = :lane AND payload IS NOT NULL"
        " ORDER BY position LIMIT 1"
    )
)
_DONE = Statement(
    arrivals.update().filter_by(agent=bindparam("whose"), platform=bindparam("where"), key=bindparam("which"))
)
_FORGET = Statement(arrivals.delete().where(arrivals.c.at < bindparam("before"), arrivals.c.payload.is_(None)))


class Arrival(Record, frozen=True):
    key: str
    payload: Any
    doubted: float


class Ignored(Record, frozen=True):
    """Why a message got no turn. It holds none of the message's words."""

    address: str
    by: str
    """An account, as `platform:id`."""
    code: str
    cause: str
    fix: str
    at: float = 0

    @classmethod
    def of(cls, address: str, account: object, why: MidwatchError) -> "Ignored":
        return cls(address, f"{address.partition(':')[0]}:{account}", why.code, why.cause, why.fix)


def address_of(platform: str, lane: str) -> str:
    """A lane of messages is named by their address, with or without its platform."""
    return f"{platform}:{lane.removeprefix(f'{platform}:')}"


class Arrivals:
    def __init__(self, database: Database, jobs: Jobs, agent: str) -> None:
        self._database, self._jobs, self._agent = database, jobs, agent

    async def add(self, platform: str, key: str, lane: str, position: float, payload: Any, now: float) -> None:
        """Store it with a job for its lane, unless `key` is known."""
        place = {"agent": self._agent, "platform": platform, "key": key, "lane": lane}
        row = {**place, "position": position, "at": now, "payload": to_json(payload)}

        def work(connection: Connection) -> None:
            if _ADD.run(connection, row).rowcount:
                self._jobs.enqueue(connection, on(platform, RECEIVE), lane, now)

        await self._database.write(work, lane=lane)
        self._jobs.nudge()

    async def first(self, platform: str, lane: str) -> Arrival | None:
        """The next that waits in `lane`."""
        place = {"agent": self._agent, "platform": platform, "lane": lane}
        for key, payload, doubted in await self._database.read(lambda it: _FIRST.run(it, place).fetchall()):
            return Arrival(key, msgspec.json.decode(payload), doubted or 0)
        return None

    async def done(self, platform: str, key: str, now: float, ignored: Ignored | None = None) -> None:
        why = {"address": ignored.address, "ignored": to_json(ignored)} if ignored else {}

        def work(connection: Connection) -> None:
            _DONE.run(connection, {"whose": self._agent, "where": platform, "which": key, "payload": None, **why})
            _FORGET.run(connection, {"before": now - REMEMBERED_SECONDS})

        await self._database.write(work)

    async def ignored(self, address: str | None, since: float, limit: int) -> list[Ignored]:
        """The newest first: at `address` and, if that is a chat's, in its threads. With none, anywhere."""
        query = select(arrivals.c.at, arrivals.c.ignored).filter_by(agent=self._agent)
        query = query.where(arrivals.c.address.is_not(None), arrivals.c.at >= since)
        if address:
            there, threads = (
                arrivals.c.address == address,
                arrivals.c.address.startswith(f"{address}:", autoescape=True),
            )
            query = query.where(there | threads if address.count(":") < 2 else there)
        newest = query.order_by(arrivals.c.at.desc(), arrivals.c.position.desc()).limit(limit)
        rows = await self._database.rows(newest)
        return [replace(msgspec.json.decode(row.ignored, type=Ignored), at=row.at) for row in rows]

    async def overhear(self, audience: str, line: str) -> None:
        """Keep a message that was not for the agent, for its next heartbeat. Older ones make room."""
        owner = {"agent": self._agent, "audience": audience}
        newest = select(overheard.c.id).filter_by(**owner).order_by(overheard.c.id.desc()).limit(MOST_OVERHEARD)

        def work(connection: Connection) -> None:
            connection.execute(overheard.insert(), {**owner, "line": line})
            connection.execute(overheard.delete().filter_by(**owner).where(overheard.c.id.not_in(newest)))

        await self._database.write(work)

    async def overheard(self) -> dict[str, list[tuple[int, str]]]:
        """By audience, the number and the text of each line, the oldest first."""
        query = select(overheard).filter_by(agent=self._agent).order_by(overheard.c.id)
        found: dict[str, list[tuple[int, str]]] = {}
        for row in await self._database.rows(query):
            found.setdefault(row.audience, []).append((row.id, row.line))
        return found

    async def forget_overheard(self, lines: Iterable[tuple[int, str]]) -> None:
        statement = overheard.delete().where(overheard.c.id.in_([number for number, _ in lines]))
        await self._database.change(statement)
