"""The console's sign-in links and sessions, which all agents and replicas share. Only a digest of each is kept."""

from typing import Literal

import msgspec
from sqlalchemy import Connection, select

from midwatch.messages import Record
from midwatch.records import Principal
from midwatch.store.chain import to_json
from midwatch.store.database import Database
from midwatch.store.keys import digest
from midwatch.store.schema import links

Kind = Literal["link", "session"]


class Pass(Record, frozen=True):
    """Whom it lets in: the holder of a key, the operator of a terminal, or else the holder of the token."""

    key: str | None = None
    operator: Principal | None = None
    signature: str | None = None
    """Of the token, so that a new token ends it."""


class Passes:
    """They lie among the links to accounts, under a name that no agent can have. None holds a secret to seal."""

    def __init__(self, database: Database, kind: Kind) -> None:
        self._database, self._owner = database, f"console {kind}"

    async def add(self, secret: str, held: Pass, now: float, seconds: float) -> None:
        row = {"digest": digest(secret), "agent": self._owner, "expires_at": now + seconds, "sealed": to_json(held)}

        def work(connection: Connection) -> None:
            connection.execute(links.delete().where(links.c.expires_at <= now))
            connection.execute(links.insert().values(**row))

        await self._database.write(work)

    async def find(self, secret: str, now: float) -> Pass | None:
        query = select(links.c.sealed).filter_by(digest=digest(secret), agent=self._owner)
        found = await self._database.value(query.where(links.c.expires_at > now))
        return msgspec.json.decode(found, type=Pass) if found else None

    async def drop(self, secret: str) -> bool:
        """Of several who try at once, one gets True."""
        statement = links.delete().filter_by(digest=digest(secret), agent=self._owner)
        return bool(await self._database.change(statement))

    async def drop_all(self, now: float) -> int:
        statement = links.delete().filter_by(agent=self._owner).where(links.c.expires_at > now)
        return await self._database.change(statement)
