"""No write that the other store may have sent goes out unasked after a restore or a copy. Models are scripted."""

import asyncio

import pytest
from support.drivers import serving
from support.drivers.telegram import Telegram
from support.project import until
from support.timetable import HOUR, add, after, rest, running

from midwatch import events as e
from midwatch.app import open_desk
from midwatch.channels.reception import Reception
from midwatch.config import load_config
from midwatch.console import sessions
from midwatch.records import Conversation
from midwatch.store.passes import Passes
from midwatch.testing import ScriptedModel, call
from midwatch.upkeep import backups

RESTART, PING = call("ops__restart", service="db"), call("ops__ping", service="db")
DOUBT = "may have run in the other one"


def back_up(project):
    backups.backup([load_config(project.config)], project.folder / "backup.db")


async def restore(project):
    await asyncio.to_thread(backups.restore, [load_config(project.config)], project.folder / "backup.db", True)


async def test_an_approval_that_has_run_since_does_not_run_again_however_often_it_is_restored(project):
    async with project.open() as agent:
        [card] = (await agent.invoke("ops__restart", {"service": "db"})).pending
    for _ in range(2):
        back_up(project)
        async with project.open() as agent:
            assert (await agent.approve(card.id)).status == "completed"
        ran = project.ran
        await restore(project)
        async with project.open() as agent:
            [card] = (await agent.approve(card.id)).pending
        assert DOUBT in card.reason and project.ran == ran
    async with project.open() as agent:
        assert DOUBT in (await agent.deny(card.id)).text


async def test_a_link_that_may_have_been_used_since_signs_nobody_in(project):
    async with open_desk(project.config) as desk:
        secret = (await sessions.link(desk, "http://127.0.0.1:1")).rpartition("/")[2]
        assert await Passes(desk.store.database, "link").find(secret, desk.clock())
    back_up(project)
    await restore(project)
    async with open_desk(project.config) as desk:
        assert not await Passes(desk.store.database, "link").find(secret, desk.clock())


async def test_a_queued_message_reads_and_then_asks_for_each_call_that_needed_nobody(project):
    project.configure(human={"overrides": {"ops__restart": "auto"}})
    async with open_desk(project.config) as desk:
        place = Conversation("c", "default", "terminal")
        await desk.store.journal.accept(place, "said:1", e.Said(desk.operator, "mend the db"), 0)
    back_up(project)
    await restore(project)
    model = ScriptedModel(call("ops__status", service="db"), PING, RESTART, "Left.", RESTART, "Done.")
    async with project.open(model) as agent:
        [reply] = await agent.recover()
        reply = await agent.approve(reply.pending[0].id)
        assert project.ran == ["status db", "ping db"] and DOUBT in reply.pending[0].reason
        await agent.deny(reply.pending[0].id)
        assert (await agent.chat("restart it after all", "c")).status == "completed"
    assert project.ran[2:] == ["restart db"]


async def test_so_does_a_chat_message_that_was_stored_and_not_yet_read(project, monkeypatch):
    async with Telegram() as chat:
        with monkeypatch.context() as patched:
            patched.setattr(Reception, "_work", lambda *_: asyncio.sleep(0))
            async with serving(project, chat, ScriptedModel()):
                await chat.say("ping the db")
                await chat.api.acknowledged()
        back_up(project)
        await restore(project)
        async with serving(project, chat, ScriptedModel(PING, "Fine.")) as agent:
            await agent.desk.store.jobs.add("receive telegram", lane(project), 0)
            [card] = await until(agent.desk.approvals)
    assert DOUBT in card.wait.verdict.reason and project.ran == []


def lane(project):
    with project.database() as database:
        return database.exec_driver_sql("SELECT lane FROM arrivals WHERE payload IS NOT NULL").scalar_one()


async def test_only_the_run_of_a_schedule_that_is_made_up_for_asks(project):
    model = ScriptedModel(PING, "Left.", PING, "Fine.")
    async with running(project, model) as agent:
        await add(agent)
    back_up(project)
    await restore(project)
    project.clock.advance(HOUR + 600)
    async with running(project, model) as agent:
        await rest(agent)
        [card] = await agent.desk.approvals()
        await agent.deny(card.wait.id)
        assert project.ran == []
        await after(HOUR - 600, project, agent)
        assert project.ran == ["ping db"]


@pytest.mark.sqlite("it copies one SQLite file to another")
@pytest.mark.parametrize("live", [True, False])
async def test_after_a_copy_one_approval_runs_in_one_store_only(project, live):
    def copy():
        return asyncio.to_thread(backups.copy, [load_config(project.config)], "sqlite:///copy.db", False)

    async with project.open() as agent:
        [card] = (await agent.invoke("ops__restart", {"service": "db"})).pending
        done = await copy() if live else None
    assert (done or await copy()).doubted == live
    ended = []
    for url in ("sqlite:///midwatch.db", "sqlite:///copy.db"):
        project.configure(store={"url": url})
        async with project.open() as agent:
            ended.append((await agent.approve(card.id)).status == "completed")
    assert ended == [live, not live] and project.ran == ["restart db"]
