"""Two replicas write the same rows of a real PostgreSQL."""

import asyncio
import threading

import pytest
from sqlalchemy import text
from support.postgres import on_postgres
from support.project import until

from midwatch.store import open_store


@pytest.fixture
async def replicas(tmp_path, postgres_url):
    async with open_store(tmp_path, **on_postgres(postgres_url)) as one:
        await one.database.write(
            lambda it: it.execute(text("CREATE TABLE pair AS SELECT generate_series(0, 1) AS id, 0 AS n"))
        )
        async with open_store(tmp_path, **on_postgres(postgres_url)) as other:
            yield one.database, other.database


def add(connection, id):
    return connection.scalar(text(f"UPDATE pair SET n = n + 1 WHERE id = {id} RETURNING txid_current()"))


async def test_writes_that_wait_together_do_not_keep_each_others_locks(replicas):
    database, all_wait = replicas[0], threading.Event()
    works = [lambda _: all_wait.wait(30), lambda it: add(it, 0), lambda it: add(it, 1)]
    writes = [asyncio.create_task(database.write(work)) for work in works]
    await asyncio.sleep(0)
    all_wait.set()
    _, first, second = await asyncio.gather(*writes)
    assert first != second


async def test_the_loser_of_a_deadlock_is_run_again(replicas):
    locked = [threading.Event(), threading.Event()]

    def crosswise(mine):
        def work(connection):
            connection.execute(text("SET LOCAL deadlock_timeout = 50"))
            add(connection, mine)
            locked[mine].set()
            locked[1 - mine].wait(30)
            add(connection, 1 - mine)

        return work

    await asyncio.gather(*(database.write(crosswise(mine)) for mine, database in enumerate(replicas)))
    assert await replicas[0].read(lambda it: list(it.scalars(text("SELECT n FROM pair")))) == [2, 2]


async def test_a_write_that_waits_for_a_lock_holds_up_no_other_lane_and_keeps_no_place_in_line(replicas):
    (database, other), locked, release, tries = replicas, threading.Event(), threading.Event(), []

    def keep(connection):
        add(connection, 0)
        locked.set()
        release.wait(30)

    keeping = asyncio.create_task(other.write(keep))
    await until(locked.is_set)
    waiting = asyncio.create_task(database.write(lambda it: (tries.append(1), add(it, 0)), lane="waits"))
    await until(lambda: tries)
    others = [asyncio.create_task(database.write(lambda it: add(it, 1), lane=str(lane))) for lane in range(20)]
    await asyncio.wait(others, return_when=asyncio.FIRST_COMPLETED)
    await until(lambda: len(tries) > 1)
    assert not waiting.done()
    release.set()
    await asyncio.gather(keeping, waiting, *others)
    assert await database.read(lambda it: list(it.scalars(text("SELECT n FROM pair ORDER BY id")))) == [2, 20]
