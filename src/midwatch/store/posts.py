"""What has been sent to a chat, so that a delivery that is repeated sends only the rest."""

import time
from collections.abc import Iterable

from sqlalchemy import Connection, select

from midwatch.store import answers
from midwatch.store.database import Database
from midwatch.store.ledger import WaitRow
from midwatch.store.schema import conversations, posts, waits


class Posts:
    def __init__(self, database: Database, agent: str) -> None:
        self._database, self._agent = database, agent

    async def of(self, conversation: str) -> dict[str, str]:
        """The platform's reference to each post, by our key for it."""
        query = select(posts.c.key, posts.c.ref).filter_by(agent=self._agent, conversation=conversation)
        return await self._database.read(lambda connection: dict(connection.execute(query).all()))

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
            self._forget(connection, conversation, [key, instead_of or key])
            row = {"agent": self._agent, "conversation": conversation, "key": key, "ref": ref, "at": time.time()}
            connection.execute(posts.insert(), row)

        await self._database.write(work, lane=conversation)

    async def forget(self, conversation: str, keys: list[str]) -> None:
        await self._database.write(lambda it: self._forget(it, conversation, keys), lane=conversation)

    async def move(self, conversation: str, address: str) -> None:
        """Its first post has begun a thread, where the rest belongs."""
        statement = conversations.update().filter_by(agent=self._agent, id=conversation).values(address=address)
        await self._database.change(statement)

    async def stale_cards(self, conversation: str) -> list[str]:
        """Those that no longer show what is stored."""
        query = select(waits.c.card).filter_by(agent=self._agent, conversation=conversation).distinct()
        query = query.where(waits.c.card.is_not(None), waits.c.drawn != waits.c.version)
        return await self._database.values(query)

    async def drawn(self, rows: Iterable[WaitRow], card: str) -> None:
        """`card` shows these waits as they were read."""
        statements = [
            waits.update().filter_by(id=row.wait.id, kind=row.wait.kind).values(card=card, drawn=row.version)
            for row in rows
        ]
        await self._database.write(lambda connection: [connection.execute(each) for each in statements])

    def _forget(self, connection: Connection, conversation: str, keys: list[str]) -> None:
        statement = posts.delete().filter_by(agent=self._agent, conversation=conversation)
        connection.execute(statement.where(posts.c.key.in_(keys)))
