"""Real processes on a real PostgreSQL, which are killed, frozen and restarted. The model is scripted."""

import asyncio
import signal
import time
from contextlib import AsyncExitStack, suppress

import psycopg
import pytest
from psycopg_pool import AsyncConnectionPool
from support.postgres import SECRET_KEY, on_postgres, postgres
from support.project import until
from support.replicas import Cable, Replica, own_folder

from midwatch import MidwatchError
from midwatch import events as e
from midwatch.models import anthropic  # noqa: F401, or a peer spends the time of a takeover on this import
from midwatch.runner import worker
from midwatch.store import open_store
from midwatch.store import postgres as sessions
from midwatch.store.holds import HoldLost
from midwatch.testing import ScriptedModel, call
from midwatch.testing.server import ModelServer

TAKEOVER = 4


def respond(request):
    said = request["messages"][-1]["content"][-1]
    if said["type"] == "text" and said["text"].startswith(("restart", "ping")):
        verb, service = said["text"].split()
        return call(f"ops__{verb}", service=service)
    return "Done."


@pytest.fixture
async def model(project, migrated_url):
    async with ModelServer(respond) as server:
        llm = {"provider": "anthropic", "anthropic": {"base_url": server.url, "api_key": "k"}}
        project.configure(llm=llm, store={"url": migrated_url, "takeover_seconds": TAKEOVER})
        yield server


def peer(project, model=None):
    """A replica in this process."""
    project.configure(state=own_folder())
    return project.open(model, background=True, clock=time.time)


async def uncertain(agent):
    return [it.id for it in await agent.desk.store.ledger.unsettled_calls() if it.status == "uncertain"]


async def test_the_write_of_a_killed_replica_is_found_uncertain_by_another_and_not_repeated(project, model):
    async with Replica(project) as doomed, peer(project) as other:
        [asked] = (await doomed.chat("restart slow"))["pending"]
        approving = asyncio.create_task(doomed.send("POST", f"/api/approvals/{asked['id']}/approve"))
        await until(lambda: project.ran)
        assert await uncertain(other) == []
        doomed.process.kill()
        assert await until(lambda: uncertain(other)) == [asked["id"]]
        await asyncio.gather(approving, return_exceptions=True)
    assert project.ran == ["restart slow"]


async def test_a_frozen_replicas_turn_moves_on_and_it_records_nothing_when_it_wakes(project, model):
    asked = asyncio.Event()

    async def late(request):
        frozen.process.send_signal(signal.SIGSTOP)
        asked.set()
        return call("ops__ping", service="by-the-sleeper")

    model.lines = [late]
    async with Replica(project) as frozen, AsyncExitStack() as later:
        await frozen.url()
        asking = asyncio.create_task(frozen.chat("ping web"))
        await asyncio.wait_for(asked.wait(), 60)
        other = await later.enter_async_context(peer(project))  # any sooner, and it might be the one that asks
        await until(lambda: other.desk.store.journal.replies("c"))
        frozen.process.send_signal(signal.SIGCONT)
        assert (await asking)["text"] == "Done."
        assert (await frozen.chat("And now?"))["text"] == "Done."
        events = [entry.event for entry in await other.desk.store.journal.read("c")]
    assert project.ran == ["ping web"] and "by-the-sleeper" not in str(events)
    assert sum(isinstance(event, e.Replied) for event in events) == 2
    assert "lost touch with the store" in frozen.log and "Traceback" not in frozen.log


async def test_replicas_that_are_replaced_one_by_one_finish_their_turns_and_keep_open_approvals(project, model):
    async with Replica(project) as old:
        [asked] = (await old.chat("restart web"))["pending"]
        async with Replica(project) as new:
            under_way = asyncio.create_task(old.chat("ping slow", conversation="d"))
            await until(lambda: project.ran)
            old.process.terminate()
            await until(lambda: "Stopping" in old.log)
            project.release()
            assert ((await under_way)["text"], await old.process.wait()) == ("Done.", 0)
            assert (await new.send("POST", f"/api/approvals/{asked['id']}/approve"))["text"] == "Done."
    assert project.ran == ["ping slow", "restart web"]


