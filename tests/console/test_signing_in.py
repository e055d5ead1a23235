"""Links, keys, sessions, and what keeps other sites out. The model is scripted."""

import asyncio
import io
import re

from support.api import TOKEN
from support.command import status
from support.console import console, in_browser, signed_in, tab
from support.drivers.http import issue
from support.postgres import on_postgres
from support.servers import free_port

from midwatch import app
from midwatch.cli import ui
from midwatch.cli.terminal import Terminal
from midwatch.console import sessions
from midwatch.store.keys import Keys
from midwatch.testing import ScriptedModel


@in_browser
async def test_a_link_signs_a_browser_in_and_a_key_does_after_signing_out(project, browser):
    async with (
        console(project, ScriptedModel()) as operator,
        tab(browser, await operator.link("/approvals")) as page,
    ):
        assert page.url.endswith("/console/approvals")
        await page.keyboard.type("go")
        page.on("dialog", lambda dialog: dialog.accept())
        await page.get_by_role("button", name="Pause writes").click()
        await page.get_by_role("button", name="Resume writes").wait_for()
        await page.keyboard.type("gc")
        await page.get_by_text("No conversations yet").wait_for()
        await page.get_by_role("button", name="Sign out").click()
        await page.get_by_label("Key").fill("wrong")
        await page.keyboard.press("Enter")
        await page.get_by_text("That key is unknown").wait_for()
        await page.get_by_label("Key").fill(TOKEN)
        await page.keyboard.press("Enter")
        await page.get_by_text("the API token").wait_for()


async def test_a_link_works_once_for_15_minutes_and_a_preview_does_not_use_it(project):
    async with console(project, ScriptedModel()) as operator:
        link, late = await operator.link("//elsewhere.invalid"), await operator.link()
        assert (await operator.stranger().get(link)).status == 200
        tries = await asyncio.gather(
            *(operator.stranger().send("POST", link, allow_redirects=False) for _ in range(3))
        )
        assert sorted(it.status for it in tries) == [303, 401, 401]
        [won] = [it.headers for it in tries if it.status == 303]
        assert won["Location"] == "/console/elsewhere.invalid"
        assert re.search("HttpOnly.*SameSite=lax", won["Set-Cookie"])
        project.clock.advance(15 * 60)
        assert (await operator.stranger().post(late)).refusal == (401, "UNAUTHORIZED")
        stored = b"".join(it.read_bytes() for it in project.folder.glob(".midwatch/*.db*") if it.is_file())
        assert (
            late[-48:].encode() not in stored and re.search("mws_\\w+", won["Set-Cookie"])[0].encode() not in stored
        )


async def test_a_session_ends_with_its_key_its_time_or_signing_out(project):
    async with console(project, ScriptedModel(), ui={"session_hours": 1}) as operator:
        desk, ann, bob = operator.agent.desk, await operator.key("ann"), await operator.key("bob")
        keys = Keys(desk.store.database)
        ids = {key.name: key.id for key in await keys.live()}
        phone = operator.stranger()
        assert "<strong>ann</strong>" in (await phone.post(await operator.link(key=ids["ann"]))).html
        await keys.revoke(ids["ann"], 0)
        assert (await ann.get("/approvals")).path == "/sign-in?to=/approvals"
        assert (await phone.post("/pause", paused="true")).refusal == (401, "UNAUTHORIZED")
        copied = {"Cookie": "; ".join(f"{it.key}={it.value}" for it in bob.session.cookie_jar)}
        assert (await operator.stranger().send("GET", "/", headers=copied)).path == "/"
        await bob.post("/sign-out")
        assert (await operator.stranger().send("GET", "/", headers=copied)).path == "/sign-in"
        project.clock.advance(3600)
        assert (await operator.get("/")).path == "/sign-in"
        assert (await operator.post(await operator.link())).path == "/"
        assert await sessions.end_all(desk) == 1 and (await operator.get("/")).path == "/sign-in"


