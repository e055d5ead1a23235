"""Silences, on a real Alertmanager."""

import time

import pytest
from support.manual import quoted, shows

from midwatch.records import Principal
from midwatch.skills.prometheus import labels

CREATE, EXPIRE = "prometheus__create_silence", "prometheus__expire_silence"
FIRING = [
    *({"alertname": "Crashing", "pod": f"web-{n}", "team": "shop"} for n in range(5)),
    {"alertname": "Crashing", "pod": "old-web-1", "team": "shop"},
    {"alertname": "DiskFull", "team": "shop", "severity": "critical"},
]


@pytest.fixture
def alertmanager(monitoring):
    server = monitoring.alertmanager()
    server.fire(*FIRING)
    return server


@pytest.fixture
async def agent(project, alertmanager):
    project.configure(skills={"config": {"prometheus": {"alertmanager": alertmanager.url}}})
    async with project.open(clock=time.time) as opened:
        yield opened


def silence(matchers='alertname="Crashing",pod=~"web-.*"', until="2h"):
    return {"matchers": matchers, "until": until, "comment": "rolling back"}


def muted(alertmanager):
    return sorted(it["labels"].get("pod", "") for it in alertmanager.alerts() if it["status"]["silencedBy"])


async def test_a_silence_is_previewed_approved_checked_and_undone_and_so_is_its_end(agent, alertmanager):
    ann = Principal("slack", "U1", name="Ann")
    [card] = (await agent.invoke(CREATE, silence(), "c", by=ann)).pending
    assert card.level == "approve" and card.target["url"] == alertmanager.url and alertmanager.silences() == []
    assert "for 2h, as Ann" in card.preview and "matches 5 of 7 firing" in card.preview
    shows(quoted("prometheus.md", "firing alerts"), card.preview)
    [report] = await agent.checked(await agent.approve(card.id))
    assert report.text.startswith("Verified") and "mutes 5 of the 5" in report.text
    [made] = alertmanager.silences()
    assert (made["createdBy"], made["comment"]) == ("Ann (slack:U1) via midwatch", "rolling back")
    assert muted(alertmanager) == [f"web-{n}" for n in range(5)]
    assert made["id"] in (await agent.invoke("prometheus__silences", {"search": "crashing"})).text
    assert "1 firing, 5 silenced" in (await agent.invoke("prometheus__alerts")).text
    assert (await agent.invoke("prometheus__silences", {"id": made["id"], "expect": "expired"})).error

    [undo] = (await agent.undo(card.id)).pending
    assert "will notify again: 5" in undo.preview and muted(alertmanager)
    [report] = await agent.checked(await agent.approve(undo.id))
    assert report.text.startswith("Verified") and muted(alertmanager) == []
    assert (await agent.invoke("prometheus__silences", {"id": made["id"], "expect": "active"})).error
    assert "expired already" in (await agent.invoke(EXPIRE, {"id": made["id"]})).error.message

    [redo] = (await agent.undo(undo.id, by=ann)).pending
    await agent.approve(redo.id)
    [again] = (it for it in alertmanager.silences() if it["status"]["state"] == "active")
    assert (again["matchers"], again["endsAt"]) == (made["matchers"], made["endsAt"])


async def test_another_kind_of_alert_voids_the_approval_and_another_pod_does_not(agent, alertmanager):
    [card] = (await agent.invoke(CREATE, silence("team=shop"))).pending
    assert card.level == "confirm" and "names no alert" in card.reason
    alertmanager.fire({"alertname": "DataLoss", "team": "shop"})
    [anew] = (await agent.approve(card.id, confirm=card.phrase)).pending
    assert "DataLoss" in anew.preview and alertmanager.silences() == []
    alertmanager.fire({"alertname": "Crashing", "pod": "web-9", "team": "shop"})
    await agent.approve(anew.id, confirm=anew.phrase)
    assert len(muted(alertmanager)) == 9


async def test_what_would_silence_everything_or_for_too_long_is_refused_unasked(agent, alertmanager):
    wide = ["", "{}", 'alertname=~".*"', 'alertname=~".+"', r'job=~"\w+"', 'alertname=~"[A-Z].*"', 'a=""']
    wide += ["alertname!=Watchdog", 'team!="",severity!~"info"', 'alertname=~"Crashing|.+"']
    cases = [(silence(it), "PROMETHEUS_SILENCE_TOO_WIDE") for it in wide]
    cases += [(silence(it), "PROMETHEUS_BAD_MATCHER") for it in ("Crashing", 'a=~"("', 'a="b" c="d"', "a==b")]
    cases += [(silence(until="8d"), "PROMETHEUS_SILENCE_TOO_LONG"), (silence(until="0s"), "PROMETHEUS_BAD_TIME")]
    for input, code in cases:
        reply = await agent.invoke(CREATE, input)
        assert not reply.pending and reply.error.code == code, input
    for id in ("../status", "00000000-0000-4000-8000-000000000000"):
        assert (await agent.invoke(EXPIRE, {"id": id})).error.code == "PROMETHEUS_NO_SILENCE"
    assert alertmanager.silences() == []


@pytest.mark.parametrize(
    "matchers",
    [
        r'{alertname=~"Crashing|DiskFull", pod!~"web-\d"}',
        "alertname='Crashing',pod!=web-1,severity=\"\"",
        "alertname=crashing",
    ],
)
async def test_the_preview_counts_what_alertmanager_then_mutes(agent, alertmanager, matchers):
    [card] = (await agent.invoke(CREATE, silence(matchers))).pending
    await agent.approve(card.id)
    assert len(alertmanager.silences()) == 1 and f"matches {len(muted(alertmanager))} of 7" in card.preview


async def test_a_rule_sees_each_alert_that_a_silence_names(project, alertmanager):
    rule = {"tools": CREATE, "when": 'target.alertname == "DiskFull"', "level": "deny"}
    project.configure(
        skills={"config": {"prometheus": {"alertmanager": alertmanager.url}}}, human={"rules": [rule]}
    )
    expected = {"alertname=Crashing": "approve", 'alertname=~"Crashing|DiskFull"': "deny", "team=shop": "deny"}
    async with project.open(clock=time.time) as agent:
        assert {it: (await agent.check(CREATE, silence(it))).level for it in expected} == expected


def test_matchers_survive_being_written_and_read():
    matchers = [labels.Matcher("a", 'say "hi", \\n\n\t\x01 é'), labels.Matcher("k8s.pod", r"\d+\.\b", False, True)]
    assert labels.parse(",".join(map(str, matchers))) == matchers


async def test_a_storm_is_listed_briefly_with_the_most_urgent_first(agent, alertmanager):
    source = "http://prometheus/graph?g0.expr=up+%3D%3D+0&g0.tab=1"
    storm = [
        {"labels": {"alertname": f"Down{n % 50}", "pod": f"p{n}"}, "generatorURL": source} for n in range(1000)
    ]
    alertmanager.request("/api/v2/alerts", storm)
    text = (await agent.invoke("prometheus__alerts")).text
    assert "1,007" in text and text.splitlines()[1].startswith("DiskFull") and len(text) < 2500
    assert "expr: up == 0" in text and "and 14 more names" in text


async def test_without_alertmanager_the_preview_fails_and_the_write_is_known_not_to_have_run(agent, alertmanager):
    alertmanager.stop()
    [card] = (await agent.invoke(CREATE, silence())).pending
    assert card.preview.startswith("FAILED") and "cannot be reached" in card.preview
    assert (await agent.approve(card.id)).error.code == "PROMETHEUS_UNREACHABLE"
    assert [it.status for it in await agent.desk.calls()] == ["failed"]
