"""Schedules, each stored in one transaction with the job that fires it."""

from collections.abc import Callable

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select

from midwatch.messages import Record
from midwatch.records import Principal, Ticket
from midwatch.store.chain import to_json
from midwatch.store.jobs import on
from midwatch.store.schema import schedules
from midwatch.store.statement import upsert
from midwatch.store.store import Store

FIRE = "fire"

_ADD = upsert(schedules, change=())


class Schedule(Record, frozen=True):
    label: str
    task: str
    zone: str
    creator: Principal
    audience: str
    """Who may see and change it, besides the operator."""
    cron: str | None = None
    at: float | None = None
    """In place of `cron`, for one that fires once."""
    address: str | None = None
    """The chat that gets its results."""
    conversation: str | None = None
    """The one that it goes on with. Without it, each run has its own."""
    next_at: float | None = None
    paused: str | None = None
    """Why."""
    last: Ticket | None = None
    """Of its latest run."""
    skipped: int = 0
    """The firings since then that found that run still going."""
    remote: bool = False
    """The cloud platform fires it, and `next_at` is when its creator is next checked."""
    doubted: float = 0
    """When the store was restored or copied, if it has not fired since."""

    @property
    def platform(self) -> str | None:
        return self.address and self.address.partition(":")[0]


class Schedules:
    def __init__(self, store: Store) -> None:
        self._database, self._jobs, self._agent = store.database, store.jobs, store.agent

    async def all(self, audience: str | None = None) -> list[Schedule]:
        query = select(schedules.c.payload).where(self._of(audience)).order_by(schedules.c.label)
        return await self._database.read(lambda connection: [_decode(it) for it in connection.scalars(query)])

    async def count(self, audience: str | None = None) -> int:
        query = select(func.count()).select_from(schedules).where(self._of(audience))
        return int(await self._database.value(query) or 0)

    async def get(self, label: str) -> Schedule | None:
        query = select(schedules.c.payload).filter_by(agent=self._agent, label=label)
        payload = await self._database.value(query)
        return _decode(payload) if payload else None

    async def add(self, schedule: Schedule) -> bool:
        """False if its label is taken."""

        def work(connection: Connection) -> bool:
            if added := bool(connection.execute(_ADD, self._row(schedule)).rowcount):
                self._set_job(connection, schedule, schedule.next_at)
            return added

        return await self._database.write(work)

    async def change(self, label: str, edit: Callable[[Schedule], Schedule | None]) -> Schedule | None:
        """Replace it with what `edit` makes of it as it is now. None removes it."""
        this = (schedules.c.agent == self._agent) & (schedules.c.label == label)

        def work(connection: Connection) -> Schedule | None:
            if not (payload := connection.scalar(select(schedules.c.payload).where(this).with_for_update())):
                return None
            new = edit(old := _decode(payload))
            statement = schedules.update().values(self._row(new)) if new else schedules.delete()
            connection.execute(statement.where(this))
            self._set_job(connection, old, new.next_at if new else None)
            return new

        return await self._database.write(work)

    def _of(self, audience: str | None) -> ColumnElement[bool]:
        mine = schedules.c.agent == self._agent
        return mine if audience is None else mine & (schedules.c.audience == audience)

    def _set_job(self, connection: Connection, schedule: Schedule, at: float | None) -> None:
        if at is None:
            self._jobs.drop(connection, on(schedule.platform, FIRE), schedule.label)
        else:
            self._jobs.enqueue(connection, on(schedule.platform, FIRE), schedule.label, at)

    def _row(self, schedule: Schedule) -> dict[str, object]:
        columns = {"label": schedule.label, "audience": schedule.audience, "next_at": schedule.next_at}
        return {"agent": self._agent, **columns, "payload": to_json(schedule)}


def _decode(payload: str) -> Schedule:
    return msgspec.json.decode(payload, type=Schedule)
