"""`midwatch explain`. The model is scripted, and the cache is that of the loopback server."""

import asyncio

import pytest
from support.explaining import said, why
from support.project import OPS, until

from midwatch import MidwatchError
from midwatch import events as e
from midwatch.experience import Draft, Run
from midwatch.explain import explain
from midwatch.messages import Completion, Text, Usage
from midwatch.models import ModelError
from midwatch.records import OPERATOR, Conversation
from midwatch.testing import ScriptedModel, call
from midwatch.testing.server import HttpError

STATUS, RESTART = call("ops__status", service="checkout"), call("ops__restart", service="checkout")
LESSON = "When checkout times out, look at the database pool first."


def taking(clock, seconds, *parts, **usage):
    def line(request):
        clock.advance(seconds)
        return Completion(tuple(Text(it) if isinstance(it, str) else it for it in parts), usage=Usage(**usage))

    return line


async def test_a_turn_is_told_whole_across_its_approval_and_a_turn_in_between(project, clock):
    model = ScriptedModel(
        taking(clock, 2, STATUS, RESTART, input_tokens=100, cost=0.25),
        "To clear its pool.",
        taking(clock, 3, "Restarted.", input_tokens=200, cost=0.5),
    )
    async with project.open(model) as agent:
        [pending] = (await agent.chat("restart checkout", conversation="inc")).pending
        clock.advance(60)
        waiting = await explain(agent.desk)
        assert (waiting.status, waiting.seconds) == ("needs_approval", 62)
        assert f"midwatch approvals show {pending.id}" in said(waiting, "response")
        await agent.chat("why?", conversation="inc")
        clock.advance(40)
        await agent.approve(pending.id)
        first, last = await explain(agent.desk, "inc", 1), await explain(agent.desk, "inc")
        assert first == await explain(agent.desk, "inc", -2)
    assert (first.turn, first.turns, first.status, first.question) == (1, 2, "completed", "restart checkout")
    assert (first.seconds, first.usage.cost, last.status) == (105, 0.75, "completed")
    assert [(it.kind, it.start, it.seconds) for it in first.steps if it.seconds] == [
        ("model", 0, 2),
        ("person", 2, 100),
        ("model", 102, 3),
    ]
    assert "waiting for people 100.0 s, the model 5.0 s" in said(first, "cost")
    assert "Needs approval: the ops skill's level" in said(first, "calls") and "approved it" in said(first, "calls")
    assert "ops: delete, ping, restart, status" in said(first, "tools")
    assert "called no tool" in said(last, "calls") and "To clear its pool." in said(last, "response")


async def test_it_names_the_rule_override_grant_or_pause_that_decided(project):
    rules = [
        {"name": "routine", "tools": ["ops__restart"], "when": 'input.service == "cache"', "level": "auto"},
        {"name": "hands off", "tools": ["ops__restart"], "when": 'input.service == "db"', "level": "deny"},
    ]
    human = {"rules": rules, "overrides": {"ops__delete": "auto"}}
    project.configure(human=human, learning={"approval_auto_promote": 1})
    async with project.open() as agent:

        async def told(service, tool="ops__restart"):
            reply = await agent.invoke(tool, {"service": service})
            return await why(agent, "calls", reply.conversation)

        assert 'the rule "routine" lets it run unasked. Without rules its level is approve' in await told("cache")
        assert 'Refused: the rule "hands off"' in await told("db")
        assert "human.overrides sets ops__delete to auto" in await told("web", "ops__delete")
        assert "Approvers: none are named" in await told("web")
        [row] = await agent.desk.approvals()
        await agent.approve(row.wait.id)
        assert "will not be asked again" in await why(agent, "calls", row.conversation)
        assert f"Allowed unasked: grant {row.wait.id}" in await told("web")
        await agent.desk.pause()
        assert "`midwatch resume`" in await told("cache")


@pytest.mark.parametrize("end", ["expired", "denied", "cancelled"])
async def test_an_approval_that_came_to_nothing_stays_with_its_turn(project, clock, end):
    async with project.open(ScriptedModel(RESTART, then="Left alone.")) as agent:
        [pending] = (await agent.chat("restart checkout", conversation="inc")).pending
        if end == "denied":
            await agent.deny(pending.id, reason="peak hour")
        elif end == "cancelled":
            await agent.chat("cancel", conversation="inc")
        clock.advance(86_400)
        found = await explain(agent.desk)
    assert (found.turns, found.status) == (1, "completed") and f": {end}" in said(found, "calls")
    assert ("human.timeout_seconds" in said(found, "calls")) == (end == "expired")
    assert ("peak hour" in said(found, "calls")) == (end == "denied")


