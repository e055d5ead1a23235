"""`store.retention`. The model is scripted."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from support.lived_in import furnish
from support.postgres import on_postgres
from support.project import until

from midwatch import host
from midwatch.app import load_project
from midwatch.experience import Draft, Run
from midwatch.records import Conversation
from midwatch.store.alerts import Alert, Episode, Incident, Incidents
from midwatch.testing import ScriptedModel, call
from midwatch.upkeep import retention
from midwatch.upkeep.retention import Pruned, prune

DAY = 86_400
ALL = {"conversations_days": 7, "results_days": 7, "alerts_days": 7}


@pytest.fixture(params=["sqlite", "postgresql"])
def keeping(request, project):
    store = on_postgres(request.getfixturevalue("postgres_url")) if request.param == "postgresql" else {}
    furnish(project)

    @asynccontextmanager
    async def open(model=None, **days):
        project.configure(store={**store, "retention": days})
        async with project.open(model) as agent:
            yield agent

    return open


async def kept(agent):
    return sorted(it.id for it in await agent.desk.store.history.conversations(50) if it.turns)


async def test_old_conversations_go_unless_something_in_them_is_open(project, keeping):
    project.configure(human={"timeout_seconds": 100 * DAY}, tools={"config": {"ops__restart": {"timeout": 0.05}}})
    restart, slow = (call("ops__restart", service=it) for it in ("a", "slow"))
    model = ScriptedModel(restart, slow, then="Fine.")
    async with keeping(model, **ALL) as agent:
        journal = agent.desk.store.journal
        [card] = (await agent.chat("restart", "open")).pending
        await agent.approve((await agent.chat("restart", "uncertain")).pending[0].id)
        project.release()
        await agent.chat("the quokka", "old")
        await agent.chat("the wombat", "spoken in since")
        await agent.intake.say(
            Conversation("undelivered", "default", "slack:C1", "slack:C1"), agent.desk.operator, "hi"
        )
        await agent.switchboard.advance("undelivered")
        await agent.remember("the quokka is ours", run="old")
        await agent.desk.learning.lessons.add(Run("old#1", "midwatch", "prod", "default"), [Draft("Feed it daily")])
        project.clock.advance(6 * DAY)
        await agent.chat("again", "spoken in since")
        assert await prune(agent.desk) == Pruned()

        project.clock.advance(2 * DAY)
        assert await prune(agent.desk, delete=False) == await prune(agent.desk) == Pruned(conversations=1)
        assert await prune(agent.desk) == Pruned()
        assert await kept(agent) == ["open", "spoken in since", "uncertain", "undelivered"]
        assert "quokka" not in str(await journal.read("old"))
        assert [it.kind for it in await agent.recall("quokka")] == ["fact"]
        assert len(await agent.desk.learning.base.read(lambda book: book.lessons.find())) == 1
        assert await journal.undelivered("undelivered") and await agent.desk.calls(uncertain=True)
        assert (await agent.deny(card.id)).status == (await agent.chat("hello", "old")).status == "completed"


async def test_a_conversation_outlasts_the_grant_that_it_gave(project, keeping):
    project.configure(learning={"approval_auto_promote": 1})
    async with keeping(**ALL) as agent:
        await agent.approve((await agent.invoke("ops__restart", {"service": "a"})).pending[0].id)
        project.clock.advance(29 * DAY)
        assert await prune(agent.desk) == Pruned() and await agent.desk.grants()
        project.clock.advance(2 * DAY)
        assert await prune(agent.desk) == Pruned(conversations=1)


async def test_a_result_goes_by_its_own_age_and_says_so(project, keeping):
    dump = call("big__dump")
    async with keeping(ScriptedModel(dump, "One.", dump, "Two."), results_days=7) as agent:
        await agent.chat("dump", "c")
        [old], [first] = await agent.desk.store.results.handles("c"), await agent.desk.calls()
        project.clock.advance(8 * DAY)
        await agent.chat("again", "c")
        assert await prune(agent.desk) == Pruned(results=1)
        [left] = await agent.desk.store.results.handles("c")
        gone = await agent.invoke("results__grep", {"handle": first.id, "pattern": "line"}, conversation="c")
        assert left != old and "deleted under store.retention" in gone.error.message


async def test_closed_incidents_and_resolved_alerts_go(project, keeping):
    now = project.clock()

    def save(book):
        for id, closed_at in {"old": now, "recent": now + 2 * DAY, "open": None}.items():
            book.save(Incident(id, "incident", id, None, [id], now, closed_at=closed_at), None)
            book.save_episodes([Episode(Alert(id, False, {}, {}), 1, now, False, id, resolved_at=closed_at)])
        for name, end in {"ignored": now, "still firing": None}.items():
            book.save_episodes([Episode(Alert(name, False, {}, {}), 1, now, False, resolved_at=end)])

    async with keeping(alerts_days=7) as agent:
        await (rows := Incidents(agent.desk.store.database, "default")).change(save)
        project.clock.advance(8 * DAY)
        assert await prune(agent.desk, delete=False) == await prune(agent.desk) == Pruned(incidents=1, alerts=1)
        left = await rows.read(lambda book: (book.since(0), book.episodes(9)))
    assert sorted(it.id for it in left[0]) == ["open", "recent"]
    assert sorted(it.alert.fingerprint for it in left[1]) == ["open", "recent", "still firing"]


def test_nothing_goes_by_default_and_a_server_prunes_daily_once_told_to(project, midwatch):
    async def chat():
        async with project.open(ScriptedModel("Fine.")) as agent:
            await agent.chat("hello", "old")

    async def serve():
        models = {"default": ScriptedModel(then="[]")}
        async with host.serve(load_project(project.config), models=models, clock=project.clock) as served:
            agent = served.stations["default"].agent
            await until(lambda: next_run(agent.desk))
            return await kept(agent)

    async def next_run(desk):
        return [
            job for job in await desk.store.jobs.of_kind(retention.PRUNE) if job.due_at > project.clock() + 3600
        ]

    project.clock.now = 1_000_000_000
    asyncio.run(chat())
    assert "RETENTION_UNSET" in midwatch("store", "prune").err
    project.configure(store={"retention": ALL}, ui={"port": 0})
    assert midwatch("store", "prune", "--dry-run").out.startswith("Would delete conversations: 1,")
    project.clock.advance(8 * DAY)
    assert asyncio.run(serve()) == []
