"""What is refused whoever would approve it."""

import json

from midwatch.records import Call, Prepared, Verdict, when
from midwatch.secrets import MARK
from midwatch.store import Store
from midwatch.tools import Context

UNASKED = {"check": "a check", "evidence": "a call for evidence"}
"""The origins of calls that nobody waits to be asked about."""


def sign_of_life(call_id: str) -> str:
    """Held by whoever started a write. One that is on record as running without it was cut off."""
    return f"\0write {call_id}"


async def refusal(ctx: Context, prepared: Prepared, verdict: Verdict) -> Verdict | None:
    call = ctx.call
    if why := _misplaced(ctx, prepared):
        return Verdict("deny", why)
    if prepared.effect != "read" and MARK in json.dumps(call.input):
        why = f"its input holds {MARK} where a secret was, and would write that mark in the secret's place"
        return Verdict("deny", why)
    if prepared.effect == "write" and (why := await _paused(ctx.store) or await _cut_off(ctx.store, prepared)):
        return Verdict("deny", why)
    if call.origin in UNASKED and verdict.level != "auto":
        return cannot_ask(call, verdict.reason)
    return None


def cannot_ask(call: Call, why: str) -> Verdict:
    return Verdict("deny", f"{UNASKED[call.origin]} must run unasked, and {why}")


def _misplaced(ctx: Context, prepared: Prepared) -> str | None:
    call = ctx.call
    if (call.serves or call.origin in UNASKED) and prepared.effect != "read":
        return f"{UNASKED.get(call.origin, 'a dependency')} must be read-only"
    if ctx.plan.personal and not ctx.conversation.is_private_to(call.asker):
        return f"it uses the credentials of {call.asker}, which only a private conversation may; ask in one"
    return None


async def _paused(store: Store) -> str | None:
    if pause := await store.pauses.in_force():
        why = f" ({pause.reason})" if pause.reason else ""
        return f"{pause.by} paused all writes at {when(pause.at)}{why}; `midwatch resume` ends that"
    return None


async def _cut_off(store: Store, prepared: Prepared) -> str | None:
    for other in await store.ledger.unsettled_calls(prepared.action):
        if other.status == "uncertain" or await _is_orphan(store, other.id, prepared.action):
            return (
                f"the same call was cut off at {when(other.at)} and may have run; check, then run "
                f"`midwatch calls resolve {other.id}` with --ran or --did-not-run"
            )
    return None


async def _is_orphan(store: Store, id: str, action: str) -> bool:
    if await store.holds.is_held(sign_of_life(id)):
        return False
    return any(call.id == id for call in await store.ledger.unsettled_calls(action))  # or it just ended
