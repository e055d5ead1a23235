"""What an operator alerts on. It is read from the store, so it is true after a restart and on every replica."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import get_args

from midwatch.config.schema import Limits
from midwatch.errors import MidwatchError
from midwatch.records import WaitKind
from midwatch.store import Store
from midwatch.store.census import census
from midwatch.telemetry.spans import AGENT, WAIT_KIND

GAUGES = {
    "midwatch.store.up": ("", "1 if the store could be read. If not, its other gauges are missing."),
    "midwatch.waits.open": ("{wait}", "Approvals, proposals and selections that wait for a person."),
    "midwatch.waits.oldest": ("s", "How long the oldest of them has waited."),
    "midwatch.calls.uncertain": ("{call}", "Writes that were cut off, and that nobody has resolved."),
    "midwatch.jobs.set_aside": ("{job}", "Jobs that are no longer tried."),
    "midwatch.jobs.failing": ("{job}", "Jobs that have failed, and will be tried again."),
    "midwatch.spend.today": ("{USD}", "US dollars spent on models since 00:00 UTC."),
    "midwatch.spend.limit": ("{USD}", "limits.day_usd, at which turns stop."),
}
"""With unit and description."""

Reading = tuple[str, float, dict[str, str]]


@dataclass(eq=False)
class Watched:
    store: Store
    limits: Limits
    clock: Callable[[], float]

    def read(self) -> Iterator[Reading]:
        """Blocks."""
        agent, now = {AGENT: self.store.agent}, self.clock()
        try:
            found = self.store.database.read_sync(lambda connection: census(connection, self.store.agent, now))
        except MidwatchError:
            yield "midwatch.store.up", 0, agent
            return
        yield "midwatch.store.up", 1, agent
        for kind in get_args(WaitKind):
            count, since = found.waits.get(kind, (0, now))
            if kind == "reconciliation":
                yield "midwatch.calls.uncertain", count, agent
            else:
                yield "midwatch.waits.open", count, {**agent, WAIT_KIND: kind}
                yield "midwatch.waits.oldest", now - since, {**agent, WAIT_KIND: kind}
        yield "midwatch.jobs.set_aside", found.set_aside, agent
        yield "midwatch.jobs.failing", found.failing, agent
        yield "midwatch.spend.today", found.spent_today, agent
        yield "midwatch.spend.limit", self.limits.day_usd, agent
