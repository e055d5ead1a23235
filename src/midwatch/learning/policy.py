"""The policy document: `starter@1`, under a project's overrides, under an env's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from midwatch.errors import MidwatchError, suggest
from midwatch.experience import Kind, Scope

_Share = Annotated[float, Meta(ge=0, le=1)]
_Signal = Annotated[float, Meta(ge=-1, le=1)]
_Count = Annotated[int, Meta(ge=1, le=10**9)]
_Amount = Annotated[int, Meta(ge=0, le=10**9)]

_ACTIVE: dict[str, tuple[Any, Any]] = {
    "distill.max_units": (5, Annotated[int, Meta(ge=1, le=50)]),
    "distill.default_breadth": ("session", Scope),
    "distill.initial_confidence": (0.5, _Share),
    "distill.prompt_append": ("", Annotated[str, Meta(max_length=4000)]),
    "distill.lesson_types": (list(get_args(Kind)), list[Kind]),
    "distill.job_max_attempts": (3, _Count),
    "distill.trigger.on_run_end": (True, bool),
    "distill.evidence.max_items": (200, Annotated[int, Meta(ge=1, le=1000)]),
    "distill.evidence.per_type_newest": (20, _Count),
    "distill.evidence.include_step_outcomes": (True, bool),
    "distill.evidence.include_linked_runs": (False, bool),
    "gate.mode": ("auto", Literal["auto", "propose", "external"]),
    "gate.auto_up_to": ("session", Scope),
    "gate.min_actors": (2, _Count),
    "gate.rules_promote": (False, bool),
    "gate.notes_gated": (True, bool),
    "gate.client_confidence_max": (0.8, _Share),
    "gate.job_ttl_s": (86_400, _Count),
    "gate.on_timeout": ("reject", Literal["reject", "skip"]),
    "gate.recurrence.threshold": (3, _Count),
    "gate.recurrence.similarity_floor": (0.5, _Share),
    "gate.audition.enabled": (True, bool),
    "inject.budget_tokens": (2048, _Amount),
    "inject.overlay_top_k": (10, Annotated[int, Meta(ge=1, le=100)]),
    "inject.kinds": (["lesson", "rule", "procedure", "fact"], list[str]),
    "inject.min_confidence": (0, _Share),
    "attribute.signal_map": (
        {"success": 1, "partial": 0.25, "neutral": 0, "failure": -1},
        dict[str, _Signal],
    ),
    "attribute.learning_rate": (0.1, _Share),
    "attribute.fanout_learning_rate": (0.05, _Share),
    "attribute.run_outcome_fanout": (True, bool),
    "retire.harmful": (True, bool),
    "retire.unconfirmed_days": (90, _Amount),
}

_IDLE: dict[str, dict[str, Any]] = {
    "capture": {"content": "messages", "min_chars": 20, "human_importance_floor": ""},
    "distill": {"owner": "builtin", "on_timeout": "skip", "schema": None, "job_ttl_s": 600},
    "distill.trigger": {"negative_streak": 0, "variance": 0, "variance_window": 10, "every_n_events": 0},
    "gate": {
        "ladder": list(get_args(Scope)),
        "promotion_dry_run": True,
        "overlay_gate": True,
        "overlay_gate_legacy_visible": True,
        "runs_per_arm": 1,
        "runs_per_arm_sampled": 3,
    },
    "gate.validation": {"enabled": True, "accept": 0.6, "reject": 0.25},
    "gate.recurrence": {"activation_recurrence": 0, "identity": "normalized_prefix_100"},
    "gate.audition": {"min_per_arm": 5, "epsilon": 0, "deadline_s": 604_800},
    "inject": {
        "phases": ["step"],
        "timeout_ms": 1500,
        "overlay_token_budget": 1600,
        "noise_floor": 0.55,
        "overlay_min_sim": 0,
        "lesson_embed": True,
        "fail": "open",
        "cache_ttl_s": 30,
        "conditions": "cel",
        "condition_budget_ms": 50,
        "render_fields": [],
    },
    "attribute": {"actor_reinforce_cap": 0, "credit": "receipt", "derived": "usage"},
}
"""Keys of Mubit's document that are kept and change nothing here."""

IDLE = {f"{group}.{name}": value for group, keys in _IDLE.items() for name, value in keys.items()}
DEFAULTS = {key: default for key, (default, _) in _ACTIVE.items()} | IDLE
KEYS = sorted(DEFAULTS)
_SIGNALS = "attribute.signal_map"


@dataclass(frozen=True)
class Policy:
    overrides: Mapping[str, Any]
    """By dotted key."""
    revision: int = 0

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    @cached_property
    def values(self) -> dict[str, Any]:
        values = {**DEFAULTS, _SIGNALS: dict(DEFAULTS[_SIGNALS])}
        for key, value in self.overrides.items():
            if label := _label(key):
                values[_SIGNALS][label] = value
            else:
                values[key] = value
        return values

    @property
    def version(self) -> str:
        return f"starter@1+{self.revision}" if self.revision else "starter@1"

    @property
    def idle(self) -> list[str]:
        """The overridden keys that have no effect."""
        return sorted(self.overrides.keys() & IDLE.keys())

    def document(self) -> dict[str, Any]:
        return nested(self.values)


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in sorted(values.items()):
        *groups, name = key.split(".", 2)
        place = document
        for group in groups:
            place = place.setdefault(group, {})
        place[name] = value
    return document


def checked(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key, whether they came nested or dotted."""
    found = {}
    for key, value in _flat(overrides):
        shape = _Signal if _label(key) else _ACTIVE.get(known(key), (None, Any))[1]
        try:
            found[key] = msgspec.convert(value, shape)
        except msgspec.ValidationError as error:
            words = choices(key)
            fix = f"Use one of {', '.join(words)}." if words else f"Its default is {DEFAULTS.get(key, 0)!r}."
            raise MidwatchError("POLICY_BAD_VALUE", f"{key} cannot have this value: {error}.", fix) from None
    return found


def choices(key: str) -> list[str]:
    """The values of a key that takes one of a few words."""
    return [it for it in get_args(_ACTIVE.get(key, (None, Any))[1]) if isinstance(it, str)]


def read_value(text: str) -> Any:
    """As a person types it: JSON, or else text."""
    try:
        return msgspec.json.decode(text.encode(errors="replace"))
    except (msgspec.DecodeError, RecursionError):
        return text


def known(key: str) -> str:
    """`key`, if it is a key or a group of keys."""
    if _label(key) or any(is_under(it, key) for it in KEYS):
        return key
    fix = suggest(key, KEYS, "`midwatch policy get` lists the keys.")
    raise MidwatchError("POLICY_BAD_KEY", f'The policy has no key "{key[:100]}".', fix)


def is_under(key: str, group: str) -> bool:
    return key == group or key.startswith(f"{group}.")


def _label(key: str) -> str:
    return key.removeprefix(f"{_SIGNALS}.") if key.startswith(f"{_SIGNALS}.") else ""


def _flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        key = known(f"{prefix}{name}")
        if _label(key) or (key in DEFAULTS and key != _SIGNALS):
            yield key, value
        elif isinstance(value, Mapping):
            yield from _flat(value, f"{key}.")
        else:
            raise MidwatchError("POLICY_BAD_VALUE", f"{key} is a group of keys.", "Set one of those within it.")
