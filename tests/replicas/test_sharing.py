"""Two replicas in this process, each with its own data folder, on a real PostgreSQL. The model is scripted."""

import asyncio
import json

import pytest
from support.alerts import firing, incidents, tell
from support.api import echo, served
from support.drivers import serving
from support.drivers.slack import DRIVERS as SLACK
from support.drivers.telegram import Telegram
from support.learning import DRAIN, drawn, fail, given, teach
from support.project import until
from support.replicas import own_folder, two
from support.timetable import HOUR, add, after, results

from midwatch import MidwatchError, app, host
from midwatch.api import access
from midwatch.store import migrations
from midwatch.store.store import connect_store
from midwatch.testing import ScriptedModel, call

WEB = {"service": "web"}


@pytest.fixture(autouse=True)
def shared(project, migrated_url):
    project.configure(store={"url": migrated_url})


def apart(project, model=None, **options):
    project.configure(state=own_folder())
    return app.open(app.load_project(project.config), model=model, clock=project.clock, **options)


async def test_messages_to_one_conversation_through_both_are_answered_one_at_a_time(project):
    busy, overlaps = [], []

    async def slowly(request):
        overlaps.extend(busy)
        busy.append(request)
        await asyncio.sleep(0.02)
        return echo(busy.pop())

    async with two(project, ScriptedModel(then=slowly)) as both:
        answers = await asyncio.gather(
            *(both[n % 2].chat(f"m{n}", conversation="c", stream=False) for n in range(10))
        )
        turns = await both[0].agent.desk.store.history.turns("c")
    assert {answer.json["status"] for answer in answers} == {"completed"} and overlaps == []
    assert sorted(word for turn in turns for word in turn.question.split()) == [f"m{n}" for n in range(10)]


async def test_a_stream_is_resumed_and_its_approval_clicked_on_either(project):
    async with two(project, ScriptedModel(call("ops__restart", **WEB), "Done.")) as (one, other):
        async with one.request("POST", "/chat", json={"message": "restart", "stream": True}) as response:
            turn = response.headers["Location"]
        events = await other.stream("GET", turn, headers={"Accept": "text/event-stream"})
        [row] = await one.agent.desk.approvals()
        assert row.wait.id in json.dumps(events)
        approvers = [await one.key("ann", "approver"), await other.key("cy", "approver")]
        votes = await asyncio.gather(*(it.post(f"/api/approvals/{row.wait.id}/approve") for it in approvers))
    assert sorted(vote.status for vote in votes) == [200, 409] and project.ran == ["restart web"]


async def test_a_callers_rate_is_counted_across_both(project):
    async with two(project, ScriptedModel()) as (one, other):
        first = await one.key(requests_per_minute=6)
        callers = [first, other.using(first.token)] * 5
        answers = await asyncio.gather(*(each.get("/api/approvals") for each in callers))
        assert sorted(answer.status for answer in answers) == [200] * 6 + [429] * 4
        project.clock.advance(10)
        assert [(await each.get("/api/approvals")).status for each in callers[:2]] == [200, 429]


async def test_a_grant_its_revocation_and_the_pause_hold_on_both_at_once(project):
    project.configure(learning={"approval_auto_promote": 2})
    async with apart(project) as one, apart(project) as other:
        for asked, decided in ((one, other), (other, one)):
            await decided.approve((await asked.invoke("ops__restart", WEB)).pending[0].id)

        async def levels():
            return {(await each.check("ops__restart", WEB)).level for each in (one, other)}

        assert await levels() == {"auto"}
        await one.desk.pause()
        assert await levels() == {"deny"}
        await other.desk.pause(False)
        await one.desk.revoke((await other.desk.grants())[0].id)
        assert await levels() == {"approve"}


async def test_search_sees_what_the_other_wrote_and_deleted(project):
    async with apart(project, ScriptedModel("Raise its memory limit.")) as one, apart(project) as other:

        async def found():
            recalled = {it.text for text in ("checkout", "kafka") for it in await other.recall(text)}
            tools = [
                it.name for it in await other.search_tools("zorblat frobnication", ask_model=False) if it.learned
            ]
            return {it.partition("\n")[0] for it in recalled}, await given(other.desk.learning), tools

        await other.remember("The sky is blue.")
        assert await found() == (set(), [], [])
        note = await one.remember("checkout is owned by payments")
        await one.chat("Why does kafka crash?", "c")
        await teach(one.desk.learning)
        one.teach("ops__ping", "zorblat frobnication")
        await one.search_tools("zorblat frobnication")
        assert await found() == ({"checkout is owned by payments", "Why does kafka crash?"}, [DRAIN], ["ops__ping"])
        await one.forget(note=note)
        await one.forget(conversation="c")
        assert (await found())[0] == set()