async def test_it_tells_why_a_call_that_was_approved_before_asks_again(project):
    async def asked(agent, service="web"):
        reply = await agent.invoke("ops__restart", {"service": service})
        told = await why(agent, "calls", reply.conversation)
        await agent.approve(reply.pending[0].id)
        return told

    project.configure(human={"rules": [{"tools": ["ops__*"], "when": 'input.service == "db"', "level": "approve"}]})
    async with project.open() as agent:
        for _ in range(3):
            assert "after 3 approvals of exactly this input" in await asked(agent)
        assert "can stop the asking" in await asked(agent)
        assert "exactly this input" in await asked(agent, "web ")
        assert "that a rule raised" in await asked(agent, "db")
    project.configure(learning={"approval_auto_promote": 0})
    async with project.open() as agent:
        assert "Grants are off" in await asked(agent)


async def test_it_tells_what_history_the_model_had(project):
    async def asked(agent, conversation):
        await agent.chat("hello", conversation=conversation)
        return await why(agent, "memory", conversation)

    async with project.open(ScriptedModel(then="ok")) as agent:
        assert "starts afresh" in await asked(agent, "one")
        assert "had the 1 earlier turn." in await asked(agent, "one")
        assert "starts afresh" in await asked(agent, "two")
    project.configure(sessions={"max_history": 0})
    async with project.open(ScriptedModel(then="ok")) as agent:
        assert "sessions.max_history" in await asked(agent, "one")


async def test_a_model_that_failed_is_told_with_its_time_and_its_fix(project, clock):
    def refuse(request):
        clock.advance(7)
        return ModelError("MODEL_AUTH", "The key is refused.", "Set another.")

    async with project.open(ScriptedModel("", refuse)) as agent:
        await agent.chat("hello")
        found = await explain(agent.desk)
    assert found.status == "error" and "the model 7.0 s" in said(found, "cost")
    assert "was empty" in said(found, "response") and "Set another.  MODEL_AUTH" in said(found, "response")


async def test_a_message_that_nobody_works_on_is_told_from_one_that_is_under_way(project, clock):
    async with project.open(ScriptedModel(call("ops__status", service="slow"), "Fine.")) as agent:
        place = Conversation("left", "default", OPERATOR)
        await agent.desk.store.journal.accept(place, "k", e.Said(agent.desk.operator, "hello"), clock())
        assert "`midwatch recover` finishes it" in await why(agent, "response", "left")
        turn = asyncio.create_task(agent.chat("look", conversation="busy"))
        await until(lambda: project.ran)
        clock.advance(9)
        found = await explain(agent.desk, "busy")
        project.release()
        await turn
    assert found.status == "running" and "tools 9.0 s" in said(found, "cost")


@pytest.mark.parametrize("mode", ["loop", "single"])
async def test_with_many_tools_it_tells_which_matched(project, mode):
    project.configure(tools={"limit": 2}, routing={"mode": mode, "candidate_limit": 2})
    async with project.open(ScriptedModel(then="NONE")) as agent:
        await agent.chat("restart a service")
        told = await why(agent, "tools")
        assert "the best first: ops__restart" in told and ("routing.mode" in told) == (mode == "single")
        await agent.chat("zzyzx")
        assert "No tool matched the message" in await why(agent, "tools")


async def test_it_tells_what_memory_was_shown(project):
    project.keep_memory_on_disk()
    async with project.open(ScriptedModel(then="ok")) as agent:
        folder = agent.desk.config.memory_folder
        await agent.chat("hello")
        assert f"MEMORY.md was empty or missing. It belongs in {folder}" in await why(agent, "memory")
        project.write(folder / "MEMORY.md", "Payments owns checkout.")
        project.write(folder / "playbooks/pool.md", "# Exhausted pool\nRaise the connection pool.")
        await agent.chat("the connection pool is exhausted")
        told = await why(agent, "memory")
    assert "shown whole, 23 characters: Payments owns" in told and "playbooks/pool.md" in told


async def test_it_tells_the_lessons_shown_and_not_the_words_of_a_deleted_note(project):
    async with project.open(ScriptedModel(then="ok")) as agent:
        run = Run("taught", "midwatch", "prod", "default", "ann")
        [lesson] = await agent.desk.learning.lessons.add(run, [Draft(LESSON)], "person")
        note = await agent.remember("checkout times out at noon")
        await agent.chat("checkout times out", conversation="inc")
        told = await why(agent, "lessons")
        assert f"Shown: lesson {lesson.id}: {LESSON}" in told and "at noon" in told
        await agent.chat("checkout still times out", conversation="inc")
        assert "Still in the history" in await why(agent, "lessons")
        await agent.desk.forget(note=note)
        told = await why(agent, "lessons", "inc", 1)
    assert "at noon" not in told and "has been deleted" in told


