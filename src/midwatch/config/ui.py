"""The `ui` block: the HTTP server of `midwatch run`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt, SecretStr

from midwatch.config.adapter import Port, Url
from midwatch.config.section import Ids, Section

TOKEN_FILE = "api-token"
"""In the data folder: the token that is generated where the config sets none."""


def url_of(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def reachable(url: str) -> str:
    """What listens on every address is reached at loopback."""
    return url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")


def _origins(origins: list[str]) -> list[str]:
    for origin in origins:
        if not re.fullmatch(r"[a-z][a-z-]*://[a-z0-9.:\[\]_-]+", origin):
            raise ValueError(
                f"has {origin!r}, which no browser sends: write each origin whole, in lower case and"
                " with no path or wildcard, as in https://ops.example.com"
            )
    return origins


def _site(url: str) -> str:
    if url.rstrip("/").count("/") > 2:
        raise ValueError("should have no path, as in https://midwatch.example.com")
    return url.rstrip("/").lower()


class Ui(Section):
    host: str = "127.0.0.1"
    port: Port = 8420
    url: Annotated[Url, AfterValidator(_site)] | None = None
    """Where people reach the console, if that is through a proxy or by a name."""
    allowed_hosts: Ids = []
    """Further names that the console answers to."""
    session_hours: Annotated[float, Field(gt=0, le=24 * 400)] = 24 * 7
    auth_token: SecretStr | None = None
    cors_origins: Annotated[Ids, AfterValidator(_origins)] = []
    max_body_bytes: PositiveInt = 8 * 2**20
    requests_per_minute: PositiveInt = 600
    operator_requests_per_minute: PositiveInt = 60_000
