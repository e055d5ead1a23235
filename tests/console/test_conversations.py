"""The chat, timelines, search and the overview. The model is scripted."""

import asyncio
import re
from functools import partial
from html import unescape

from playwright.async_api import expect
from support import alerts, booking
from support.api import echo
from support.console import PHONE, console, in_browser, tab
from support.project import until

from midwatch.console import thread
from midwatch.events import Said
from midwatch.messages import Completion, Text, Usage
from midwatch.progress import Token
from midwatch.store import passages
from midwatch.store.jobs import ADVANCE
from midwatch.testing import ScriptedModel, call

MARKUP = (
    '<img src="http://127.0.0.1:9/a"> ![b](http://127.0.0.1:9/b) [c](javascript:c()) <http://127.0.0.1:9/d>\u202e'
)
CHART = {"mark": "bar", "data": {"values": [{"n": 1}]}, "encoding": {"y": {"field": "n", "type": "quantitative"}}}


class Halting(ScriptedModel):
    """Stops after its first words until it is let go."""

    async def complete(self, request, watch):
        if not self.requests:
            watch(Token("Looking at the pods, which takes a while"))
            await self.go.wait()
        return await super().complete(request, watch)


@in_browser
async def test_the_chat_streams_and_shows_tables_charts_choices_and_cards(project, browser):
    project.skill("kiln", booking.SKILL)
    model = Halting(
        [call("render_table", title="Pods", rows=[{"pod": MARKUP}]), call("render_chart", vegaLiteSpec=CHART)],
        f"**Here** {MARKUP}\n\n| a |\n|--:|\n| 1 |",
        call("kiln__slots"),
        call("ops__restart", service=MARKUP),
        "All done.",
    )
    model.go = asyncio.Event()
    async with console(project, model) as operator, tab(browser, await operator.link("/chat")) as page:
        await page.get_by_label("Message").fill(MARKUP)
        await page.keyboard.press("Enter")
        await page.locator("#draft", has_text="Looking at").wait_for()
        model.go.set()
        await page.get_by_role("cell", name="<img src").wait_for()
        await page.locator(".chart img").evaluate("image => image.decode()")
        await page.get_by_label("Message").fill("book")
        await page.keyboard.press("Enter")
        await page.get_by_role("button", name="south").click()
        await page.get_by_role("button", name="Approve").click()
        await page.get_by_text("All done.").wait_for()
        await page.reload()
        text = await page.locator("#timeline").inner_text()
        assert text.count(MARKUP.replace("\u202e", "\\u202e")) >= 3 and "chose south" in text
        assert await page.locator("#timeline :is(img, a):not([src^='/console/'], [href^='/console/'])").count() == 0
        assert await page.locator(".prose strong").inner_text() == "Here"
        csv = await operator.get(operator.host.url + await page.get_by_text("CSV").get_attribute("href"))
    assert csv.html.startswith("\ufeffpod") and project.ran[:2] == ["studios", "slots south"]


async def test_a_chat_key_has_only_its_own_and_a_form_sent_twice_is_one_turn(project):
    async with console(project, model := ScriptedModel(then=echo)) as operator:
        bot, ann = await operator.key("bot", "chat"), await operator.key("ann")
        await operator.agent.chat("the secret plan", "x")
        for _ in range(2):
            assert (await bot.post("/chat/x", message="my plan", key="k")).path == "/chat/x"
        await until(lambda: found(bot, "plan", "Answer to my plan"))
        for path in ("/", "/conversations", "/conversations?q=plan", "/conversations/x", "/chat", "/chat/x"):
            shown = await bot.get(path)
            assert "my plan" in shown.text and "secret" not in shown.text
        assert (await bot.get("/conversations/x", why=1)).refusal == (403, "FORBIDDEN")
        assert (await ann.post("/chat/y", message="hi")).refusal == (403, "FORBIDDEN")
        assert (await bot.post("/chat/x", message=" ")).refusal == (400, "MESSAGE_EMPTY")
        assert (await ann.get("/chat/x")).path == "/conversations/x" and len(model.requests) == 2


async def found(visitor, words, text):
    return text in (await visitor.get("/conversations", q=words)).text


async def test_search_follows_what_is_said_imported_and_deleted(project):
    async with console(project, ScriptedModel(then="Noted.")) as operator:
        agent = operator.agent
        await agent.chat("Café restarted on node-7", "a/b c")
        await until(lambda: found(operator, "CAFE restart node-7", "Café restarted"))
        assert await found(operator, "restart elsewhere", "Nothing matches")
        assert await found(operator, '"(*%_\\', "Nothing matches")
        await agent.chat("数据库连接失败")
        await until(lambda: found(operator, "连接", "数据库"))
        project.clock.advance(-86_400)
        await agent.chat("an imported outage")
        project.clock.advance(86_400)
        await until(lambda: found(operator, "outage", "an imported outage"))
        assert "Café" in (await operator.get("/conversations/a%2Fb%20c")).text
        await agent.forget(conversation="a/b c")
        assert not await found(operator, "restarted", "Café")
        assert "Nothing is left of it" in (await operator.get("/conversations/a%2Fb%20c")).text


