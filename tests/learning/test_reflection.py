"""From a run's end to a lesson."""

import asyncio
import json
import signal
import subprocess
import sys

import pytest
from support.learning import DRAIN, TASK, both_stores, drawn, fail, given, reason, run, teach
from support.project import told, until

from midwatch.errors import MidwatchError, PermanentError
from midwatch.learning import Event
from midwatch.messages import Completion, Text, Usage
from midwatch.models import ModelError
from midwatch.store.jobs import REFLECT
from midwatch.testing import ScriptedModel


@both_stores
async def test_what_run_one_teaches_reaches_run_two(loop, project, model):
    model.lines = [f"```json\n{drawn(DRAIN)}\n```"]
    async with project.open(model, background=True):
        first = (await fail(loop)).run
        assert await until(lambda: given(loop)) == [DRAIN]
    (lesson,) = await loop.lessons.find()
    assert (lesson.status, lesson.scope, lesson.confidence, lesson.run) == ("active", "session", 0.5, first.id)
    (transition,) = await loop.lessons.transitions(run=first.id)
    assert (transition.reason, transition.actor, transition.policy_version) == ("distilled", "ana", "starter@1")
    counters = await loop.runs.counters(run=first.id)
    assert (counters.events, counters.scheduled, counters.reflections, counters.waiting) == (2, 1, 1, 0)
    assert (counters.last_reflected.stored, counters.last_outcome.signal) == (1, -1)


@pytest.mark.parametrize(
    ("event", "due"),
    [
        (Event("tool", "refused", name="kubectl", failed=True), True),
        (Event("denial", "not during the sale"), True),
        (Event("outcome", name="success"), True),
        (Event("message", "No, use the replica.", name="user"), True),
        (Event("message", "No, there are none.", name="assistant"), False),
        (Event("message", "Now list the nodes.", name="user"), False),
        (Event("tool", "ok", name="kubectl"), False),
    ],
)
async def test_only_an_ended_run_with_something_to_learn_is_reflected_on(loop, event, due):
    one = run()
    assert not (await loop.runs.emit(one, [event])).scheduled
    assert await reason(loop) == ("run_not_ended" if due else "nothing_to_learn")
    assert (await loop.runs.emit(one, [Event("end")])).scheduled == due
    assert len(await loop.base.store.jobs.of_kind(REFLECT)) == due
    assert await reason(loop) == ("reflection_pending" if due else "nothing_to_learn")


@both_stores
async def test_an_event_counts_once(loop):
    lesson, one = await teach(loop), run()
    await given(loop, one)
    outcome = Event("outcome", "a\0b\ud800", id="evt_1", signal=1)
    first, second = await loop.runs.emit(one, [outcome, outcome]), await loop.runs.emit(one, [outcome])
    assert [(it.accepted, it.duplicates) for it in (first, second)] == [(1, 1), (0, 1)]
    assert (await loop.lessons.get(lesson.id)).confidence == 0.55
    assert await loop.runs.get("a\0b") is None


@pytest.mark.parametrize(
    "bad", ["Sorry.", '{"lessons": "none"}', drawn(" "), drawn(DRAIN, kind="order"), drawn(DRAIN)[:-9]]
)
async def test_a_malformed_reflection_stores_nothing_and_is_tried_again(loop, model, clock, bad):
    model.lines = [bad, drawn(DRAIN)]
    id = (await fail(loop)).run.id
    await loop.reflection.job(id)
    (job,) = await loop.base.store.jobs.of_kind(REFLECT)
    assert (job.due_at, await loop.lessons.find(), (await loop.runs.counters()).failing) == (clock() + 1, [], 1)
    await loop.reflection.job(id)
    assert await given(loop) == [DRAIN]
    assert model.requests[0].messages == model.requests[1].messages
    assert "could not be read" in model.requests[1].system


async def test_an_outage_is_waited_out_and_nonsense_is_set_aside_until_recovery(project, clock):
    down = ModelError("MODEL_UNAVAILABLE", "It is down.", retry=True)
    model = ScriptedModel(*[down] * 6, "no", "no", "no", drawn(DRAIN))
    async with project.open(model) as agent:
        loop = agent.desk.learning
        id = (await fail(loop)).run.id
        for _ in range(8):
            await loop.reflection.job(id)
        with pytest.raises(PermanentError, match="REFLECTION_MALFORMED"):
            await loop.reflection.job(id)
        await loop.reflection.job(id)
        assert await given(loop) == [DRAIN]


