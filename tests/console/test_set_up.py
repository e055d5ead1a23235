"""Memory, tools, rules, grants, schedules, keys and the config in the console. The model is scripted."""

import json
import re
from typing import get_args

from support.api import TOKEN
from support.console import console
from support.http_tools import declare, tool

from midwatch.store.keys import Role
from midwatch.testing import ScriptedModel
from midwatch.timetable import Timetable, Wish
from midwatch.upkeep import audit

SCRIPT = "<script>alert(1)</script>"


def field(page, name):
    return re.search(rf'name="{name}" value="([^"]*)"', page.html)[1]


async def test_memory_is_edited_and_a_write_reverted(project):
    project.keep_memory_on_disk()
    async with console(project, ScriptedModel()) as operator:
        memory, ann = operator.agent.desk.memory, await operator.key()
        opened = await operator.post("/memory/file", path="MEMORY.md", text="one\r\ntwo\r\n")
        memory.as_author("mallory").write("MEMORY.md", f"{SCRIPT}\n", append=True)
        stale = await operator.post("/memory/file", path="MEMORY.md", text="x", version=field(opened, "version"))
        assert stale.refusal == (400, "MEMORY_CHANGED")
        for path in ("/memory", "/memory/file?name=MEMORY.md", "/memory/history"):
            page = await ann.get(path)
            assert SCRIPT in page.text and SCRIPT not in page.html
        assert "mallory" in page.text and "Reverted write 2" in (await ann.post("/memory/revert", id=2)).text
        assert (memory.read("MEMORY.md"), memory.history()[0].author) == ("one\ntwo\n", "ann")

        edited = await operator.post(
            "/memory/file", path="MEMORY.md", text="one\n2\n", version=field(opened, "version")
        )
        assert re.findall(r'class="(added|removed)">(.*)', edited.html)[:2] == [
            ("removed", "- two"),
            ("added", "+ 2"),
        ]
        await ann.post("/memory/revert", id=field(await operator.post("/memory/delete", path="MEMORY.md"), "id"))
        assert memory.read("MEMORY.md") == "one\n2\n"
        assert (await ann.get("/memory/file", name="../config.yaml")).refusal == (400, "MEMORY_BAD_PATH")

        project.write("memory/by-hand.md", f"{TOKEN} \u202e")
        by_hand = await operator.get("/memory/file", name="by-hand.md")
        assert "[REDACTED] \\u202e" in by_hand.text and "<textarea" not in by_hand.html
        assert TOKEN not in (await operator.get("/memory")).html


async def test_a_note_is_found_and_deleted(project):
    async with console(project, ScriptedModel()) as operator:
        await operator.agent.remember("checkout is owned by payments")
        found = await operator.get("/memory/notes", q="who owns checkout")
        assert "owned by payments" in found.text
        assert "No notes yet" in (await operator.post("/memory/notes/forget", id=field(found, "id"))).text


async def test_tools_with_their_rules_and_what_is_broken(project):
    declare(project, tool("orders"), defaults={"circuit_breaker": {"threshold": 1}})
    project.skill("billing", "import no_such_module")
    rule = {"name": "Two eyes", "tools": "ops__del*", "quorum": 2, "timeout_seconds": 5400}
    async with console(project, ScriptedModel(), human={"rules": [rule], "overrides": {"ops__ping": "deny"}}) as op:
        found = (await op.get("/tools", q="PING service")).text
        assert "Ping a service deny" in found and "ops__status" not in found
        assert "Two eyes" in (await op.get("/tools/tool", name="ops__delete")).text
        assert "Two eyes" not in (await op.get("/tools/tool", name="ops__ping")).text
        rules = (await op.get("/rules")).text
        assert "2 of the approvers" in rules and "after 90 min" in rules
        await op.agent.invoke("api__orders", {})
        await op.post("/pause", paused=field(await op.get("/rules"), "paused"))
        assert "Resume writes" in (await op.get("/rules")).text
        health = (await op.get("/tools/health")).text
    assert re.search(r"api__orders ?Nothing is sent for now", health) and "no_such_module" in health


async def test_a_grant_is_revoked_in_the_approvers_name(project):
    async with console(project, ScriptedModel(), learning={"approval_auto_promote": 1}) as operator:
        agent, ann = operator.agent, await operator.key()
        await agent.approve((await agent.invoke("ops__restart", {"service": SCRIPT})).pending[0].id)
        listed = await ann.get("/rules/grants")
        assert f"service: {SCRIPT}" in listed.text and SCRIPT not in listed.html
        assert "There are no grants" in (await ann.post("/rules/grants/revoke", id=field(listed, "id"))).text
        assert (await agent.check("ops__restart", {"service": SCRIPT})).level == "approve"
        told = [json.loads(line) async for line in audit.export(agent.desk)][-2]
    assert told["kind"] == "revoked" and told["by"].startswith("http:")


async def test_a_schedule_is_paused_resumed_and_removed(project):
    async with console(project, ScriptedModel()) as operator:
        desk, ann = operator.agent.desk, await operator.key()
        timetable = Timetable(desk.config, desk.store, project.clock)
        await timetable.add(Wish("morning", SCRIPT, desk.operator, "0 9 * * *", zone="UTC"))
        listed = await ann.get("/schedules")
        assert "At 09:00 every day, in UTC" in listed.text and SCRIPT not in listed.html
        await ann.post("/schedules/pause", name="morning")
        assert (await timetable.get("morning")).paused == "by ann"
        assert "in 1 h" in (await ann.post("/schedules/resume", name="morning")).text
        assert "Nothing is scheduled" in (await operator.post("/schedules/remove", name="morning")).text


async def test_a_key_is_shown_once_and_ends_when_it_is_revoked(project):
    async with console(project, ScriptedModel()) as operator:
        issued = await operator.post("/keys", name="ci", role="chat", channels="slack:C1, slack:C2", rate="")
        [secret] = re.findall(r"mwk_\w+", issued.html)
        assert issued.headers["Cache-Control"] == "no-store" and "posts to slack:C1, slack:C2" in issued.text
        assert (await operator.api.using(secret).get("/api/conversations")).status == 200
        assert secret not in (await operator.get("/keys")).html
        assert set(re.findall(r'name="role" value="(\w+)"', issued.html)) == set(get_args(Role))
        assert (await operator.post("/keys", name="<b>", role="chat")).refusal == (400, "KEY_BAD_NAME")
        await operator.post("/keys/revoke", id=field(issued, "id"))
        assert (await operator.api.using(secret).get("/api/conversations")).status == 401


async def test_the_config_shows_no_secret_under_any_key(project):
    project.write(".env", "PAGER=hunter2-Xk29fj3kLq\n")
    own = {"note": f"{SCRIPT} ${{PAGER}}", "copies": [TOKEN], "password": "abc", "url": "${NOT_SET}"}
    async with console(project, ScriptedModel(), skills={"config": {"other": own}}) as operator:
        page = await operator.get("/config")
    assert f"note: {SCRIPT} hidden" in page.text and "since NOT_SET is not set" in page.text
    assert not any(it in page.html for it in (TOKEN, "hunter2", " abc", SCRIPT))
