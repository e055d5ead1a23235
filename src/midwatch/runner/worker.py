"""Has Procrastinate hand this process its share of the jobs."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status
from procrastinate.manager import JobManager
from psycopg import AsyncConnection
from psycopg_pool import AsyncConnectionPool

from midwatch.errors import Unavailable
from midwatch.runner.runner import MOST_AT_ONCE, POLL_SECONDS, Runner
from midwatch.runner.tasks import Tasks
from midwatch.store import advisory, deferring, postgres
from midwatch.store.advisory import AdvisoryHolds
from midwatch.store.jobs import ADVANCE

STOP_SECONDS = 5

# They log every job, and a traceback for every try while the database is down.
for _library in ("procrastinate", "psycopg.pool"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


class Worker:
    def __init__(self, runner: Runner) -> None:
        assert isinstance(runner.store.holds, AdvisoryHolds)
        self._runner, self._store, self._holds = runner, runner.store, runner.store.holds
        self._working = Tasks()
        self._working_on: object = None

    async def serve(self) -> None:
        """Keeps a worker running, and gives it the jobs whose time has come or whose holder has gone."""
        watching = Tasks()
        watching.start(self._end_stalled())
        try:
            while True:
                # A worker's queues are fixed, and it does not listen again after the database has restarted.
                if self._working_on != (state := (self._runner.kinds, self._holds.sessions)):
                    await self._stop_working()
                    self._working_on = state
                    self._working.start(self._work(state[0]))
                try:
                    await self._sweep(state[0])
                    self._runner.report(None)
                except Unavailable as error:
                    self._runner.report(error)
                await self._rest()
        finally:
            await watching.close()
            await self._stop_working()

    async def _stop_working(self) -> None:
        """The pool can swallow a cancellation that comes just as it hands out a connection."""
        for task in list(self._working):
            if not task.cancelling():
                task.cancel()
            while (await asyncio.wait([task], timeout=STOP_SECONDS))[1]:
                task.cancel()

    async def _end_stalled(self) -> None:
        """Apart from the sweep, which waits for this process's writer, which may wait for the stalled one."""
        while True:
            await asyncio.sleep(self._holds.seconds / 10)
            with suppress(Unavailable):  # the sweep reports it
                await self._store.database.read(lambda it: postgres.end_stalled(it, self._holds.seconds))

    async def _rest(self) -> None:
        """A job that is due when it is enqueued needs no sweep, so a nudge matters only if the clock has jumped."""
        until = self._runner.clock() + POLL_SECONDS
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                while self._runner.clock() < until:
                    await self._runner.pause()

    async def _sweep(self, kinds: Sequence[str]) -> None:
        database, jobs, digest = self._store.database, self._store.jobs, self._holds.digest
        held = await database.read(advisory.held)
        due = await jobs.due(kinds, jobs.clock(), MOST_AT_ONCE + len(held))
        # A conversation that has a holder needs no second, who could only wait.
        due = [job for job in due if job.kind != ADVANCE or digest(job.key) not in held]
        if idle := [job for job in due if digest(job.hold) not in held]:
            await jobs.defer(idle)

    async def _work(self, kinds: Sequence[str]) -> None:
        """Ending it ends no job: those are the runner's."""
        seconds = self._holds.seconds
        arguments = postgres.arguments(self._store.database.engine, seconds)
        pool = AsyncConnectionPool(kwargs=arguments, configure=_configure, min_size=2, timeout=3, open=False)
        app = App(connector=PsycopgConnector())
        app.job_manager = _Manager(app.connector)
        app.task(name=deferring.TASK)(self._run)
        try:
            async with pool, app.open_async(pool):
                for stalled in await app.job_manager.get_stalled_jobs(seconds_since_heartbeat=seconds):
                    # It was deferred anew when its hold ended. A retry would collide with that twin.
                    await app.job_manager.finish_job(stalled, Status.ABORTED, delete_job=True)
                await app.run_worker_async(
                    queues=[deferring.queue(self._store.agent, kind) for kind in kinds],
                    concurrency=MOST_AT_ONCE,
                    fetch_job_polling_interval=POLL_SECONDS,
                    update_heartbeat_interval=seconds / 5,
                    stalled_worker_timeout=seconds,
                    shutdown_graceful_timeout=0,
                    delete_jobs="always",
                    install_signal_handlers=False,
                )
        except ConnectorException as error:
            self._runner.report(
                f"Taking jobs from the store failed, and is tried again: {error.__cause__ or error}"
            )
        finally:
            self._working_on = None

    async def _run(self, kind: str, key: str) -> None:
        """Again if it was enqueued again meanwhile: whoever was handed that one found it held."""
        while job := await self._store.jobs.one_due(kind, key):
            if not await asyncio.shield(self._runner.run(job)):
                return


class _Manager(JobManager):
    async def finish_job(self, *arguments: Any, **options: Any) -> None:
        """The row may be out of reach, or cleared away as stalled. Nothing depends on it."""
        with suppress(ConnectorException):
            await super().finish_job(*arguments, **options)


async def _configure(connection: AsyncConnection[Any]) -> None:
    """Procrastinate's rows can be made again from the jobs, so they need no flush."""
    await connection.set_autocommit(True)
    await connection.execute("SET synchronous_commit = off")
