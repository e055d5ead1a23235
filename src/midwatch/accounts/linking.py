"""How an account comes and goes: by a link that is good once, or by a token that the host program supplies."""

import asyncio
import logging
import secrets
from typing import Literal

from msgspec.structs import replace

from midwatch.accounts.backend import SignIn
from midwatch.accounts.credentials import checked
from midwatch.accounts.keeper import Accounts, hold_of
from midwatch.accounts.seals import VISITOR, Seals
from midwatch.config.auth import is_local
from midwatch.config.ui import reachable, url_of
from midwatch.errors import MidwatchError, PermanentError
from midwatch.messages import Record
from midwatch.records import Principal, new_id
from midwatch.store.accounts import Account, Link, Tokens
from midwatch.store.keys import new_secret

logger = logging.getLogger(__name__)

LINK_SECONDS = 15 * 60
_PREFIX = "mwl_"
TERMS = "The link works once, for 15 minutes, and is for you alone."

Ending = Literal["unlinked", "not_linked", "logout_failed"]
ENDINGS: dict[Ending, str] = {
    "unlinked": "The account is unlinked.",
    "not_linked": "No account was linked.",
    "logout_failed": "The account is unlinked here, but its backend did not confirm the logout. Sign out there.",
}


class Linked(Record, frozen=True, omit_defaults=False):
    """An account, without its tokens. `source` is the backend, or null for a token that was supplied."""

    person: str
    account: str | None
    user: str | None
    source: str | None
    linked_at: float

    @classmethod
    def of(cls, account: Account) -> "Linked":
        return cls(account.person, account.label, account.user, account.issuer, account.linked_at)


class Linking:
    def __init__(self, accounts: Accounts) -> None:
        self.accounts, self.seals = accounts, Seals(accounts.config, accounts.clock)
        self._rows, self._holds, self._clock = accounts.rows, accounts.store.holds, accounts.clock
        ui = accounts.config.settings.ui
        self._served_at = url_of(ui.host, ui.port)

    @property
    def base_url(self) -> str:
        return self.accounts.settings.link_base_url or reachable(self._served_at)

    def serve_at(self, url: str, has_chats: bool) -> None:
        """Reads the key, so call it in a thread."""
        self._served_at, settings = url, self.accounts.settings
        if self.accounts.backend:
            self.visitors_link()
            if not settings.link_base_url and (has_chats or not is_local(url)):
                fix = "Set auth.link_base_url to the https:// address at which people reach it."
                logger.warning("Account links lead to %s. %s", self.base_url, fix)

    async def link(self, asker: Principal) -> str:
        """Whoever opens this URL decides which account `asker` acts as, so show it to nobody else."""
        if not self.accounts.backend:
            fix = "Set auth.mode to per-user, and add auth.login or auth.oauth."
            raise PermanentError("AUTH_NO_LOGIN", "This agent has nowhere for people to sign in.", fix)
        nonce, now = new_secret(_PREFIX), self._clock()
        await self._rows.add_link(nonce, Link(asker, now + LINK_SECONDS), now)
        return f"{self.base_url}/link/{nonce}"

    def visitors_link(self) -> str:
        """Stores nothing, since anyone may ask for one."""
        return f"{self.base_url}/link/{self.seals.seal(VISITOR, secrets.token_hex(16), LINK_SECONDS)}"

    async def find(self, nonce: str) -> Link | None:
        """Uses nothing up. A person's link has a row until it is used, and a visitor's from then on."""
        if not self.accounts.backend:
            return None
        if id := self.accounts.settings.has_browsers and self.seals.open(VISITOR, nonce):
            return None if await self._rows.link(id) else Link(None, self._clock() + LINK_SECONDS)
        link = await self._rows.link(nonce) if nonce.startswith(_PREFIX) else None
        return link if link and link.asker and self._clock() < link.expires_at else None

    async def complete(self, nonce: str, person: str, signed: SignIn) -> Account | None:
        """Use the link up, and every other of that person's. None if somebody was quicker."""
        assert self.accounts.backend
        issuer, visitor = self.accounts.backend.issuer, self.seals.open(VISITOR, nonce)
        async with self._holds.take(f"link\0{visitor or person}"):
            if not (link := await self.find(nonce)):
                await self._discard(Account(person, "", signed.tokens, 0, issuer))
                return None
            await (self._rows.add_link(visitor, link, self._clock()) if visitor else self._rows.drop_links(person))
            return await self._replace(
                Account(person, new_id(), signed.tokens, self._clock(), issuer, signed.user, signed.label)
            )

    async def supply(self, person: str, token: str, seconds: float | None = None) -> None:
        """A bad token ends the one before it, which the host meant to be rid of."""
        expires_at = None if seconds is None else self._clock() + seconds
        try:
            tokens = Tokens(checked(token, "What was supplied"), None, expires_at)
        except MidwatchError:
            await self.unlink(person)
            raise
        await asyncio.to_thread(self.accounts.config.redactor.learn, tokens.access)
        await self._replace(Account(person, new_id(), tokens, self._clock()))

    async def unlink(self, person: str) -> Ending:
        """Also ends that person's open links and cookies."""
        async with self._holds.take(hold_of(person)):
            account = await self._rows.get(person)
            was_linked = await self._rows.drop(person)
        await self._rows.drop_links(person)
        if account and not await self._log_out(account):
            return "logout_failed"
        return "unlinked" if was_linked else "not_linked"

    async def all(self) -> list[Linked]:
        return [Linked.of(account) for account in await self._rows.all()]

    async def _replace(self, new: Account) -> Account:
        async with self._holds.take(hold_of(new.person)):
            old = await self._rows.get(new.person)
            same = old and (old.user == new.user if new.user else old.tokens.access == new.tokens.access)
            if old and same and old.issuer == new.issuer:
                new = replace(new, id=old.id)  # so that approvals, and the cookies of other browsers, still hold
            await self._rows.put(new)
        if old:
            await self._discard(old)
        return new

    async def _discard(self, account: Account) -> None:
        """Not with OAuth, whose servers may revoke all that a user granted, and so the tokens that are kept."""
        if self.accounts.settings.login:
            await self._log_out(account)

    async def _log_out(self, account: Account) -> bool:
        backend = self.accounts.backend
        if not (backend and backend.issuer == account.issuer):
            return not account.issuer
        try:
            await backend.logout(account.tokens)
        except MidwatchError as error:
            logger.warning("%s was not logged out at the backend. %s", account.person, error)
            return False
        return True
