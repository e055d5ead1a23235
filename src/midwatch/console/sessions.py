"""Signing in, by a link that is good once or by a key. A session is a row, so it holds on every replica."""

import hashlib
import hmac
from dataclasses import dataclass
from urllib.parse import urlencode

from msgspec.structs import replace

from midwatch.accounts.linking import LINK_SECONDS
from midwatch.api.callers import Caller, Callers
from midwatch.config.ui import reachable
from midwatch.console import ROOT
from midwatch.console.roles import role_of
from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.store.keys import Keys, new_secret
from midwatch.store.passes import Pass, Passes


def base(desk: Desk, served_at: str) -> str:
    return desk.config.settings.ui.url or reachable(served_at)


async def link(desk: Desk, served_at: str, *, key: str | None = None, to: str = "") -> str:
    """Signs in the operator, or the holder of the key with that id, and leads to the path `to`."""
    if key is not None:
        if not (found := await Keys(desk.store.database).get(key)):
            raise MidwatchError("KEY_UNKNOWN", f'No key in force has the id "{key}".', "See `midwatch keys list`.")
        role_of(found)
    secret, held = new_secret("mwl_"), Pass(key) if key else Pass(operator=desk.operator)
    await Passes(desk.store.database, "link").add(secret, held, desk.clock(), LINK_SECONDS)
    return f"{base(desk, served_at)}{ROOT}/link/{secret}{'?' + urlencode({'to': to}) if to else ''}"


async def end_all(desk: Desk) -> int:
    """Also the links that are still unused. Returns how many sessions there were."""
    await Passes(desk.store.database, "link").drop_all(desk.clock())
    return await Passes(desk.store.database, "session").drop_all(desk.clock())


def csrf_token(session: str) -> str:
    return hashlib.sha256(f"csrf {session}".encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Sessions:
    desk: Desk
    callers: Callers

    @property
    def cookie(self) -> str:
        """A browser shares cookies between ports, so two projects on one machine need two names."""
        config = self.desk.config
        place = "" if config.settings.store.url else str(config.data_folder)
        return f"midwatch-console-{hashlib.sha256(place.encode(errors='replace')).hexdigest()[:8]}"

    @property
    def seconds(self) -> int:
        return int(self.desk.config.settings.ui.session_hours * 3600)

    async def by_link(self, secret: str) -> str:
        links = Passes(self.desk.store.database, "link")
        held = await links.find(secret, self.desk.clock())
        if not (held and await links.drop(secret) and await self._caller(held, secret)):
            cause = "This link has been used, or has expired."
            raise MidwatchError("UNAUTHORIZED", cause, "`midwatch ui link` prints another.")
        return await self._begin(new_secret("mws_"), held)

    async def by_key(self, secret: str) -> str:
        if not (caller := await self.callers.holder(secret.strip().encode(errors="replace"))):
            fix = "`midwatch keys create NAME --role approver` makes one."
            raise MidwatchError("UNAUTHORIZED", "That key is unknown or revoked.", fix)
        role_of(caller.key)
        session = new_secret("mws_")
        held = Pass(caller.key.id) if caller.key else Pass(signature=self.callers.signature(session))
        return await self._begin(session, held)

    async def holder(self, session: str) -> Caller | None:
        held = await self._rows.find(session, self.desk.clock()) if session else None
        return await self._caller(held, session) if held else None

    async def end(self, session: str) -> None:
        await self._rows.drop(session)

    @property
    def _rows(self) -> Passes:
        return Passes(self.desk.store.database, "session")

    async def _begin(self, session: str, held: Pass) -> str:
        await self._rows.add(session, held, self.desk.clock(), self.seconds)
        return session

    async def _caller(self, held: Pass, session: str) -> Caller | None:
        operator = self.callers.operator
        if held.key:
            return await self.callers.with_key(held.key)
        if held.operator:
            return Caller(replace(held.operator, approver=True), operator.requests_per_minute)
        return operator if hmac.compare_digest(held.signature or "", self.callers.signature(session)) else None
