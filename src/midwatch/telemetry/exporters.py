"""Where `telemetry.exporter` sends each signal."""

import logging
import sys
from typing import Any, NamedTuple

from opentelemetry.sdk.logs.export import ConsoleLogRecordExporter, LogRecordExporter
from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, MetricExporter
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SpanExporter

from midwatch.config import Config
from midwatch.secrets import find_secrets

FIX = "Check that an OTLP/HTTP receiver listens at telemetry.otlp.endpoint, and takes its headers."


class Exporters(NamedTuple):
    spans: SpanExporter
    metrics: MetricExporter
    logs: LogRecordExporter


def exporters(config: Config) -> Exporters | None:
    match config.settings.telemetry.exporter:
        case "otlp":
            return _otlp(config)
        case "stdout":
            line: dict[str, Any] = {"out": sys.stdout, "formatter": lambda it: f"{it.to_json(indent=None)}\n"}
            return Exporters(
                ConsoleSpanExporter(**line), ConsoleMetricExporter(**line), ConsoleLogRecordExporter(**line)
            )
        case "none":
            return None


def _otlp(config: Config) -> Exporters:
    from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    otlp = config.settings.telemetry.otlp
    base = otlp.endpoint or config.env.get("OTEL_EXPORTER_OTLP_ENDPOINT", "").rstrip("/")
    headers = {name: value.get_secret_value() for name, value in otlp.headers.items()}
    config.redactor.keep(find_secrets((), headers))

    for kind in (OTLPSpanExporter, OTLPMetricExporter, OTLPLogExporter):
        logging.getLogger(kind.__module__).addFilter(_with_fix)

    def to(signal: str) -> dict[str, Any]:
        return {"endpoint": f"{base}/v1/{signal}" if base else None, "headers": headers or None}

    return Exporters(
        OTLPSpanExporter(**to("traces")), OTLPMetricExporter(**to("metrics")), OTLPLogExporter(**to("logs"))
    )


def _with_fix(record: logging.LogRecord) -> bool:
    """A retry is not worth a line, since the export's failure gets one."""
    if record.levelno >= logging.ERROR:
        record.msg, record.args = f"{record.getMessage().rstrip('.')}. {FIX}", ()
    return not str(record.msg).startswith("Transient error")
