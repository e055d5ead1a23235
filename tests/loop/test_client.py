"""`midwatch.loop` against a real server: each thing that it does not do has a reason. The model is scripted."""

import asyncio
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.loop import LESSON, REFLECTION, TASK, child, key, loop_server, reflected, teach
from support.manual import quoted
from support.servers import free_port

from midwatch import MidwatchError, loop
from midwatch.loop import aio, client, outbox
from midwatch.testing import ScriptedModel


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    monkeypatch.setattr(client, "_client", None)
    monkeypatch.setattr(client, "_earlier", [])
    for name in ("API_KEY", "PROJECT", "ENV", "AGENT", "USER", "ON_ERROR", "DISABLED"):
        monkeypatch.delenv(f"MIDWATCH_{name}", raising=False)
    monkeypatch.setenv("MIDWATCH_ENDPOINT", f"http://127.0.0.1:{free_port()}")


@pytest.fixture
def warnings(caplog):
    return lambda: [it.getMessage() for it in caplog.records if it.name == "midwatch.loop" and it.levelno > 20]


async def join(api, *entitled, **settings):
    user = await key(api, "user", *entitled)
    loop.init(user.token, api.host.url, agent="bot", **settings)
    return user


async def run_two(task=TASK, env=None, **options):
    async with loop.run(task, env=env):
        return await aio.context(**options)


def variables(user):
    return {"MIDWATCH_ENDPOINT": user.host.url, "MIDWATCH_API_KEY": user.token, "MIDWATCH_AGENT": "bot"}


async def test_run_two_gets_the_lesson_and_a_context_without_it_says_why(project, warnings):
    async with loop_server(project) as api:
        await join(api, "default")
        async with loop.run(TASK) as run:
            assert await aio.outcome(good=False, rationale="orders were lost")
        await reflected(api)
        given = await run_two()
        assert (run.receipt.sent, given.reason, given.scope, given[0].text) == (True, "ok", "default/dev", LESSON)
        assert LESSON in given.text and given.injection_id in given.text
        empty = [
            await run_two(env="prod"),
            await run_two(budget=5),
            await run_two(kinds=["fact"]),
            await run_two("order a pizza"),
        ]
    assert [it.reason for it in empty] == ["no_lessons", "budget", "filtered", "no_match"]
    assert all(it.detail and not it.text and not it.degraded for it in empty)
    assert (empty[0].scope, warnings()) == ("default/prod", [])


async def test_a_run_with_nothing_to_learn_an_unended_one_and_an_unfinished_reflection(project):
    go_on = asyncio.Event()

    async def slowly(request):
        await go_on.wait()
        return REFLECTION

    async with loop_server(project, ScriptedModel(slowly)) as api:
        await join(api)
        async with loop.run(TASK):
            await aio.note("all is well")
        assert (await run_two()).reason == "nothing_to_learn"
        async with loop.run(TASK):
            loop.tool("restart", "the queue is full", failed=True)
            await aio.flush()
            assert (await run_two()).reason == "run_not_ended"
        assert (await run_two()).reason == "reflection_pending"
        go_on.set()
        await reflected(api)
        assert (await run_two()).reason == "ok"


@pytest.mark.parametrize("way", ["remember", "note", "propose", "external"])
async def test_a_pending_lesson_is_given_once_it_is_accepted(project, way):
    async with loop_server(project) as api:
        user = await join(api)
        if way == "remember":
            assert (await aio.remember(LESSON, kind="lesson")).reason == "pending"
        elif way == "note":
            async with loop.run():
                await aio.note(LESSON, intent="lesson")
        else:
            await api.send("PATCH", "/v2/loop/policy", json={"set": {"gate.mode": way}})
            await teach(user)
        assert (await run_two()).reason == "pending"
        async with loop.run():
            assert (await aio.recall(TASK)).reason == "no_match"
        (proposal,) = (await api.get("/v2/loop/proposals")).json["proposals"]
        await api.post(f"/v2/loop/proposals/{proposal['id']}/resolve", action="accept")
        assert (await run_two())[0].text == LESSON