async def test_a_write_that_ends_while_postgresql_restarts_is_recorded_by_its_own_replica(project, monkeypatch):
    with postgres("-c fsync=off") as server:
        project.configure(store={"url": f"{server.url}/postgres"})
        model = ScriptedModel(call("ops__restart", service="slow"), then="Done.")
        async with peer(project, model) as one, peer(project, model) as other:
            approving = asyncio.create_task(one.approve((await one.chat("restart", "c")).pending[0].id))
            await until(lambda: project.ran)
            await asyncio.to_thread(server.stop)
            assert (await until(lambda: other.desk.store.holds.trouble)).code == "STORE_FAILED"
            project.release()
            await asyncio.to_thread(server.start)
            assert (await approving).text == "Done."
            assert await uncertain(other) == []

            ran = asyncio.Queue()
            other.runner.handle("chore", ran.put)
            await one.desk.store.jobs.add("chore", "k", 0)
            assert await asyncio.wait_for(ran.get(), 30) == "k"
            assert (await other.chat("And now?", "c")).text == "Done."

            monkeypatch.setattr(sessions, "RESTART_SECONDS", 0)  # an outage that is too long to wait out
            await asyncio.to_thread(server.stop, "fast")
            with pytest.raises(MidwatchError, match="failed"):
                await asyncio.wait_for(other.desk.pause(), 30)
            await asyncio.to_thread(server.start)
            assert (await asyncio.wait_for(other.chat("And now?", "c"), 30)).text == "Done."
    assert project.ran == ["restart slow"]


async def test_a_machine_that_vanishes_loses_its_holds_and_its_open_transaction(tmp_path, migrated_url):
    def opened(url):
        return open_store(tmp_path, url, secret_key=SECRET_KEY, takeover_seconds=2)

    async def hold():
        async with gone.holds.take("c"):
            await asyncio.Event().wait()

    def lock_and_vanish(connection):
        gone.jobs.enqueue(connection, "chore", "k", 1)
        cable.pull()

    async with Cable(migrated_url) as cable, opened(cable.url) as gone, opened(migrated_url) as other:
        holding = asyncio.create_task(hold())
        await until(lambda: other.holds.is_held("c"))
        writing = asyncio.create_task(gone.database.write(lock_and_vanish))
        try:
            async with asyncio.timeout(30), other.holds.take("c"):
                assert holding.done(), "the former holder is stopped before the next can begin"
                await other.jobs.add("chore", "k", 2)
        finally:
            cable.plug()
        failures = await asyncio.gather(holding, writing, return_exceptions=True)
        assert [(type(it) is HoldLost, it.code) for it in failures] == [
            (True, "HOLD_LOST"),
            (False, "STORE_FAILED"),
        ]
        assert [job.due_at for job in await gone.jobs.of_kind("chore")] == [2]
        async with asyncio.timeout(30), gone.holds.take("c"):
            assert gone.holds.trouble is None


@pytest.mark.parametrize("after_many", [False, True])
async def test_a_writer_that_froze_where_no_timeout_runs_is_ended_by_another(project, migrated_url, after_many):
    project.configure(store=on_postgres(migrated_url) | {"takeover_seconds": 2})
    async with peer(project) as other:
        other.runner.handle("chore", lambda key: asyncio.sleep(0))
        # It comes due while the writer is blocked, and handing it out then waits for that writer.
        await other.desk.store.jobs.add("chore", "k", time.time() + 1)
        with psycopg.connect(migrated_url, application_name=sessions.NAME) as frozen:
            frozen.execute("SET idle_in_transaction_session_timeout = 2000")
            if after_many:
                frozen.cursor().executemany("INSERT INTO rates VALUES (%s, 0)", [("locked",), ("another",)])
            else:
                wire = frozen.pgconn
                wire.enter_pipeline_mode()
                wire.send_query_params(b"INSERT INTO rates VALUES ('locked', 0)", None)
                wire.send_flush_request()
                wire.flush()
                wire.get_result()
            async with asyncio.timeout(30):
                await other.desk.store.database.write(
                    lambda connection: connection.exec_driver_sql("INSERT INTO rates VALUES ('locked', 1)")
                )
            frozen.close()


async def test_it_stops_though_the_pool_swallows_the_cancellation(project, migrated_url, monkeypatch):
    waiting, get = [], AsyncConnectionPool.getconn

    async def swallowing(pool, timeout=None):
        if not waiting:
            waiting.append(pool)
            with suppress(asyncio.CancelledError):  # as `wait_for` does in Python 3.11, if its result has just come
                await asyncio.Event().wait()
        return await get(pool, timeout)

    monkeypatch.setattr(AsyncConnectionPool, "getconn", swallowing)
    monkeypatch.setattr(worker, "STOP_SECONDS", 2)
    project.configure(store={"url": migrated_url})
    async with asyncio.timeout(30), peer(project):
        await until(lambda: waiting)
    assert waiting[0].closed
