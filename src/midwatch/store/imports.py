"""Writes what comes from another system, each piece in one transaction with the mark that it has come."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import Connection, select, text

from midwatch.events import Entry
from midwatch.records import Conversation
from midwatch.store.chain import Tail, to_rows
from midwatch.store.projection import Projection
from midwatch.store.schema import conversations, events, inbox, outbox, skill_state
from midwatch.store.statement import upsert
from midwatch.store.store import Store

MARKS = "midwatch:imported"
"""The namespace of skill state that holds them. What was imported and then deleted does not come back."""

_SET, _ADD = upsert(skill_state), upsert(skill_state, change=())
_OPEN = text(
    "INSERT INTO conversations (agent, id, audience, address, cards_only, created_at, updated_at)"
    " VALUES (:agent, :id, :audience, :address, :cards_only, :first, :last)"
    " ON CONFLICT (agent, id) DO UPDATE SET updated_at = conversations.updated_at"
)


class Imports:
    def __init__(self, store: Store) -> None:
        self._database, self._jobs, self._agent = store.database, store.jobs, store.agent

    async def marks(self) -> dict[str, float]:
        query = select(skill_state.c.key, skill_state.c.value).filter_by(agent=self._agent, namespace=MARKS)
        rows = await self._database.rows(query)
        return {key: float(value) for key, value in rows}

    async def mark(self, name: str) -> None:
        await self._database.write(lambda connection: connection.execute(_SET, self._row(MARKS, name, 0)))

    async def add_state(self, name: str, namespace: str, key: str, value: Any) -> None:
        """A value that is there already is newer, and stays."""
        rows = [self._row(namespace, key, value), self._row(MARKS, name, 0)]
        await self._database.write(lambda connection: connection.execute(_ADD, rows))

    async def add_turns(self, name: str, places: Sequence[Conversation], entries: Sequence[Entry]) -> bool:
        """Append finished turns to the first of `places` that has had nothing but imports. False if none has."""

        def work(connection: Connection) -> bool:
            for place in places:
                if self._claim(connection, place, entries):
                    self._append(connection, place, entries)
                    connection.execute(_SET, self._row(MARKS, name, entries[-1].at))
                    return True
            return False

        return await self._database.write(work)

    def _claim(self, connection: Connection, place: Conversation, entries: Sequence[Entry]) -> bool:
        """Locks its row, which keeps out a message that arrives just now."""
        connection.execute(_OPEN, {**asdict(place), "first": entries[0].at, "last": entries[-1].at})
        audience = select(conversations.c.audience).filter_by(agent=self._agent, id=place.id)
        used = select(inbox.c.id).filter_by(agent=self._agent, conversation=place.id).limit(1)
        return connection.scalar(audience) == place.audience and connection.scalar(used) is None

    def _append(self, connection: Connection, place: Conversation, entries: Sequence[Entry]) -> None:
        within = {"agent": self._agent, "conversation": place.id}
        last = select(events.c.seq, events.c.chain).filter_by(**within).order_by(events.c.seq.desc()).limit(1)
        tail = Tail(*connection.execute(last).first() or ())
        connection.execute(events.insert(), to_rows(place, tail, entries)[0])
        # These replies were delivered long ago: with no address no job posts them, and the outbox is emptied.
        Projection(connection, replace(place, address=None), self._jobs).apply(tail.seq + 1, entries)
        connection.execute(outbox.delete().filter_by(**within))
        this = conversations.update().filter_by(agent=self._agent, id=place.id)
        connection.execute(this.values(updated_at=entries[-1].at))

    def _row(self, namespace: str, key: str, value: Any) -> dict[str, str]:
        return {"agent": self._agent, "namespace": namespace, "key": key, "value": json.dumps(value)}
