"""The faults of processes and stores. Each begins while the service keeps back its answer to a write."""

import asyncio
import signal
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from support.postgres import Postgres

from faults import disk
from faults.fleet import Fleet
from faults.people import patiently
from faults.plan import STRIKES, TAKEOVER_SECONDS, Plan
from faults.record import Record
from faults.service import Service


@dataclass
class Strikes:
    plan: Plan
    record: Record
    fleet: Fleet
    service: Service
    data: Path
    postgres: Postgres | None

    async def run(self):
        """One at a time, spread over the run's turns."""
        plan, kinds = self.plan, STRIKES[self.plan.store]
        for number in range(plan.strikes):
            kind = kinds[number % len(kinds)]
            while len(self.record.acknowledged) < plan.turns * (number + 1) // (plan.strikes + 1):
                await asyncio.sleep(0.1)
            print(
                f"Strike {number + 1} of {plan.strikes}, at turn {len(self.record.acknowledged):,}: {kind}",
                file=sys.stderr,
            )
            async with patiently(plan, f"strike {number + 1}, a {kind}"):
                await self._strike(kind, plan.random("strike", number).uniform(0.5, 3))
            self.record.struck[f"{'store' if 'disk' in kind or 'database' in kind else 'replica'}: {kind}"] += 1

    async def _strike(self, kind, seconds):
        with ExitStack() as lasting:
            async with self.service.in_flight() as (change, name):
                replica = self.fleet.replicas[name]
                self.record.cut.append((kind, change, time.time()))
                self.fleet.complained.clear()
                await self._begin(kind, replica, lasting)
            if kind in ("kill", "stop"):
                await replica.process.wait()
                await self.fleet.start()
            elif kind == "full disk":
                await self.fleet.complained.wait()  # SQLite first uses up the room that its log already has
                await asyncio.sleep(seconds)
            else:
                await asyncio.sleep(TAKEOVER_SECONDS + 1 if kind == "long freeze" else seconds)
            if "database" in kind:
                await asyncio.to_thread(self.postgres.start)

    async def _begin(self, kind, replica, lasting):
        match kind:
            case "kill":
                replica.end()
                await replica.process.wait()
            case "stop":
                replica.end(signal.SIGTERM)
            case "freeze" | "long freeze":
                replica.freeze()
                lasting.callback(replica.freeze, False)
            case "full disk":
                pids = [it.process.pid for it in self.fleet.replicas.values()]
                lasting.enter_context(disk.filled(self.data) if self.plan.tmpfs else disk.limited(pids))
            case "database crash" | "database restart":
                await asyncio.to_thread(self.postgres.stop, "immediate" if "crash" in kind else "fast")
