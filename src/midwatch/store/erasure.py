"""Deletes what a conversation or a person left in the tables. A journal loses its payloads and keeps its chain."""

import asyncio
from collections.abc import Callable, Collection

from sqlalchemy import Connection, select

from midwatch import events as e
from midwatch.errors import MidwatchError, Unavailable
from midwatch.records import Conversation, Principal
from midwatch.store import schema as t
from midwatch.store.chain import Tail, decode, to_json, to_rows
from midwatch.store.database import explained
from midwatch.store.jobs import ADVANCE, CHECK, REVIEW, CheckKey
from midwatch.store.store import Store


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
        await self._database.read(lambda connection: self._check(connection, ids))

    async def conversation(self, id: str, now: float, aged: Callable[[Connection], bool] | None = None) -> None:
        """The caller has its hold. With `aged`, it must be that still, and have given no grant that stands."""
        within = {"agent": self._agent, "conversation": id}

        def work(connection: Connection) -> None:
            locked = select(t.conversations.c.audience).filter_by(agent=self._agent, id=id).with_for_update()
            audience = connection.scalars(locked).one()
            self._check(connection, [id])
            if connection.scalar(select(t.jobs.c.key).filter_by(agent=self._agent, kind=ADVANCE, key=id)):
                raise busy(id, "has a turn that has not ended", "Let `midwatch run` finish it, and try again.")
            rows = connection.execute(t.events.select().filter_by(**within).order_by(t.events.c.seq)).all()
            events = [decode(row) for row in rows if row.payload is not None]
            granting = any(isinstance(it, e.Granted) and it.grant.expires_at > now for it in events)
            if aged and (granting or not aged(connection)):
                raise busy(id, "is still in use", "It goes when that has ended.")
            self._derived(connection, audience, events)
            for table in (t.turns, t.calls, t.waits, t.outbox, t.posts, t.answers, t.result_chunks):
                connection.execute(table.delete().filter_by(**within))
            of_its_runs = t.jobs.c.key.startswith(f"{id}#", autoescape=True)
            connection.execute(t.jobs.delete().filter_by(agent=self._agent, kind=REVIEW).where(of_its_runs))
            connection.execute(t.events.update().filter_by(**within).values(salt=None, payload=None))
            tail = Tail(rows[-1].seq, rows[-1].chain) if rows else Tail()
            mark, _ = to_rows(Conversation(id, self._agent, audience), tail, [e.Entry(now, e.Erased())])
            connection.execute(t.events.insert(), mark)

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
        granted = [event.grant.id for event in events if isinstance(event, e.Granted)]
        connection.execute(t.grants.delete().filter_by(agent=self._agent).where(t.grants.c.id.in_(granted)))
        inputs = (event.input for event in events if isinstance(event, e.Heard))
        said = [input.text.replace("\0", " ") for input in inputs if isinstance(input, e.Said)]
        uses = select(t.tool_uses.c.id, t.tool_uses.c.request).filter_by(agent=self._agent, audience=audience)
        for id, request in connection.execute(uses).all():
            if any(text.startswith(request) for text in said):  # only its beginning is kept
                connection.execute(t.tool_uses.delete().filter_by(id=id))

    def _check(self, connection: Connection, ids: Collection[str]) -> None:
        wanted = set(ids)
        unsettled = select(t.calls.c.conversation, t.calls.c.id, t.calls.c.status).filter_by(agent=self._agent)
        for id, call, status in connection.execute(unsettled.where(t.UNSETTLED)).all():
            if id in wanted:
                fix = "Let it end, or settle it: see `midwatch calls list --uncertain`."
                raise busy(id, f"has the call {call}, which is {status}", fix)
        waiting = select(t.waits.c.conversation, t.waits.c.id, t.waits.c.kind).filter_by(agent=self._agent)
        for id, wait, kind in connection.execute(waiting.where(t.waits.c.decision.is_(None))).all():
            if id in wanted:
                raise busy(id, f"has the open {kind} {wait}", "Decide it first: see `midwatch approvals list`.")
        for key in connection.scalars(select(t.jobs.c.key).filter_by(agent=self._agent, kind=CHECK)).all():
            call, id = CheckKey.of(key)
            if id in wanted:
                raise busy(id, f"is still checking call {call}", "Try again when the check has ended.")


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