async def test_older_pages_leave_out_none_of_those_of_one_instant(project, monkeypatch):
    monkeypatch.setattr("midwatch.console.pages.conversations.SHOWN", 2)
    async with console(project, ScriptedModel(then="Noted.")) as operator:
        for number in range(5):
            await operator.agent.chat(f"question {number}")
        await until(lambda: found(operator, "question 4", "question 4 "))
        for path in ("/conversations", "/conversations?q=question"):
            titles = []
            while path:
                html = (await operator.get(path)).html
                titles += re.findall(r'class="line">question (\d)', html)
                path = next((unescape(it) for it in re.findall(r'"/console([^"]*)" rel="next"', html)), None)
            assert sorted(titles) == list("01234")


def steps(html):
    return re.findall(r'(?s)<li id="step-.*?\n  </li>', html)


async def test_the_pages_of_a_long_conversation_hold_just_what_one_page_would(project, monkeypatch):
    project.skill("kiln", booking.SKILL)

    def answer(request):
        if not (words := re.fullmatch(r"(ops__\w+) (\w+)", getattr(request.messages[-1].parts[-1], "text", ""))):
            return "**Noted.**"
        return ["Looking.", call("render_table", rows=[{"a": 1}]), call(words[1], service=words[2])]

    async with console(project, ScriptedModel(then=answer)) as operator:
        agent = operator.agent
        await agent.chat("forgotten", "c")
        await agent.forget(conversation="c")
        for service in "ab":
            await agent.chat(f"ops__restart {service}", "c")
        await agent.invoke("kiln__slots", {}, "c")
        waits = {it.wait.call.input.get("service"): it.wait.id for it in await agent.desk.approvals()}
        for words in ("hi", "ops__status a", "ops__status broken", "hi"):
            await agent.chat(words, "c")
        await agent.approve(waits["a"])
        await agent.select(waits[None], "south")
        await agent.chat("hi", "c")
        await agent.deny(waits["b"])
        for words in ("ops__restart c", "hi", "cancel", "cancel", "hi", "hi", "hi"):
            await agent.chat(words, "c")
        monkeypatch.setattr(thread, "ITEMS", 1000)
        whole = (await operator.get("/conversations/c")).html
        assert len(steps(whole)) > 40 and "forgotten" not in whole and 'rel="prev"' not in whole
        for size, guess in ((3, 1), (7, 6)):
            monkeypatch.setattr(thread, "ITEMS", size)
            monkeypatch.setattr(thread, "EVENTS_AN_ITEM", guess)
            path, paged = "/conversations/c", []
            while path:
                html = (await operator.get(path)).html
                assert 0 < len(steps(html)) <= size and "ops__restart a</h1>" in html
                paged[:0], path = steps(html), "".join(re.findall(r'"/console([^"#]*)#later" rel="prev"', html))
            assert paged == steps(whole)
            path, paged = "/conversations/c?since=1", []
            while path:
                html = (await operator.get(path)).html
                assert 0 < len(steps(html)) <= size
                paged, path = paged + steps(html), "".join(re.findall(r'"/console([^"]*)" rel="next"', html))
            assert paged == steps(whole)
        table = re.findall(r'"/console([^"]*)" download', whole)[-1]
        assert (await operator.get(unescape(table))).html.startswith("\ufeffa")

        # What is kept of the journal for Explain goes on with it.
        about = unescape(re.findall(r'"/console([^"]*about=[^"]*)"', whole)[0])
        explained = await operator.get(about)
        assert "Turn 1 of 14" in explained.text
        back, anchor = re.search(r'class="back" href="/console([^"#]*)#([^"]*)', explained.html).groups()
        assert f'id="{anchor}"' in (await operator.get(back)).html
        await agent.chat("hello", "c")
        assert "Turn 15 of 15" in (await operator.get("/conversations/c", why=-1)).text
        await agent.forget(conversation="c")
        assert (await operator.get(about)).refusal == (404, "TURN_UNKNOWN")


async def test_a_page_reads_no_more_of_a_longer_conversation_and_search_leads_into_it(project, monkeypatch):
    monkeypatch.setattr(thread, "ITEMS", 2)
    read, decode = [], passages.from_rows
    monkeypatch.setattr(passages, "from_rows", lambda tail, rows: read.append(len(rows)) or decode(tail, rows))
    async with console(project, ScriptedModel(then="Noted.")) as operator:
        counts = []
        for _ in range(2):
            for word in ("hi",) * 7 + (f"quokka{len(counts)}",):
                project.clock.advance(1)
                await operator.agent.chat(word, "c")
            read.clear()
            await operator.get("/chat/c")
            counts.append(sum(read))
        assert 0 < counts[0] == counts[1] < 50
        await until(lambda: found(operator, "quokka1", "16 turns"))
        for word, live in (("quokka0", False), ("quokka1", True)):
            [path] = re.findall(
                r'id="row-c" href="/console([^"#]*)', (await operator.get("/conversations", q=word)).html
            )
            shown = await operator.get(path)
            assert word in shown.text and ("To the latest" not in shown.text) == live


