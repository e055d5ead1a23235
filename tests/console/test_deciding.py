"""Approvals, choices and uncertain calls in the console. The model is scripted."""

import re
from html import unescape

from support.console import PHONE, console, in_browser, tab, visiting
from support.project import SKILL_HEAD, told, until

from midwatch import app
from midwatch.console import alone
from midwatch.testing import ScriptedModel, call

RESTART = call("ops__restart", service="checkout")
EDIT = f"""{SKILL_HEAD}
import asyncio

TARGET = {{"cluster": "prod", "a_long_name_must_not_push_the_values_off_the_card" * 2: "1"}}

@tool(human="confirm", prepare=lambda key: Plan(target=TARGET, preview="- pool: 2\\n+ pool: 20"))
def edit(key: str):
    "Edits."
    return "edited"

@tool(human="approve", timeout=0.01)
async def drain(node: str):
    "Outlasts its time."
    await asyncio.Event().wait()
"""


async def asked(agent, tool="ops__restart", by=None):
    return (await agent.invoke(tool, {"service": "db"}, by=by)).pending[0].id


@in_browser
async def test_on_a_phone_an_approval_appears_takes_its_phrase_and_the_turn_goes_on(project, browser):
    project.skill("app", EDIT)
    model = ScriptedModel(call("app__edit", key="pool"), "The pool is larger now.")
    async with console(project, model) as operator, tab(browser, await operator.link("/approvals"), PHONE) as page:
        await page.get_by_text("Nothing is waiting").wait_for()
        [pending] = (await operator.agent.chat("more connections")).pending
        assert await page.locator(".diff .added").inner_text() == "+ pool: 20\n"
        await page.get_by_label("To approve it").fill("yes")
        await page.keyboard.press("Enter")
        await page.get_by_text("That is not the phrase").wait_for()
        assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        await page.get_by_label("To approve it").fill(pending.phrase)
        await page.get_by_role("button", name="Approve").click()
        await page.get_by_text("The pool is larger now.").wait_for()
        told_so = await page.locator("#timeline").inner_text()
        assert told_so.index("waited for") < told_so.index("approved app__edit") < told_so.index("key=pool")


@in_browser
async def test_enter_in_the_reason_denies_and_the_model_is_told_why(project, browser):
    model = ScriptedModel(RESTART, "Understood.")
    async with console(project, model) as operator:
        await operator.agent.chat("restart it", "inc")
        async with tab(browser, await operator.link("/conversations/inc")) as page:
            await page.get_by_label("Reason for denying").fill("not during the sale")
            await page.keyboard.press("Enter")
            await page.get_by_text("Understood.").wait_for()
    assert "not during the sale" in told(model.requests[-1]) and project.ran == []


async def test_the_rules_on_approvers_hold(project):
    rules = [
        {"tools": ["ops__restart"], "quorum": 2},
        {"tools": ["ops__ping"], "level": "approve", "approvers": ["sam"]},
    ]
    async with console(project, ScriptedModel(RESTART), human={"rules": rules}) as operator:
        ann, bob, bot = await operator.key("ann"), await operator.key("bob"), await operator.key("bot", "chat")
        id, sams = await asked(operator.agent), await asked(operator.agent, "ops__ping")
        assert "1 thing needs you" in (await ann.get("/")).text
        card = await ann.get(f"/approvals/{sams}")
        assert "ann may not decide" in card.text and "/approve" not in card.html
        assert (await ann.post(f"/approvals/{sams}/approve")).refusal == (403, "NOT_AN_APPROVER")
        assert (await bot.get(f"/approvals/{id}")).refusal == (404, "APPROVAL_UNKNOWN")
        for verb in ("approve", "deny", "resolve"):
            assert (await bot.post(f"/approvals/{id}/{verb}", ran="true")).refusal == (403, "FORBIDDEN")
        for _ in range(2):
            await ann.post(f"/approvals/{id}/approve")
        await until(lambda: shows(ann, f"/approvals/{id}", "Still needed: 1 approver. You have approved it."))
        assert project.ran == [] and "Nothing waits for you" in (await ann.get("/")).text
        await bob.post(f"/approvals/{id}/approve")
        await until(lambda: shows(bob, f"/approvals/{id}", "Approved by ann, bob"))
        assert (await operator.post(f"/approvals/{id}/deny")).refusal == (409, "APPROVAL_CLOSED")
    assert project.ran == ["restart db"]


