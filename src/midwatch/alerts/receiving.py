"""Takes a webhook. Once this returns, its alerts survive any crash."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from midwatch.alerts import reading, sorting
from midwatch.alerts.routes import Routes
from midwatch.alerts.sorting import Routed
from midwatch.desk import Desk
from midwatch.errors import Unavailable
from midwatch.store.alerts import Incidents

logger = logging.getLogger(__name__)

MOST_PENDING_BYTES = 64 * 2**20
LEAST_BYTES = 32 * 1024
"""What a smaller webhook counts for."""


@dataclass
class Receiver:
    desks: Mapping[str, Desk]
    """Of the agents that this process serves. Another's alerts wait in the store for the process that does."""
    routes: Routes
    _pending: int = 0

    async def receive(self, body: bytes, source: str | None, agent: str | None) -> Counter[str]:
        """`agent` is the only one that the sender may reach."""
        if self._pending >= MOST_PENDING_BYTES:
            cause = "Alerts come faster than they can be stored, so these were not taken."
            raise Unavailable("OVERLOADED", cause, "Send them again in 5 s, as Alertmanager does by itself.")
        self._pending += (size := max(len(body), LEAST_BYTES))
        try:
            return await self._store(body, source, agent)
        finally:
            self._pending -= size

    async def _store(self, body: bytes, source: str | None, agent: str | None) -> Counter[str]:
        desk, counts = next(iter(self.desks.values())), Counter[str]()
        shares, withheld = await asyncio.to_thread(self._route, desk, body, source, agent)
        for name, batch in shares.items():
            work = partial(
                sorting.record,
                batch=batch,
                withheld=withheld,
                settings=desk.config.settings.alerts,
                now=desk.clock(),
            )
            counts += await Incidents(desk.store.database, name).change(work)
            if name in self.desks:
                self.desks[name].store.jobs.nudge()
            else:
                logger.warning("Alerts for the agent %s are stored, and wait for a process that serves it.", name)
        if counts["unrouted"]:
            logger.warning("Alerts that no route takes: %d. `midwatch alerts list` has them.", counts["unrouted"])
        return counts

    def _route(
        self, desk: Desk, body: bytes, source: str | None, agent: str | None
    ) -> tuple[dict[str, list[Routed]], int]:
        config, shares = desk.config, defaultdict(list)
        batch = (
            reading.mapped(body, self.routes.mapper(source), config.redactor)
            if source
            else reading.webhook(body, config.redactor)
        )
        for alert in batch.alerts:
            way = self.routes.pick(alert, agent)
            shares[agent or (way and way.route.agent) or config.agent].append(Routed(alert, way))
        return shares, batch.withheld
