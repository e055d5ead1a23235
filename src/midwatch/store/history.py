"""Past conversations and what they cost. Given an audience, only that audience's are found."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, func, or_, select

from midwatch.messages import Record, Usage
from midwatch.plumbing.times import DAY
from midwatch.store.database import Database
from midwatch.store.schema import OWN_TURNS, conversations, turns, usage

_NEWEST_FIRST = [turns.c.at.desc(), turns.c.seq.desc()]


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
        return await self._turns(self._holding(words), audience, _NEWEST_FIRST, limit)

    async def search_among(
        self, words: str, limit: int, places: Collection[tuple[str, int]], since: float
    ) -> list[TurnRow]:
        """`search`, where no turn before `since` can hold them but those at `places`."""
        found = await self._turns(self._holding(words) & (turns.c.at >= since), None, _NEWEST_FIRST, limit)
        if places and len(found) < limit:
            ids, seqs = (set(each) for each in zip(*places, strict=True))
            # As sums, or SQLite would look up each conversation with each place, or go by the index of times.
            among = turns.c.conversation.in_(ids) & (turns.c.seq + 0).in_(seqs) & (turns.c.at + 0 < since)
            order = [(turns.c.at + 0).desc(), turns.c.seq.desc()]
            found += await self._turns(among & self._holding(words), None, order, limit - len(found))
        return found

    async def usage_on_day(self, at: float) -> Usage:
        query = select(*(usage.c[name] for name in Usage.__struct_fields__))
        query = query.where(usage.c.agent == self._agent, usage.c.day == int(at // DAY))
        rows = await self._database.rows(query)
        return sum((Usage(*row) for row in rows), Usage())

    def _holding(self, words: str) -> ColumnElement[bool]:
        """SQLite's LIKE ignores case as far as its lower() does, in half the time."""
        holds = ColumnElement.contains if self._database.engine.name == "sqlite" else ColumnElement.icontains
        return or_(*(holds(it, words, autoescape=True) for it in (turns.c.question, turns.c.answer)))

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