async def test_another_key_is_told_that_a_lesson_is_not_shared(project):
    async with loop_server(project) as api:
        await teach(await key(api))
        await join(api)
        assert (await run_two()).reason == "not_shared"


async def test_the_kill_switch_warns_once_and_ends(project, warnings):
    async with loop_server(project) as api:
        await teach(await join(api))
        await api.post("/v2/loop/kill", on=True, reason="bad deploy")
        assert [(await run_two()).reason for _ in range(2)] == ["killed"] * 2
        assert ["bad deploy" in it for it in warnings()] == [True]
        async with loop.run(TASK) as during:
            assert (await aio.outcome(good=False)).reason == "ok"
        assert (await api.agent.desk.learning.runs.get(during.id)).outcome == "failure"
        await api.post("/v2/loop/kill", on=False)
        assert (await run_two()).reason == "ok"


async def test_an_empty_recall_says_what_kept_the_note_out(project):
    async with loop_server(project) as api:
        await join(api, "default")
        async with loop.run() as one:
            stored = await aio.remember("payments owns checkout", lane="owners", metadata={"sure": True})
            (found,) = await aio.recall("who owns checkout", lane="owners")
            assert (found.id, found.metadata) == (stored.id, {"sure": True})
            assert (await aio.recall("checkout", kinds=["trace"])).reason == "other_kind"
            assert (await aio.recall("checkout", lane="alerts")).reason == "other_lane"
        async with loop.run():
            missed = await aio.recall("checkout")
            assert (missed.reason, "Another run's" in missed.detail) == ("no_match", True)
            assert len(await aio.recall("checkout", run_id=one.id)) == 1
            await aio.remember("checkout runs in Dublin", visibility="global")
        assert [it.text for it in await aio.recall("checkout")] == ["checkout runs in Dublin"]
        async with loop.run(env="prod"):
            elsewhere = await aio.recall("checkout")
        assert (len(elsewhere), elsewhere.scope) == (0, "default/prod")


async def every_reason():
    async with loop.run(TASK):
        asked = [aio.context(), aio.outcome(True), aio.note("x"), aio.remember("x"), aio.recall("x")]
        results = [await each for each in asked]
    assert results[0].degraded and not any(results) and all(it.detail for it in results)
    return {it.reason for it in results}


@pytest.mark.parametrize(
    "fault", ["malformed", "revoked", "no key", "chat key", "env", "down", "other server", "learning off"]
)
async def test_a_failure_warns_once_and_goes_on_or_raises(project, warnings, fault):
    async with loop_server(project, learning={"enabled": fault != "learning off"}) as api:
        made = (await api.post("/v2/core/acl/keys", name="bot")).json
        await api.send("DELETE", f"/v2/core/acl/keys/{made['key_id']}")
        reason, settings = {
            "malformed": ("unauthorized", {"api_key": "mbt_acme_k1"}),
            "revoked": ("unauthorized", {"api_key": made["api_key"]}),
            "no key": ("uninitialized", {"api_key": None}),
            "chat key": ("forbidden", {"api_key": (await api.key()).token}),
            "env": ("not_entitled", {"env": "prod"}),
            "down": ("unreachable", {"endpoint": None}),
            "other server": ("unsupported", {"endpoint": f"{api.host.url}/v2/elsewhere"}),
            "learning off": ("disabled", {}),
        }[fault]
        settings = {"api_key": (await key(api)).token, "endpoint": api.host.url, **settings}
        loop.init(**settings)
        assert (await every_reason(), len(warnings())) == ({reason}, 1)
        loop.init(**settings, on_error="raise")
        with pytest.raises(MidwatchError) as raised:
            await aio.remember("x")
        assert raised.value.code == f"LOOP_{reason.upper()}"


async def test_switched_off_it_sends_and_says_nothing(project, warnings, monkeypatch):
    async with loop_server(project) as api:
        monkeypatch.setenv("MIDWATCH_DISABLED", "1")
        await join(api, on_error="raise")
        assert (await every_reason(), warnings()) == ({"disabled"}, [])
        assert (await api.get("/v2/loop/runs")).json["total"] == 0


