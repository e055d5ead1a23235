"""Deletes what `store.retention` says is too old. What was learned from it stays."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from midwatch.desk import Desk
from midwatch.errors import MidwatchError
from midwatch.plumbing.times import DAY
from midwatch.search.loading import erase_vectors
from midwatch.store.erasure import Erasure
from midwatch.store.pruning import Pruning

if TYPE_CHECKING:
    from midwatch.runner import Runner

logger = logging.getLogger(__name__)

PRUNE = "prune"


@dataclass
class Pruned:
    conversations: int = 0
    results: int = 0
    incidents: int = 0
    alerts: int = 0
    """Of no incident."""


def is_set(desk: Desk) -> bool:
    days = desk.config.settings.store.retention
    return any((days.conversations_days, days.results_days, days.alerts_days))


async def prune_daily(desk: Desk, runner: "Runner") -> None:
    async def job(_: str) -> None:
        if is_set(desk):
            logger.info("Retention deleted %s.", await prune(desk))
            await desk.store.jobs.add(PRUNE, PRUNE, desk.clock() + DAY)

    runner.handle(PRUNE, job)
    if is_set(desk) and not await desk.store.jobs.of_kind(PRUNE):
        await desk.store.jobs.add(PRUNE, PRUNE, desk.clock())


async def prune(desk: Desk, delete: bool = True) -> Pruned:
    """Without `delete`, it only counts."""
    days, pruning, pruned = desk.config.settings.store.retention, Pruning(desk.store), Pruned()
    if days.results_days:
        pruned.results = await pruning.results(desk.clock() - days.results_days * DAY, delete)
    if days.alerts_days:
        before = desk.clock() - days.alerts_days * DAY
        pruned.incidents = await pruning.incidents(before, delete)
        pruned.alerts = await pruning.lone_alerts(before, delete)
    if days.conversations_days:
        before = desk.clock() - days.conversations_days * DAY
        for id in await pruning.conversations(before):
            pruned.conversations += not delete or await _erase(desk, id, before)
    if delete and pruned.conversations:
        await desk.memory.notes.purge("turns")
        await asyncio.to_thread(erase_vectors, desk.config, "tools")
    return pruned


async def _erase(desk: Desk, id: str, before: float) -> bool:
    def still_idle(pruning: Pruning, connection: Connection) -> bool:
        return bool(pruning.idle(connection, before, id))

    async with desk.store.holds.attempt(id) as held:
        try:
            if held:
                await Erasure(desk.store).conversation(id, desk.clock(), partial(still_idle, Pruning(desk.store)))
        except MidwatchError as error:
            if error.code != "FORGET_BUSY":
                raise
            return False
        return held
