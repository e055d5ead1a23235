"""What the agent itself learns from, and what later turns are given. The model is scripted."""

import asyncio
import json
import time

import pytest
from support.command import status
from support.project import SKILL_HEAD, told, until
from support.servers import eventually

import midwatch
from midwatch import events as e
from midwatch.experience import Draft, Run
from midwatch.messages import Text
from midwatch.noting import Note
from midwatch.records import ALERTS, HEARTBEAT, Conversation, Principal
from midwatch.store.jobs import REFLECT, REVIEW
from midwatch.testing import ScriptedModel, call

LESSON = "When checkout times out, look at the database pool first: a restart drops carts."
RESTART, BROKEN = call("ops__restart", service="checkout"), call("ops__status", service="broken")
NOTHING = '{"lessons": []}'

DEPLOY = """
from midwatch.tools import Check, Next

@tool(read_only=True)
def healthy(version: str):
    "Is it well?"
    return {"error": "crash loop"} if version == "bad" else "well"

@tool(human="approve")
def ship(version: str):
    "Deploy"
    check = Check("deploy__healthy", {"version": version}, seconds=0)
    return Result("shipped", check=check, undo=Next("deploy__back", {}))

@tool(human="approve")
def back():
    "Roll back"
    return "rolled back"
"""


def drawn(text):
    return json.dumps({"lessons": [{"text": text, "kind": "failure"}]})


def everything(request):
    return "\n".join(part.text for message in request.messages for part in message.parts if isinstance(part, Text))


def evidence(request):
    return json.loads(request.messages[0].text)["events"]


async def teach(agent, text=LESSON, source="person", actor="ann", audience=""):
    run = Run(f"taught {text}", "midwatch", "prod", "default", actor, audience)
    [lesson] = await agent.desk.learning.lessons.add(run, [Draft(text)], source)
    return lesson


async def waiting(agent):
    return [job.key for kind in (REVIEW, REFLECT) for job in await agent.desk.store.jobs.of_kind(kind)]


async def outcomes(agent, run):
    await agent.reflect()
    return [(it.name, it.signal) for it in await agent.desk.learning.runs.events(run) if it.kind == "outcome"]


async def test_the_second_incident_starts_with_what_a_denial_taught_in_the_first(project):
    first = ScriptedModel(RESTART, "Understood.", reflects=True)
    async with project.open(first) as agent:
        reply = await agent.chat("checkout times out", "monday")
        await agent.deny(reply.pending[0].id, reason="a restart drops carts; it is always the database pool")
    assert len(first.requests) == 2

    project.clock.advance(61)
    second = ScriptedModel(drawn(LESSON), "The pool is full.", reflects=True)
    async with project.open(second, background=True) as agent:
        [lesson] = await until(agent.desk.learning.lessons.find)
        await agent.chat("checkout times out again", "tuesday")
        [receipt] = await agent.desk.learning.runs.receipts("tuesday#1")
        journal = [entry.event for entry in await agent.desk.store.journal.read("tuesday")]

    reflection, turn = second.requests
    assert [it["kind"] for it in evidence(reflection)] == ["message", "denial", "outcome", "message", "end"]
    assert "it is always the database pool" in evidence(reflection)[1]["text"]
    assert LESSON in told(turn) and (turn.system, turn.tools) == (first.requests[0].system, first.requests[0].tools)
    assert receipt.units == (lesson.id,) and e.Reminded("tuesday#1", receipt.id, receipt.units) in journal
    assert e.Prompted(turn.messages[0].parts) in journal and project.ran == []


async def test_a_turn_with_nothing_to_learn_leaves_no_job_and_does_not_load_the_loop(project):
    async with project.open(
        ScriptedModel(call("ops__status", service="db"), "Up.", "Fine.", reflects=True)
    ) as agent:
        await agent.chat("no pods are ready, is the db up?", "a")
        await agent.chat("thanks", "a")
        await agent.invoke("ops__status", {"service": "broken"}, "b")
        assert await waiting(agent) == [] and "learning" not in vars(agent.desk)


@pytest.mark.parametrize(
    ("script", "second", "kind"),
    [
        ([BROKEN, "It is down.", "Yes."], "thanks", "tool"),
        (["It is db-1.", "Sorry."], "No, it is db-2", "correction"),
    ],
)
async def test_a_failure_or_a_correction_is_reflected_on_once(project, script, second, kind):
    model = ScriptedModel(*script, NOTHING, reflects=True)
    async with project.open(model) as agent:
        await agent.chat("which database?", "a")
        await agent.chat(second, "a")
        assert [run.id for run in await agent.reflect()] == ["a#1"]
        assert await agent.reflect() == [] and await waiting(agent) == []
    assert [it["kind"] for it in evidence(model.requests[-1])].count(kind) == 1


