"""Approving, denying, cancelling, choosing and resolving over HTTP. The model is scripted."""

import asyncio

from support import booking
from support.api import served
from support.project import told, until

from midwatch.testing import ScriptedModel, call

RESTART = call("ops__restart", service="checkout")


async def test_an_approval_is_listed_shown_and_decided_once(project):
    async with served(project, ScriptedModel(RESTART, "Restarted.")) as api:
        bot, ann = await api.key("deploy-bot"), await api.key("ann", "approver")
        id = await bot.pending("checkout hangs", conversation="inc")
        [listed] = (await ann.get("/api/approvals")).json["pending"]
        assert (listed["id"], listed["asker"], listed["question"]) == (id, "deploy-bot", "checkout hangs")
        assert (await ann.get(f"/api/conversations/{listed['conversation']}")).json["pending"][0]["id"] == id
        assert (await ann.send("POST", f"/api/approvals/{id}/approve")).json["text"] == "Restarted."
        assert (await ann.post(f"/api/approvals/{id}/approve")).refusal == (409, "APPROVAL_CLOSED")
        shown, read = await bot.get(f"/api/approvals/{id}"), await bot.get("/api/conversations/inc")
        assert (await ann.get("/api/approvals")).json["pending"] == []
    assert [shown.json[name] for name in ("decision", "decided_by", "conversation")] == ["approved", ["ann"], "inc"]
    assert (read.json["turns"][-1]["reply"]["text"], read.json["pending"]) == ("Restarted.", [])
    assert project.ran == ["restart checkout"]


async def test_a_decision_that_cannot_count_says_why(project):
    async with served(project, ScriptedModel(call("ops__delete", service="db"))) as api:
        url = f"/api/approvals/{await api.pending()}/approve"
        assert (await api.post("/api/approvals/nothing/deny")).refusal == (404, "APPROVAL_UNKNOWN")
        assert (await api.post(url)).refusal == (400, "CONFIRMATION_NEEDED")
        assert (await api.post(url, phrase="delete db")).refusal == (400, "BAD_REQUEST")
        assert (await api.post(url, confirm="delete db", always=True)).refusal == (409, "GRANT_NOT_OFFERED")
        project.clock.advance(1801)
        assert (await api.post(url, confirm="delete db")).refusal == (409, "APPROVAL_EXPIRED")
    assert project.ran == []


async def test_always_takes_up_the_offer_made_to_a_person(project):
    async with served(project, ScriptedModel()) as api:
        for always in (False, False, False, True):
            project.clock.advance(1)
            reply = await api.agent.invoke("ops__restart", {"service": "checkout"})
            assert (await api.post(f"/api/approvals/{reply.pending[0].id}/approve", always=always)).status == 200
        assert (await api.agent.invoke("ops__restart", {"service": "checkout"})).status == "completed"


async def test_a_key_cancels_its_own_running_turn_and_an_approver_anyones(project):
    model = ScriptedModel(lambda _: asyncio.Event().wait(), RESTART)
    async with served(project, model) as api:
        bot, ann = await api.key(), await api.key("ann", "approver")
        asked = asyncio.create_task(bot.chat("think", conversation="a"))
        await until(lambda: model.requests)
        assert (await bot.post("/api/conversations/a/cancel")).json["conversation"] == "a"
        assert (await asked).json["text"] == "Cancelled."
        shown = (await ann.get(f"/api/approvals/{await bot.pending()}")).json
        await ann.post(f"/api/conversations/{shown['conversation']}/cancel")
        assert (await bot.get(f"/api/approvals/{shown['id']}")).json["decision"] == "withdrawn"


async def test_an_approval_is_not_a_selection(project):
    async with served(project, ScriptedModel(RESTART)) as api:
        id = await api.pending()
        assert (await api.post(f"/api/approvals/{id}/choose", option=1)).refusal == (409, "NOT_A_SELECTION")
        assert (await api.post("/api/approvals/nothing/choose", option=1)).refusal == (404, "APPROVAL_UNKNOWN")
        assert (await api.get(f"/api/approvals/{id}")).json["decision"] is None


async def test_a_key_answers_its_own_selection_and_its_context_reaches_only_the_tools(project):
    project.skill("kiln", booking.SKILL)
    model = ScriptedModel(call("kiln__slots"), "Two are free.")
    async with served(project, model) as api:
        bot, other = await api.key(), await api.key()
        asked = await bot.chat("slots?", conversation="k", context={"customer": "cust-7731"})
        [pending] = asked.json["pending"]
        assert asked.json["status"] == "needs_selection"
        assert [option["label"] for option in pending["options"]] == ["north", "south"]
        assert (await bot.get("/api/conversations/k")).json["pending"] == [pending]
        url = f"/api/approvals/{pending['id']}"
        assert (await bot.get("/api/approvals")).json["pending"] == [(await bot.get(url)).json]
        assert (await other.post(f"{url}/choose", option=1)).refusal == (404, "APPROVAL_UNKNOWN")
        assert (await api.post(f"{url}/approve")).refusal == (409, "NOT_AN_APPROVAL")
        assert (await bot.post(f"{url}/choose", option=3)).refusal == (400, "INPUT_SELECTION_INVALID")
        chosen = await bot.post(f"{url}/choose", option=2)
        assert (await bot.post(f"{url}/choose", option=1)).refusal == (409, "INPUT_SELECTION_STALE")
        assert "cust-7731" not in str(model.requests)
        model.lines += [call("kiln__browse"), "Visited."]
        picked = await bot.pending("browse", conversation="k")
        await bot.post(f"/api/approvals/{picked}/choose", option="north")
    assert (chosen.json["text"], chosen.json["conversation"]) == ("Two are free.", "k")
    assert project.ran == ["studios", "slots south"] and "cust-7731" in told(model.requests[-1])


async def test_an_uncertain_call_is_resolved(project):
    model = ScriptedModel(call("ops__restart", service="slow"), "It was cut off.")
    async with served(project, model, tools={"config": {"ops__restart": {"timeout": 0.1}}}) as api:
        id = await api.pending()
        await api.post(f"/api/approvals/{id}/approve")
        assert [each["id"] for each in (await api.get("/api/calls?uncertain=true")).json] == [id]
        url = f"/api/calls/{id}/resolve"
        assert (await api.post(url)).refusal == (400, "BAD_REQUEST")
        assert (await api.post(url, ran=False)).refusal == (409, "CALL_STILL_RUNNING")
        project.release()
        assert (await api.post(url, ran=True)).status == 200

        async def is_resolved():
            return (await api.get("/api/calls")).json[0]["status"] == "ran"

        await until(is_resolved)
        assert (await api.post(url, ran=True)).refusal == (409, "CALL_NOT_UNCERTAIN")
