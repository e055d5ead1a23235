"""Webhooks as alerts: Alertmanager's and Grafana's, which share a shape, and any JSON that a source maps."""

import codecs
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from midwatch.errors import MidwatchError
from midwatch.plumbing.conditions import Condition, Unknown, converted
from midwatch.plumbing.times import timestamp
from midwatch.secrets import Redactor
from midwatch.showing import as_json, as_text, cut
from midwatch.store.alerts import Alert

T = TypeVar("T")

MOST_ALERTS, MOST_MAPPED = 20_000, 1000
MOST_FIELDS, NAME_CHARS, LABEL_CHARS, TEXT_CHARS = 64, 100, 500, 4000
"""More is cut and not refused, since a sender cannot shorten an alert."""

_Fields = dict[str, str | int | float | bool | None] | None


class _Sent(Struct, rename={"starts_at": "startsAt", "ends_at": "endsAt", "url": "generatorURL"}):
    status: Literal["firing", "resolved"]
    labels: _Fields
    annotations: _Fields = None
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    url: str | None = None
    fingerprint: str | None = None
    values: _Fields = None
    """Grafana's: what each of the rule's queries gave."""


class _Webhook(Struct, rename="camel"):
    alerts: list[_Sent]
    truncated_alerts: int | None = None


@dataclass(frozen=True)
class Batch:
    alerts: list[Alert]
    withheld: int = 0


@dataclass(frozen=True)
class Mapper:
    """An entry of `alerts.sources`, compiled."""

    name: str
    labels: Mapping[str, Condition]
    annotations: Mapping[str, Condition]
    single: Mapping[str, Condition]
    """Those of `each`, `id`, `resolved` and `url` that it has."""


def webhook(body: bytes, redactor: Redactor) -> Batch:
    sent = _decode(body, _Webhook)
    _check_count(len(sent.alerts), MOST_ALERTS)
    clean, alerts = _Cleaner(redactor), []
    for each in sent.alerts:
        values = {"values": as_json(each.values)} if each.values else {}
        alerts.append(
            Alert(
                _fingerprint(each.fingerprint, each.labels),
                each.status == "firing",
                clean.fields(each.labels or {}, LABEL_CHARS),
                clean.fields({**(each.annotations or {}), **values}, TEXT_CHARS),
                clean.text(each.url or "", TEXT_CHARS),
                _time(each.starts_at),
                _time(each.ends_at),
            )
        )
    return Batch(alerts, min(max(sent.truncated_alerts or 0, 0), 10**9))


def mapped(body: bytes, mapper: Mapper, redactor: Redactor) -> Batch:
    data: Any = _decode(body, object)
    try:
        whole = converted(data)
    except Unknown as unknown:
        raise MidwatchError("BAD_JSON", f"The body cannot be read: {unknown}.", "Send plainer JSON.") from None
    items = _needed(mapper, "each", {"body": whole}, list, [data])
    _check_count(len(items), MOST_MAPPED)
    clean = _Cleaner(redactor)
    return Batch([_map(mapper, {"body": whole, "item": converted(item)}, clean) for item in items])


def _map(mapper: Mapper, facts: dict[str, Any], clean: "_Cleaner") -> Alert:
    """A field that cannot be had is named on the alert, which is worth more than its refusal."""
    failed: list[str] = []

    def values(expressions: Mapping[str, Condition]) -> dict[str, Any]:
        found = {}
        for name, expression in expressions.items():
            try:
                found[name] = expression.value(facts)
            except Unknown as unknown:
                failed.append(f"{name} ({unknown})")
        return found

    labels, annotations = values(mapper.labels), values(mapper.annotations)
    if not labels:
        raise _unmapped(mapper, "labels", f"none can be had: {failed[0]}")
    url = values({"url": mapper.single["url"]} if "url" in mapper.single else {}).get("url")
    return Alert(
        _fingerprint(mapper.name, _needed(mapper, "id", facts, object, labels)),
        not _needed(mapper, "resolved", facts, bool, False),
        clean.fields(labels | {"alertname": labels.get("alertname") or mapper.name}, LABEL_CHARS),
        clean.fields({"unmapped": ", ".join(failed), **annotations}, TEXT_CHARS),
        clean.text(str(url or ""), TEXT_CHARS),
    )


def _needed(mapper: Mapper, key: str, facts: dict[str, Any], kind: type, default: Any) -> Any:
    try:
        value = mapper.single[key].value(facts) if key in mapper.single else default
    except Unknown as unknown:
        raise _unmapped(mapper, key, str(unknown)) from None
    if not isinstance(value, kind):
        raise _unmapped(mapper, key, f"it gives no {kind.__name__}")
    return value


def _unmapped(mapper: Mapper, key: str, why: str) -> MidwatchError:
    cause = f"alerts.sources.{mapper.name}.{key} does not fit this body: {why}."
    return MidwatchError("ALERT_UNMAPPED", cause, "Nothing was stored. Correct the source or the sender.")


def _decode(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=shape)
    except msgspec.ValidationError as error:
        fix = "Send Alertmanager's or Grafana's webhook, or add ?source=NAME for an entry of alerts.sources."
        raise MidwatchError("BAD_REQUEST", f"{str(error)[:300]}.", fix) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MidwatchError("BAD_JSON", f"The body cannot be read: {error}.", "Send JSON, in UTF-8.") from None


def _check_count(count: int, most: int) -> None:
    if count > most:
        cause = f"The body holds {count:,} alerts, and a request takes {most:,}."
        raise MidwatchError("BODY_TOO_LARGE", cause, "Send them in parts, or set max_alerts in Alertmanager.")


def _fingerprint(*identity: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:20]


def _time(at: datetime | None) -> float | None:
    """Go writes the year 1 for a time that is not set."""
    return timestamp(at) if at and 1970 < at.year < 9999 else None


class _Cleaner:
    """Redacts before it cuts. The alerts of a storm repeat most of their fields, so each is done once."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._done: dict[tuple[str, str], tuple[str, str]] = {}

    def text(self, text: str, most: int) -> str:
        return cut(self._field("", text)[1], most)

    def fields(self, given: Mapping[str, Any], most: int) -> dict[str, str]:
        kept = islice(((name, it) for name, it in given.items() if it is not None and it != ""), MOST_FIELDS)
        clean = (self._field(name, as_text(it)) for name, it in kept)
        return {cut(name, NAME_CHARS): cut(value, most) for name, value in clean}

    def _field(self, name: str, value: str) -> tuple[str, str]:
        if (name, value) not in self._done:
            [self._done[name, value]] = self._redactor.data({name: value}).items()
        return self._done[name, value]
