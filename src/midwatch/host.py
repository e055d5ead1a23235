"""`midwatch run`: every agent of a project with its channels, schedules, alerts and API, in one process."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module

from midwatch import api, app, console, unattended
from midwatch.agent import DRAIN_SECONDS
from midwatch.alerts.receiving import Receiver
from midwatch.alerts.routes import Routes
from midwatch.alerts.tending import Tending
from midwatch.api import access
from midwatch.channels import binding
from midwatch.channels.contract import Channel
from midwatch.channels.reception import Reception
from midwatch.channels.station import Station
from midwatch.config import Config
from midwatch.desk import Desk, load_project
from midwatch.errors import MidwatchError, PermanentError, Unavailable
from midwatch.models import Model
from midwatch.runner import Tasks, descriptors
from midwatch.store import shared_secrets

logger = logging.getLogger(__name__)

CHANNELS = {
    "slack": "midwatch.channels.slack",
    "slack_http": "midwatch.channels.slack",
    "telegram": "midwatch.channels.telegram",
}
"""For each kind of adapter, the module whose `build(config, kind)` makes its `Channel`."""
PURGE_SECONDS = 3600
SERVING = "\0serving"
"""Held by one of the processes that serve an agent, so that `doctor` can tell that there is one."""


@dataclass
class Host:
    stations: dict[str, Station] = field(default_factory=dict)
    """By agent, the default one first."""
    url: str = ""
    """Of the API."""
    draining: bool = False

    def troubles(self) -> list[MidwatchError]:
        """Why it is not ready. None if it is."""
        receptions = (each for station in self.stations.values() for each in station.receptions.values())
        draining = [Unavailable("DRAINING", "It is shutting down.", "Try again shortly.")] * self.draining
        stores = [station.agent.desk.store.holds.trouble for station in self.stations.values()]
        return [*draining, *filter(None, (*stores, *(each.channel.trouble for each in receptions)))]


@asynccontextmanager
async def serve(
    config: Config,
    *,
    adapter: str | None = None,
    only_this_agent: bool = False,
    models: Mapping[str, Model] = {},
    clock: Callable[[], float] = time.time,
) -> AsyncIterator[Host]:
    """Serve for as long as the block lasts. Leaving it stops the listening, and lets turns and deliveries end.

    `adapter` picks one kind of channel. `models` replaces the configured ones, by agent.
    """
    host, listening = Host(), Tasks()
    names = [config.agent] if only_this_agent else config.agent_names
    configs = [
        config if it == config.agent else await asyncio.to_thread(load_project, config.path, it) for it in names
    ]
    channels = {each.agent: build_channels(each, adapter) for each in configs}
    if adapter in CHANNELS and not any(channels.values()):
        raise PermanentError("ADAPTER_NOT_CONFIGURED", f"No agent has {adapter}.", f"Add adapter.{adapter}.")
    config.require("alerts")
    descriptors.make_room(sum(each.settings.limits.turns_at_once for each in configs))
    routes = await asyncio.to_thread(Routes, config)
    async with AsyncExitStack() as stack:
        for each in configs:
            for channel in channels[each.agent]:
                stack.push_async_callback(channel.aclose)
            opening = app.open(each, model=models.get(each.agent), clock=clock)
            station = host.stations[each.agent] = Station(await stack.enter_async_context(opening))
            await _check_model(station)
            await station.agent.desk.store.jobs.revive()
            for channel in channels[each.agent]:
                await _open(channel)
                reception = station.receptions[channel.platform] = Reception(station.agent, channel)
                stack.push_async_callback(reception.courier.drafts.tasks.close)
        alerts = Receiver({name: station.agent.desk for name, station in host.stations.items()}, routes)
        await _share_token(next(iter(host.stations.values())).agent.desk)
        serving = api.serving(host.stations, host.troubles, alerts, console.routes)
        host.url = await stack.enter_async_context(serving)
        for station in host.stations.values():
            await stack.enter_async_context(unattended.attending(station))
            Tending(station, routes).start()
            await stack.enter_async_context(binding.bound(station))
        stack.push_async_callback(listening.close)
        for station in host.stations.values():
            listening.start(station.agent.desk.memory.notes.warm())
            listening.start(_show_life(station.agent.desk))
            if station.agent.desk.store.shared:
                listening.start(_follow_deletions(station.agent.desk))
            for reception in station.receptions.values():
                listening.start(_listen(reception))
        yield host
        host.draining = True
        await listening.close()
        await asyncio.gather(*(station.agent.drain(DRAIN_SECONDS) for station in host.stations.values()))


def build_channels(config: Config, only: str | None = None) -> list[Channel]:
    adapter = config.settings.adapter
    named = only and (only in adapter.kinds or only in adapter.model_fields_set)
    kinds = [kind for kind in ([only] * bool(named) if only else adapter.kinds) if kind in CHANNELS]
    if {"slack", "slack_http"} <= set(kinds):
        fix = "Name one of them in adapter.type."
        raise config.document.problem("CONFIG_BAD_VALUE", ("adapter",), "has both slack and slack_http.", fix)
    for kind in kinds:
        config.require("adapter", kind)
    return [import_module(CHANNELS[kind]).build(config, kind) for kind in kinds]


async def _show_life(desk: Desk) -> None:
    while True:
        with suppress(MidwatchError):
            async with desk.store.holds.attempt(SERVING) as held:
                if held:
                    await asyncio.Event().wait()
        await asyncio.sleep(10)


async def _follow_deletions(desk: Desk) -> None:
    """Whoever deletes a note or a conversation can reach only its own machine's cache of vectors."""
    while True:
        try:
            await desk.memory.notes.purge("notes")
            await desk.memory.notes.purge("turns")
        except MidwatchError as error:
            logger.warning("%s", error)
        await asyncio.sleep(PURGE_SECONDS)


async def _share_token(desk: Desk) -> None:
    if desk.store.shared and (file := access.token_file(desk.config)):
        own = await asyncio.to_thread(access.token, desk.config)
        desk.config.redactor.keep([await shared_secrets.agree(desk.store, file, own)])


async def _check_model(station: Station) -> None:
    """With none, say so now and not to the first who asks. Alerts are worth serving even so."""
    try:
        await station.agent.engine.mind.model()
    except MidwatchError as error:
        if "alerts" not in station.agent.desk.config.settings.model_fields_set:
            raise
        logger.error("There is no model, so alerts are posted with their evidence and not investigated. %s", error)


async def _open(channel: Channel) -> None:
    """Bad credentials stop the start. A platform that is down must not keep the others from being served."""
    try:
        await channel.open()
    except Unavailable as error:
        logger.warning("%s", error)
        channel.trouble = error


async def _listen(reception: Reception) -> None:
    try:
        await reception.channel.serve(reception)
    except Exception as error:
        known = error if isinstance(error, MidwatchError) else None
        cause = f"Listening to {reception.channel.platform} failed: {error!r}."
        reception.channel.trouble = known or MidwatchError("CHANNEL_FAILED", cause, "Restart midwatch.")
        logger.error("%s", reception.channel.trouble, exc_info=not known)
