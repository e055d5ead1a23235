"""Deletes what a conversation or a person left in the tables. A journal loses its payloads and keeps its chain."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from midwatch import events as e
from midwatch.errors import MidwatchError, Unavailable
from midwatch.records import Conversation, Principal
from midwatch.store import schema as t
from midwatch.store.chain import Tail, decode, to_json, to_rows
from midwatch.store.database import explained
from midwatch.store.jobs import ADVANCE, CHECK, REVIEW, CheckKey
from midwatch.store.statement import Statement
from midwatch.store.store import Store

# Built once, since pruning runs them for each of thousands of conversations.
_OURS: dict[str, Any] = {"agent": bindparam("whose")}
_WITHIN: dict[str, Any] = _OURS | {"conversation": bindparam("which")}
_LOCK = select(t.conversations.c.audience).filter_by(**_OURS, id=bindparam("which")).with_for_update()
_ADVANCING = select(t.jobs.c.key).filter_by(**_OURS, kind=ADVANCE, key=bindparam("which"))
_CHECKING = select(t.jobs.c.key).filter_by(**_OURS, kind=CHECK)
_UNSETTLED = select(t.calls.c.id, t.calls.c.status).filter_by(**_WITHIN).where(t.UNSETTLED)
_WAITING = select(t.waits.c.id, t.waits.c.kind).filter_by(**_WITHIN, decision=None)
_EVENTS = t.events.select().filter_by(**_WITHIN).order_by(t.events.c.seq)
_USES = select(t.tool_uses.c.id, t.tool_uses.c.request).filter_by(**_OURS, audience=bindparam("audience"))
_DELETE = [
    Statement(table.delete().filter_by(**_WITHIN))
    for table in (t.turns, t.calls, t.waits, t.outbox, t.posts, t.answers, t.result_chunks)
]
_REVIEWS = t.jobs.delete().filter_by(**_OURS, kind=REVIEW)
_DROP_REVIEWS = _REVIEWS.where(func.substr(t.jobs.c.key, 1, bindparam("length")) == bindparam("prefix"))
_EMPTY = t.events.update().filter_by(**_WITHIN).values(salt=None, payload=None)
_APPEND = t.events.insert()


class Erasure:
    def __init__(self, store: Store) -> None:
        self._database, self._agent = store.database, store.agent

    async def conversations_of(self, names: Collection[str]) -> list[str]:
        """Those that are theirs, and those in which they have said or called something."""
        own = select(t.conversations.c.id).filter_by(agent=self._agent).where(t.conversations.c.audience.in_(names))
        heard = t.events.select().filter_by(agent=self._agent, kind="heard").where(t.events.c.payload.is_not(None))

        def work(connection: Connection) -> list[str]:
            found = set(connection.scalars(own))
            for row in connection.execute(heard.execution_options(yield_per=200)):
                if any(is_among(who, names) for who in _authors(decode(row))):
                    found.add(row.conversation)
            return sorted(found)

        return await self._database.read(work)

    async def check(self, ids: Collection[str]) -> None:
        """Raise if one of them holds a call that is still open."""

        def work(connection: Connection) -> None:
            for id in ids:
                self._check(connection, id)

        await self._database.read(work)

    async def conversation(self, id: str, now: float, aged: Callable[[Connection], bool] | None = None) -> None:
        """The caller has its hold. With `aged`, it must be that still, and have given no grant that stands."""
        within = {"whose": self._agent, "which": id}

        def work(connection: Connection) -> None:
            audience = connection.scalars(_LOCK, within).one()
            self._check(connection, id)
            if connection.scalar(_ADVANCING, within):
                raise busy(id, "has a turn that has not ended", "Let `midwatch run` finish it, and try again.")
            rows = connection.execute(_EVENTS, within).all()
            events = [decode(row) for row in rows if row.payload is not None]
            granting = any(isinstance(it, e.Granted) and it.grant.expires_at > now for it in events)
            if aged and (granting or not aged(connection)):
                raise busy(id, "is still in use", "It goes when that has ended.")
            self._derived(connection, audience, events)
            for statement in _DELETE:
                statement.run(connection, within)
            connection.execute(_DROP_REVIEWS, {"whose": self._agent, "prefix": f"{id}#", "length": len(id) + 1})
            connection.execute(_EMPTY, within)
            tail = Tail(rows[-1].seq, rows[-1].chain) if rows else Tail()
            mark, _ = to_rows(Conversation(id, self._agent, audience), tail, [e.Entry(now, e.Erased())])
            connection.execute(_APPEND, mark)

        await self._database.write(work)

    async def person(self, names: Collection[str]) -> None:
        def work(connection: Connection) -> None:
            for column in (t.grants.c.asker, t.tool_uses.c.audience, t.overheard.c.audience):
                connection.execute(column.table.delete().filter_by(agent=self._agent).where(column.in_(names)))
            for name in names:
                theirs = t.arrivals.c.ignored.contains(f'"by":{to_json(name)}', autoescape=True)
                ignored = t.arrivals.update().filter_by(agent=self._agent).where(theirs)
                connection.execute(ignored.values(address=None, ignored=None))

        await self._database.write(work)

    async def scrub(self, rebuild: bool) -> None:
        """Take what was deleted out of SQLite's log and, with `rebuild`, out of the gaps in its pages."""

        def work() -> None:
            with explained(self._database.engine), self._database.engine.connect() as connection:
                if rebuild:
                    connection.exec_driver_sql("VACUUM")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                    cause = "It is deleted, but a long reader keeps its words in the database's log file."
                    raise Unavailable(
                        "FORGET_INCOMPLETE", cause, "They go when every process has closed the store."
                    )

        if self._database.engine.dialect.name == "sqlite":
            await asyncio.to_thread(work)

    def _derived(self, connection: Connection, audience: str, events: list[e.Event]) -> None:
        if granted := [event.grant.id for event in events if isinstance(event, e.Granted)]:
            connection.execute(t.grants.delete().filter_by(agent=self._agent).where(t.grants.c.id.in_(granted)))
        inputs = (event.input for event in events if isinstance(event, e.Heard))
        said = [input.text.replace("\0", " ") for input in inputs if isinstance(input, e.Said)]
        for id, request in connection.execute(_USES, {"whose": self._agent, "audience": audience}).all():
            if any(text.startswith(request) for text in said):  # only its beginning is kept
                connection.execute(t.tool_uses.delete().filter_by(id=id))

    def _check(self, connection: Connection, id: str) -> None:
        within = {"whose": self._agent, "which": id}
        for call, status in connection.execute(_UNSETTLED, within).all():
            fix = "Let it end, or settle it: see `midwatch calls list --uncertain`."
            raise busy(id, f"has the call {call}, which is {status}", fix)
        for wait, kind in connection.execute(_WAITING, within).all():
            raise busy(id, f"has the open {kind} {wait}", "Decide it first: see `midwatch approvals list`.")
        for key in map(CheckKey.of, connection.scalars(_CHECKING, within).all()):
            if key.conversation == id:
                raise busy(id, f"is still checking call {key.call}", "Try again when the check has ended.")


def busy(id: str, why: str, fix: str) -> MidwatchError:
    return MidwatchError("FORGET_BUSY", f'Conversation "{id}" {why}, so it was not deleted.', fix)


def is_among(who: Principal, names: Collection[str]) -> bool:
    return who.identity in names or f"{who.platform}:{who.id}" in names


def _authors(event: e.Event) -> list[Principal]:
    match event:
        case e.Heard(_, e.Said(by)):
            return [by]
        case e.Heard(_, e.Voted(by=by, reason=words) | e.Rated(by=by, why=words)) if words:
            return [by]
        case e.Heard(_, e.Invoked(calls)):
            return [call.asker for call in calls]
    return []
