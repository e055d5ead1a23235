"""The widget, on a page of another origin. The model is scripted."""

from contextlib import asynccontextmanager

from starlette.responses import HTMLResponse
from support import booking
from support.api import TOKEN, echo, served
from support.backends import PASSWORD, Davepi, use
from support.console import in_browser, tab
from support.drivers.http import issue

from midwatch import web
from midwatch.testing import ScriptedModel, call
from midwatch.tutor import hindsight


@asynccontextmanager
async def site():
    """Yields its origin, and a list whose last item is its page."""
    pages = []

    async def app(scope, receive, send):
        await HTMLResponse(f"<!doctype html><h1>Shop</h1>{pages[-1]}")(scope, receive, send)

    async with web.listening(app, "127.0.0.1", 0, "site") as url:
        yield url.replace("127.0.0.1", "localhost"), pages


async def say(page, text):
    await page.get_by_label("Message").fill(text)
    await page.get_by_role("button", name="Send").click()


@in_browser
async def test_one_script_tag_chats_chooses_and_waits_for_an_approver(project, browser):
    project.skill("kiln", booking.SKILL)
    model = ScriptedModel(
        call("render_table", rows=[{"pod": "<b>web</b>"}]),
        "See <img src=x> **above**.",
        call("kiln__slots"),
        call("ops__restart", service="db"),
        "Restarted.",
    )
    async with site() as (origin, pages), served(project, model, ui={"cors_origins": [origin]}) as api:
        tag = f'<script src="{api.host.url}/widget.js" data-key="%s" async></script>'
        pages.append(tag % await issue(api.host, "shop", "widget"))
        async with tab(browser, origin) as page:
            await page.get_by_role("button", name="Ask midwatch").click()
            await say(page, "pods?")
            await page.get_by_role("cell", name="<b>web</b>").wait_for()
            await say(page, "book")
            await page.get_by_role("button", name="north").click()
            await page.get_by_text("Waiting for an approver").wait_for()
            await page.reload()
            await page.get_by_role("button", name="Ask midwatch").click()
            await page.get_by_text("See <img src=x> above.").wait_for()
            await page.route("**/api/conversations/*", lambda route: route.abort(), times=1)
            await page.wait_for_event("requestfailed")  # as in a restart, after which it must look again
            await api.agent.approve((await api.agent.desk.approvals())[0].wait.id)
            await page.get_by_text("Restarted.").wait_for()

            pages.append(tag % TOKEN)
            await page.reload()
            await page.get_by_role("button", name="Ask midwatch").click()
            await page.get_by_text("is no widget key").wait_for()
    assert project.ran == ["studios", "slots north", "restart db"]


@in_browser
async def test_with_no_key_a_visitor_signs_in_at_the_backend(project, browser):
    async with Davepi(project.clock).serving() as backend, site() as (origin, pages):
        use(project, backend, cookie={"enabled": True, "widget": True})
        async with served(project, ScriptedModel(then=echo), ui={"cors_origins": [origin]}) as api:
            pages.append(f'<script src="{api.host.url}/widget.js" data-title="Help"></script>')
            async with tab(browser, origin) as page:
                await page.get_by_role("button", name="Help").click()
                await say(page, "hello")
                async with page.expect_popup() as opened:
                    await (offer := page.get_by_role("button", name="Sign in")).click()
                login = await opened.value
                await login.get_by_label("Email").fill("ann@example.com")
                await login.get_by_label("Password").fill(PASSWORD)
                await login.keyboard.press("Enter")
                await offer.wait_for(state="detached")
                await page.get_by_role("button", name="Send").click()
                await page.get_by_text("Answer to hello.").wait_for()


async def test_visitors_share_a_key_and_its_rate_but_no_conversation(project):
    async with served(project, ScriptedModel(then=echo)) as api:
        key = await issue(api.host, "shop", "widget", requests_per_minute=5)
        first, second = (api.using(f"{key}.visitor-{digit * 32}") for digit in "12")
        assert (await first.chat("mine", conversation="c")).json["text"] == "Answer to mine."
        assert (await second.get("/api/conversations/c")).status == 404
        assert (await second.get("/api/conversations")).json == []
        assert (await first.post("/api/approvals/x/approve")).refusal == (403, "FORBIDDEN")
        assert (await first.get("/api/chart?conversation=c&turn=1")).refusal == (404, "NOT_FOUND")
        assert (await second.chat("more")).refusal == (429, "RATE_LIMITED")
        assert (await first.post("/api/trigger", message="hi")).refusal == (403, "FORBIDDEN")
        assert (await api.using(key).chat("hi")).refusal == (403, "FORBIDDEN")
        assert (
            await api.using(f"{await issue(api.host, 'ann', 'approver')}.visitor-{'1' * 32}").chat("hi")
        ).status == 401


async def test_a_visitor_has_no_say_over_lessons_or_over_what_tools_are_told(project):
    async with served(project, ScriptedModel(then=echo)) as api:
        key, desk = await issue(api.host, "shop", "widget"), api.agent.desk
        desk.reflects = True
        for digit in "12":
            visitor = api.using(f"{key}.visitor-{digit * 32}")
            for text in ("is it up?", "no, that's wrong"):
                await visitor.chat(text, conversation="c")
        assert (await visitor.post("/api/conversations/c/rating", good=False)).refusal == (403, "FORBIDDEN")
        assert (await visitor.chat("my orders", context={"customer": 7})).refusal == (403, "FORBIDDEN")
        for each in await desk.store.history.conversations(2):
            await hindsight.review(desk, f"{each.id}#1", patient=False)
        runs = await desk.learning.base.read(lambda book: book.runs.find())
    assert (len({it.audience for it in runs}), len({it.actor for it in runs})) == (2, 1)
