"""The keys of the HTTP API, which all agents share. Only a digest of each is kept."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from typing import Literal

import msgspec
from sqlalchemy import bindparam, select

from midwatch.config.ui import Ui
from midwatch.errors import MidwatchError
from midwatch.messages import Record
from midwatch.store.chain import to_json
from midwatch.store.database import Database
from midwatch.store.schema import keys
from midwatch.store.statement import Statement

PREFIX = "mwk_"
NAME = r"\w[\w .@-]{0,59}"
TOKEN_ID = "operator"
"""The id of the principal behind the operator's token, which has no row here."""

Role = Literal["chat", "widget", "approver", "alerts", "metrics", "user", "admin"]
LOOP_ROLES = ("user", "admin")
"""For other agents, which learn through the routes under /v2."""

_LIVE = select(keys.c.payload).where(keys.c.revoked_at.is_(None))
_FIND = Statement(_LIVE.where(keys.c.digest == bindparam("digest")))


class Entitlement(Record, frozen=True):
    project: str
    envs: tuple[str, ...] = ()
    """None means all."""

    def __str__(self) -> str:
        return f"{self.project}/{','.join(self.envs) or '*'}"

    def covers(self, project: str, env: str) -> bool:
        return project == self.project and (not self.envs or env in self.envs)


class Key(Record, frozen=True, omit_defaults=False):
    id: str
    name: str
    role: Role
    created_at: float
    agent: str | None = None
    """The only one that it may use."""
    channels: tuple[str, ...] = ()
    """Where it may have answers posted."""
    requests_per_minute: int | None = None
    entitlement: tuple[Entitlement, ...] = ()
    """Where in the loop it may work."""

    def rate(self, ui: Ui) -> int:
        """A storm is many webhooks, and Alertmanager does not retry after a 429."""
        usual = ui.operator_requests_per_minute if self.role == "alerts" else ui.requests_per_minute
        return self.requests_per_minute or usual


_keys = msgspec.json.Decoder(Key)


def check_entitlement(entitlements: Sequence[Entitlement]) -> None:
    names = [name for entitled in entitlements for name in (entitled.project, *entitled.envs)]
    if len(entitlements) > 64 or any(len(entitled.envs) > 32 for entitled in entitlements):
        cause, fix = "The entitlement is too large.", "Name up to 64 projects, with up to 32 envs each."
    elif len({entitled.project for entitled in entitlements}) < len(entitlements):
        cause, fix = "The entitlement names a project twice.", "Name it once, as in shop/dev,prod."
    elif not all(re.fullmatch(r"[^\s/,*]{1,128}", name) and name.isprintable() for name in names):
        cause, fix = "The entitlement has a bad name.", "Use up to 128 characters, with no space and none of /,*"
    else:
        return
    raise MidwatchError("KEY_BAD_ENTITLEMENT", cause, fix)


def new_secret(prefix: str) -> str:
    """Of a shape that the redactor knows."""
    return prefix + secrets.token_hex(24)


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def issue(self, key: Key) -> str:
        """Its secret, which cannot be had again."""
        check_entitlement(key.entitlement)
        secret = new_secret(PREFIX)
        statement = keys.insert().values(id=key.id, digest=digest(secret), payload=to_json(key))
        await self._database.change(statement)
        return secret

    async def find(self, secret: str) -> Key | None:
        """Never from a cache: another process may just have revoked it."""
        if not secret.startswith(PREFIX):
            return None
        wanted = {"digest": digest(secret)}
        rows = await self._database.read(lambda connection: _FIND.run(connection, wanted).fetchall())
        return _keys.decode(rows[0][0]) if rows else None

    async def get(self, id: str) -> Key | None:
        """None once it is revoked."""
        payload = await self._database.value(_LIVE.filter_by(id=id))
        return _keys.decode(payload) if payload else None

    async def live(self) -> list[Key]:
        """The oldest first."""
        payloads = await self._database.values(_LIVE)
        return sorted(map(_keys.decode, payloads), key=lambda key: key.created_at)

    async def revoke(self, id: str, now: float) -> None:
        statement = keys.update().filter_by(id=id, revoked_at=None).values(revoked_at=now)
        if not await self._database.change(statement):
            raise MidwatchError("KEY_UNKNOWN", f'No key in force has the id "{id}".', "See `midwatch keys list`.")


def digest(secret: str) -> bytes:
    """A slow hash would add nothing: the secret is 192 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