async def test_a_job_outlives_a_process_that_is_killed_while_reflecting(project):
    script = """
        import asyncio, os, midwatch
        from midwatch.learning import Event, Run
        from midwatch.testing import ScriptedModel

        async def main():
            model = ScriptedModel(lambda _: os.kill(os.getpid(), 9))
            async with midwatch.open(model=model, clock=lambda: 1) as agent:
                await agent.desk.learning.runs.emit(Run("r", actor="ana"), [Event("denial", "no"), Event("end")])
                await asyncio.sleep(60)

        asyncio.run(main())
    """
    ended = subprocess.run([sys.executable, project.write("dying.py", script)], cwd=project.folder, check=False)
    assert ended.returncode == -signal.SIGKILL
    async with project.open(ScriptedModel(drawn(DRAIN)), background=True) as agent:
        assert await until(lambda: given(agent.desk.learning)) == [DRAIN]


async def test_an_outcome_that_comes_during_reflection_gets_its_own(loop, model):
    one = run(task=TASK)

    async def meanwhile(_):
        await loop.runs.emit(one, [Event("outcome", "It broke again.", signal=-1)])
        return drawn(DRAIN)

    model.lines = [meanwhile, drawn(DRAIN)]
    await fail(loop, one)
    for _ in range(3):
        await loop.reflection.job(one.id)
    assert ["broke again" in told(request) for request in model.requests] == [False, True]
    assert [it.recurrence for it in await loop.lessons.find()] == [1]


async def test_a_run_that_is_deleted_during_reflection_teaches_nothing(loop, model):
    async def meanwhile(_):
        await loop.forget(actor="ana")
        return drawn(DRAIN)

    model.lines = [meanwhile]
    assert await loop.reflect((await fail(loop)).run.id) == []
    assert (await loop.lessons.find(), await loop.runs.page()) == ([], ([], 0))


async def test_evidence_is_bounded_and_redacted_and_keeps_what_went_wrong(project):
    project.write(".env", "DB_PASSWORD=hunter2-hunter2-x\n")
    model = ScriptedModel(drawn("Log in with hunter2-hunter2-x."))
    async with project.open(model) as agent:
        loop, one = agent.desk.learning, run(source="journal")

        async def journal(_):
            return [Event("tool", "denied for hunter2-hunter2-x", name="psql", failed=True)]

        loop.evidence["journal"] = journal
        await loop.runs.emit(one, [Event("tool", "line " * 5000, name="logs")] * 100)
        await fail(loop, one, "hunter2-hunter2-x is wrong")
        (lesson,) = await loop.reflect(one.id)
        stored = await loop.runs.events(one.id)
    shown = told(model.requests[0])
    assert "hunter2" not in f"{shown} {lesson} {stored}"
    assert len(shown) < 25_000
    assert [it["kind"] for it in json.loads(shown)["events"] if it.get("name") != "logs"] == [
        "tool",
        "outcome",
        "end",
    ]


async def test_reflection_is_paid_from_the_daily_limit(loop, model, clock):
    model.lines = [Completion((Text("nonsense"),), usage=Usage(cost=100)), drawn(DRAIN)]
    id = (await fail(loop)).run.id
    await loop.reflection.job(id)
    assert (await loop.base.store.history.usage_on_day(clock())).cost == 100
    await loop.reflection.job(id)
    assert len(model.requests) == 1
    clock.advance(86_400)
    await loop.reflection.job(id)
    assert await given(loop) == [DRAIN]


async def test_the_model_can_neither_widen_a_lesson_nor_touch_one_that_it_was_not_shown(loop, model):
    other = await teach(loop, "Page the kubelet team for a node.", run("ben"))
    model.lines = [drawn(*(f"Step {n} for kubelet." for n in range(9)), scope="global", replaces=other.id)]
    lessons = await loop.reflect((await fail(loop)).run.id)
    assert [(it.scope, it.shared) for it in lessons] == [("session", False)] * 5
    assert other.text not in told(model.requests[0])
    assert await given(loop, run("ben")) == [other.text]


async def test_the_kill_switch_stops_context_and_reflection_and_loses_nothing(loop, model):
    await teach(loop)
    await loop.kill(True, "sam", "a bad lesson")
    context = await loop.context(run(), TASK)
    assert (context.reason, context.detail, context.text) == ("killed", "a bad lesson", "")
    assert await loop.lessons.search(run(), TASK) == []
    id = (await fail(loop)).run.id
    await loop.reflection.job(id)
    assert (model.requests, len(await loop.base.store.jobs.of_kind(REFLECT))) == ([], 1)
    await loop.kill(False, "sam")
    model.lines = [drawn("Cordon the node first.")]
    await loop.reflection.job(id)
    assert len(await given(loop)) == 2


async def test_switched_off_it_neither_gives_nor_takes(loop, project):
    lesson = await teach(loop)
    project.configure(learning={"enabled": False})
    async with project.open() as agent:
        off = agent.desk.learning
        assert await reason(off) == "disabled"
        for error in await asyncio.gather(fail(off), teach(off), return_exceptions=True):
            assert isinstance(error, MidwatchError) and error.code == "LEARNING_OFF"
        assert (await off.forget(actor="ana")).lessons == (lesson.id,)