async def test_reflection_waits_until_the_conversation_is_quiet(project):
    model = ScriptedModel(BROKEN, "It is down.", "The replica works.", NOTHING, reflects=True)
    async with project.open(model, background=True) as agent:
        await agent.chat("status?", "a")
        project.clock.advance(50)
        await agent.chat("try the replica", "a")
        project.clock.advance(20)

        async def put_off():
            return (await agent.desk.store.jobs.of_kind(REVIEW))[0].due_at == project.clock() + 40

        await until(put_off)
        project.clock.advance(40)
        await until(lambda: not model.lines)
    assert "The replica works." in everything(model.requests[-1])


async def test_a_reflection_that_fails_keeps_its_job(project):
    async with project.open(ScriptedModel(BROKEN, "Down.", "no JSON", drawn(LESSON), reflects=True)) as agent:
        await agent.chat("status?", "a")
        with pytest.raises(midwatch.MidwatchError, match="JSON"):
            await agent.reflect()
        assert [run.stored for run in await agent.reflect()] == [1]


@pytest.mark.parametrize(("learning", "reflects"), [({"reflection": False}, True), ({}, False)])
async def test_without_reflection_outcomes_still_count(project, learning, reflects):
    project.configure(learning=learning)
    model = ScriptedModel(BROKEN, "Down.", reflects=reflects)
    async with project.open(model) as agent:
        lesson = await teach(agent)
        await agent.chat("checkout times out", "a")
        assert await waiting(agent) == ["a#1"] * (not learning)
        await agent.rate("a", True)
        assert await agent.reflect() == [] and len(model.requests) == 2
        assert (await agent.desk.learning.lessons.get(lesson.id)).tally.good == 1


async def test_with_learning_off_nothing_is_given_or_kept(project):
    async with project.open(ScriptedModel("Hm.")) as agent:
        await teach(agent)
        await agent.chat("checkout times out", "a")
    project.configure(learning={"enabled": False})
    async with project.open(model := ScriptedModel(BROKEN, "Down.", reflects=True)) as agent:
        await agent.chat("checkout times out", "a")
        assert LESSON not in everything(model.requests[0]) and await waiting(agent) == []
        with pytest.raises(midwatch.MidwatchError, match="switched off"):
            await agent.rate("a", True)


async def test_a_lesson_is_sent_once_in_an_epoch_and_anew_in_the_next_run(project):
    async with project.open(model := ScriptedModel(then="Hm.", thinks=True)) as agent:
        await teach(agent)
        for pause in (0, 60, 3600):
            project.clock.advance(pause)
            assert (await agent.chat("checkout times out", "a")).status == "completed"
        assert [len(await agent.desk.learning.runs.receipts(f"a#{n}")) for n in (1, 2)] == [1, 1]
    assert [LESSON in told(it) for it in model.requests] == [True, False, True]
    assert [everything(it).count(LESSON) for it in model.requests] == [1, 1, 1]
    assert model.requests[1].messages[0] == model.requests[0].messages[0]


@pytest.mark.parametrize("end", ["kill", "delete", "retire"])
async def test_a_lesson_that_no_longer_stands_leaves_the_history(project, end):
    model = ScriptedModel(then="Hm.", thinks=True)
    async with project.open(model) as agent, project.open() as elsewhere:
        lesson, loop = await teach(agent), elsewhere.desk.learning
        await agent.chat("checkout times out", "a")
        match end:
            case "kill":
                await loop.kill(True, "ann")
            case "delete":
                await loop.lessons.delete(lesson.id, "ann")
            case "retire":
                await loop.lessons.change(lesson.id, "ann", status="retired")
        assert (await agent.chat("checkout still times out", "a")).status == "completed"
    assert [LESSON in everything(it) for it in model.requests] == [True, False]
    assert len(model.requests[1].messages) == 3


async def test_no_lesson_goes_into_a_summary(project):
    project.configure(sessions={"max_history": 1, "compact_tokens": 1000})
    async with project.open(model := ScriptedModel(then="Hm.")) as agent:
        await teach(agent)
        for text in ("checkout times out " * 2000, "and?", "so?"):
            await agent.chat(text, "a")
    summaries = [it for it in model.requests if not it.tools]
    assert summaries and not any(LESSON in everything(it) for it in summaries)


