"""An admin issues and revokes keys of the loop. No key can make one that reaches further than itself."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from midwatch.api.mubit.reach import Reach
from midwatch.api.mubit.wire import stamp
from midwatch.errors import MidwatchError
from midwatch.records import new_id
from midwatch.store.keys import LOOP_ROLES, NAME, Entitlement, Key, Keys


class Wanted(Struct):
    name: Annotated[str, Meta(pattern=rf"^{NAME}\Z")]
    role: Literal["user", "admin"] = "user"
    entitlement: tuple[Entitlement, ...] = ()


async def create(reach: Reach, body: Wanted) -> object:
    keys, maker = _keys(reach), reach.caller.key
    for entitled in body.entitlement:
        for env in entitled.envs or ("",):
            reach.check(entitled.project, env)
    agent, rate = (maker.agent, maker.requests_per_minute) if maker else (None, None)
    name = reach.desk.config.redactor.text(body.name)
    key = Key(new_id(), name, body.role, reach.desk.clock(), agent, (), rate, body.entitlement)
    return {**_key(key), "api_key": await keys.issue(key)}


async def listing(reach: Reach) -> object:
    return {"keys": [_key(it) for it in await _keys(reach).live() if _is_under(it, reach)]}


async def delete(reach: Reach, id: str) -> object:
    keys = _keys(reach)
    if not ((key := await keys.get(id)) and _is_under(key, reach)):
        raise MidwatchError("KEY_UNKNOWN", f'No key of the loop has the id "{id[:80]}".', "List the keys.")
    await keys.revoke(id, reach.desk.clock())
    return {"deleted": True, "key_id": id}


def _keys(reach: Reach) -> Keys:
    reach.needs("admin", "manage keys")
    return Keys(reach.desk.store.database)


def _is_under(key: Key, reach: Reach) -> bool:
    within = all(reach.may(it.project, env) for it in key.entitlement for env in it.envs or ("",))
    return key.role in LOOP_ROLES and reach.caller.agent(None) in (None, key.agent) and within


def _key(it: Key) -> dict[str, Any]:
    made = stamp(it.created_at)
    return {"key_id": it.id, "name": it.name, "role": it.role, "entitlement": it.entitlement, "created_at": made}
