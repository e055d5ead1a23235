"""Queries, summaries and charts, on a real Prometheus with backfilled history."""

import math
import random
import re
import struct
import time
import urllib.request
from datetime import UTC, datetime

import pytest
from support.manual import quoted, shows
from support.project import told
from support.prometheus import Monitoring
from support.servers import eventually

from midwatch import MidwatchError
from midwatch.render import charts
from midwatch.skills.prometheus import change, client, times
from midwatch.testing import ScriptedModel, call

NOW = int(time.time()) // 60 * 60 - 60


def ago(minutes):
    return datetime.fromtimestamp(NOW - minutes * 60, UTC).strftime("%H:%M:%S")


def hour(value):
    """`value` takes how many minutes ago it is, and gives None for no sample."""
    return [(NOW - at * 60, value(at)) for at in range(70, -1, -1) if value(at) is not None]


HISTORY = {
    'errors{job="shop",pod="calm"}': hour(lambda at: 1),
    'errors{job="shop",pod="step"}': hour(lambda at: 40 if at <= 20 else 2),
    'errors{job="shop",pod="spike"}': hour(lambda at: 90 if 30 <= at <= 32 else 2),
    'errors{job="shop",pod="gap"}': hour(lambda at: None if 20 < at < 40 else 3),
    'errors{job="shop",pod="gone"}': hour(lambda at: 5 if at >= 30 else None),
    "ratio": hour(lambda at: "NaN" if at == 10 else "+Inf" if at == 5 else 0.99996),
    "requests_total": hour(lambda at: (70 - at) * 60 + max(0, 20 - at) * 540),
    **{f'up{{instance="n{n}"}}': [(NOW - at, int(n != 1234)) for at in (600, 300, 0)] for n in range(2000)},
}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with Monitoring(tmp_path_factory.mktemp("prometheus")) as monitoring:
        yield monitoring.prometheus(history=HISTORY, prefix="/metrics/eu")


@pytest.fixture
async def ask(project, prometheus):
    project.clock.now = NOW
    project.configure(skills={"config": {"prometheus": {"url": f"{prometheus.url}/"}}})
    async with project.open() as agent:
        yield lambda tool="query", **input: agent.invoke(f"prometheus__{tool}", input)


def by_labels(reply):
    return dict(line.split(": ", 1) for line in reply.text.splitlines() if line.startswith("{"))


async def test_each_series_is_told_by_what_differs_and_what_it_did(ask):
    reply = await ask(query="errors", start="1h")
    assert 'Those shown share errors{job="shop"}' in reply.text and "step 15s" in reply.text
    assert by_labels(reply) == {
        '{pod="calm"}': "constant 1",
        '{pod="step"}': f"first 2, last 40, min 2 at {ago(60)}, max 40 at {ago(20)}; "
        f"rose at {ago(20)} from ~2 to ~40",
        '{pod="spike"}': f"first 2, last 2, min 2 at {ago(60)}, max 90 at {ago(32)}; "
        f"rose at {ago(32)} from ~2 to ~90, back at {ago(29)}",
        '{pod="gap"}': by_labels(reply)['{pod="gap"}'],
        '{pod="gone"}': by_labels(reply)['{pod="gone"}'],
    }
    # A sample stands for five minutes; whether it does at their very end depends on the version.
    assert re.fullmatch(
        f"constant 3; no data between ({ago(35)}|{ago(35.25)}) and {ago(20)}", by_labels(reply)['{pod="gap"}']
    )
    assert re.fullmatch(f"constant 5; no data after ({ago(25)}|{ago(25.25)})", by_labels(reply)['{pod="gone"}'])
    assert reply.renders == []


async def test_a_rate_changed_when_it_set_out_and_not_halfway_up(ask):
    reply = await ask(query="rate(requests_total[5m])", start="now-1h", step="60")
    assert f"rose at {ago(19)[:5]} from ~1 to ~10" in reply.text


async def test_a_leak_is_told_by_when_it_began(ask):
    reply = await ask(query=f"vector(123456789) + clamp_min(vector(time() - {NOW - 900}), 0) * 1e6", start="1h")
    assert reply.text.endswith(f"rising since {ago(14.25)} from ~123000000")


async def test_nan_and_infinity_are_counted_and_a_near_one_is_not_rounded(ask):
    text = (await ask(query="ratio", start="1h", step="1m")).text
    assert f"NaN at 1 of 61 points, first at {ago(10)[:5]}; +Inf at 1 of 61" in text and "max 0.99996" in text
    reply = await ask(query="vector(0) / 0", chart=True)
    assert "NaN at 241 of 241" in reply.text and "nothing to chart" in reply.text and not reply.renders


