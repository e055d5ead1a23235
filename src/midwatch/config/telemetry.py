"""The `telemetry` block."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from midwatch.config.section import Section

STEPS_LOG = "midwatch.steps"
"""The logger of turns, requests and calls. Giving it a level has them logged, with or without telemetry."""


def _url(value: str) -> str:
    if value and not re.fullmatch(r"https?://[^\s/]+\S*", value):
        raise ValueError("should be the URL of an OTLP/HTTP receiver, as in http://collector:4318")
    return re.sub(r"(/v1/traces)?/*$", "", value)


class Otlp(Section):
    endpoint: Annotated[str, AfterValidator(_url)] = ""
    """Left empty, the SDK reads OTEL_EXPORTER_OTLP_ENDPOINT."""
    headers: dict[str, SecretStr] = {}


class Sampling(Section):
    ratio: Annotated[float, Field(ge=0, le=1)] = 1


class Logs(Section):
    enabled: bool = False
    level: Annotated[
        Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"],
        BeforeValidator(lambda value: re.sub("^WARN$", "WARNING", str(value).upper())),
    ] = "WARNING"


class Telemetry(Section):
    enabled: bool = False
    service_name: str = "midwatch"
    exporter: Literal["otlp", "stdout", "none"] = "otlp"
    capture_content: bool = False
    otlp: Otlp = Otlp.model_construct()
    sampling: Sampling = Sampling.model_construct()
    logs: Logs = Logs.model_construct()
