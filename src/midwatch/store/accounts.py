"""People's accounts at a backend, and the links that lead to them. Both are sealed; a link's nonce is not kept."""

import asyncio
import logging
from typing import Any, TypeVar

import msgspec
from sqlalchemy import Connection, select

from midwatch.errors import PermanentError
from midwatch.messages import Record
from midwatch.records import Principal
from midwatch.store import keys
from midwatch.store.schema import accounts, links
from midwatch.store.store import Store

logger = logging.getLogger(__name__)

T = TypeVar("T")


class Tokens(Record, frozen=True):
    access: str
    refresh: str | None = None
    expires_at: float | None = None

    def __repr__(self) -> str:
        return "Tokens(...)"


class Account(Record, frozen=True):
    person: str
    """The `identity` of whom it serves."""
    id: str
    """Lasts until it is unlinked, or linked to another user."""
    tokens: Tokens
    linked_at: float
    issuer: str | None = None
    """The backend that its tokens came from. None if the host program supplied them."""
    user: str | None = None
    """The backend's id for it."""
    label: str | None = None


class Link(Record, frozen=True):
    asker: Principal | None
    """None for a visitor, who is whoever signs in."""
    expires_at: float


class AccountRows:
    def __init__(self, store: Store) -> None:
        self._database, self._vault, self._agent = store.database, store.vault, store.agent

    async def get(self, person: str) -> Account | None:
        query = select(accounts.c.sealed).filter_by(agent=self._agent, person=person)
        sealed = await self._database.value(query)
        return await self._open(sealed, person, Account) if sealed else None

    async def all(self) -> list[Account]:
        query = select(accounts.c.person, accounts.c.sealed).filter_by(agent=self._agent).order_by(accounts.c.at)
        rows = await self._database.rows(query)
        found = await asyncio.to_thread(lambda: [self._unseal(sealed, person, Account) for person, sealed in rows])
        return [account for account in found if account]

    async def put(self, account: Account) -> None:
        key = {"agent": self._agent, "person": account.person}
        sealed = await self._seal(account, account.person)

        def work(connection: Connection) -> None:
            connection.execute(accounts.delete().filter_by(**key))
            connection.execute(accounts.insert().values(**key, at=account.linked_at, sealed=sealed))

        await self._database.write(work)

    async def drop(self, person: str) -> bool:
        statement = accounts.delete().filter_by(agent=self._agent, person=person)
        return bool(await self._database.change(statement))

    async def add_link(self, nonce: str, link: Link, now: float) -> None:
        digest = keys.digest(nonce)
        row = {"digest": digest, "expires_at": link.expires_at, "sealed": await self._seal(link, digest.hex())}

        def work(connection: Connection) -> None:
            connection.execute(links.delete().where(links.c.expires_at <= now))
            connection.execute(links.insert().values(**row, agent=self._agent))

        await self._database.write(work)

    async def link(self, nonce: str) -> Link | None:
        digest = keys.digest(nonce)
        query = select(links.c.sealed).filter_by(agent=self._agent, digest=digest)
        sealed = await self._database.value(query)
        return await self._open(sealed, digest.hex(), Link) if sealed else None

    async def drop_links(self, person: str) -> None:
        query = select(links.c.digest, links.c.sealed).filter_by(agent=self._agent)
        rows = await self._database.rows(query)
        found = await asyncio.to_thread(lambda: {key: self._unseal(it, key.hex(), Link) for key, it in rows})
        theirs = [key for key, link in found.items() if link and link.asker and link.asker.identity == person]
        statement = links.delete().where(links.c.digest.in_(theirs))
        await self._database.change(statement)

    async def _seal(self, value: Any, key: str) -> str:
        return await asyncio.to_thread(self._vault.seal, value, f"{self._agent}\0{key}")

    async def _open(self, sealed: str, key: str, kind: type[T]) -> T | None:
        return await asyncio.to_thread(self._unseal, sealed, key, kind)

    def _unseal(self, sealed: str, key: str, kind: type[T]) -> T | None:
        try:
            return msgspec.convert(self._vault.unseal(sealed, f"{self._agent}\0{key}"), kind)
        except PermanentError as error:
            if error.code != "SECRET_KEY_CHANGED":
                raise
            logger.warning("An account must be linked again. %s", error)
            return None
