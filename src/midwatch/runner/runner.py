"""Runs the store's jobs. On SQLite it looks for those that are due; on PostgreSQL, Procrastinate hands them out."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from importlib import import_module

from midwatch.errors import MidwatchError, PermanentError, Unavailable
from midwatch.plumbing.waiting import within
from midwatch.runner.tasks import Tasks
from midwatch.store import Store
from midwatch.store.holds import HoldLost
from midwatch.store.jobs import ADVANCE, Job

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
MOST_CRASHES = 3
MOST_AT_ONCE = 256
LONGEST_BACKOFF = 30

Handler = Callable[[str], Awaitable[None]]


class Runner:
    """A job runs at least once, and in one place at a time. So a handler must be harmless to repeat."""

    def __init__(self, store: Store, clock: Callable[[], float], under_way: Collection[str] = ()) -> None:
        """The conversations `under_way` in this process need no second holder, who could only wait."""
        self.store, self.clock, self._under_way = store, clock, under_way
        self.nudged = asyncio.Event()
        self._handlers: dict[str, Handler] = {}
        self._to_the_last: list[str] = []
        self._running: dict[tuple[str, str], asyncio.Task[bool]] = {}
        self._troubled = False
        self._serving, self._tasks = Tasks(), Tasks()
        store.jobs.nudge, store.jobs.clock = self.nudged.set, clock

    @property
    def kinds(self) -> list[str]:
        return list(self._handlers)

    def handle(self, kind: str, handler: Handler, *, to_the_last: bool = False) -> None:
        """Take jobs of this kind from now on: with `to_the_last`, even while winding down."""
        self._handlers[kind] = handler
        self._to_the_last += [kind] * to_the_last
        self.nudged.set()

    def start(self) -> None:
        self._serving.start(self._take_from_procrastinate() if self.store.shared else self._look())

    def run(self, job: Job) -> asyncio.Task[bool]:
        """Its task, which says whether the job was this process's to run. Only `stop` may cancel it."""
        name = (job.kind, job.key)
        if name not in self._running:
            self._running[name] = self._tasks.keep(asyncio.create_task(self._claim(job)))
        return self._running[name]

    def report(self, trouble: object) -> None:
        """How the last look at the jobs went. An outage is logged when it begins and when it ends."""
        if trouble and not self._troubled:
            logger.warning("%s", trouble)
        elif self._troubled and not trouble:
            logger.info("The store answers again.")
        self._troubled = bool(trouble)

    async def pause(self) -> None:
        """Until the next look at the jobs."""
        await within(POLL_SECONDS, self.nudged.wait())
        self.nudged.clear()

    async def stop(self, turns: Tasks, grace: float = 0) -> None:
        """Give `turns`, the running jobs and the deliveries that they cause `grace` seconds. Then cancel them."""
        await self._serving.close()
        try:
            await within(grace, self._wind_down(turns))
        finally:
            self._to_the_last = []
            await self._tasks.close()
            await turns.close()

    async def _look(self) -> None:
        while True:
            for job in await self._due(self.kinds):
                self.run(job)
            await self.pause()

    async def _take_from_procrastinate(self) -> None:
        worker = await asyncio.to_thread(import_module, "midwatch.runner.worker")
        await worker.Worker(self).serve()

    async def _wind_down(self, turns: Tasks) -> None:
        tried: set[int] = set()
        while True:
            busy = [*self._tasks, *turns]
            fresh = [job for job in await self._due(self._to_the_last) if job.stamp not in tried]
            for job in fresh:
                tried.add(job.stamp)
                self.run(job)
            if busy:
                await asyncio.wait(busy, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            elif not fresh:
                return

    async def _due(self, kinds: list[str]) -> list[Job]:
        if not kinds:
            return []
        most = MOST_AT_ONCE + len(self._running) + len(self._under_way)
        try:
            due = await self.store.jobs.due(kinds, self.clock(), most)
        except MidwatchError as error:
            self.report(error)
            return []
        self.report(None)
        due = [job for job in due if job.kind != ADVANCE or job.key not in self._under_way]
        return [job for job in due if (job.kind, job.key) not in self._running]

    async def _claim(self, job: Job) -> bool:
        try:
            async with self.store.holds.attempt(job.hold) as held:
                if held and job.crashes >= MOST_CRASHES:
                    await self._set_aside(job, f"It crashed its process {MOST_CRASHES} times.")
                elif held and await self.store.jobs.begin(job):
                    await self._run(job)
                    self.nudged.set()  # it may have enqueued another
                return held
        except Unavailable as error:
            logger.warning("The job %s %s is left for later: %s", job.kind, job.key, error)
            return False
        finally:
            del self._running[job.kind, job.key]

    async def _run(self, job: Job) -> None:
        update = partial(self.store.jobs.update, job, crashes=job.crashes)
        try:
            await self._handlers[job.kind](job.key)
        except (asyncio.CancelledError, HoldLost):
            with suppress(Unavailable):
                await update()  # an orderly stop is no crash
            raise
        except PermanentError as error:
            await self._set_aside(job, str(error))
        except Exception as error:
            delay = min(2 ** min(job.failures, 16), LONGEST_BACKOFF)
            said = error if isinstance(error, MidwatchError) else repr(error)
            logger.warning("The job %s %s failed, and runs again in %d s: %s", job.kind, job.key, delay, said)
            why = str(error) if said is error else f"It raised {type(error).__name__}, and the log says more."
            await _insist(partial(update, failures=job.failures + 1, due_at=self.clock() + delay, error=why))
        else:
            await _insist(partial(self.store.jobs.finish, job))

    async def _set_aside(self, job: Job, why: str) -> None:
        logger.error("The job %s %s is set aside. %s `midwatch recover` tries it again.", job.kind, job.key, why)
        await self.store.jobs.update(job, set_aside=True, error=why)


async def _insist(record: Callable[[], Awaitable[object]]) -> None:
    """Or an outage of the store would count as a crash of each job that it met."""
    while True:
        with suppress(Unavailable):
            await record()
            return
        await asyncio.sleep(POLL_SECONDS)
