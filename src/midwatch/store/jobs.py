"""Work that is due at some time, stored in the transaction of the event that causes it."""

import random
import time
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, literal_column, select, text

from midwatch.messages import Record
from midwatch.store import deferring
from midwatch.store.database import Database
from midwatch.store.schema import jobs
from midwatch.store.statement import Statement

ADVANCE, EXPIRE = "advance", "expire"
CHECK = "check"
"""Its key is a `CheckKey`."""
REFLECT, TIDY = "reflect", "tidy lessons"
REVIEW, QUIET_SECONDS = "review", 60
"""Its key is a run of a conversation, which it reads once that has been quiet for so long."""
RECEIVE, DELIVER, REMIND = "receive", "deliver", "remind"
"""Each of these is for one platform: see `on`."""

_ENQUEUE = Statement(
    text(
        "INSERT INTO jobs (agent, kind, key, due_at, stamp, crashes, failures, set_aside)"
        " VALUES (:agent, :kind, :key, :at, :stamp, 0, 0, FALSE)"
        " ON CONFLICT (agent, kind, key) DO UPDATE"
        " SET due_at = excluded.due_at, stamp = excluded.stamp, crashes = 0, set_aside = FALSE"
    )
)
_DROP = Statement(
    jobs.delete().where(
        jobs.c.agent == bindparam("agent"), jobs.c.kind == bindparam("kind"), jobs.c.key == bindparam("key")
    )
)


class CheckKey(NamedTuple):
    call: str
    conversation: str

    @classmethod
    def of(cls, key: str) -> "CheckKey":
        return cls(*key.split(" ", 1))

    def __str__(self) -> str:
        return f"{self.call} {self.conversation}"


class Job(Record, frozen=True, omit_defaults=False):
    kind: str
    key: str
    due_at: float
    stamp: int
    """Changes when the job is enqueued again, so that finishing the earlier run does not lose the later."""
    crashes: int
    failures: int
    error: str | None

    @property
    def hold(self) -> str:
        """Whoever runs it has this one."""
        return f"\0job {self.kind} {self.key}"


_COLUMNS = select(*(jobs.c[name] for name in Job.__struct_fields__))
_NAMED = (
    (jobs.c.agent == bindparam("whose")) & (jobs.c.kind == bindparam("what")) & (jobs.c.key == bindparam("which"))
)
_SAME = _NAMED & (jobs.c.stamp == bindparam("stamped"))
_READY = _COLUMNS.where(jobs.c.due_at <= bindparam("until"), ~jobs.c.set_aside)
_ONE_DUE = Statement(_READY.where(_NAMED))
_BEGIN = Statement(jobs.update().where(_SAME, jobs.c.due_at == bindparam("at")).values(crashes=text("crashes + 1")))
_FINISH = Statement(jobs.delete().where(_SAME))


@cache
def _due(kinds: int) -> Statement:
    """For so many kinds."""
    among = jobs.c.kind.in_([bindparam(f"kind{number}") for number in range(kinds)])
    query = _READY.where(jobs.c.agent == bindparam("agent"), among).order_by(jobs.c.due_at)
    return Statement(query.limit(bindparam("most", type_=BigInteger)).offset(literal_column("0")))


def on(platform: str | None, kind: str) -> str:
    """A kind of job that only a process which serves `platform` takes."""
    return f"{kind} {platform}"


class Jobs:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent
        self.nudge: Callable[[], None] = lambda: None
        """Call it after committing a job that is due, to spare that job the wait for the runner's next look."""
        self.clock: Callable[[], float] = time.time

    def enqueue(self, connection: Connection, kind: str, key: str, at: float) -> None:
        """There is one job for a kind and key: enqueueing it again moves it."""
        stamp = random.getrandbits(62)
        _ENQUEUE.run(connection, {"agent": self._agent, "kind": kind, "key": key, "at": at, "stamp": stamp})
        if connection.dialect.name == "postgresql" and at <= self.clock():
            deferring.defer(connection, self._agent, kind, key)

    async def defer(self, due: Collection[Job]) -> None:
        """Give Procrastinate those that it did not get when they were enqueued, or that it has lost."""

        def work(connection: Connection) -> None:
            for job in sorted(due, key=lambda it: it.hold):  # in one order on all replicas, or they would deadlock
                deferring.defer(connection, self._agent, job.kind, job.key)

        await self._database.write(work, flush=False)

    def drop(self, connection: Connection, kind: str, key: str) -> None:
        """Spares the runner a job that has nothing left to do."""
        _DROP.run(connection, {"agent": self._agent, "kind": kind, "key": key})

    async def add(self, kind: str, key: str, at: float) -> None:
        """`enqueue`, for a job that no other change goes with."""
        await self._database.write(lambda connection: self.enqueue(connection, kind, key, at))
        self.nudge()

    async def revive(self) -> None:
        """Give the jobs that were set aside another try."""
        statement = jobs.update().filter_by(agent=self._agent, set_aside=True).values(set_aside=False, crashes=0)
        await self._database.change(statement)

    async def due(self, kinds: Collection[str], until: float, limit: int = 2**31) -> list[Job]:
        named = {f"kind{number}": kind for number, kind in enumerate(kinds)}
        values = {"agent": self._agent, "until": until, "most": limit, **named}
        return await self._database.read(lambda it: [Job(*row) for row in _due(len(named)).run(it, values)])

    async def one_due(self, kind: str, key: str) -> Job | None:
        values = {"whose": self._agent, "what": kind, "which": key, "until": self.clock()}
        rows = await self._database.read(lambda connection: _ONE_DUE.run(connection, values).fetchall())
        return Job(*rows[0]) if rows else None

    async def of_kind(self, kind: str) -> list[Job]:
        return await self._list(jobs.c.kind == kind)

    async def failing(self) -> list[Job]:
        return await self._list((jobs.c.failures > 0) & ~jobs.c.set_aside)

    async def set_aside(self) -> list[Job]:
        return await self._list(jobs.c.set_aside)

    async def begin(self, job: Job) -> bool:
        """Counts a crash in advance, since one leaves no time to. False if the job has changed meanwhile."""
        values = self._naming(job) | {"at": job.due_at}
        return await self._database.write(
            lambda it: bool(_BEGIN.run(it, values).rowcount), flush=False, lane=job.key
        )

    async def finish(self, job: Job) -> None:
        await self._database.write(lambda it: _FINISH.run(it, self._naming(job)), flush=False, lane=job.key)

    async def update(self, job: Job, **values: Any) -> None:
        statement = jobs.update().where(_SAME).values(values)
        await self._database.write(lambda it: it.execute(statement, self._naming(job)), lane=job.key)

    def _naming(self, job: Job) -> dict[str, Any]:
        return {"whose": self._agent, "what": job.kind, "which": job.key, "stamped": job.stamp}

    async def _list(self, condition: ColumnElement[bool]) -> list[Job]:
        query = _COLUMNS.where(jobs.c.agent == self._agent, condition).order_by(jobs.c.due_at)
        return [Job(*row) for row in await self._database.rows(query)]