async def test_a_session_holds_on_another_replica_until_the_token_changes(project, migrated_url):
    async with console(project, ScriptedModel(), store=on_postgres(migrated_url)) as first:
        ann, by_token = await first.key("ann"), first.stranger()
        await by_token.post("/sign-in", key=TOKEN)
        await first.agent.invoke("ops__restart", {"service": "db"})
        async with console(project, ScriptedModel(), ui={"auth_token": TOKEN[::-1]}) as second:
            assert (await by_token.get("/")).path == "/"
            first.host = ann.host = by_token.host = second.host
            assert "1 thing needs you" in (await ann.get("/")).text
            for path in ("/approvals", "/conversations?before=2e9&last=z", "/chat"):
                assert (await first.get(path)).path == path and "ops__restart" in (await first.get(path)).text
            assert (await by_token.get("/")).path == "/sign-in"


async def test_keys_for_programs_do_not_sign_in_and_guessing_is_slowed(project):
    async with console(project, ScriptedModel()) as operator:
        stranger = operator.stranger()
        for role in ("alerts", "widget", "metrics", "user", "admin"):
            key = await issue(operator.host, role, role)
            assert (await stranger.post("/sign-in", key=key)).refusal == (403, "FORBIDDEN")
        assert [(await stranger.post("/sign-in", key="é")).status for _ in range(15)] == [401] * 14 + [429]


async def test_a_form_takes_its_token_our_origin_and_a_known_host(project):
    ui = {
        "url": "https://watch.example.com",
        "allowed_hosts": ["box.lan"],
        "cors_origins": ["https://shop.example"],
    }
    async with console(project, ScriptedModel(), ui=ui) as operator:
        ann, form = await operator.key(), {"paused": "true", "csrf": operator.csrf}
        for data, headers in (
            ({"paused": "true"}, {}),
            ({**form, "csrf": ann.csrf}, {}),
            (form, {"Origin": "https://shop.example"}),
            (form, {"Sec-Fetch-Site": "same-site"}),
        ):
            assert (await operator.send("POST", "/pause", data=data, headers=headers)).refusal[
                1
            ] == "ORIGIN_FORBIDDEN"
        assert not await operator.agent.desk.store.pauses.in_force()
        assert "Writes are paused" in (await operator.send("POST", "/pause", data=form)).text
        hosts = {
            "rebound.example:8420": 403,
            "watch.example.com": 200,
            "BOX.lan:1": 200,
            "[::1]:8420": 200,
            "": 403,
        }
        for host, wanted in hosts.items():
            shown = await operator.send("GET", "/sign-in", headers={"Host": host})
            assert shown.status == wanted and "default-src 'none'" in shown.headers["Content-Security-Policy"]


def test_ui_needs_no_model_and_prints_a_link_as_does_ui_link(project, terminal, midwatch):
    project.configure(ui={"port": free_port()})
    child = terminal("midwatch ui")
    child.expect(r"Console: (http://\S+)\s")
    assert "NO_MODEL" in signed_in(child.match[1])
    assert "Overview" in signed_in(midwatch("ui", "link").out.strip())
    assert "KEY_UNKNOWN" in midwatch("ui", "link", "--key", "nobody").err
    assert "`midwatch ui link` signs you in" in midwatch("ui").err
    assert midwatch("ui", "sign-out").out == "Sessions ended: 2.\n"
    child.sendintr()
    assert status(child) == 0


async def test_a_log_gets_no_link_that_works_from_elsewhere(project):
    for settings, printed in (({}, True), ({"url": "https://watch.example.com"}, False)):
        project.configure(ui=settings)
        async with app.open_desk(project.config) as desk:
            await ui.invite(Terminal(log := io.StringIO(), log, None, False), desk, "http://127.0.0.1:8420")
        assert ("mwl_" in log.getvalue()) is printed and "midwatch ui link" in log.getvalue()
