"""Checks that run side by side, and are given up together."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from midwatch.doctor.check import Check, problems
from midwatch.errors import MidwatchError

logger = logging.getLogger(__name__)

CLOSING_SECONDS = 1.0
LOADING_SECONDS = 2.5
"""This much importing is usual, and counts towards the limit."""
LOOK_SECONDS = 0.5

Findings = AsyncIterator[Check] | Awaitable[None]
"""The latter, of work that only starts other parts."""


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

    def unfinished(self) -> list[asyncio.Task[None]]:
        own = [self.task] if self.task and not self.task.done() else []
        return [*own, *(task for it in self.found if isinstance(it, Part) for task in it.unfinished())]

    def report(self, seconds: float) -> Iterator[Check]:
        for it in self.found:
            yield from it.report(seconds) if isinstance(it, Part) else [it]
        if self.task and not self.task.done():
            yield from self.so_far() if self.so_far else ()
            subject = self.subject if isinstance(self.subject, str) else self.subject()
            cause = f"No answer came in {seconds:g} seconds from {subject}."
            fix = "Check that it runs and that this machine can reach it. If it is only slow, add --timeout 60."
            yield Check(self.name, "problem", cause, fix, "CHECK_TIMEOUT")


async def within(
    seconds: float, name: str, subject: str, work: Callable[[Part], AsyncIterator[Check]]
) -> list[Check]:
    """All that `work` and the parts that it starts find in time."""
    root = Part(name, subject, AsyncExitStack())
    root.start(name, subject, work)
    try:
        await _wait(root, seconds)
        return list(root.report(seconds))
    finally:
        await asyncio.wait([asyncio.create_task(_close(root))], timeout=CLOSING_SECONDS)


async def _wait(root: Part, seconds: float) -> None:
    """A server cannot answer before its client is imported, so a slow machine gets that time back."""
    clock, loading = asyncio.get_running_loop().time, 0.0
    began = clock()
    while (tasks := root.unfinished()) and (
        left := began + seconds + max(loading - LOADING_SECONDS, 0) - clock()
    ) > 0:
        modules, since = len(sys.modules), clock()
        await asyncio.wait(tasks, timeout=min(left, LOOK_SECONDS))
        if len(sys.modules) > modules:
            loading += clock() - since


async def _close(root: Part) -> None:
    async with root.stack:
        tasks = root.unfinished()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
