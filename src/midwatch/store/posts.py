"""What has been sent to a chat, so that a delivery that is repeated sends only the rest."""

import time
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, bindparam, select

from midwatch.store import answers
from midwatch.store.database import Database
from midwatch.store.ledger import WaitRow
from midwatch.store.schema import conversations, posts, waits
from midwatch.store.statement import Statement, upsert

_WITHIN: dict[str, Any] = {"agent": bindparam("agent"), "conversation": bindparam("conversation")}
_REFS = Statement(select(posts.c.key, posts.c.ref).filter_by(**_WITHIN))
_ADD = Statement(upsert(posts))
_FORGET = Statement(posts.delete().filter_by(**_WITHIN, key=bindparam("key")))
_STALE = Statement(
    select(waits.c.card)
    .filter_by(**_WITHIN)
    .where(waits.c.card.is_not(None), waits.c.drawn != waits.c.version)
    .distinct()
)
_DRAWN = Statement(
    waits.update()
    .filter_by(id=bindparam("wait"), kind=bindparam("of_kind"))
    .values(card=bindparam("on_card"), drawn=bindparam("as_of"))
)


class Posts:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    async def of(self, conversation: str) -> dict[str, str]:
        """The platform's reference to each post, by our key for it."""
        return await self._database.read(lambda it: dict(_REFS.run(it, self._in(conversation)).fetchall()))

    async def age(self, conversation: str, key: str) -> float:
        """In seconds."""
        query = select(posts.c.at).filter_by(agent=self._agent, conversation=conversation, key=key)
        return time.time() - await self._database.read(lambda connection: connection.scalar(query) or 0.0)

    async def add(
        self, conversation: str, key: str, ref: str, instead_of: str | None = None, answer: int | None = None
    ) -> None:
        """`answer` is the place in the journal of the reply that it shows."""

        def work(connection: Connection) -> None:
            if answer:
                answers.record(connection, self._agent, conversation, ref, answer)
            if instead_of:
                _FORGET.run(connection, self._in(conversation, key=instead_of))
            _ADD.run(connection, self._in(conversation, key=key, ref=ref, at=time.time()))

        await self._database.write(work, lane=conversation)

    async def forget(self, conversation: str, keys: list[str]) -> None:
        if rows := [self._in(conversation, key=key) for key in keys]:
            await self._database.write(lambda it: _FORGET.run_each(it, rows), lane=conversation)

    async def move(self, conversation: str, address: str) -> None:
        """Its first post has begun a thread, where the rest belongs."""
        statement = conversations.update().filter_by(agent=self._agent, id=conversation).values(address=address)
        await self._database.change(statement)

    async def stale_cards(self, conversation: str) -> list[str]:
        """Those that no longer show what is stored."""
        return await self._database.read(lambda it: [card for (card,) in _STALE.run(it, self._in(conversation))])

    async def drawn(self, rows: Iterable[WaitRow], card: str) -> None:
        """`card` shows these waits as they were read."""
        each = [{"wait": it.wait.id, "of_kind": it.wait.kind, "on_card": card, "as_of": it.version} for it in rows]
        await self._database.write(lambda it: _DRAWN.run_each(it, each))

    def _in(self, conversation: str, **more: Any) -> dict[str, Any]:
        return {"agent": self._agent, "conversation": conversation, **more}