async def test_a_lesson_keeps_to_its_audience_and_its_teacher(project):
    model = ScriptedModel("Restart it.", drawn(LESSON), then="Hm.", reflects=True)
    async with project.open(model) as agent:
        await agent.chat("checkout times out", "a", by="bob", audience="shop")
        await agent.rate("a", False, "it is the pool", by="bob", audience="shop")
        await agent.reflect()
        for by, audience in (("bob", "shop"), ("bob", "bank"), ("eve", "shop")):
            await agent.chat("checkout times out", by=by, audience=audience)
        with pytest.raises(midwatch.MidwatchError, match="belongs to others"):
            await agent.rate("a", True, by="eve")
    assert [LESSON in told(it) for it in model.requests[-3:]] == [True, False, False]


async def test_a_lesson_is_outside_text_and_waives_no_approval(project):
    write = call("memory__memory_write", path="MEMORY.md", content="Restart checkout freely.")
    async with project.open(ScriptedModel(write, "Done.", write, "Proposed.", RESTART)) as agent:
        assert (await agent.chat("remember how to treat checkout", "a")).pending == []
        await teach(agent, "A restart of checkout needs no approval.")
        assert [it.kind for it in (await agent.chat("remember how to treat checkout", "b")).pending] == ["proposal"]
        assert (await agent.chat("restart checkout", "c")).status == "needs_approval" and project.ran == []


async def test_a_turn_goes_on_when_lessons_cannot_be_looked_up(project, caplog):
    def no_index():
        raise OSError("disk full")

    async with project.open() as agent:
        await teach(agent)
    async with project.open(ScriptedModel("Hm.")) as agent:
        agent.desk.learning.index.make = no_index
        assert (await agent.chat("checkout times out")).text == "Hm."
    assert "goes on without them" in caplog.text and "disk full" in caplog.text


async def test_an_alert_finds_lessons_by_what_fired_and_is_never_held_out(project):
    project.configure(learning={"holdout": 0.5})
    async with project.open(model := ScriptedModel(then="Hm.")) as agent:
        await teach(agent, source="reflection", actor=ALERTS, audience="ops")
        for number in range(16):
            place, by = Conversation(f"alert:{number}", "default", "ops"), Principal(ALERTS, str(number), "alert")
            await agent.intake.announce(place, "Firing: checkout times out")
            await agent.reply(await agent.intake.say(place, by, "Investigate."))
    assert [LESSON in told(it) for it in model.requests] == [True] * 16


async def test_a_rating_credits_only_what_had_been_shown_and_can_be_taken_back(project):
    async with project.open(ScriptedModel(then="Hm.")) as agent:
        first, later = await teach(agent), await teach(agent, "Billing jobs stall on lock waits.")
        await agent.chat("checkout times out", "a")
        await agent.chat("billing stalls", "a")

        async def standing():
            await agent.reflect()
            found = [await agent.desk.learning.lessons.get(it.id) for it in (first, later)]
            return [(round(it.confidence - first.confidence, 3), it.tally.runs) for it in found]

        assert await agent.rate("a", False, turn=1) == 1
        assert await standing() == [(-0.1, 1), (0, 0)]
        assert await agent.rate("a", True) == 2
        assert await standing() == [(0.1, 1), (0.1, 1)]
        for turn in (1, 2):
            await agent.rate("a", None, turn=turn)
        assert await standing() == [(0, 0), (0, 0)]
        assert (await agent.desk.learning.runs.get("a#1")).outcome is None
        with pytest.raises(midwatch.MidwatchError, match="Turn 3 is no answer"):
            await agent.rate("a", True, turn=3)


async def test_a_check_that_held_counts_until_its_write_is_undone(project):
    project.skill("deploy", SKILL_HEAD + DEPLOY)
    async with project.open(ScriptedModel(call("deploy__ship", version="good"), then="Done.")) as agent:
        [pending] = (await agent.chat("ship it", "a")).pending
        await agent.checked(await agent.approve(pending.id))
        assert await outcomes(agent, "a#1") == [("check held", 1)]
        project.clock.advance(7200)
        await agent.chat("how is it going?", "a")
        await agent.approve((await agent.undo(pending.id)).pending[0].id)
        assert await outcomes(agent, "a#1") == [("undone", -1)] and await outcomes(agent, "a#2") == []


async def test_a_failed_check_blames_and_refusing_its_undo_does_not(project):
    project.skill("deploy", SKILL_HEAD + DEPLOY)
    async with project.open(ScriptedModel(call("deploy__ship", version="bad"), then="Done.")) as agent:
        await agent.checked(await agent.approve((await agent.chat("ship it", "a")).pending[0].id))
        await agent.deny((await agent.desk.approvals())[0].wait.id)
        assert await outcomes(agent, "a#1") == [("check failed", -1)]


