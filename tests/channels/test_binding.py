"""`bind(engine, adapter)`, against each chat's loopback server. The model is scripted."""

import asyncio
import sys
from types import SimpleNamespace

import pytest
from support.drivers import all_drivers, serving
from support.manual import quoted
from support.project import told, until
from support.servers import free_port
from support.slack_api import CHANNEL

from midwatch import IncomingMessage, MidwatchError, OutgoingMessage, app, host
from midwatch.testing import ScriptedModel, call

DRIVERS = all_drivers()
RESTART = call("ops__restart", service="checkout")
WATCH = """
import sys
from midwatch import Context, OutgoingMessage, tool

def bind(engine, adapter):
    global chats
    chats = adapter
    sys.modules["bound"].given.append((engine, adapter))

@tool(read_only=True)
def from_a_thread(ctx: Context) -> str:
    "Say something here."
    return chats.send(OutgoingMessage("From a thread.", ctx["channel_id"]))

@tool(read_only=True)
async def from_the_loop(ctx: Context) -> str:
    "Say something here."
    chats.send(OutgoingMessage("Not awaited.", ctx["channel_id"]))
    return await chats.send(OutgoingMessage("Awaited.", ctx["channel_id"]))
"""


@pytest.fixture(params=["slack", "telegram"])
async def chat(request):
    async with DRIVERS[request.param]() as driver:
        driver.shared = getattr(driver, "address", None) or driver.chat
        driver.id = driver.shared.partition(":")[2]
        yield driver


@pytest.fixture
def given(project, monkeypatch):
    """The `(engine, adapter)` of each time that the skill `watch` was bound."""
    monkeypatch.setitem(sys.modules, "bound", SimpleNamespace(given=[]))
    project.skill("watch", WATCH)
    return sys.modules["bound"].given


async def test_a_skill_posts_from_a_thread_and_from_a_loop_of_its_own(project, chat, given):
    project.write(".env", "DB_PASSWORD=hunter2-x81Kq\n")
    async with serving(project, chat, ScriptedModel()):
        [(_, adapter)] = given

        async def own_loop():
            await adapter.send(OutgoingMessage("two: hunter2-x81Kq", chat.shared))

        await asyncio.to_thread(adapter.send, SimpleNamespace(text="one", channel_id=chat.id))
        await asyncio.to_thread(asyncio.run, own_loop())
        await chat.shown(chat.shared, "one")
        await chat.shown(chat.shared, "two: [REDACTED]")
        assert hasattr(adapter, "slack_client") == chat.shared.startswith("slack")


async def test_a_tool_posts_to_its_own_conversation_without_deadlock(project, chat, given):
    model = ScriptedModel([call("watch__from_a_thread"), call("watch__from_the_loop")], "Done.")
    async with serving(project, chat, model):
        thread = await chat.say("go")
        for words in ("Done.", "From a thread.", "Not awaited.", "Awaited."):
            await chat.shown(thread, words)


async def test_people_can_ask_about_what_a_skill_posted(project, chat, given):
    model = ScriptedModel("Since noon.")
    async with serving(project, chat, model) as agent:
        id = await given[0][1].send(OutgoingMessage("checkout is down", chat.id))
        await chat.shown(chat.shared, "checkout is down")
        await until(lambda: nothing_is_owed(agent, id))
        thread = await chat.say("since when?", thread=(await agent.desk.conversation(id)).address)
        await chat.shown(thread, "Since noon.")
    assert "checkout is down" in told(model.requests[0])


async def nothing_is_owed(agent, id):
    return not await agent.desk.store.journal.undelivered(id)


async def test_a_message_outlasts_an_outage_and_one_id_is_posted_once(project, chat, given):
    async with serving(project, chat, ScriptedModel()) as agent:
        chat.fail("outage")
        ids = {await given[0][1].send(OutgoingMessage("disk full", chat.id, message_id="a-1")) for _ in range(2)}
        await chat.shown(chat.shared, "disk full")
        assert len(ids) == 1 and len(await agent.desk.store.journal.replies(ids.pop())) == 1


async def test_a_started_turn_posts_its_card_and_only_a_person_decides(project, chat, given):
    model = ScriptedModel(RESTART, "Restarted.")
    approvers = [*chat.settings()["human"]["approvers"], "watch", "skill:watch"]
    async with serving(project, chat, model, human={"approvers": approvers}) as agent:
        engine, adapter = given[0]
        await engine.start(IncomingMessage("fix it", chat.id, str(approvers[0]), extra_system_prompt="Be calm."))
        card = await chat.card(chat.shared)
        [row] = await agent.desk.approvals()
        with pytest.raises(MidwatchError, match="may not decide"):
            await agent.approve(row.wait.id, by=row.wait.call.asker)
        with pytest.raises(MidwatchError, match="Only the gate"):
            adapter.request_human_approval(None, chat.id)
        assert project.ran == [] and "from watch:\nBe calm.\n\nfix it" in told(model.requests[0])
        await chat.press(card, "Approve")
        await chat.shown(chat.shared, "Restarted.")
    assert project.ran == ["restart checkout"]