async def test_a_hit_in_a_turn_of_many_steps_opens_a_page_that_has_it(project, monkeypatch):
    monkeypatch.setattr(thread, "ITEMS", 3)
    calls = [call("ops__status", service=f"s{n}") for n in range(6)]
    async with console(project, ScriptedModel("Hello.", calls, "A zebra.", calls, "Done.")) as operator:
        for words in ("hi", "an ocelot?", "again"):
            await operator.agent.chat(words, "c")
        for word in ("ocelot", "zebra"):
            await until(partial(found, operator, word, "3 turns"))
            hits = (await operator.get("/conversations", q=word)).html
            path, anchor = re.search(r'id="row-c" href="/console([^"#]*)#?([^"]*)', hits).groups()
            shown = steps((await operator.get(path)).html)
            assert word in next(step for step in shown if f'id="{anchor}' in step)
        assert (await operator.get("/conversations/c", since=10**6)).status == 200


@in_browser
async def test_a_long_conversation_opens_at_its_card_and_keeps_what_is_being_read(project, browser):
    model = ScriptedModel(then="Noted.")
    async with console(project, model) as operator:
        for number in range(30):
            await operator.agent.chat(f"question {number}", "c")
        model.lines.append(call("ops__restart", service="web"))
        await operator.agent.chat("restart it", "c")
        async with tab(browser, await operator.link("/conversations"), PHONE) as page:
            await page.locator("#row-c").click()
            await expect(page.get_by_role("button", name="Approve")).to_be_in_viewport()
            await page.evaluate("scrollTo(0, 0)")
            first = await page.locator("#timeline > .asked").first.get_attribute("id")
            for number in range(30, 60):
                await operator.agent.chat(f"question {number}", "c")
            await page.get_by_text("question 59").wait_for()
            assert await page.locator("#timeline > .asked").first.get_attribute("id") == first
            await operator.agent.cancel("c")
            await operator.agent.forget(conversation="c")
            await page.get_by_text("Nothing is left of it").wait_for()


async def test_a_turn_that_no_process_works_on_is_not_shown_as_working(project):
    async with console(project, ScriptedModel(then="Noted.")) as operator:
        desk = operator.agent.desk
        place = await operator.agent.intake.place("c", desk.operator)
        await desk.store.journal.accept(place, "k", Said(desk.operator, "hi"), desk.clock(), 10**6)
        assert "Working…" in (await operator.get("/conversations/c")).text
        [job] = await desk.store.jobs.of_kind(ADVANCE)
        await desk.store.jobs.update(job, due_at=desk.clock() - 60, set_aside=True)
        assert "No process is working on this" in (await operator.get("/conversations/c")).text


async def test_the_overview_leads_to_an_incident_its_cost_and_its_explanation(project):
    project.skill("broken", "import nothing_of_the_kind")
    answer = Completion((Text("The disk is full."),), usage=Usage(250, 10, 750, 0, 1.25), model="scripted")
    async with console(project, ScriptedModel(call("ops__status", service="db"), answer)) as operator:
        await alerts.tell(operator.api, alerts.firing("DiskFull", node="n7"))
        [incident] = await alerts.incidents(operator.agent)
        text = (await operator.get("/")).text
        for part in (
            "1 problem",
            "nothing_of_the_kind",
            "1 incident firing",
            "DiskFull n7",
            "today$1.25",
            "today75%",
        ):
            assert part in text
        text = (await operator.get(path := f"/conversations/{incident.conversation}")).text
        for part in ("node=n7", "ops__status service=db", "The disk is full.", "1,010 tokens, 75% cached"):
            assert part in text
        assert "750 of 1,000 input tokens" in (await operator.get(path, why=-1)).text
        assert (await operator.get(path, why=9)).refusal == (404, "TURN_UNKNOWN")
        assert (await operator.get(path, reply=1)).refusal == (404, "NOT_FOUND")


async def test_a_turn_shows_while_it_runs_and_can_be_stopped(project):
    model = Halting()
    model.go = asyncio.Event()
    async with console(project, model) as operator:
        shown = await operator.post("/chat/slow", message="take your time")
        assert "take your time" in shown.text and "Working…" in shown.text
        await operator.post("/conversations/slow/cancel")
        assert await until(lambda: operator.agent.desk.store.journal.replies("slow"))
        assert "Working…" not in (await operator.get("/chat/slow")).text