@pytest.mark.parametrize("when", [{"end": "now"}, {"start": "10m"}])
async def test_of_thousands_the_odd_one_comes_first_and_the_rest_is_accounted_for(ask, when):
    reply = await ask(query="up", **when)
    assert reply.data["total"] == 2000 and len(reply.text) < 1000
    assert next(iter(by_labels(reply))) == '{instance="n1234"}'
    assert f"Left out: {2000 - len(by_labels(reply)):,} less unusual series (all values 1)" in reply.text
    focused = await ask(query="up", focus={"instance": "n7", "alertname": "Down"}, **when)
    assert list(by_labels(focused))[:2] == ['{instance="n7"}', '{instance="n1234"}']


async def test_an_answer_that_is_too_large_is_asked_for_more_coarsely_and_then_refused(ask, monkeypatch):
    monkeypatch.setattr(client, "MOST_BYTES", 1_500_000)
    assert "step 30s" in (await ask(query="up", start="10m")).text
    monkeypatch.setattr(client, "MOST_BYTES", 50_000)
    error = (await ask(query="up", start="10m")).error
    assert error.code == "PROMETHEUS_TOO_LARGE" and "aggregate" in error.message


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("1 + 1", "{}: 2"),
        ('"text"', '"text"'),
        ("requests_total", "requests_total: 15000"),
        ("requests_total[10m]", "rising steadily"),
        ("absent_metric", "No series. That is not zero"),
        (f'count(errors{{pod!="{"x" * 9000}"}})', "{}: 4"),
    ],
    ids=["scalar", "string", "vector", "samples", "empty", "long"],
)
async def test_each_type_of_result(ask, query, expected):
    assert expected in (await ask(query=query, end="now")).text


async def test_a_promql_error_is_passed_on_as_it_is(ask):
    error = (await ask(query="rate(errors)")).error
    assert error.code == "PROMETHEUS_QUERY_FAILED"
    assert "1:6: parse error: expected type range vector in call to function" in error.message
    assert "many-to-many" in (await ask(query="errors / on(job) errors", end="now")).error.message


async def test_people_get_a_chart_whose_points_the_model_does_not(project, prometheus):
    project.clock.now = NOW
    project.configure(skills={"config": {"prometheus": {"url": prometheus.url}}})
    model = ScriptedModel(call("prometheus__query", query="errors", chart=True), "One pod fails.")
    async with project.open(model) as agent:
        [chart] = (await agent.chat("what is wrong?")).renders
    assert "rose at" in told(model.requests[-1]) and len(told(model.requests[-1])) < 800
    rows = chart.spec["data"]["values"]
    assert {"time": NOW * 1000, "series": '{pod="step"}', "value": 40} in rows
    assert [row["series"] for row in rows if row["value"] is None] == ['{pod="gap"}']
    drawing = await charts.draw(chart)
    assert drawing.png.startswith(b"\x89PNG") and drawing.warnings == ()


async def test_finding_metrics_labels_and_values(ask):
    assert (await ask("find")).text.splitlines()[1:] == ["errors", "ratio", "requests_total", "up"]
    assert (await ask("find", search="Total request")).text.splitlines()[1:] == ["requests_total"]
    assert "Near: errors" in (await ask("find", search="erors")).text
    assert "pod: calm, gap, gone, spike, step" in (await ask("find", selector='{job="shop"}')).text
    many = (await ask("find", label="instance")).text
    assert "and 1,940 more" in many and len(many) < 600
    assert (await ask("find", label="pod", selector="errors", search="g")).text.endswith("gap, gone")
    assert "not the name of a label" in (await ask("find", label="../status")).error.message
    assert "parse error" in (await ask("find", selector="{")).error.message


