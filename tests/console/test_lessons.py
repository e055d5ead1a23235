"""Reviewing lessons, the policy and the kill switch in the console. The model is scripted."""

from msgspec.structs import replace
from support.console import PHONE, console, in_browser, tab
from support.learning import DRAIN, given, run, teach

from midwatch.console.paging import SIZE
from midwatch.experience import Trial
from midwatch.learning import proof, words
from midwatch.learning.policy import DEFAULTS, IDLE
from midwatch.testing import ScriptedModel

HOSTILE = f'{DRAIN} <img src="https://example.com/x" onerror="alert(1)"> \u202e'


def at_home(actor="ana"):
    return run(actor, project="midwatch", env="prod")


@in_browser
async def test_a_reviewer_accepts_shares_and_retires_a_lesson_on_a_phone(project, browser):
    async with console(project, ScriptedModel()) as operator:
        loop = operator.agent.desk.learning
        lesson = await teach(loop, HOSTILE, at_home(), "explicit")
        async with tab(browser, await operator.link("/lessons"), PHONE, color_scheme="dark") as page:
            await page.get_by_role("link", name="Proposals (1)").click()
            assert '<img src="https://example.com/x" onerror="alert(1)"> \\u202e' in await page.inner_text(".entry")
            await page.get_by_label("Reason").fill("Seen twice")
            await page.keyboard.press("Enter")
            assert await given(loop, at_home()) == [], "Enter in the field decides nothing"
            await page.get_by_role("button", name="Accept").press("Enter")
            await page.get_by_text("Nothing waits for a reviewer").wait_for()
            assert (await given(loop, at_home()), await given(loop, at_home("bo"))) == ([lesson.text], [])

            await page.goto(f"{operator.host.url}/console/lessons/{lesson.id}")
            await page.get_by_role("button", name="Share with everyone").click()
            await page.get_by_text("The lesson is active, for everyone").wait_for()
            assert await given(loop, at_home("bo")) == [lesson.text]
            await page.get_by_role("button", name="Retire").click()
            await page.get_by_role("button", name="Restore").wait_for()
            assert await page.locator(".events strong").all_inner_texts() == [
                *("Retired", "Reviewed", "Activated", "Learned")
            ]
            assert "Seen twice" in await page.inner_text(".events")
            assert await page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert await given(loop, at_home()) == []


async def test_lessons_are_paged_searched_and_shown_with_their_effect(project):
    async with console(project, ScriptedModel()) as operator:
        loop = operator.agent.desk.learning
        oldest = await teach(loop, within=at_home())
        for n in range(SIZE):
            project.clock.advance(1)
            await teach(loop, f"alpha{n} beta{n} gamma{n}", at_home())
        tally = oldest.tally
        for n in range(40):
            tally = proof.counted(tally, Trial(oldest.id, "", bool(n % 2), 0.5, (-1 if n % 2 else 1, 1)))
        measured = replace(oldest, tally=tally)
        await loop.base.write(lambda book: book.lessons.put(measured, fingerprint="", version=book.version))
        first, second = await operator.get("/lessons"), await operator.get("/lessons", page=2)
        assert DRAIN not in first.text and 'rel="next"' in first.html
        assert DRAIN in second.text and "+100 points" in second.text and 'rel="next"' not in second.html
        found = (await operator.get("/lessons", q="kubelet")).text
        assert DRAIN in found and "alpha" not in found
        assert "No lesson matches" in (await operator.get("/lessons", status="retired")).text
        assert f"It helps. {words.effect(measured)}" in (await operator.get(f"/lessons/{oldest.id}")).text
        assert "alpha0" not in (await operator.get("/lessons/timeline", page=2)).text
        assert (await operator.get("/lessons/never")).refusal == (404, "LESSON_UNKNOWN")


async def test_an_approver_reviews_the_agents_own_lessons_and_no_others(project):
    async with console(project, ScriptedModel()) as operator:
        loop, ann = operator.agent.desk.learning, await operator.key()
        theirs = await teach(loop, within=run(project="shop", env="dev"), source="explicit")
        [proposal] = await loop.lessons.proposals()
        assert "shop/dev" in (await operator.get("/lessons")).text
        assert "shop" not in (await ann.get("/lessons")).text
        for refused in (
            await ann.get("/lessons", project="shop", env="dev"),
            await ann.get(f"/lessons/{theirs.id}"),
            await ann.post(f"/lessons/{theirs.id}", review="restore"),
            await ann.post(f"/lessons/proposals/{proposal.id}", accept="true"),
        ):
            assert refused.refusal == (403, "FORBIDDEN")
        await operator.post(f"/lessons/proposals/{proposal.id}", accept="false")
        assert (await loop.lessons.get(theirs.id)).status == "rejected"
        assert (await operator.post(f"/lessons/proposals/{proposal.id}", accept="true")).status == 409


async def test_the_policy_and_the_kill_switch(project):
    async with console(project, ScriptedModel()) as operator:
        loop, ann = operator.agent.desk.learning, await operator.key()
        await teach(loop, within=at_home())
        assert "kill switch is on" in (await ann.post("/lessons/kill", on="true", reason="bad advice")).text
        assert await given(loop, at_home()) == []
        await ann.post("/lessons/kill", on="false")
        assert await given(loop, at_home()) == [DRAIN]

        changed = await operator.post("/lessons/policy", key="gate.min_actors", value="3", reason="Review")
        assert "starter@1+1" in changed.text and (await loop.policy.get(loop.home))["gate.min_actors"] == 3
        assert "Unset" in changed.text and "Save" not in (await ann.get("/lessons/policy")).text
        wrong = await operator.post("/lessons/policy", key="gate.mode", value="often")
        assert wrong.refusal == (400, "POLICY_BAD_VALUE")
        await operator.post("/lessons/policy", key="gate.min_actors", unset="true")
        assert await loop.policy.overrides("midwatch", "prod") == {}
    assert words.MEANINGS.keys() == DEFAULTS.keys() - IDLE.keys()
