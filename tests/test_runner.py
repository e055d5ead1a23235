import asyncio

import pytest
from support.postgres import SECRET_KEY
from support.project import until

from midwatch.errors import PermanentError
from midwatch.runner import Runner, Tasks
from midwatch.store import open_store
from midwatch.testing import ScriptedModel, call


@pytest.fixture(params=["sqlite", "postgresql"])
async def store(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    async with open_store(tmp_path / "data", url, secret_key=SECRET_KEY) as store:
        await store.database.write(lambda connection: store.jobs.enqueue(connection, "chore", "k", 0))
        yield store


async def serve_until(store, chore, clock, condition):
    runner = Runner(store, clock)
    runner.handle("chore", chore)
    runner.start()
    try:
        return await until(condition)
    finally:
        await runner.stop(Tasks())


async def test_an_expiry_is_delivered_with_nobody_asking(project, clock):
    replies = asyncio.Queue()
    model = ScriptedModel(call("ops__restart", service="a"))
    async with project.open(model, background=True, on_reply=replies.put) as agent, asyncio.timeout(30):
        assert await agent.chat("restart") == await replies.get()
        clock.advance(1800)
        expired = await replies.get()
    assert ("expired" in expired.text, expired.pending, len(model.requests)) == (True, [], 1)


async def test_a_delivery_that_fails_is_repeated_in_order_after_a_restart(project, clock):
    attempts, delivered = [], []

    async def down(reply):
        attempts.append(reply.text)
        raise ConnectionError

    async def up(reply):
        delivered.append(reply.text)

    async with project.open(ScriptedModel("One.", "Two."), background=True, on_reply=down) as agent:
        await agent.chat("first", "c")
        await agent.chat("second", "c")
        await until(lambda: attempts)
    clock.advance(300)
    async with project.open(background=True, on_reply=up):
        await until(lambda: len(delivered) == 2)
    assert (set(attempts), delivered) == ({"One."}, ["One.", "Two."])


async def test_a_job_that_has_crashed_its_process_three_times_is_set_aside(store, clock, caplog):
    for _ in range(3):
        [job] = await store.jobs.due(["chore"], 0)
        await store.jobs.begin(job)  # and the process is gone before it can say more
    [job] = await serve_until(store, pytest.fail, clock, store.jobs.set_aside)
    assert "3 times" in job.error and "set aside" in caplog.text


async def test_a_job_that_can_never_succeed_is_set_aside(store, clock):
    async def hopeless(key):
        raise PermanentError("GONE", "The channel is gone.")

    [job] = await serve_until(store, hopeless, clock, store.jobs.set_aside)
    assert job.error == "The channel is gone."


async def test_an_orderly_stop_is_no_crash(store, clock):
    started = []

    async def long(key):
        started.append(key)
        await asyncio.Event().wait()

    await serve_until(store, long, clock, lambda: started)
    assert [job.crashes for job in await store.jobs.of_kind("chore")] == [0]


async def test_two_runners_run_a_job_once(store, clock):
    runs = []

    async def chore(key):
        runs.append(key)
        await asyncio.sleep(0.02)

    async def finished():
        return not await store.jobs.of_kind("chore")

    await asyncio.gather(*(serve_until(store, chore, clock, finished) for _ in range(2)))
    assert runs == ["k"]


async def test_a_job_whose_cause_is_rolled_back_is_not_there(store, clock):
    def cause(connection):
        store.jobs.enqueue(connection, "chore", "undone", 0)
        raise PermanentError("GONE", "It went wrong after that.")

    ran = asyncio.Queue()
    with pytest.raises(PermanentError):
        await store.database.write(cause)
    await store.jobs.add("chore", "last", 1)
    await serve_until(store, ran.put, clock, lambda: ran.qsize() >= 2)
    assert sorted(ran.get_nowait() for _ in range(ran.qsize())) == ["k", "last"]


async def test_a_timer_that_is_moved_forward_runs_and_one_enqueued_while_it_runs_runs_again(store, clock):
    runs = []

    async def chore(key):
        runs.append(key)
        if len(runs) == 1:
            await store.jobs.add("chore", key, clock())

    await store.jobs.add("chore", "k", clock() + 3600)
    await store.jobs.add("chore", "k", clock())
    await serve_until(store, chore, clock, lambda: len(runs) == 2)
    assert runs == ["k", "k"]


async def test_asking_whether_a_name_is_held_misleads_nobody(store, tmp_path):
    url = store.database.engine.url.render_as_string(False) if store.shared else None

    async def ask():
        async with open_store(tmp_path / "data", url, secret_key=SECRET_KEY) as other:
            return {await other.holds.is_held("free") for _ in range(50 if url else 2000)}

    assert await asyncio.gather(*(asyncio.to_thread(asyncio.run, ask()) for _ in range(3))) == [{False}] * 3
    async with store.holds.take("free"):
        assert await ask() == {True}


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)  # on PostgreSQL its hold says so
async def test_a_turn_under_way_is_not_claimed_but_one_that_was_left_is(store, clock):
    under_way, ran = {"busy"}, []

    async def advance(key):
        ran.append(key)

    for at, key in enumerate(["busy", "left"]):
        await store.jobs.add("advance", key, at)
    runner = Runner(store, clock, under_way)
    runner.handle("advance", advance)
    runner.start()
    await until(lambda: ran)
    assert ran == ["left"]
    under_way.clear()
    await until(lambda: len(ran) == 2)
    await runner.stop(Tasks())
