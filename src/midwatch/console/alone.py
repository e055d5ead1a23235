"""`midwatch ui`: the console with no channel, schedule or background job, so it is safe beside `run`."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from midwatch import api, app, console
from midwatch.alerts.receiving import Receiver
from midwatch.alerts.routes import Routes
from midwatch.channels.station import Station
from midwatch.config import Config
from midwatch.models import Model


@dataclass(frozen=True)
class Served:
    stations: Mapping[str, Station]
    url: str


@asynccontextmanager
async def serve(
    config: Config,
    at: tuple[str, int] | None = None,
    *,
    only_this_agent: bool = False,
    models: Mapping[str, Model] = {},
    clock: Callable[[], float] = time.time,
) -> AsyncIterator[Served]:
    """A turn that is begun or decided here runs here, as with the command line. `run` posts its reply to a chat."""
    stations = {}
    async with AsyncExitStack() as stack:
        for name in [config.agent] if only_this_agent else config.agent_names:
            own = config if name == config.agent else await asyncio.to_thread(app.load_project, config.path, name)
            opening = app.open(own, model=models.get(name), background=False, clock=clock)
            stations[name] = Station(await stack.enter_async_context(opening))
        yield Served(
            stations,
            await stack.enter_async_context(
                api.serving(
                    stations, list, Receiver({}, await asyncio.to_thread(Routes, config)), console.routes, at
                )
            ),
        )
