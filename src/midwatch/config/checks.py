"""Turns what is wrong or idle in a config into messages with file, line, key and a suggestion."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import ValidationError

from midwatch.config.document import Document, Key, dotted
from midwatch.config.schema import Settings
from midwatch.config.section import Section
from midwatch.errors import MidwatchError, suggest
from midwatch.secrets import names_a_secret

# mithai's keys that midwatch accepts and does not act on, each with the reason.
IDLE_KEYS = {
    "sessions.max_stored": "every turn is kept",
    **dict.fromkeys(
        (
            f"skills.config.kubernetes.{name}"
            for name in (
                *("alert_channel", "poll_interval_minutes", "cooldown_minutes", "auto_investigate"),
                *("namespaces", "exclude_namespaces"),
            )
        ),
        "the kubernetes skill watches no cluster; alerts come in through `alerts`",
    ),
}


def no_effect(document: Document, key: Key, why: str) -> MidwatchError:
    return document.problem("CONFIG_NO_EFFECT", key, f"has no effect: {why}.", "You can remove it.")


def idle_values(document: Document, settings: Settings) -> Iterator[MidwatchError]:
    if settings.state.backend == "memory":
        yield no_effect(document, ("state", "backend"), "conversations are always stored, to survive a crash")


def unknown_keys(
    document: Document, data: Any, section: type[Section] = Settings, key: Key = ()
) -> Iterator[tuple[Key, MidwatchError]]:
    """Walks the raw data, so that unknown keys are found even when a value is wrong too."""
    if not isinstance(data, dict):
        return
    for name, value in data.items():
        here = (*key, name)
        if field := section.model_fields.get(name):
            yield from _within(document, value, field.annotation, here)
        elif why := IDLE_KEYS.get(dotted(here[2:] if here[0] == "agents" else here)):
            yield here, no_effect(document, here, why)
        else:
            idle = [idle.split(".")[-1] for idle in IDLE_KEYS if idle.split(".")[:-1] == list(key)]
            known = [*section.model_fields, *idle]
            fix = suggest(str(name), known, f"The keys here are {', '.join(section.model_fields)}.")
            yield here, document.problem("CONFIG_UNKNOWN_KEY", here, "is not a known key.", fix)


def _within(document: Document, data: Any, kind: Any, key: Key) -> Iterator[tuple[Key, MidwatchError]]:
    named = getattr(kind, "__origin__", None) is dict and isinstance(data, dict)
    for option in (kind, *get_args(kind)):
        if isinstance(option, type) and issubclass(option, Section):
            for here, value in [((*key, name), value) for name, value in data.items()] if named else [(key, data)]:
                yield from unknown_keys(document, value, option, here)


def guards_the_gate(key: Key, problem: MidwatchError) -> bool:
    """An unknown key under `human` or `auth`, or a misspelling of those or `allowed…`, could let too much in."""
    meant = problem.fix.removeprefix('Did you mean "')
    under = "human" in key or (key[2:] if key[0] == "agents" else key)[:1] == ("auth",)
    guards = ("human", 'auth"', "allowed", *('tools"', "exclude") * ("mcp_servers" in key))
    return under or meant.startswith(guards) or key[-1] in ("overrides", "approvers")


def wrong_values(document: Document, error: ValidationError, under: Key = ()) -> Iterator[MidwatchError]:
    for detail in error.errors(include_url=False):
        key = (*under, *detail["loc"])
        if detail["type"] == "literal_error":
            expected = str(detail["ctx"]["expected"])
            fix = suggest(str(detail["input"]), expected.split("'")[1::2], "")
            cause = f"must be {expected}, not {detail['input']!r}."
        elif detail["type"] in ("model_type", "dict_type"):
            cause, fix = "must be a block of keys.", "Put `key: value` lines under it, indented."
        else:
            cause = (
                detail["msg"].replace("Input should", "should").removeprefix("Value error, ").split(", unable")[0]
            )
            shown = isinstance(detail["input"], int | float | str) and not names_a_secret(dotted(key))
            cause, fix = f"{cause}, not {detail['input']!r}." if shown else f"{cause}.", "Correct the value."
        yield document.problem("CONFIG_BAD_VALUE", key, cause, fix)
