"""`/metrics`, and a real Prometheus that scrapes it. The models are scripted."""

import asyncio
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import yaml
from support.api import served
from support.manual import quoted
from support.servers import eventually

from midwatch.errors import Unavailable
from midwatch.messages import Completion, Usage
from midwatch.models import ModelError
from midwatch.testing import ScriptedModel, call

ON = {"enabled": True, "exporter": "none"}
MANUAL = Path(__file__).parents[2] / "docs" / "telemetry.md"


async def scraped(client):
    async with client.request("GET", "/metrics") as response:
        return response.status, await response.text()


async def test_prometheus_scrapes_it_and_the_manuals_alerts_fire(project, monitoring, clock):
    rules = quoted("telemetry.md", "groups:")
    rules = [{**rule, "for": "0s"} for rule in yaml.safe_load(rules)["groups"][0]["rules"]]
    costly = Completion((call("ops__restart", service="web"),), usage=Usage(10, 5, 100, 0, 0.9), model="openai:m")
    model = ScriptedModel(costly, ModelError("MODEL_OVERLOADED", "Later."))
    blocks = {"limits": {"day_usd": 1}, "tools": {"config": {"ops__delete": {"timeout": 0.01}}}}
    async with served(project, model, telemetry=ON, human={"timeout_seconds": 7200}, **blocks) as client:
        key, agent = await client.key("prometheus", "metrics"), client.agent
        target = SimpleNamespace(address=client.host.url.removeprefix("http://"), token=key.token)
        prometheus = await asyncio.to_thread(monitoring.prometheus, rules, scrape={"midwatch": target})

        async def values(query):
            found = await asyncio.to_thread(eventually, lambda: prometheus.query(query))
            return [float(each["value"][1]) for each in found]

        assert await values('midwatch_turns_total{midwatch_turn_status="error"}') == [0]
        assert prometheus.query("ALERTS") == []

        await client.pending()
        await client.chat("hello")
        await agent.approve(
            (await agent.invoke("ops__delete", {"service": "slow"})).pending[0].id, confirm="delete slow"
        )
        project.release()
        jobs = agent.desk.store.jobs
        await jobs.add("hopeless", "key", clock() + 86_400)
        await jobs.update((await jobs.of_kind("hopeless"))[0], set_aside=True)
        clock.advance(1000)

        quiet = {"MidwatchDown", "MidwatchSlow"}
        expected = {rule["alert"] for rule in rules} - quiet
        await values(f"count(count by (alertname) (ALERTS)) >= {len(expected)}")
        assert {each["metric"]["alertname"] for each in prometheus.query("ALERTS")} == expected
        assert await values('midwatch_waits_open{midwatch_wait_kind="approval"}') == [1]
        assert await values("midwatch_cost_total") == await values("midwatch_spend_today") == [0.9]
        assert await values('gen_ai_client_token_usage_sum{gen_ai_token_type="input"}') == [110]
        _, text = await scraped(key)
    named = set(re.findall(r"\b(?:midwatch|gen_ai)_\w+", MANUAL.read_text()))
    assert [name for name in named if name not in text] == []
    assert {*re.findall(r"# TYPE ((?:midwatch|gen_ai)\w+)", text)} <= named
    assert subprocess.run(["promtool", "check", "metrics"], input=text, text=True).returncode == 0


async def test_it_takes_a_key_that_can_do_nothing_else_and_shows_every_agent(project, monkeypatch):
    models = {"a": ScriptedModel(), "b": ScriptedModel()}
    async with served(project, models=models, telemetry=ON, agents={"a": {}, "b": {}}) as client:
        key = await client.key("prometheus", "metrics")
        others = [client.using(None), await client.key(), await client.key("one", "metrics", agent="a")]
        assert [(await scraped(each))[0] for each in (client, key, *others)] == [200, 200, 401, 403, 403]
        assert (await key.get("/api/approvals")).refusal == (await key.chat("hi")).refusal == (403, "FORBIDDEN")

        def unreadable(connection, agent, now):
            raise Unavailable("STORE_FAILED", "It is down.")

        assert 'midwatch_store_up{gen_ai_agent_name="b"} 1' in (await scraped(key))[1]
        monkeypatch.setattr("midwatch.telemetry.gauges.census", unreadable)
        _, text = await scraped(key)
        assert 'midwatch_store_up{gen_ai_agent_name="a"} 0' in text and "midwatch_waits_open{" not in text


async def test_off_it_says_how_to_switch_it_on(project):
    async with served(project, ScriptedModel()) as client:
        status, text = await scraped(client)
    assert status == 404 and "Set telemetry.enabled" in text