def test_nothing_to_record_and_no_init():
    assert loop.outcome(True).reason == loop.context(TASK).reason == "uninitialized"
    loop.init("key")
    assert loop.outcome(True).reason == "nothing_to_record"
    with loop.run():
        assert loop.outcome().reason == loop.note(" ").reason == "nothing_to_record"


def test_a_server_that_never_answers_costs_the_timeout_and_does_not_hide_the_runs_own_error():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"127.0.0.1:{silent.getsockname()[1]}"
        loop.init("key", endpoint, timeout=0.05)
        assert loop.context(TASK).reason == "timeout"
        loop.init("key", endpoint, timeout=0.05, on_error="raise")
        with pytest.raises(ZeroDivisionError), loop.run():
            raise ZeroDivisionError


async def test_events_outlast_an_outage_up_to_a_limit(project, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_WAITING", 3)
    port = free_port()
    async with loop_server(project, ui={"port": port}) as api:
        await join(api)
    async with loop.run(TASK) as run:
        assert (await aio.outcome(False)).reason == "unreachable"
    async with loop.run():
        assert (await aio.note("one too many")).reason == "queue_full"
    async with loop_server(project, ui={"port": port}) as api:
        await aio.context(TASK)
        await reflected(api)
        assert [it["run_id"] for it in (await api.get("/v2/loop/runs")).json["runs"]] == [run.id]


async def test_threads_and_tasks_each_keep_their_own_run(project):
    @loop.run(agent="thread")
    def blocking(number):
        loop.outcome(score=number / 10)
        if number == 0:
            raise ValueError("no such service")

    @loop.run(agent="task")
    async def waiting(number):
        await aio.outcome(score=number / 10)

    def threads():
        with ThreadPoolExecutor(8) as pool:
            return [it.exception() for it in [pool.submit(blocking, number) for number in range(8)]]

    async with loop_server(project) as api:
        await join(api)
        async with loop.run() as outer:
            errors, *_ = await asyncio.gather(asyncio.to_thread(threads), *map(waiting, range(8)))
        runs = (await api.get("/v2/loop/runs")).json["runs"]
    seen = {(it["agent_id"], it["avg_outcome_score"], it["status"], it["parent_run_id"]) for it in runs}
    assert [type(it) for it in errors if it] == [ValueError]
    assert seen == {
        ("bot", 0, "success", ""),
        *(("task", number / 10, "success", outer.id) for number in range(8)),
        *(("thread", number / 10, "success" if number else "failure", "") for number in range(8)),
    }


LEFT_OPEN = """
    from midwatch import loop
    loop.run("restart checkout").__enter__()
    loop.message("user", "No, drain the queue first.")
"""


async def test_exit_ends_open_runs_and_says_what_it_could_not_send(project):
    async with loop_server(project) as api:
        user = await key(api)
        assert await child(sys.executable, "-c", LEFT_OPEN, **variables(user)) == (0, "", "")
        await reflected(api)
        assert (await user.get("/v2/loop/runs")).json["runs"][0]["status"] == "unknown"
    status, _, said = await child(sys.executable, "-c", LEFT_OPEN, **variables(user))
    assert (status, "3 events were not sent" in said, len(said.splitlines())) == (0, True, 1)


async def test_it_imports_no_other_package_and_none_of_the_engine():
    code = "import sys; old = set(sys.modules); import midwatch.loop; print(*set(sys.modules) - old)"
    names = (await child(sys.executable, "-c", code))[1].split()
    foreign = {it for it in names if it.split(".")[0] not in sys.stdlib_module_names}
    assert {it for it in foreign if not it.startswith("midwatch.loop")} == {"midwatch", "midwatch.errors"}


async def test_the_example_in_the_manual_learns(project):
    example = quoted("loop.md", "loop.init")
    async with loop_server(project) as api:
        user = await key(api)
        assert (await child(sys.executable, "-c", example, **variables(user)))[::2] == (0, "")
        await reflected(api)
        assert LESSON in (await child(sys.executable, "-c", example, **variables(user)))[1]
