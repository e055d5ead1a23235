"""Checks that run side by side, and are given up together."""

import asyncio
import logging
import math
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from midwatch.doctor.check import Check, problems
from midwatch.errors import MidwatchError

logger = logging.getLogger(__name__)

CLOSING_SECONDS = 0.6
FAIR_SECONDS = 3.0
"""What has been awaited for less is not said to hang."""
LOOK_SECONDS = 0.2
BUSY = 0.04
"""A process that only waits takes less of a CPU than this, and one that works gets more on a crowded machine."""
SETTING_UP_SECONDS = 1.0
"""Work counts as loading for this long after an import. Or a skill that spins would excuse all that hangs."""

Findings = AsyncIterator[Check] | Awaitable[None]
"""The latter, of work that only starts other parts."""


@dataclass(frozen=True)
class Limit:
    deadline: float
    """On the monotonic clock."""
    waiting: float = math.inf
    """Seconds, of those in which this process had nothing else to do."""


@dataclass
class Part:
    """Keeps what it has found, so that running out of time or failing loses none of that."""

    name: str
    subject: str | Callable[[], str]
    """What it waits for."""
    stack: AsyncExitStack
    """Keeps open what later parts use, until all have ended."""
    found: "list[Check | Part]" = field(default_factory=list)
    task: asyncio.Task[None] | None = None
    so_far: Callable[[], Iterator[Check]] | None = None
    """What can be told without the answer that it waits for."""
    waited: float = 0
    """Without the time that this process spent loading: a server cannot answer before it is asked."""

    def start(self, name: str, subject: str | Callable[[], str], work: "Callable[[Part], Findings]") -> None:
        """Its findings take this place among ours."""
        part = Part(name, subject, self.stack)
        part.task = asyncio.create_task(part._collect(work(part)))
        self.found.append(part)

    async def _collect(self, findings: Findings) -> None:
        try:
            if isinstance(findings, Awaitable):
                return await findings
            async for check in findings:
                self.found.append(check)
        except MidwatchError as error:
            self.found += problems(self.name, error)
        except Exception as error:
            logger.debug("Checking %s raised", self.name, exc_info=error)
            cause = f"Checking it raised {type(error).__name__}: {error}."
            self.found.append(Check(self.name, "problem", cause, "--verbose shows the traceback.", "CHECK_FAILED"))

    def unfinished(self) -> "dict[asyncio.Task[None], Part]":
        found = {self.task: self} if self.task and not self.task.done() else {}
        for it in self.found:
            found |= it.unfinished() if isinstance(it, Part) else {}
        return found

    def report(self, fair: float) -> Iterator[Check]:
        for it in self.found:
            yield from it.report(fair) if isinstance(it, Part) else [it]
        if self.task and not self.task.done():
            yield from self.so_far() if self.so_far else ()
            subject = self.subject if isinstance(self.subject, str) else self.subject()
            yield _silent(self.name, subject, self.waited) if self.waited >= fair else _unmade(self.name, subject)


def _silent(name: str, subject: str, seconds: float) -> Check:
    cause = f"No answer came in {seconds:.0f} seconds from {subject}."
    fix = "Check that it runs and that this machine can reach it. If it is only slow, add --timeout 60."
    return Check(name, "problem", cause, fix, "CHECK_TIMEOUT")


def _unmade(name: str, subject: str) -> Check:
    cause = f"There was no time to hear from {subject}. This machine is slow or busy."
    return Check(name, "warning", cause, "Add --timeout 30 to have it checked.", "CHECK_NO_TIME")


async def within(
    limit: Limit, name: str, subject: str, work: Callable[[Part], AsyncIterator[Check]]
) -> list[Check]:
    """All that `work` and the parts that it starts find in time."""
    root = Part(name, subject, AsyncExitStack())
    root.start(name, subject, work)
    try:
        await _wait(root, limit)
        return list(root.report(min(FAIR_SECONDS, limit.waiting / 2)))
    finally:
        await asyncio.wait([asyncio.create_task(_close(root))], timeout=CLOSING_SECONDS)


async def _wait(root: Part, limit: Limit) -> None:
    imported = time.monotonic()
    while (parts := root.unfinished()) and root.waited < limit.waiting:
        since, cpu, modules = time.monotonic(), time.process_time(), len(sys.modules)
        if since >= limit.deadline:
            return
        await asyncio.wait(parts, timeout=min(limit.deadline - since, LOOK_SECONDS))
        passed = time.monotonic() - since
        if len(sys.modules) != modules:
            imported = since + passed
        elif since - imported > SETTING_UP_SECONDS or time.process_time() - cpu < BUSY * passed:
            for part in (root, *parts.values()):
                part.waited += passed


async def _close(root: Part) -> None:
    async with root.stack:
        tasks = root.unfinished()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
