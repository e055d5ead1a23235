"""The reads that an incident's labels point to."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import Any
from urllib.parse import parse_qs

from midwatch.alerts import subjects, words
from midwatch.alerts.routes import Way, facts
from midwatch.plumbing.conditions import Unknown
from midwatch.showing import code
from midwatch.store.alerts import Alert, Episode

DIAGNOSE, QUERY = "kubernetes__diagnose", "prometheus__query"

_THRESHOLD = re.compile(r"(?:[<>]=?|[=!]=)\s*-?[0-9][0-9.]*(?:e[+-]?[0-9]+)?\s*$")
_JOINED = re.compile(r"(?i)\b(and|or|unless)\b|#")

Wanted = tuple[str, dict[str, Any]]


def wanted(members: Sequence[Episode], way: Way, tools: Container[str]) -> tuple[list[Wanted], list[str]]:
    """The calls, and a note for each of the route's that cannot be made. A route's replaces a usual one."""
    alert, own, notes = words.lead(members).alert, list[Wanted](), []
    for entry, computed in zip(way.route.evidence, way.computed, strict=True):
        try:
            own.append((entry.tool, entry.input | {name: it.value(facts(alert)) for name, it in computed.items()}))
        except Unknown as unknown:
            notes.append(f"`{entry.tool}` was not called, since its input cannot be had: {code(str(unknown), 100)}")
    named = {tool for tool, _ in own}
    usual = [it for it in _usual(alert, members, way.route.context) if it[0] in tools and it[0] not in named]
    return [*usual, *own], notes


def without_threshold(expression: str) -> str:
    """With it there would be no points before the alert began. It stays where it may bind only a part."""
    return expression if _JOINED.search(expression) else _THRESHOLD.sub("", expression).rstrip()


def _usual(alert: Alert, members: Sequence[Episode], context: str | None) -> Iterator[Wanted]:
    if about := _about(alert, members):
        yield DIAGNOSE, about | ({"context": context} if context else {})
    # Prometheus links an alert to the graph of its expression. Nothing is fetched from that URL.
    if expression := parse_qs(alert.url.partition("?")[2]).get("g0.expr"):
        focus = {name: value for name, value in alert.labels.items() if name not in ("alertname", "severity")}
        yield QUERY, {"query": without_threshold(expression[0]), "start": "1h", "chart": True, "focus": focus}


def _about(alert: Alert, members: Sequence[Episode]) -> dict[str, str] | None:
    labels = alert.labels
    if node := words.node_at_fault(members):
        return {"resource_type": "node", "name": node}
    if resource := subjects.resource(labels):
        return {"namespace": labels["namespace"], "resource_type": resource[0], "name": resource[1]}
    return {"namespace": labels["namespace"]} if "namespace" in labels else None
