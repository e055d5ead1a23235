"""What `POST /alerts` takes, from whom, and where it goes. The model is scripted."""

import asyncio

import pytest
from support.alerts import firing, incidents, later, posts, resolved, rest, rows, send, tell
from support.api import served
from support.project import told

from midwatch.alerts.evidence import without_threshold
from midwatch.errors import ConfigError
from midwatch.testing import ScriptedModel

GRAFANA = {
    "receiver": "midwatch",
    "status": "firing",
    "orgId": 1,
    "version": "1",
    "state": "alerting",
    "title": "[FIRING:1] Slow",
    "truncatedAlerts": 3,
    "alerts": [
        {
            "status": "firing",
            "labels": {"alertname": "Slow checkout", "grafana_folder": "shop", "severity": "critical"},
            "annotations": {},
            "startsAt": "2027-01-15T08:51:03.157076+02:00",
            "endsAt": "0001-01-01T00:00:00Z",
            "generatorURL": "https://grafana.invalid/alerting/grafana/abc/view?orgId=1",
            "fingerprint": "57c6d9296de2ad39",
            "silenceURL": "https://grafana.invalid/alerting/silence/new",
            "dashboardURL": "",
            "values": {"B": 44.5, "C": 1},
            "valueString": "[ var='B' value=44.5 ]",
        }
    ],
}
UPTIME = {
    "each": "body.checks",
    "id": "item.id",
    "resolved": 'item.state == "up"',
    "labels": {"alertname": "item.name", "severity": '"critical"', "region": "body.region", "team": "item.team"},
    "annotations": {"summary": '"Code " + string(item.code)'},
}


async def stored(client):
    return await rows(client.agent).read(lambda book: book.episodes(100))


async def test_grafanas_webhook_is_read_and_what_it_left_out_is_said(project):
    async with served(project, model := ScriptedModel("Found.")) as client:
        assert (await client.post("/alerts", **GRAFANA)).json["new"] == 1
        await rest(client.agent)
        [incident] = await incidents(client.agent)
        opening, answer = await posts(client.agent, incident)
    assert "Slow checkout" in opening and '"B": 44.5' in opening and "Since 2027-01-15 06:51 UTC" in opening
    assert "left up to 3 alerts out" in opening and answer == "Found."
    assert '"B": 44.5' in told(model.requests[0])


async def test_any_json_is_read_through_a_source(project):
    check = {"id": 7, "name": "Home page", "state": "down", "code": 503}
    async with served(project, ScriptedModel("Found."), alerts={"sources": {"uptime": UPTIME}}) as client:
        for _ in range(2):
            assert (await client.post("/alerts?source=uptime", region="eu", checks=[check])).status == 200
        await rest(client.agent)
        [episode] = await stored(client)
        assert episode.alert.labels == {"alertname": "Home page", "severity": "critical", "region": "eu"}
        assert episode.alert.annotations["summary"] == "Code 503"
        assert episode.alert.annotations["unmapped"].startswith("team (")
        up = await client.post("/alerts?source=uptime", region="us", checks=[{**check, "state": "up"}])
        assert up.json["resolved"] == 1 and not (await incidents(client.agent))[0].firing
        assert (await client.post("/alerts?source=uptime", other=1)).refusal == (400, "ALERT_UNMAPPED")
        assert (await client.post("/alerts?source=uptime", checks=3)).refusal == (400, "ALERT_UNMAPPED")
        assert (await client.post("/alerts?source=uptime", checks=[2**70])).status == 400
        assert (await client.post("/alerts?source=uptime", checks=[check] * 1001)).status == 413
        assert (await client.post("/alerts?source=uptim")).refusal == (404, "ALERT_SOURCE_UNKNOWN")


async def test_a_bad_body_is_refused_whole_and_a_long_alert_is_cut_after_it_is_redacted(project):
    async with served(project, ScriptedModel(then="Found.")) as client:
        assert (await client.send("POST", "/alerts", data=b"{")).refusal == (400, "BAD_JSON")
        assert "?source=" in (await client.post("/alerts", text="down")).json["error"]["message"]
        wrong = await client.post("/alerts", alerts=[firing(), {**firing(), "status": "sad"}])
        assert "alerts[1].status" in wrong.json["error"]["message"]
        many = [{"status": "firing", "labels": {}}] * 20_001
        assert (await client.post("/alerts", alerts=many)).refusal == (413, "BODY_TOO_LARGE")
        assert await stored(client) == []
        await tell(client, firing(summary="x" * 3990 + client.token + "y" * 9000, odd="a\0b", n=3, none=None))
        [episode] = await stored(client)
    assert len(summary := episode.alert.annotations["summary"]) == 4000 and "operator" not in summary
    assert episode.alert.labels["n"] == "3" and "none" not in episode.alert.labels


