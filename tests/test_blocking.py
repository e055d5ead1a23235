"""Nothing blocks the event loop of `midwatch run`, whichever entrance is used. The model is scripted."""

import re

import pytest
from support.api import TOKEN
from support.blocking import nothing_blocks
from support.console import console
from support.drivers import all_drivers, serving
from support.mcp_client import done, over_http

from midwatch.console.pages import SECTIONS
from midwatch.testing import ScriptedModel, call
from midwatch.upkeep import retention

WORK = [call("ops__status", service="a"), call("ops__restart", service="a")]


@pytest.mark.parametrize("name", ["slack", "slack_http", "telegram", "http_sse"])
async def test_a_turn_with_an_approval(project, name):
    async with all_drivers()[name]() as driver, serving(project, driver, ScriptedModel(WORK, "Done.")):
        with nothing_blocks():
            thread = await driver.say("restart a")
            await driver.press(await driver.card(thread), "Approve")
            await driver.shown(thread, "Done.")


async def test_the_console_the_api_and_what_runs_beside_them(project):
    blocks = {"telemetry": {"enabled": True, "exporter": "none"}, "store": {"retention": {"conversations_days": 1}}}
    async with console(project, ScriptedModel(WORK, "Done."), **blocks) as visitor:
        api, scope = visitor.api, {"project": "shop", "env": "dev", "run_id": "r"}
        async with over_http(api.host.url, TOKEN) as mcp:
            with nothing_blocks():
                await visitor.post("/chat/c", message="restart a")
                await visitor.agent.switchboard.advance("c")
                [path] = set(re.findall(r"/approvals/\w+/approve", (await visitor.get("/approvals")).html))
                await visitor.post(path)
                pages = [*(it.path for it in SECTIONS), "/conversations?q=restart", "/conversations/c?why=-1"]
                for page in (*pages, "/memory/notes?q=a", "/memory/history", "/tools?q=status"):
                    assert (await visitor.send("GET", page)).status == 200, page
                for route in ("sessions", "stats", "memory", "skills", "config", "approvals", "calls"):
                    assert (await api.get(f"/api/{route}")).status == 200, route
                async with api.request("GET", "/metrics") as metrics:
                    assert metrics.status == 200
                assert (await done(mcp, "ops__status", service="b"))["status"] == "completed"
                for route, body in (
                    ("control/ingest", {"items": [{"text": "billing is ours"}]}),
                    ("control/query", {"query": "billing"}),
                    ("loop/context", {"task": "bill"}),
                ):
                    assert (await api.post(f"/v2/{route}", **scope, **body)).status == 200, route
                project.clock.advance(3 * 86_400)
                assert (await retention.prune(visitor.agent.desk)).conversations