async def shows(visitor, path, text):
    return text in (await visitor.get(path)).text


async def test_always_is_offered_after_three_approvals_and_makes_a_grant(project):
    async with console(project, ScriptedModel()) as operator:
        for _ in range(3):
            id = await asked(operator.agent)
            assert "Always" not in (await operator.get(f"/approvals/{id}")).text
            await operator.agent.approve(id)
        id = await asked(operator.agent)
        assert "Always" in (await operator.get(f"/approvals/{id}")).text
        await operator.post(f"/approvals/{id}/approve", always="true")
        assert [grant.tool for grant in await until(operator.agent.desk.grants)] == ["ops__restart"]


async def test_an_uncertain_call_is_resolved_from_the_overview(project):
    project.skill("app", EDIT)
    async with console(project, ScriptedModel()) as operator:
        id = (await operator.agent.invoke("app__drain", {"node": "n7"})).pending[0].id
        await operator.agent.approve(id)
        shown = await operator.get("/")
        assert "Did this run?" in shown.text and f"/approvals/{id}/resolve" in shown.html
        assert "Recorded that it ran" in (await operator.post(f"/approvals/{id}/resolve", ran="true")).text
        assert (await operator.agent.desk.calls())[0].status == "ran"


async def test_each_agent_has_its_own_pages_and_a_key_may_be_for_one(project):
    models = {"app": ScriptedModel(), "data": ScriptedModel()}
    async with console(project, models=models, agents={"app": {}, "data": {}}) as operator:
        id = await asked(operator.host.stations["data"].agent)
        apps = await operator.key(agent="app")
        assert "Nothing is waiting" in (await operator.get("/approvals")).text
        assert f"/approvals/{id}/approve?agent=data" in (await operator.get("/approvals", agent="data")).html
        assert "agent=data" not in (await apps.get("/")).html
        assert (await apps.post(f"/approvals/{id}/approve?agent=data")).refusal == (403, "FORBIDDEN")
        assert (await apps.post("/pause", paused="true")).refusal == (403, "FORBIDDEN")
        assert (await operator.post(f"/approvals/{id}/approve?agent=data")).path.endswith("?agent=data")
        await until(lambda: project.ran == ["restart db"])


async def test_ui_beside_run_resumes_a_turn_and_takes_no_alerts(project):
    async with console(project, ScriptedModel(RESTART, then="Restarted.")) as running:
        id = await running.api.pending(conversation="inc")
        config, models = app.load_project(project.config), {"default": ScriptedModel(then="Restarted.")}
        async with alone.serve(config, models=models, clock=project.clock) as ui, visiting(ui) as operator:
            await operator.post(f"/approvals/{id}/approve")
            await until(lambda: shows(running, "/conversations/inc", "Restarted."))
            bearer = {"Authorization": f"Bearer {running.api.token}"}
            assert (await operator.send("POST", f"{ui.url}/alerts", headers=bearer, json={})).html.count(
                "takes no alerts"
            )
    assert project.ran == ["restart checkout"]


async def test_more_approvals_than_are_read_at_once_can_all_be_reached(project, monkeypatch):
    for module in ("cards", "pages.approvals"):
        monkeypatch.setattr(f"midwatch.console.{module}.MOST_CARDS", 3)
    monkeypatch.setattr("midwatch.console.pages.approvals.SHOWN", 2)
    async with console(project, ScriptedModel()) as operator:
        ids, seen, more = [await asked(operator.agent) for _ in range(7)], [], ["/approvals"]
        while more:
            page = await operator.send("GET", unescape(more[0]))
            seen += re.findall(r'id="wait-(\w+)"', page.html)
            more = re.findall(r'href="/console([^"]+)" rel="next"', page.html)
        assert sorted(seen) == sorted(ids)
        assert "At least 3 things need you" in (await operator.get("/")).text
        assert "Nothing is waiting" in (await (await operator.key("bot", "chat")).get("/approvals")).text
