"""Ties log records to the turn that they were made in, for JSON lines and for export."""

import logging
from contextvars import ContextVar
from datetime import UTC, datetime

from midwatch.config.telemetry import STEPS_LOG
from midwatch.showing import spent
from midwatch.telemetry import spans as s
from midwatch.telemetry.spans import Span

logger = logging.getLogger(STEPS_LOG)

current_turn: ContextVar[Span | None] = ContextVar("current_turn", default=None)
"""Set in the holder's task, and so inherited by its calls and its requests to the model."""


def log_span(span: Span) -> None:
    """With no word of what was said."""
    level = logging.INFO if span.operation == "invoke_agent" else logging.DEBUG
    if logger.isEnabledFor(level):
        found = (span.attributes.get(name) for name in (s.ERROR, s.TURN_STATUS, s.CALL_STATUS, s.DECISION))
        outcome, cost = next(filter(None, found), "ok"), f", {spent(span.usage)}" if span.usage else ""
        place = span.attributes[s.CONVERSATION]
        logger.log(
            level,
            "%s in %s: %s after %.3f s%s",
            span.name,
            place,
            outcome,
            span.seconds,
            cost,
            extra={"span": span},
        )


def span_of(record: logging.LogRecord) -> Span | None:
    return own if isinstance(own := getattr(record, "span", None), Span) else current_turn.get()


def facts(record: logging.LogRecord) -> dict[str, str]:
    found = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": record.getMessage(),
    }
    if span := span_of(record):
        found |= {"agent": span.attributes[s.AGENT], "conversation": span.attributes[s.CONVERSATION]}
        found |= {"trace_id": f"{span.ids.trace:032x}", "span_id": f"{span.ids.span:016x}"}
    return found | ({"exception": record.exc_text} if record.exc_text else {})
