"""Counts over all of an agent's conversations and decisions."""

import math
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from midwatch.messages import Record
from midwatch.store.schema import calls, conversations, turns, waits
from midwatch.store.store import Store

RECENT_DECISIONS = 500


class Decided(Record, frozen=True):
    tool: str
    input: dict[str, Any]
    approved: bool


class Totals:
    def __init__(self, store: Store) -> None:
        self._database, self._agent = store.database, store.agent
        self._counted = -math.inf, 0, 0
        """A time, and up to then how many turns there were and how many had a question."""

    async def audiences(self) -> dict[str, int]:
        """How many conversations each has."""
        query = select(conversations.c.audience, func.count()).filter_by(agent=self._agent)
        query = query.group_by(conversations.c.audience)
        return await self._database.read(lambda connection: dict(iter(connection.execute(query))))

    async def questions(self) -> int:
        """It reads only the turns that are new since the last call, unless older ones have come or gone."""
        until, every, asked = self._counted
        own = select(func.count()).where(turns.c.agent == self._agent)
        if every != await self._database.value(own.where(turns.c.at <= until)):
            until, every, asked = -math.inf, 0, 0
        news = own.add_columns(func.count().filter(turns.c.question != ""), func.max(turns.c.at))
        [(new, new_asked, last)] = await self._database.rows(news.where(turns.c.at > until))
        self._counted = last if new else until, every + new, asked + new_asked
        return self._counted[2]

    async def decisions(self, approved: bool) -> int:
        query = select(func.count()).where(waits.c.agent == self._agent, waits.c.decision == _word(approved))
        return int(await self._database.value(query) or 0)

    async def recent_decisions(self) -> list[Decided]:
        """The last `RECENT_DECISIONS` approvals, and as many denials."""
        query = select(calls.c.tool, calls.c.input).join(waits, waits.c.id == calls.c.id)
        query = query.where(waits.c.agent == self._agent).order_by(waits.c.decided_at.desc())

        def work(connection: Connection) -> list[Decided]:
            return [
                Decided(tool, msgspec.json.decode(input), approved)
                for approved in (True, False)
                for tool, input in connection.execute(
                    query.where(waits.c.decision == _word(approved)).limit(RECENT_DECISIONS)
                )
            ]

        return await self._database.read(work)


def _word(approved: bool) -> str:
    return "approved" if approved else "denied"
