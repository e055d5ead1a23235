"""The checks of `midwatch run`, and of where it sends telemetry."""

import asyncio
from collections.abc import AsyncIterator
from importlib import import_module

import msgspec

from midwatch.api import access
from midwatch.api.shapes import Readiness
from midwatch.config import Config
from midwatch.desk import Desk
from midwatch.doctor.check import Check
from midwatch.host import SERVING
from midwatch.plumbing.extras import needs

MOST_BYTES = 65_536
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


async def examine(desk: Desk) -> AsyncIterator[Check]:
    """Only the process itself knows that a socket is down, so it is asked."""
    host, port = access.address(desk.config)
    if not await desk.store.holds.is_held(SERVING):
        cause = "`midwatch run` is not running, so no chat, schedule, alert or HTTP request is served."
        yield Check("server", "note", cause, "Start it, or see `midwatch service status`.", "NOT_RUNNING")
        return
    host = _ANY_ADDRESS.get(host, host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    try:
        answer = await fetch(f"{url}/ready", proxied=False) if port else ""
        troubles = msgspec.json.decode(answer, type=Readiness).troubles
    except msgspec.DecodeError:
        yield Check("server", "ok", "`midwatch run` is running, on another machine or port")
        return
    yield Check("server", "ok", f"`midwatch run` answers at {url}")
    for it in troubles:
        yield Check("server", "problem", f"It is not ready. {it.message}", "Its log says more.", it.code)


async def telemetry(config: Config) -> AsyncIterator[Check]:
    settings = config.settings.telemetry
    if not settings.enabled:
        return
    config.require("telemetry")
    with needs("telemetry", "telemetry.enabled"):
        await asyncio.to_thread(import_module, "midwatch.telemetry.pipeline")
    url = settings.otlp.endpoint or config.env.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if settings.exporter == "otlp" and url and isinstance(why := await fetch(url), str):
        cause = f"The OTLP receiver cannot be reached: {why}. Turns go on, and their telemetry is lost."
        yield Check("telemetry", "warning", cause, "Check telemetry.otlp.endpoint.", "TELEMETRY_UNREACHABLE")
    else:
        yield Check("telemetry", "ok", f"it is on, with the exporter {settings.exporter}")


async def fetch(url: str, proxied: bool = True) -> bytes | str:
    """The start of any answer to a GET with no credentials, or why there is none."""
    await asyncio.to_thread(import_module, "aiohttp")
    import aiohttp

    try:
        async with (
            aiohttp.ClientSession(trust_env=proxied) as session,
            session.get(url, allow_redirects=False) as it,
        ):
            return await it.content.read(MOST_BYTES)
    except aiohttp.ClientError as error:
        return str(error).rstrip(".") or type(error).__name__
