"""A key of the HTTP API as an operator asks for it."""

import re
from collections.abc import Sequence

from midwatch.errors import MidwatchError
from midwatch.records import new_id
from midwatch.store.keys import LOOP_ROLES, NAME, Entitlement, Key, Role

MOST_RATE = 10**9
PURPOSES: dict[Role, str] = {
    "chat": "Asks, in conversations of its own",
    "approver": "Reads every conversation, and decides",
    "widget": "Lets the visitors of a web page chat",
    "alerts": "Only sends alerts",
    "metrics": "Only reads /metrics",
    "user": "Another agent that learns here",
    "admin": "Manages what other agents learn",
}


def draft_key(
    name: str | None,
    role: Role,
    now: float,
    agent: str | None,
    channels: Sequence[str],
    rate: int | None,
    entitled: Sequence[str],
) -> Key:
    """Each of `entitled` is PROJECT or PROJECT/ENV,ENV. A key for the loop needs no name."""
    if name is None and role not in LOOP_ROLES:
        raise MidwatchError("KEY_BAD_NAME", "The key has no name.", "Say who or what holds it.")
    if entitled and role not in LOOP_ROLES:
        raise MidwatchError("KEY_BAD_ENTITLEMENT", "Only a key for the loop is entitled.", "Give it the role user.")
    if not re.fullmatch(NAME, name := role if name is None else name):
        fix = "Use up to 60 letters, digits and .@-_"
        raise MidwatchError("KEY_BAD_NAME", f"{name[:80]!r} cannot name a key.", fix)
    if channels and role != "chat":
        fix = "Name no channel, or give it the role chat."
        raise MidwatchError("KEY_BAD_CHANNEL", "Only a chat key names its chats.", fix)
    if bare := next((each for each in channels if not re.fullmatch(r"(slack|telegram):\S+", each)), None):
        fix = "Write it as in slack:C0123ABCD or telegram:-1001234."
        raise MidwatchError("KEY_BAD_CHANNEL", f"{bare[:80]!r} is no address of a chat.", fix)
    return Key(new_id(), name, role, now, agent, tuple(channels), rate, tuple(map(_entitlement, entitled)))


def _entitlement(text: str) -> Entitlement:
    project, slash, envs = text.partition("/")
    return Entitlement(project, tuple(envs.split(",")) if slash and envs != "*" else ())