async def test_schedules_the_heartbeat_expiries_and_investigations_happen_once(project):
    model = ScriptedModel(call("ops__restart", **WEB), then="Fine.")
    async with two(project, model, heartbeat={"enabled": True}) as (one, other):
        await asyncio.to_thread(one.agent.desk.memory.write, "heartbeat.md", "Look at the db.")
        await one.chat("restart", conversation="c")
        await add(other.agent)
        await after(HOUR, project, one.agent)
        await asyncio.gather(*(tell(each, firing("Down", severity="critical")) for each in (one, other)))
        await until(lambda: results(other.agent, "alert:"))
        assert [len(await results(one.agent, it)) for it in ("schedule:", "heartbeat:")] == [1, 1]
        replies = [letter.reply.text for letter in await other.agent.desk.store.journal.replies("c")]
        assert sum("expired" in text for text in replies) == len(await incidents(one.agent)) == 1
    assert len(model.requests) == 4


async def test_a_run_is_reflected_on_once(project):
    model = ScriptedModel(then=drawn(DRAIN), reflects=True)
    async with apart(project, model) as one, apart(project, model) as other:
        await fail(one.desk.learning)
        project.clock.advance(HOUR)
        await until(lambda: given(other.desk.learning))
    assert len(model.requests) == 1


async def test_one_polls_telegram_and_the_other_takes_over_when_it_stops(project):
    model = ScriptedModel(then=echo)
    async with Telegram() as chat:
        first = serving(project, chat, model, state=own_folder())
        await first.__aenter__()
        await chat.shown(await chat.say("one"), "one.")
        async with serving(project, chat, model, state=own_folder()):
            try:
                await chat.shown(await chat.say("two"), "two.")
                assert chat.host.troubles() == []
            finally:
                await first.__aexit__(None, None, None)
            await chat.shown(await chat.say("three"), "three.")
    assert len(model.requests) == 3 and chat.api.refusals == []


async def test_a_slack_channel_is_onboarded_once(project):
    model = ScriptedModel(then="Hello all.")
    async with SLACK["slack"]() as chat:
        chat.options["allowed_channels"] = [chat.address.partition(":")[2]]
        blocks = {"onboarding": {"enabled": True}}
        async with (
            serving(project, chat, model, state=own_folder(), **blocks),
            serving(project, chat, model, state=own_folder(), **blocks),
        ):
            await chat.shown(chat.address, "Hello all.")
            await chat.settled()
        assert len(await chat.messages(chat.address)) == len(model.requests) == 1


async def test_the_generated_token_is_the_first_replicas(project):
    tokens = []
    for _ in range(2):
        project.configure(state=own_folder(), ui={"port": 0})
        config = app.load_project(project.config)
        async with host.serve(config, models={"default": ScriptedModel()}):
            tokens.append(access.token_file(config).read_text().strip())
    async with served(project, ScriptedModel(), state=own_folder(), ui={"auth_token": None}) as api:
        assert (await api.using(tokens[0]).get("/api/approvals")).status == 200
    assert tokens[0] == tokens[1]


async def test_a_missing_key_is_refused_and_the_fix_names_the_key_so_far(project, migrated_url):
    project.configure(store={"url": migrated_url, "secret_key": None})
    with pytest.raises(MidwatchError, match=r"needs store.secret_key.*openssl rand") as refused:
        await project.open().__aenter__()
    assert refused.value.code == "SECRET_KEY_MISSING"
    file = project.write(".midwatch/secret-key", "mwk_0123456789abcdef")
    with pytest.raises(MidwatchError, match=f"the text of {file}"):
        await project.open().__aenter__()


async def test_another_key_than_that_of_a_running_replica_is_refused(project, migrated_url):
    async with served(project, ScriptedModel()):
        project.configure(store={"url": migrated_url, "secret_key": "not the key of the other"})
        with pytest.raises(MidwatchError) as refused:
            await project.open().__aenter__()
    assert refused.value.code == "SECRET_KEY_DIFFERS"


async def test_the_jobs_of_a_store_from_before_procrastinate_run(project, postgres_url, tmp_path):
    engine, _ = connect_store(tmp_path, postgres_url)
    migrations.migrate(engine, "0001")
    with engine.begin() as connection:
        connection.exec_driver_sql(
            f"INSERT INTO jobs VALUES ('default', 'chore', 'due', 0, 1, 0, 0, FALSE, NULL),"
            f" ('default', 'chore', 'later', {project.clock() + HOUR}, 2, 0, 0, FALSE, NULL)"
        )
    engine.dispose()
    project.configure(store={"url": postgres_url})
    ran = asyncio.Queue()
    async with project.open(background=True) as agent, asyncio.timeout(30):
        agent.runner.handle("chore", ran.put)
        assert await ran.get() == "due" and ran.empty()
        project.clock.advance(HOUR)
        assert await ran.get() == "later"
