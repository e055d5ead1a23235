"""The policy, promotion between envs, and the kill switch."""

from collections.abc import Awaitable
from importlib.metadata import version
from typing import Any

from msgspec import Struct

from midwatch.api.mubit.reach import Reach
from midwatch.api.mubit.wire import Id, Name, Place, stamp
from midwatch.api.shapes import answer
from midwatch.errors import MidwatchError
from midwatch.experience import Kill, Partition

_VERSION = version("midwatch")


class Patch(Struct):
    set: dict[str, Any] = {}
    unset: list[str] = []
    reason: str = ""


class Put(Struct):
    overrides: dict[str, Any]
    reason: str = ""


class Promotion(Struct):
    from_env: Id
    to_env: Id
    project: Name = ""
    policy: bool = True
    lessons: bool = True
    dry_run: bool = False


class Switch(Struct):
    on: bool
    reason: str = ""


async def capabilities(reach: Reach) -> object:
    """The flags are those of the key's usual project and env."""
    usual = next((Partition(it.project, (*it.envs, "dev")[0]) for it in reach.entitlements), Partition())
    policy = await reach.loop.policy.get(usual)
    return {
        "loop_v1": True,
        "run_outcome_fanout": policy["attribute.run_outcome_fanout"],
        "gate_notes": policy["gate.notes_gated"],
        "overlay_gate": policy["gate.min_actors"] > 1,
        "kill": not reach.loop.enabled or (await reach.loop.killed()).on,
        "server_version": f"midwatch-{_VERSION}",
        "policy_version": policy.version,
    }


async def get(reach: Reach, query: Place) -> object:
    place = reach.place(query.project, query.env)
    policy = await reach.loop.policy.get(place)
    return {
        **policy.document(),
        "effective": policy.document(),
        "overrides": await reach.loop.policy.overrides(place.project, place.env),
        "without_effect": policy.idle,
        "policy_version": policy.version,
        "project": place.project,
        "env": place.env,
    }


async def patch(reach: Reach, query: Place, body: Patch) -> object:
    where = _editable(reach, query)
    return await _edited(reach, query, reach.loop.policy.patch(*where, body.set, body.unset, body.reason))


async def put(reach: Reach, query: Place, body: Put) -> object:
    where = _editable(reach, query)
    return await _edited(reach, query, reach.loop.policy.replace(*where, body.overrides, body.reason))


async def reset(reach: Reach, query: Place) -> object:
    return await put(reach, query, Put({}))


async def promote(reach: Reach, body: Promotion) -> object:
    reach.needs("manager", "promote")
    project = reach.place(body.project, body.from_env).project
    reach.check(project, body.to_env)
    envs = body.from_env, body.to_env
    done = await reach.loop.promote(project, *envs, reach.actor, body.policy, body.lessons, body.dry_run)
    return {
        "project": project,
        "from_env": body.from_env,
        "to_env": body.to_env,
        "dry_run": body.dry_run,
        "policy_copied": len(done.overrides),
        "lessons_copied": len(done.lessons),
        "lessons_skipped": done.skipped,
    }


async def killed(reach: Reach) -> object:
    return _switch(await reach.loop.killed())


async def kill(reach: Reach, body: Switch) -> object:
    reach.needs("admin", "set the kill switch")
    if (bound := reach.caller.agent(None)) and set(reach.desk.config.agent_names) != {bound}:
        raise MidwatchError("FORBIDDEN", "The switch is every agent's.", "Use a key that was made without --agent.")
    return _switch(await reach.loop.kill(body.on, reach.actor, body.reason))


def _editable(reach: Reach, query: Place) -> tuple[str, str, str]:
    reach.needs("manager", "change the policy")
    place = reach.place(query.project, query.env)
    return place.project, place.env, reach.actor


async def _edited(reach: Reach, query: Place, change: Awaitable[object]) -> object:
    from midwatch.learning.policy import KEYS

    try:
        await change
    except MidwatchError as error:
        if not error.code.startswith("POLICY_"):
            raise
        said = reach.desk.config.redactor.text(str(error))
        return answer({"error": said, "code": error.code, "valid_keys": sorted(KEYS)}, 400)
    return await get(reach, query)


def _switch(it: Kill) -> dict[str, Any]:
    source = "builtin" if it.at is None else "stored"
    return {"on": it.on, "source": source, "reason": it.reason, "ts": stamp(it.at), "actor": it.actor}
