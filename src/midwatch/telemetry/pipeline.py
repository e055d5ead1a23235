"""OpenTelemetry's SDK. Its providers are ours alone, so a program that embeds midwatch keeps its own."""

import json
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from threading import Thread

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.logs import Logger, SeverityNumber
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from midwatch.config import Config
from midwatch.secrets import Redactor
from midwatch.telemetry import logs
from midwatch.telemetry import spans as s
from midwatch.telemetry.exporters import FIX, exporters
from midwatch.telemetry.gauges import Watched
from midwatch.telemetry.meters import Meters
from midwatch.telemetry.spans import Ids, Span

logger = logging.getLogger(__name__)

SCOPE = "midwatch"
CLOSING_SECONDS = 2.0
MOST_CONTENT_CHARS = 64_000

_SEVERITIES = {10: SeverityNumber.DEBUG, 20: SeverityNumber.INFO, 30: SeverityNumber.WARN, 40: SeverityNumber.ERROR}


class Pipeline:
    """Making and closing one blocks. `take` does not: exports run in the SDK's threads."""

    def __init__(self, config: Config) -> None:
        settings, self._redactor = config.settings.telemetry, config.redactor
        resource = Resource.create({"service.name": settings.service_name, "service.version": version("midwatch")})
        out, self._ids, self._registry = exporters(config), _GivenIds(), CollectorRegistry()
        self.watched: list[Watched] = []

        ProcessCollector(registry=self._registry)
        readers: list[MetricReader] = [PrometheusMetricReader(scope_info_enabled=False, registry=self._registry)]
        readers += [PeriodicExportingMetricReader(out.metrics)] if out else []
        meters = MeterProvider(readers, resource, shutdown_on_exit=False)
        self.meters = Meters(meters.get_meter(SCOPE), self.watched)
        self._closers: list[Callable[[], object]] = [meters.shutdown]

        self._tracer = None
        if out:
            sampler = TraceIdRatioBased(settings.sampling.ratio)
            tracers = TracerProvider(sampler, resource, shutdown_on_exit=False, id_generator=self._ids)
            tracers.add_span_processor(BatchSpanProcessor(out.spans))
            self._tracer = tracers.get_tracer(SCOPE)
            self._closers.append(tracers.shutdown)
        if out and settings.logs.enabled:
            loggers = LoggerProvider(resource, shutdown_on_exit=False)
            loggers.add_log_record_processor(BatchLogRecordProcessor(out.logs))
            handler = _LogExport(loggers.get_logger(SCOPE), self._redactor, settings.logs.level)
            self._closers += [handler.close, loggers.shutdown]

    def take(self, span: Span) -> None:
        hide = self._redactor.data
        span = replace(span, subject=hide(span.subject), attributes=hide(span.attributes))
        self.meters.record(span)
        if not self._tracer:
            return
        self._ids.given = span.ids
        kind = trace.SpanKind.CLIENT if span.operation == "chat" else trace.SpanKind.INTERNAL
        made = self._tracer.start_span(
            span.name, _context(span.parent), kind, span.attributes, start_time=_nanoseconds(span.start)
        )
        if made.is_recording():
            made.set_attributes(s.of_usage(span.usage) if span.usage else {})
            for name, value in hide(span.content).items():
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                made.set_attribute(name, text[:MOST_CONTENT_CHARS])
            if error := span.attributes.get(s.ERROR):
                made.set_status(trace.StatusCode.ERROR, error)
        made.end(_nanoseconds(span.start + span.seconds))

    def exposition(self) -> bytes:
        for each in list(self.watched):
            self.meters.begin(each.store.agent)
        return generate_latest(self._registry)

    def close(self) -> None:
        """A receiver that hangs costs one wait, and not a timeout for each batch of each signal."""
        threads = [Thread(target=close, name="midwatch-telemetry", daemon=True) for close in self._closers]
        deadline = time.monotonic() + CLOSING_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if any(thread.is_alive() for thread in threads):
            logger.warning("Some telemetry was not sent before the end. %s", FIX)


class _GivenIds(IdGenerator):
    given = Ids(0, 0)

    def generate_trace_id(self) -> int:
        return self.given.trace

    def generate_span_id(self) -> int:
        return self.given.span


class _LogExport(logging.Handler):
    """Takes the records of the whole process until it is closed."""

    def __init__(self, logger: Logger, redactor: Redactor, level: str) -> None:
        super().__init__(level)
        self._logger, self._redactor, self._ours = logger, redactor, logging.getLogger("midwatch")
        self._level_before = self._ours.level
        self._ours.setLevel(min(self._ours.getEffectiveLevel(), self.level))
        logging.root.addHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith(("opentelemetry", "urllib3")):  # a failed export would cause the next
            return
        span = logs.span_of(record)
        attributes = {name: span.attributes[name] for name in (s.AGENT, s.CONVERSATION)} if span else {}
        attributes["midwatch.logger"] = record.name
        attributes |= {"exception.stacktrace": record.exc_text} if record.exc_text else {}
        self._logger.emit(
            timestamp=_nanoseconds(record.created),
            context=_context(span.ids if span else None),
            severity_number=_SEVERITIES.get(max(record.levelno // 10, 1) * 10, SeverityNumber.FATAL),
            severity_text=record.levelname,
            body=self._redactor.text(record.getMessage()),
            attributes=self._redactor.data(attributes),
        )

    def close(self) -> None:
        if self in logging.root.handlers:
            logging.root.removeHandler(self)
            self._ours.setLevel(self._level_before)
        super().close()


def _context(ids: Ids | None) -> Context:
    if not ids:
        return Context()
    known = trace.SpanContext(*ids, is_remote=False, trace_flags=trace.TraceFlags(trace.TraceFlags.SAMPLED))
    return trace.set_span_in_context(trace.NonRecordingSpan(known), Context())


def _nanoseconds(at: float) -> int:
    return round(at * 1e6) * 1000