async def test_handle_returns_the_last_answer_and_posts_only_the_card(project, chat, given):
    async with serving(project, chat, ScriptedModel(RESTART, "Restarted.")):
        answer = asyncio.create_task(asyncio.to_thread(given[0][0].handle, IncomingMessage("fix", chat.id), None))
        await chat.press(await chat.card(chat.shared), "Approve")
        assert await answer == "Restarted."
    assert "Restarted." not in str(await chat.messages(chat.shared))


async def test_a_thread_that_waits_is_let_go_when_the_agent_stops(project, chat, given):
    async with serving(project, chat, ScriptedModel(RESTART)):
        answer = asyncio.create_task(asyncio.to_thread(given[0][0].handle, IncomingMessage("fix", chat.id)))
        await chat.card(chat.shared)
    with pytest.raises(MidwatchError, match="has stopped"):
        await answer
    with pytest.raises(MidwatchError, match="has stopped"):
        given[0][1].send(OutgoingMessage("late", chat.id))


@pytest.mark.parametrize("place", ["C0OTHER", "-42", "irc:ops", ""])
async def test_a_place_that_is_not_served_is_refused_and_logged(project, chat, given, caplog, place):
    async with serving(project, chat, ScriptedModel()) as agent:
        engine, adapter = given[0]
        for method, message in ((adapter.send, OutgoingMessage), (engine.start, IncomingMessage)):
            with pytest.raises(MidwatchError) as refused:
                await method(message("hi", place))
            assert refused.value.code == "CHANNEL_NOT_SERVED"
        assert await agent.desk.store.history.conversations(5) == []
    assert "A message of the skill watch failed" in caplog.text


@pytest.mark.parametrize("chat", ["slack"], indirect=True)
async def test_the_slack_client_threads_its_posts_and_reads_served_channels(project, chat, given):
    async with serving(project, chat, ScriptedModel()):
        client = given[0][1].slack_client
        first = await asyncio.to_thread(client.post_message, CHANNEL, "db is down")
        await client.post_message(CHANNEL, "db is up", thread_ts=first["ts"])
        replies = await client.get_thread_replies(CHANNEL, first["ts"])
        assert [line.split(": ")[-1] for line in replies] == ["db is down", "db is up"]
        await chat.slack.write("U0ANN", "good morning")
        lines, names = await client.get_history(CHANNEL, 10)
        assert lines[-1].endswith(f"{names['U0ANN']}: good morning")
        assert {"id": "U0ANN", "name": names["U0ANN"]} in await client.get_members(CHANNEL)
        assert await client.resolve_user_ids(["U0ANN"]) == {"U0ANN": names["U0ANN"]}
        with pytest.raises(MidwatchError, match="no channel C0OTHER"):
            await client.get_history("C0OTHER")


@pytest.mark.parametrize(
    ("body", "words"),
    [("raise ValueError('no')", "tools.py:4: bind() failed: ValueError"), ("await Event().wait()", "Timeout")],
)
async def test_a_bind_that_fails_or_hangs_is_reported_and_the_rest_go_on(project, given, caplog, body, words):
    project.skill("bad", f"from asyncio import Event\nTOOLS = []\nasync def bind(engine, adapter):\n    {body}\n")
    project.configure(ui={"port": 0}, limits={"tool_seconds": 1})
    async with host.serve(app.load_project(project.config), models={"default": ScriptedModel()}) as served:
        assert len(given) == 1 and served.troubles() == []
    assert words in caplog.text


@pytest.mark.parametrize("chat", ["slack"], indirect=True)
async def test_the_manuals_example_investigates_in_the_thread_of_its_alert(project, chat):
    example = quoted("skills.md", "def bind")
    example = example.replace("C0123ABCD", CHANNEL).replace("8080", str(free_port()))
    project.skill("watch", example.replace("time.sleep(30)", "return"))
    async with serving(project, chat, ScriptedModel("Nothing listens.")):
        alert = await chat.shown(chat.shared, "checkout is down")
        await chat.shown(f"slack:{alert.id}", "Nothing listens.")


async def test_each_agent_answers_on_its_own_channel_and_its_skills_reach_no_other(project, given):
    async with DRIVERS["slack"]() as slack, DRIVERS["telegram"]() as telegram:
        project.configure(ui={"port": 0}, agents={"a": slack.settings(), "b": telegram.settings()})
        models = {"a": ScriptedModel("I am a."), "b": ScriptedModel("I am b.")}
        async with host.serve(app.load_project(project.config), models=models) as served:
            await until(lambda: not served.troubles())
            await slack.shown(await slack.say("who?"), "I am a.")
            await telegram.shown(await telegram.say("who?"), "I am b.")
            with pytest.raises(MidwatchError, match="No channel here serves"):
                await given[1][1].send(OutgoingMessage("hi", CHANNEL))