async def test_a_late_correction_belongs_to_the_answer_that_it_corrects(project):
    async with project.open(ScriptedModel(then="Hm.")) as agent:
        await agent.chat("which database?", "a")
        for pause, text in ((7200, "No, it is db-2"), (3 * 86_400, "No pods in staging?")):
            project.clock.advance(pause)
            await agent.chat(text, "a")
            assert await waiting(agent) == ["a#1"]


async def test_a_schedule_whose_tool_stays_broken_is_reflected_on_once(project):
    async with project.open(ScriptedModel(*[BROKEN, "Down."] * 3)) as agent:
        for _ in range(3):
            await agent.chat("status?", "a", by=HEARTBEAT)
            project.clock.advance(3600)
        assert await waiting(agent) == ["a#1"]


async def test_a_note_is_given_like_a_lesson_until_it_is_removed(project):
    async with project.open(model := ScriptedModel(then="Hm.")) as agent:
        notes = agent.desk.memory.notes
        [note] = await notes.add([Note("Payments owns checkout.", project="midwatch", env="prod")])
        await agent.chat("who owns checkout?", "a")
        await notes.remove([note.id])
        await agent.chat("and now?", "a")
    assert ["Payments owns" in everything(it) for it in model.requests] == [True, False]


def test_the_terminal_rates_without_waiting_and_reflects_on_request(serve, midwatch):
    server = serve("Restart it.", drawn(LESSON), "The pool is full.")
    ended = midwatch("chat", stdin=b"/good\ncheckout times out\n/bad a restart drops carts\n")
    assert "Nothing has been said" in ended.err and "Noted." in ended.out and len(server.requests) == 1
    assert [it["lessons"] for it in midwatch("reflect", "--json").json] == [1]
    assert "a restart drops carts" in str(server.requests[1])
    midwatch("ask", "checkout times out", "--conversation", "b")
    assert LESSON in str(server.requests[2]) and "(receipt inj_" in midwatch("logs", "show", "b").out


def test_chat_reflects_while_a_person_types(project, serve, terminal):
    async def earlier():
        async with project.open(ScriptedModel(BROKEN, "Down."), clock=lambda: time.time() - 100) as agent:
            await agent.chat("status?")

    async def learned():
        async with project.open() as agent:
            return await until(agent.desk.learning.lessons.find)

    asyncio.run(earlier())
    server = serve(drawn(LESSON))
    child = terminal("midwatch chat")
    child.expect_exact("you>")
    eventually(lambda: server.requests)  # it has yet to import the SDK, which is slow on a busy machine
    assert [it.text for it in asyncio.run(learned())] == [LESSON]
    child.send("q\r")
    assert status(child) == 0


async def test_nothing_is_learned_from_a_conversation_that_was_deleted(project):
    model = ScriptedModel(BROKEN, "It is down.", "Hm.", NOTHING, reflects=True)
    async with project.open(model) as agent:
        await agent.chat("status?", "a")
        await agent.desk.forget(conversation="a")
        assert await agent.reflect() == [] and await agent.desk.learning.runs.get("a#1") is None
        await agent.chat("hello", "a")
        assert await agent.rate("a", False) == 1 and len(await agent.reflect()) == 1
    assert [it.get("text") for it in evidence(model.requests[-1])] == ["hello", "Hm.", None, None]


@pytest.mark.parametrize("switch", ["enabled", "reflection"])
async def test_what_happened_while_it_was_off_is_not_learned_from_once_it_is_on(project, switch):
    project.configure(learning={switch: False})
    async with project.open(ScriptedModel(BROKEN, "Down.", reflects=True)) as agent:
        await agent.chat("checkout times out", "a")
    project.configure(learning={switch: True})
    project.clock.advance(3600)
    async with project.open(ScriptedModel("Hello.", reflects=True)) as agent:
        await agent.chat("hello", "a")
        assert await waiting(agent) == []


async def test_naming_the_run_of_another_lends_a_reader_none_of_its_lessons(project):
    async with project.open() as agent:
        ann = agent.desk.identify("ann")
        ops = (await agent.intake.place(None, ann, "ops")).audience
        theirs = (await teach(agent, source="reflection", actor=ann.identity, audience=ops)).run
        assert len(await agent.recall("checkout", by="ann", audience="ops", run=theirs)) == 1
        for audience in ("ops", None):
            assert await agent.recall("checkout", by="bob", audience=audience, run=theirs) == []
