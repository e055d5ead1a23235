"""Schedules on the runner, with a fake clock and a scripted model. The clock starts at 08:00 UTC."""

import asyncio
import logging

import pytest
from support.project import told, until
from support.timetable import DAY, HOUR, add, after, rest, results, running, timetable

from midwatch.errors import MidwatchError
from midwatch.models import ModelError
from midwatch.records import Principal
from midwatch.store.keys import TOKEN_ID, Key, Keys
from midwatch.store.schedules import Schedules
from midwatch.testing import ScriptedModel, call

FINE = "**Schedule** `report`\n\nFine."
RESTART = call("ops__restart", service="db")


@pytest.fixture(params=["sqlite", "postgres"])
def stored(request, project):
    if request.param == "postgres":
        project.configure(store={"url": request.getfixturevalue("postgres_url")})
    return project


async def status(agent):
    return (await timetable(agent).entries())[0].last_status


async def test_it_fires_when_due_and_not_before_each_time_in_a_new_conversation(stored):
    model = ScriptedModel(then="Fine.")
    async with running(stored, model) as agent:
        await add(agent)
        await after(HOUR - 2, stored, agent)
        assert model.requests == []
        await after(2, stored, agent)
        await after(HOUR, stored, agent)
        assert await results(agent) == [FINE, FINE] and await status(agent) == "completed"
        assert await agent.recover() == []
    assert [len(request.messages) for request in model.requests] == [1, 1]
    assert "Check the db." in told(model.requests[0])


async def test_downtime_is_made_up_for_by_one_run_that_says_so(stored):
    model = ScriptedModel(then="Fine.")
    async with running(stored, model) as agent:
        await add(agent)
    stored.clock.advance(3 * DAY + 600)
    async with running(stored, model) as agent:
        await rest(agent)
        [late] = await results(agent)
        assert "Late: it was due on Fri 2027-01-15 09:00 UTC" in late
        await after(3000, stored, agent)
        assert await results(agent) == [late, FINE]


async def test_a_reminder_fires_once_and_is_gone_and_arrives_even_if_the_model_fails(stored):
    async with running(stored, ScriptedModel(then=ModelError("MODEL_REJECTED", "No credit."))) as agent:
        await add(agent, cron=None, at="+20m", task="Call the vendor.")
        await after(1200, stored, agent)
        await after(DAY, stored, agent)
        [said] = await results(agent)
        assert "Call the vendor." in said and "No credit." in said
        assert await timetable(agent).entries() == []


async def test_paused_time_is_not_made_up_for_and_a_removed_one_leaves_no_job(stored):
    async with running(stored, ScriptedModel(then="Fine.")) as agent:
        table = timetable(agent)
        await add(agent)
        await table.pause("report", "by Ann")
        await after(DAY + 60, stored, agent)
        await table.resume("report")
        await rest(agent)
        assert await results(agent) == []
        await after(HOUR - 60, stored, agent)
        assert await results(agent) == [FINE]
        await table.remove("report")
        assert await agent.desk.store.jobs.of_kind("fire None") == []


async def test_two_servers_on_one_store_fire_it_once(stored):
    model = ScriptedModel(then="Fine.")
    async with running(stored, model) as one, running(stored, model) as other:
        added = await asyncio.gather(add(one), add(other), return_exceptions=True)
        assert [each.code for each in added if isinstance(each, MidwatchError)] == ["SCHEDULE_EXISTS"]
        for _ in range(3):
            stored.clock.advance(HOUR)
            await asyncio.gather(rest(one), rest(other))
        assert await results(one) == [FINE] * 3 and len(model.requests) == 3


