import json

import pytest

from midwatch import MidwatchError
from midwatch.records import Principal
from midwatch.testing import ScriptedModel, call
from midwatch.upkeep import audit

INPUT = {"service": "checkout"}


async def approve_times(agent, times, tool="ops__restart", **asker):
    for _ in range(times):
        [pending] = (await agent.invoke(tool, INPUT, **asker)).pending
        reply = await agent.approve(pending.id, confirm=pending.phrase)
    return reply


async def offer(agent, tool="ops__restart", **asker):
    return (await agent.invoke(tool, INPUT, **asker)).pending[0]


async def test_after_three_approvals_the_card_offers_to_stop_asking_and_nothing_more(project):
    async with project.open() as agent:
        await approve_times(agent, 2)
        third = await offer(agent)
        assert third.grant is None
        with pytest.raises(MidwatchError, match="no offer"):
            await agent.approve(third.id, always=True)
        await agent.approve(third.id)
        await approve_times(agent, 2)
        sixth = await offer(agent)
        assert sixth.grant == "offered"
        assert "grants revoke" in (await agent.approve(sixth.id, always=True)).text
        assert (await agent.invoke("ops__restart", INPUT)).status == "completed"
    assert len(project.ran) == 7


async def test_a_grant_covers_one_call_for_one_person_until_it_ends_or_is_revoked(project, clock):
    project.configure(learning={"approval_auto_promote": 2})
    async with project.open() as agent:
        assert "without asking" in (await approve_times(agent, 2)).text
        assert (await agent.check("ops__restart", INPUT)).level == "auto"
        assert (await agent.check("ops__restart", {"service": "payments"})).level == "approve"
        assert (await agent.check("ops__restart", INPUT, by="bob")).level == "approve"
        assert (await agent.invoke("ops__restart", INPUT, audience="everyone")).status == "needs_approval"

        clock.advance(30 * 86_400)
        assert await agent.desk.grants() == []
        await approve_times(agent, 2)
        [grant] = await agent.desk.grants()
        await agent.desk.revoke(grant.id)
        assert (await offer(agent)).grant is None, "the count starts again"


@pytest.mark.parametrize(
    "config",
    [
        {"learning": {"approval_auto_promote": 0}},
        {"learning": {"approval_auto_promote": 1, "enabled": False}},
        {"learning": {"approval_auto_promote": 1}, "skills": {"config": {"ops": {"approval_auto_promote": 0}}}},
    ],
)
async def test_zero_means_off(project, config):
    project.configure(**config)
    async with project.open() as agent:
        await approve_times(agent, 4)
        assert (await offer(agent)).grant is None


async def test_a_denial_ends_the_offers_and_an_expiry_does_not(project, clock):
    async with project.open() as agent:
        await offer(agent)
        clock.advance(1800)
        await approve_times(agent, 3)
        fourth = await offer(agent)
        assert fourth.grant == "offered"
        await agent.deny(fourth.id)
        await approve_times(agent, 3)
        assert (await offer(agent)).grant is None


@pytest.mark.parametrize(
    ("tool", "asker"),
    [
        ("ops__delete", {}),
        ("ops__ping", {}),
        ("shown__scale", {}),
        ("ops__restart", {"by": Principal("cron", "nightly", kind="schedule")}),
    ],
    ids=["confirm", "raised by the config", "with a preview", "no person asked"],
)
async def test_what_a_grant_never_covers(project, tool, asker):
    project.skill(
        "shown",
        """
        from midwatch import Plan, tool

        @tool(human="approve", prepare=lambda service: Plan(preview="2 -> 3"))
        def scale(service: str):
            "Scale."
        """,
    )
    project.configure(learning={"approval_auto_promote": 1}, human={"overrides": {"ops__ping": "approve"}})
    async with project.open() as agent:
        await approve_times(agent, 2, tool, **asker)
        assert await agent.desk.grants() == []


async def test_only_peoples_decisions_count(project):
    project.configure(learning={"approval_auto_promote": 3}, human={"overrides": {"ops__restart": None}})
    async with project.open() as agent:
        for _ in range(4):
            assert (await agent.invoke("ops__restart", INPUT)).status == "completed"
    project.configure(human={})
    async with project.open() as agent:
        assert (await offer(agent)).grant is None


async def test_the_model_cannot_write_itself_a_grant(project):
    project.keep_memory_on_disk()
    project.configure(learning={"approval_auto_promote": 3})
    counts = json.dumps({"ops__restart": {'{"service":"checkout"}': {"approved": 9, "denied": 0}}})
    write = call("memory__memory_write", path="approvals.json", content=counts, mode="overwrite")
    async with project.open(ScriptedModel(write, call("ops__restart", **INPUT))) as agent:
        assert (await agent.chat("restart")).status == "needs_approval"
    assert ((project.folder / "memory/approvals.json").read_text(), project.ran) == (counts, [])


async def test_the_audit_record_tells_who_revoked_a_grant(project, clock):
    project.configure(learning={"approval_auto_promote": 1})
    async with project.open() as agent:
        desk = agent.desk
        await agent.approve((await agent.invoke("ops__restart", {"service": "web"})).pending[0].id)
        earlier = [line async for line in audit.export(desk)]
        [grant] = await desk.grants()
        clock.advance(5)
        await desk.revoke(grant.id, "ann")
        later = [line async for line in audit.export(desk)]
        await desk.pause()
        assert (await audit.verify(desk, later))[0] == (await audit.verify(desk, earlier))[0] + 1
    told = json.loads(later[-2])
    assert [told[name] for name in ("kind", "call", "by", "at")] == ["revoked", grant.id, "library:ann", clock()]
