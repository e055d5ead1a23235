"""Who may open what. Each role may open all that those before it may."""

from typing import Literal, get_args

from midwatch.api.callers import Caller
from midwatch.errors import MidwatchError
from midwatch.store.keys import Key

Role = Literal["chat", "approver", "operator"]
ROLES: tuple[Role, ...] = get_args(Role)


def role_of(key: Key | None) -> Role:
    if not key:
        return "operator"
    if key.role == "chat" or key.role == "approver":
        return key.role
    fix = "Use a key whose role is approver or chat."
    raise MidwatchError("FORBIDDEN", f"A key whose role is {key.role} is for programs, and cannot sign in.", fix)


def has(caller: Caller, role: Role) -> bool:
    return ROLES.index(role_of(caller.key)) >= ROLES.index(role)


def require(caller: Caller, role: Role) -> None:
    if not has(caller, role):
        how = "a key whose role is approver" if role == "approver" else "a link from `midwatch ui link`"
        raise MidwatchError("FORBIDDEN", f"This takes the {role}'s role.", f"Sign in with {how}.")