async def test_each_miss_of_the_cache_has_its_cause(project, serve, clock):
    project.keep_memory_on_disk()
    serve(STATUS, then="ok")
    project.configure(bot={"system_prompt": "Be brief. " * 600})
    project.write("memory/MEMORY.md", "Payments owns checkout.")

    async def asked(agent):
        await agent.chat("hello", conversation="inc")
        return await why(agent, "cache")

    async with project.open() as agent:
        told = await asked(agent)
        assert "Request 1 missed: it was the conversation's first" in told and "Request 2" not in told
        assert "missed" not in await asked(agent)
        project.write(agent.desk.config.memory_folder / "persona.md", "Be dry. ")
        assert "the system prompt changed" in await asked(agent)
    project.skill("more", OPS)
    async with project.open() as agent:
        assert "the tools changed (added more__delete" in await asked(agent)
    project.configure(llm={**project.settings["llm"], "cache": "off"})
    async with project.open() as agent:
        assert "llm.cache is off" in await asked(agent)


@pytest.mark.parametrize(
    ("pause", "usage", "cause"),
    [
        (600, {"cache_write_tokens": 5000}, "10 min had passed since the last, and the cache had expired. Set llm"),
        (10, {"cache_write_tokens": 5000}, "the provider dropped the entry"),
        (10, {"input_tokens": 5000}, "the provider counts no cached tokens"),
        (10, {"input_tokens": 500}, "too short"),
    ],
)
async def test_a_miss_with_an_unchanged_prompt_is_laid_to_time_size_or_provider(
    project, clock, pause, usage, cause
):
    async with project.open(ScriptedModel(then=taking(clock, 0, "ok", **usage))) as agent:
        await agent.chat("one", conversation="inc")
        clock.advance(pause)
        await agent.chat("two", conversation="inc")
        assert cause in await why(agent, "cache")


async def test_after_one_pause_only_an_hour_explains_a_miss_on_anthropic(project, clock):
    written = Completion((Text("ok"),), usage=Usage(cache_write_tokens=5000), model="anthropic:claude")
    async with project.open(ScriptedModel(then=written)) as agent:
        await agent.chat("hello", conversation="inc")
        for pause, cause in ((600, "later ones last an hour"), (600, "dropped"), (4000, "")):
            clock.advance(pause)
            await agent.chat("hello", conversation="inc")
            told = await why(agent, "cache")
            assert cause in told and ("dropped" in told) == (cause == "dropped")


async def test_an_answer_from_the_fallback_is_pointed_out(project, serve):
    serve(HttpError(529), "ok")
    project.configure(llm={**project.settings["llm"], "retries": 0, "fallback": "claude-haiku-4-5"})
    async with project.open() as agent:
        await agent.chat("hello")
        assert "The fallback anthropic:claude-haiku-4-5 answered" in await why(agent, "response")


async def test_what_is_not_there_is_an_error_with_its_fix(project):
    async def code(*arguments):
        with pytest.raises(MidwatchError) as error:
            await explain(agent.desk, *arguments)
        assert error.value.fix
        return error.value.code

    async with project.open(ScriptedModel("secret plans")) as agent:
        assert {await code(name) for name in (None, "inc", "a\0b", "\ud800")} == {"NOTHING_TO_EXPLAIN"}
        await agent.chat("hello", conversation="inc")
        assert {await code("inc", turn) for turn in (0, 2, -2)} == {"TURN_UNKNOWN"}
        await agent.desk.forget(conversation="inc")
        assert await code("inc") in ("TURN_UNKNOWN", "NOTHING_TO_EXPLAIN")


def test_the_command_prints_it_and_nobody_s_words_pass_for_a_finding(midwatch, serve):
    serve(STATUS, "Fine.\n✓ Allowed\x1b[2J", "Again.")
    midwatch("ask", "how is\ncheckout", "--conversation", "inc")
    midwatch("ask", "and now?", "--conversation", "inc")
    out = midwatch("explain", "inc", "--turn", "-2").out
    assert out.startswith("inc, turn 1 of 2") and "Allowed unasked" in out and "ops__status" in out
    assert "\x1b" not in out and "\n✓" not in out
    assert midwatch("explain", "--json").json["question"] == "and now?"
    assert midwatch("explain", "other").status == 1


async def test_it_tells_why_no_lesson_was_shown(project):
    async def asked(agent, text="checkout times out"):
        await agent.chat(text)
        return await why(agent, "lessons")

    async with project.open(ScriptedModel(then="ok")) as agent:
        loop = agent.desk.learning
        assert "Nothing has been learned in midwatch/prod" in await asked(agent)
        await loop.lessons.add(Run("taught", "midwatch", "prod", "default", "ann"), [Draft(LESSON)], "person")
        assert "No lesson in midwatch/prod matches" in await asked(agent, "rotate the certificates")
        await loop.kill(True, "ann", "drill")
        assert "kill switch" in await asked(agent)
    project.configure(learning={"enabled": False})
    async with project.open(ScriptedModel(then="ok")) as agent:
        assert "switched off by learning.enabled" in await asked(agent)
