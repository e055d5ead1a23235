"""Values as the protocol writes them. A field that no shape names is ignored, since clients send many."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from midwatch.errors import MidwatchError
from midwatch.experience import Draft, Kind, Lesson, Scope, Standing
from midwatch.plumbing.times import timestamp

T = TypeVar("T")

Name = Annotated[str, Meta(max_length=200, pattern=r"^[^\x00-\x1f\x7f]*\Z")]
Id = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*\Z")]
Limit = Annotated[int, Meta(ge=0, le=1000)]
"""0 asks for the default."""
Time = float | str | None

LESSON_INTENTS = ("lesson", "rule")
_SCOPES: dict[str, Scope] = {
    "run": "run",
    **dict.fromkeys(("session", "thread", "agent"), "session"),
    **dict.fromkeys(("global", "project", "org"), "global"),
}


class Place(Struct, kw_only=True):
    project: Name = ""
    env: Name = ""


class About(Place, kw_only=True):
    """What a request says of its run."""

    run_id: Id
    agent_id: Name = ""
    user_id: Name = ""
    session_id: Name = ""
    parent_run_id: Name = ""

    @property
    def names(self) -> list[str]:
        return [getattr(self, field) for field in About.__struct_fields__]


def audience(user: str) -> str:
    return user and f"user:{user}"


def scope(name: str | None) -> Scope | None:
    if name and name not in _SCOPES:
        raise MidwatchError("BAD_REQUEST", f'There is no scope "{name[:40]}".', "Use run, session or global.")
    return _SCOPES.get(name or "")


def draft(text: str, intent: str, kind: Kind | str, breadth: str | None, **more: Any) -> Draft:
    """The loop refuses a kind that it does not know."""
    kind = "rule" if intent == "rule" else kind or "observation"
    return Draft(text, kind, scope(breadth), **more)  # type: ignore[arg-type]


def embedded(name: str, text: str, shape: type[T], blank: T) -> T:
    """A field that holds JSON as a string."""
    try:
        return msgspec.json.decode(text, type=shape) if text not in ("", "null") else blank
    except (msgspec.DecodeError, RecursionError) as error:
        raise MidwatchError(
            "BAD_REQUEST", f"{name} cannot be read: {str(error)[:200]}.", "Send JSON in it."
        ) from None


def seconds(time: Time) -> float | None:
    """From Unix seconds or RFC 3339."""
    try:
        if isinstance(time, str) and not time.replace(".", "", 1).isdecimal():
            return timestamp(time)
        return None if time is None else float(time)
    except (ValueError, OverflowError):
        raise MidwatchError("BAD_REQUEST", f"{str(time)[:40]!r} is no time.", "Use RFC 3339 or seconds.") from None


def stamp(at: float | None) -> str | None:
    if at is None:
        return None
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def standing(it: Standing | None) -> dict[str, Any] | None:
    return {name: getattr(it, name) for name in ("status", "scope", "confidence", "shared")} if it else None


def lesson(it: Lesson) -> dict[str, Any]:
    """With the names of both /loop and /control."""
    return {
        "id": it.id,
        "lesson_id": it.id,
        "content": it.text,
        "status": it.status,
        "validation_status": it.status,
        "scope": it.scope,
        "shared": it.shared,
        "confidence": it.confidence,
        "kind": "rule" if it.kind == "rule" else "lesson",
        "lesson_type": it.kind,
        "importance": it.extra.get("importance", "medium"),
        "condition": it.condition,
        "conditions": it.extra.get("conditions", []),
        "fields": it.extra.get("fields", {}),
        "source": it.source,
        "source_run_id": it.run,
        "recurrence_count": it.recurrence,
        "promotion_state": "auditioning" if it.tally.audition else "promoted" if it.shared else "none",
        "project": it.project,
        "env": it.env,
        "agent_id": it.agent_id,
        "created_ts": stamp(it.created_at),
    }
