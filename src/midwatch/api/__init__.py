"""The HTTP API."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

from midwatch.alerts.receiving import Receiver
from midwatch.api import access
from midwatch.channels.station import Station
from midwatch.errors import MidwatchError

if TYPE_CHECKING:
    from midwatch.api.visit import Pages


@asynccontextmanager
async def serving(
    stations: Mapping[str, Station],
    troubles: Callable[[], list[MidwatchError]],
    alerts: Receiver,
    pages: "Pages" = lambda *_: (),
    at: tuple[str, int] | None = None,
) -> AsyncIterator[str]:
    """Yields its URL. The first station is the default one."""
    from midwatch import web
    from midwatch.api.app import build
    from midwatch.api.mcp.http import Endpoint
    from midwatch.api.visit import Service

    service = Service(stations, troubles, alerts)
    config = service.desk.config
    host, port = at or access.address(config)
    app = build(service, await asyncio.to_thread(access.token, config), pages)
    app.add_route("/mcp", mcp := Endpoint(service), include_in_schema=False)  # type: ignore[arg-type]
    async with aclosing(mcp), web.listening(app, host, port, "ui") as url:
        for station in stations.values():
            await asyncio.to_thread(station.agent.desk.linking.serve_at, url, bool(station.receptions))
        try:
            yield url
        finally:
            await service.feeds.close()