async def test_an_alerts_key_can_do_nothing_else_and_no_other_key_sends_alerts(project):
    async with served(project, ScriptedModel(then="Found."), ui={"requests_per_minute": 1}) as client:
        monitor = await client.key("am", "alerts")
        assert [await send(monitor, firing()) for _ in range(3)] == [{"new": 1}, {"repeated": 1}, {"repeated": 1}]
        others = [(m.upper(), path) for path, it in client.document["paths"].items() for m in it]
        for method, path in [*others, ("POST", "/mcp"), ("GET", "/openapi.json")]:
            async with monitor.request(method, path.replace("{id}", "x")) as answer:
                assert answer.status == 403 or path in ("/alerts", "/health", "/ready"), path
        for role in ("chat", "approver"):
            assert (await (await client.key(role, role)).post("/alerts", alerts=[])).status == 403
        assert (await client.using(None).post("/alerts", alerts=[])).status == 401
        assert (await client.chat("hi", conversation="alert:mine")).refusal == (400, "CONVERSATION_BAD_ID")


async def test_routes_pick_the_agent_and_the_instructions_and_the_rest_is_said(project, caplog):
    routes = [
        {"match": {"alertname": "Watchdog"}, "ignore": True},
        {"match": {"team": ["db", "data-*"]}, "agent": "dba", "instructions": "Never fail over."},
        {"when": 'labels.tier == "web"', "investigate": False},
    ]
    models = {"ops": ScriptedModel(), "dba": ScriptedModel("Found.")}
    blocks = {"agents": {"ops": {}, "dba": {}}, "alerts": {"routes": routes}}
    async with served(project, models=models, default_agent="ops", **blocks) as client:
        sent = firing("Watchdog"), firing("Lag", team="data-eu"), firing("Slow", tier="web"), firing("Stray")
        assert await tell(client, *sent) == {"ignored": 1, "new": 2, "unrouted": 1}
        await rest(dba := client.host.stations["dba"].agent)
        assert [it.title for it in await incidents(dba)] == ["Lag"]
        found = {it.kind: await posts(client.agent, it) for it in await incidents(client.agent)}
        assert len(found["incident"]) == 1 and "1 Stray (critical)" in found["unrouted"][0]
        assert len(await stored(client)) == 3
        bound = await client.key("am", "alerts", agent="ops")
        assert await tell(bound, firing("Other", team="db")) == {"unrouted": 1}
    assert "Never fail over." in told(models["dba"].requests[0]) and not models["ops"].requests
    assert "no route takes" in caplog.text


@pytest.mark.parametrize(
    ("alerts", "said"),
    [
        ({"routes": [{"mach": {"a": "b"}}]}, 'Did you mean "match"'),
        ({"routes": [{"when": "label.a"}]}, r"config.yaml:\d+: alerts.routes.*when uses \"label\""),
        ({"routes": [{"agent": "nobody"}]}, "names no agent"),
        ({"sources": {"x": {"labels": {"severity": "critical"}}}}, "Fixed text takes two quotes"),
    ],
)
async def test_a_wrong_route_or_source_stops_the_start(project, alerts, said):
    with pytest.raises(ConfigError, match=said):
        async with served(project, ScriptedModel(), alerts=alerts):
            pass


async def test_with_no_chat_and_no_model_it_is_found_in_the_terminal(project):
    evidence = [{"tool": "ops__status", "computed": {"service": "labels.service"}}]
    async with served(project, alerts={"routes": [{"evidence": evidence}]}) as client:
        await tell(client, firing(service="db"), resolved(firing("Gone")))
        await later(1, project, client)
    [listed] = await asyncio.to_thread(project.json, "alerts", "list")
    assert (listed["status"], listed["title"]) == ("firing", "DiskFull db")
    shown = (await asyncio.to_thread(project.cli, "alerts", "show", listed["id"])).stdout
    assert shown.index("It is bad.") < shown.index('"status":"done"') < shown.index("ANTHROPIC_API_KEY")
    assert len(await asyncio.to_thread(project.json, "alerts", "list", "--each")) == 2


@pytest.mark.parametrize(
    ("expression", "asked"),
    [
        ("sum(rate(errors[5m])) / sum(rate(all[5m])) >= 0.05", "sum(rate(errors[5m])) / sum(rate(all[5m]))"),
        ("up == 0", "up"),
        ("full > 0.9 and readonly == 0", None),
        ("count(up == 0)", None),
        ("used > 0.9 * size", None),
    ],
)
def test_an_expression_loses_only_a_threshold_that_binds_all_of_it(expression, asked):
    assert without_threshold(expression) == (asked or expression)
