"""What `midwatch doctor` finds out about each server."""

import asyncio
import time
from collections.abc import Awaitable

import msgspec

from midwatch.config import Config
from midwatch.errors import Caution, MidwatchError
from midwatch.showing import clip
from midwatch.skills.prometheus import querying
from midwatch.skills.prometheus.client import Api, Site, read_settings

SECONDS = 5
MOST_DRIFT = 60


class _Status(msgspec.Struct, rename="camel"):
    version_info: dict[str, str]


async def examine(config: Config) -> list[str | MidwatchError]:
    sites = [Site.of(config, name, SECONDS) for name in read_settings(config).named]
    probes = [_prometheus(it.prometheus) for it in sites if it.prometheus.access.url]
    probes += [_alertmanager(it.alertmanager) for it in sites if it.alertmanager.access.url]
    return await asyncio.gather(*map(_finding, probes))


async def _finding(probe: Awaitable[str]) -> str | MidwatchError:
    try:
        return await probe
    except MidwatchError as error:
        return error


async def _prometheus(api: Api) -> str:
    if not (series := (await querying.instant(api, "count(up)")).data.series()):
        fix = f"If it should have some, check its scrape config, and any tenant in {api.key}.headers."
        raise Caution("PROMETHEUS_EMPTY", f"{api} answers, but has no scrape targets.", fix)
    at, targets = series[0].points()[0]
    if abs(drift := at - time.time()) > MOST_DRIFT:
        cause = f"The clock of {api} differs from this machine's by {abs(drift):.0f} seconds."
        raise Caution("PROMETHEUS_CLOCK", cause, "Ranges will be off by that much. Synchronise the clocks.")
    return f"{api} answers; scrape targets: {targets:,.0f}"


async def _alertmanager(api: Api) -> str:
    status = await api.get("/api/v2/status", _Status)
    return f"{api} answers; version {clip(status.version_info.get('version', 'unknown'), 40)}"