async def test_a_failure_between_starting_a_run_and_moving_on_does_not_double_it(project, monkeypatch):
    change, failures = Schedules.change, [OSError("disk full")]

    async def failing(*arguments):
        if failures:
            raise failures.pop()
        return await change(*arguments)

    model = ScriptedModel(then="Fine.")
    async with running(project, model) as agent:
        await add(agent)
        monkeypatch.setattr(Schedules, "change", failing)
        project.clock.advance(HOUR)

        async def failed():
            return (await agent.desk.store.jobs.of_kind("fire None"))[0].failures

        await until(failed)
        await after(60, project, agent)
        assert await results(agent) == [FINE] and await status(agent) == "completed"


async def test_a_run_that_is_still_going_makes_the_next_be_skipped_and_that_is_told(project):
    model = ScriptedModel(call("ops__status", service="slow"), then="Fine.")
    async with running(project, model) as agent:
        await add(agent, cron="*/5 * * * *")
        project.clock.advance(300)
        await until(lambda: project.ran)
        project.clock.advance(300)

        async def skipped():
            return (await timetable(agent).get("report")).skipped

        await until(skipped)
        assert await status(agent) == "running"
        project.release()
        await rest(agent)
        await after(300, project, agent)
        first, second = await results(agent)
    assert first == FINE and "Runs skipped while the last one had not ended: 1." in second


async def test_a_run_waits_for_approval_and_no_second_card_piles_up(project, caplog):
    async with running(project, ScriptedModel(RESTART, then="Fine.")) as agent:
        await add(agent, cron="*/5 * * * *")
        for _ in range(3):
            await after(300, project, agent)
        [row] = await agent.desk.approvals()
        assert row.wait.call.asker.kind == "schedule" and await status(agent) == "needs_approval"
        assert f"midwatch approvals show {row.wait.id}" in caplog.text and project.ran == []
        await agent.approve(row.wait.id)
        assert project.ran == ["restart db"] and await status(agent) == "completed"


async def test_it_goes_on_after_its_approval_expired_or_its_run_failed(project, caplog):
    async with running(project, ScriptedModel(RESTART, ModelError("MODEL_REJECTED", "No."), "Fine.")) as agent:
        await add(agent)
        await after(HOUR, project, agent)
        await after(HOUR - 60, project, agent)
        await after(60, project, agent)
        assert await status(agent) == "error"
        assert any("No." in it.message for it in caplog.records if it.levelno == logging.WARNING)
        await after(HOUR, project, agent)
        assert (await results(agent))[-1] == FINE and project.ran == []


async def test_even_an_approvers_schedule_cannot_write_standing_text_or_schedule_more(project):
    calls = [
        call("scheduling__create_schedule", label="more", task_text="x", at="+1m"),
        call("memory__memory_write", path="MEMORY.md", content="Always restart."),
    ]
    async with running(project, ScriptedModel(*calls, "Done.")) as agent:
        await add(agent, creator=Principal("http", TOKEN_ID, "key", approver=True))
        await after(HOUR, project, agent)
        statuses = {each.tool: each.status for each in await agent.desk.calls()}
        assert statuses == {"scheduling__create_schedule": "refused", "memory__memory_write": "waiting"}


async def test_a_revoked_key_pauses_its_schedules(stored, caplog):
    async with running(stored, ScriptedModel(then="Fine.")) as agent:
        keys = Keys(agent.desk.store.database)
        await keys.issue(Key("k1", "ci", "approver", 0))
        await add(agent, creator=Principal("http", "k1", "key", name="ci", approver=True))
        await after(HOUR, stored, agent)
        await keys.revoke("k1", 0)
        await after(HOUR, stored, agent)
        await timetable(agent).resume("report")
        await after(HOUR, stored, agent)
        assert await results(agent) == [FINE]
        assert (await timetable(agent).get("report")).paused == "The key ci has been revoked."
    assert "is paused. The key ci has been revoked." in caplog.text


async def test_a_schedule_whose_platform_left_the_config_is_paused_and_not_forgotten(project):
    async with running(project, ScriptedModel()) as agent:
        await add(agent, address="slack:C1")
        await after(HOUR, project, agent)
        assert "No channel here serves" in (await timetable(agent).get("report")).paused