async def test_a_native_histogram_is_told_by_its_count_and_mean(project, monitoring):
    flags = ["--enable-feature=native-histograms", "--web.enable-remote-write-receiver"]
    server, project.clock.now = monitoring.prometheus(flags=flags), NOW

    def field(number, data):
        return bytes([number << 3 | 2, len(data)]) + data

    def varint(n):
        return bytes([n & 127 | 128]) + varint(n >> 7) if n > 127 else bytes([n])

    # Remote write, in protobuf and one snappy literal: four observations in one bucket, which sum to 3.
    buckets = field(11, b"\x10\x01") + field(12, b"\x08")
    histogram = (
        b"\x08\x04\x19" + struct.pack("<d", 3) + b"\x30\x00" + buckets + b"\x78" + varint(NOW * 1000 - 60_000)
    )
    body = field(1, field(1, field(1, b"__name__") + field(2, b"latency")) + field(4, histogram))
    packed, headers = bytes([len(body), 60 << 2, len(body) - 1]) + body, {"Content-Type": "application/x-protobuf"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(urllib.request.Request(f"{server.url}/api/v1/write", packed, headers)).close()
    project.configure(skills={"config": {"prometheus": {"url": server.url}}})
    async with project.open() as agent:
        for when in ({"end": "now"}, {"start": "1m"}):
            text = (await agent.invoke("prometheus__query", {"query": "latency", **when})).text
            assert "4; histogram, latest mean 0.75" in text and "histogram_quantile" in text


async def test_without_an_alertmanager_alerts_come_from_the_rules(project, monitoring):
    rules = [
        {"alert": "Slow", "expr": "vector(2) > 1", "for": "1h"},
        {"alert": "Down", "expr": "vector(1)", "labels": {"team": "a"}, "annotations": {"summary": "It is down"}},
    ]
    server = monitoring.prometheus(rules)
    eventually(lambda: len(server.query("ALERTS")) == 2)
    project.configure(skills={"config": {"prometheus": {"url": server.url}}})
    async with project.open() as agent:
        text = (await agent.invoke("prometheus__alerts")).text
        assert re.sub(", since .*", "", text).splitlines()[1:] == [
            'Down{team="a"}: 1 firing',
            "  It is down",
            "  expr: vector(1)",
            "Slow{}: 1 pending",
            "  expr: vector(2) > 1",
        ]
        reply = await agent.invoke("prometheus__create_silence", {"matchers": "a=b", "until": "1h", "comment": "x"})
        assert "Set skills.config.prometheus.alertmanager.url" in reply.error.message and not reply.pending


NOON = datetime(2030, 1, 31, 12, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        *("90m", "-1h30m", "1.5h", "now-90m", "now() - 1h 30m", "90 minutes ago", "last 90 min", " 5400S "),
        *("10:30", "today 10:30", "10:30 UTC", "12:30+02:00", "2030-01-31 10:30", "2030-01-31T10:30:00.000000000Z"),
        *("2030-01-31T05:30-05:00", f"{NOON - 5400:.0f}", f"{NOON - 5400:.3f}", f"{(NOON - 5400) * 1000:.0f}"),
    ],
)
def test_ways_to_write_a_time(text):
    assert times.past(text, NOON) == NOON - 5400


def test_a_time_of_day_is_the_nearest_in_the_direction_that_is_meant():
    assert times.past("13:00", NOON) == times.past("yesterday at 13:00", NOON) == NOON - 23 * 3600
    assert times.future("9:00", NOON) == times.future("tomorrow 09:00", NOON) == NOON + 21 * 3600
    assert times.past("last hour", NOON) == times.past("an hour ago", NOON) == NOON - 3600


@pytest.mark.parametrize("text", ["soon", "60", "1mo", "25:00", "monday 9:00", "999y", "01/02/2030", "9" * 100_000])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(MidwatchError, match="is not a time"):
        times.past(text, NOON)


def test_a_step_keeps_the_points_within_bounds():
    steps = [
        times.Window.of(NOON - span, NOON, step).step for span, step in ((86_400, ""), (86_400, "1s"), (60, "2"))
    ]
    assert steps == [600, 120, 2]
    with pytest.raises(MidwatchError, match="not before the end"):
        times.Window.of(NOON, NOON - 1)


def test_a_change_is_found_in_noise_and_noise_alone_has_none():
    for seed in range(50):
        dice = random.Random(seed)
        noise = [dice.gauss(100, 3) for _ in range(240)]
        assert change.find(noise) is None
        assert change.find([it + 30 * math.sin(at / 8) for at, it in enumerate(noise)]) is None
        found = change.find([it - 40 * (at >= 170) for at, it in enumerate(noise)])
        assert 167 <= found.began <= 170 and found.ended is None and 55 < found.after < 65
    assert change.find([0] * 10 + [1e308] * 10).began == 10


async def test_the_manuals_summary(ask):
    text = (await ask(query='errors{pod=~"gap|spike|step"}', start="1h")).text
    for line in quoted("prometheus.md", "Those shown share").splitlines():
        shows(re.sub(r"^\{.*?\}", "{…}", line), text)


def test_the_manuals_commands(reader, project, prometheus):
    project.configure(skills={"config": {"prometheus": {"url": prometheus.url}}})
    assert ".png" in reader.follow(quoted("prometheus.md", "tools call"))[-1].err
