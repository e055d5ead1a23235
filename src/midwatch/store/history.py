"""Past conversations and what they cost. Given an audience, only that audience's are found."""

from typing import Any

from sqlalchemy import ColumnElement, func, select

from midwatch.messages import Record, Usage
from midwatch.plumbing.times import DAY
from midwatch.store.database import Database
from midwatch.store.schema import OWN_TURNS, conversations, turns, usage


class Summary(Record, frozen=True):
    id: str
    audience: str
    updated_at: float
    turns: int
    cost: float
    last_question: str


class TurnRow(Record, frozen=True):
    conversation: str
    at: float
    asker: str
    question: str
    answer: str
    status: str
    cost: float


class History:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    async def conversations(self, limit: int, audience: str | None = None) -> list[Summary]:
        """The newest first."""
        last = (
            select(turns.c.question).where(OWN_TURNS, turns.c.question != "").order_by(turns.c.seq.desc()).limit(1)
        )
        query = (
            select(
                conversations.c.id,
                conversations.c.audience,
                conversations.c.updated_at,
                select(func.count()).where(OWN_TURNS, turns.c.question != "").scalar_subquery(),
                select(func.coalesce(func.sum(turns.c.cost), 0.0)).where(OWN_TURNS).scalar_subquery(),
                func.coalesce(last.scalar_subquery(), ""),
            )
            .where(self._visible(audience))
            .order_by(conversations.c.updated_at.desc())
            .limit(limit)
        )
        return [Summary(*row) for row in await self._database.rows(query)]

    async def ids(self) -> list[str]:
        """Of all conversations, the oldest first."""
        query = select(conversations.c.id).where(self._visible(None))
        query = query.order_by(conversations.c.created_at, conversations.c.id)
        return await self._database.values(query)

    async def turns(self, conversation: str, audience: str | None = None) -> list[TurnRow]:
        """The oldest first."""
        return await self._turns(turns.c.conversation == conversation, audience, [turns.c.seq])

    async def search(self, words: str, limit: int, audience: str | None = None) -> list[TurnRow]:
        """Turns whose question or answer holds `words`, the newest first."""
        found = turns.c.question.icontains(words, autoescape=True) | turns.c.answer.icontains(
            words, autoescape=True
        )
        return await self._turns(found, audience, [turns.c.at.desc(), turns.c.seq.desc()], limit)

    async def usage_on_day(self, at: float) -> Usage:
        query = select(*(usage.c[name] for name in Usage.__struct_fields__))
        query = query.where(usage.c.agent == self._agent, usage.c.day == int(at // DAY))
        rows = await self._database.rows(query)
        return sum((Usage(*row) for row in rows), Usage())

    def _visible(self, audience: str | None) -> ColumnElement[bool]:
        mine = conversations.c.agent == self._agent
        return mine if audience is None else mine & (conversations.c.audience == audience)

    async def _turns(
        self, where: ColumnElement[bool], audience: str | None, order: list[Any], limit: int | None = None
    ) -> list[TurnRow]:
        query = (
            select(*(turns.c[name] for name in TurnRow.__struct_fields__))
            .join(conversations, OWN_TURNS)
            .where(self._visible(audience), where)
            .order_by(*order)
            .limit(limit)
        )
        return [TurnRow(*row) for row in await self._database.rows(query)]
