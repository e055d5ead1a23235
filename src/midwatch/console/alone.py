"""`midwatch ui`: the console with no channel, schedule or background job, so it is safe beside `run`."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from midwatch import api, app, console
from midwatch.agent import Agent
from midwatch.alerts.receiving import Receiver
from midwatch.channels.station import Station
from midwatch.config import Config
from midwatch.desk import load_project
from midwatch.errors import Unavailable
from midwatch.models import Model


@dataclass(frozen=True)
class Served:
    stations: Mapping[str, Station]
    url: str


class _NoAlerts(Receiver):
    """Nothing here would look after one, so its sender must not think it delivered."""

    def __init__(self) -> None:
        pass

    async def receive(self, body: bytes, source: str | None, agent: str | None) -> Counter[str]:
        raise Unavailable("CHANNEL_NOT_SERVED", "`midwatch ui` takes no alerts.", "Send them to `midwatch run`.")


@asynccontextmanager
async def serve(
    config: Config,
    at: tuple[str, int] | None = None,
    *,
    only_this_agent: bool = False,
    models: Mapping[str, Model] = {},
    clock: Callable[[], float] = time.time,
) -> AsyncIterator[Served]:
    """A turn that is begun or decided here runs here, as on the command line. `run` posts its reply to a chat."""
    agents = []
    async with AsyncExitStack() as stack:
        for name in [config.agent] if only_this_agent else config.agent_names:
            own = config if name == config.agent else await asyncio.to_thread(load_project, config.path, name)
            opening = app.open(own, model=models.get(name), background=False, clock=clock)
            agents.append(await stack.enter_async_context(opening))
        async with serving(agents, at) as served:
            yield served


@asynccontextmanager
async def serving(agents: Sequence[Agent], at: tuple[str, int] | None) -> AsyncIterator[Served]:
    stations = {agent.desk.store.agent: Station(agent) for agent in agents}
    async with api.serving(stations, list, _NoAlerts(), console.routes, at) as url:
        yield Served(stations, url)
