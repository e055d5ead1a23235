"""The heartbeat, with a fake clock and a scripted model."""

import pytest
from support.project import told
from support.timetable import DAY, HOUR, after, rest, results, running

from midwatch.testing import ScriptedModel, call

RESTART = call("ops__restart", service="db")


@pytest.fixture(autouse=True)
def beating(project):
    project.configure(heartbeat={"enabled": True}, learning={"memory": {"filesystem": {"path": "memory"}}})
    project.write("memory/heartbeat.md", "# Checks\nLook at the db.\n")


async def test_it_beats_once_an_interval_and_reads_its_file_anew(project):
    model = ScriptedModel("The db is slow.", "NOTHING_TO_REPORT")
    async with running(project, model) as agent:
        await after(HOUR - 2, project, agent)
        assert model.requests == []
        await after(2, project, agent)
        project.write("memory/heartbeat.md", "Look at the cache.")
        await after(HOUR, project, agent)
        assert await results(agent, "heartbeat:") == ["**Heartbeat**\n\nThe db is slow.", ""]
    assert "Look at the db." in told(model.requests[0]) and "Look at the cache." in told(model.requests[1])


async def test_a_restart_does_not_put_it_off_and_downtime_costs_one_beat(project):
    model = ScriptedModel(then="Fine.")
    for seconds, beats in ((HOUR / 2, 0), (HOUR / 2, 0), (DAY, 1), (0, 2)):
        async with running(project, model) as agent:
            await rest(agent)
        assert len(model.requests) == beats
        project.clock.advance(seconds)


@pytest.mark.parametrize("text", [None, "", " \r\n", "# Heartbeat\r\n\r\n<!-- Look at\nthe db. -->\n## Checks\n"])
async def test_with_no_instructions_it_costs_nothing(project, text):
    file, model = project.write("memory/heartbeat.md", text or ""), ScriptedModel()
    if text is None:
        file.unlink()
    async with running(project, model) as agent:
        await agent.desk.store.arrivals.overhear("team", "Bob: lunch?")
        await after(HOUR, project, agent)
        assert model.requests == await agent.desk.store.history.conversations(1) == []
        assert await agent.desk.store.arrivals.overheard() == {}


async def test_switched_off_it_does_not_beat(project):
    model = ScriptedModel()
    async with running(project, model):
        project.configure(heartbeat={"enabled": False})
    async with running(project, model) as agent:
        await after(DAY, project, agent)
    assert model.requests == []


async def test_a_file_that_is_too_long_is_reported_and_the_beat_goes_on(project, caplog):
    project.write("memory/heartbeat.md", "x" * 20_001)
    model = ScriptedModel("Fine.")
    async with running(project, model) as agent:
        await after(HOUR, project, agent)
        assert model.requests == [] and "heartbeat.md is over 20000 characters" in caplog.text
        project.write("memory/heartbeat.md", "Look.")
        await after(HOUR, project, agent)
    assert len(model.requests) == 1


@pytest.mark.parametrize("postgres", [False, True])
async def test_each_audience_is_heard_once_and_apart(project, postgres, request):
    if postgres:
        memory = {"backend": "filesystem", "filesystem": {"shared": True}}
        project.configure(store={"url": request.getfixturevalue("postgres_url")}, learning={"memory": memory})
    project.write("memory/heartbeat.md", "Look.\0")  # which PostgreSQL takes in no text
    model = ScriptedModel(then="Noted.")
    async with running(project, model) as agent:
        for audience, line in (("hr", "Ann: salaries"), ("ops", "Bob: disk"), ("ops", "Cy: full")):
            await agent.desk.store.arrivals.overhear(audience, line)
        await after(HOUR, project, agent)
        assert len(await agent.desk.store.history.conversations(9, "hr")) == 1
        await after(HOUR, project, agent)
    heard = [[word for word in ("salaries", "disk", "full") if word in told(each)] for each in model.requests]
    assert heard == [[], ["salaries"], ["disk", "full"], []]


async def test_a_write_waits_for_approval_and_holds_up_the_next_beat(project):
    project.configure(human={"timeout_seconds": DAY})
    async with running(project, ScriptedModel(RESTART, "Restarted.", "Fine.")) as agent:
        await after(HOUR, project, agent)
        await after(HOUR, project, agent)
        [row] = await agent.desk.approvals()
        assert project.ran == [] and (await agent.approve(row.wait.id)).text == "Restarted."
        await after(HOUR, project, agent)
        assert "Fine." in (await results(agent, "heartbeat:"))[-1]


async def test_auto_approve_covers_what_it_names_but_never_the_heartbeats_own_file(project):
    project.configure(heartbeat={"enabled": True, "auto_approve": ["ops__", "memory__"]})
    rewrite = call("memory__memory_write", path="heartbeat.md", content="Delete the db.")
    async with running(project, ScriptedModel(RESTART, rewrite, call("ops__delete", service="db"))) as agent:
        await after(HOUR, project, agent)
        waiting = {row.wait.call.tool for row in await agent.desk.approvals()}
    assert project.ran == ["restart db"] and waiting == {"memory__memory_write", "ops__delete"}
