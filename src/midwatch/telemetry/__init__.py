"""Traces, metrics and logs, read off the journal as it is committed. It is imported only when it is wanted."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from midwatch.config import Config
from midwatch.plumbing.extras import needs
from midwatch.store import Store
from midwatch.telemetry.logs import log_span
from midwatch.telemetry.observer import Observer

if TYPE_CHECKING:
    from midwatch.telemetry.pipeline import Pipeline

_pipelines: dict[Path, "Pipeline"] = {}
"""By data folder: the agents of a project share one, so that /metrics has them all."""


@asynccontextmanager
async def observing(config: Config, store: Store, clock: Callable[[], float], at_once: bool) -> AsyncIterator[None]:
    """Log each step of the store's conversations, and export it if `telemetry.enabled`.

    Unless `at_once`, the exporters wait for the first step: a fault in their set-up must not stop `midwatch pause`.
    """
    async with AsyncExitStack() as stack:
        sinks = [log_span]

        async def export() -> None:
            if config.settings.telemetry.enabled:
                sinks.append((await stack.enter_async_context(_shared(config, store, clock))).take)

        ready = cache(lambda: asyncio.create_task(export()))
        if at_once:
            await ready()
        store.journal.observer = Observer(store.journal, config.settings.telemetry.capture_content, sinks, ready)
        yield


async def exposition(config: Config) -> bytes:
    """The metrics of a project that is being observed, in Prometheus's text format."""
    return await asyncio.to_thread(_pipelines[config.data_folder].exposition)


@asynccontextmanager
async def _shared(config: Config, store: Store, clock: Callable[[], float]) -> AsyncIterator["Pipeline"]:
    from midwatch.telemetry.gauges import Watched

    if not (pipeline := _pipelines.get(config.data_folder)):
        made = await asyncio.to_thread(_build, config)
        if (pipeline := _pipelines.setdefault(config.data_folder, made)) is not made:
            await asyncio.to_thread(made.close)
    pipeline.watched.append(watched := Watched(store, config.settings.limits, clock))
    try:
        yield pipeline
    finally:
        pipeline.watched.remove(watched)
        if not pipeline.watched:
            await asyncio.to_thread(_pipelines.pop(config.data_folder).close)


def _build(config: Config) -> "Pipeline":
    config.require("telemetry")
    with needs("telemetry", "telemetry.enabled"):
        from midwatch.telemetry.pipeline import Pipeline

        return Pipeline(config)
