"""Charts are drawn by the real vl-convert."""

import asyncio
import json
import struct
import sys

import pytest
from support.renders import BARS, pods
from support.servers import Handler, Loopback

from midwatch.errors import MidwatchError
from midwatch.records import Chart
from midwatch.render import charts, specs
from midwatch.tools import filters

CHART = {**BARS, "data": {"values": pods(3)}}
POINTS = {"mark": "point", "encoding": {"x": {"field": "data", "type": "quantitative"}}}


def encoded(**channels):
    return {**CHART, "encoding": {**BARS["encoding"], **channels}}


@pytest.fixture
async def render(project):
    async with project.open() as agent:
        yield lambda spec: agent.invoke("render_chart", {"vegaLiteSpec": spec})


@pytest.fixture
def server():
    """Counts the requests that reach it."""

    class Pods(Handler):
        def do_GET(self):
            server.requests.append(self.path)
            self.answer(json.dumps(pods(3)).encode())

    with Loopback(Pods) as server:
        server.requests, server.url = [], f"{server.url}/pods.json"
        yield server


OUTSIDE = {
    "data": lambda url: {**BARS, "data": {"url": url}},
    "layer": lambda url: {"layer": [CHART, {**BARS, "data": {"url": url}}]},
    "lookup": lambda url: {
        **BARS,
        "data": {"values": [{"name": "web-1"}]},
        "transform": [{"lookup": "name", "from": {"data": {"url": url}, "key": "name", "fields": ["restarts"]}}],
    },
    "image": lambda url: {**CHART, "mark": {"type": "image", "url": url, "width": 9, "height": 9}},
    "built by an expression": lambda url: {
        **encoded(url={"field": "at"}),
        "mark": {"type": "image", "width": 9, "height": 9},
        "transform": [{"calculate": f"'{url[:3]}' + '{url[3:]}'", "as": "at"}],
    },
    "config": lambda url: {**CHART, "mark": "image", "config": {"image": {"url": url}}},
    "link": lambda url: encoded(href={"value": url}),
    "paint": lambda url: {**CHART, "mark": {"type": "bar", "fill": {"expr": f"'ur' + 'l({url})'"}}},
}


@pytest.mark.parametrize("way", OUTSIDE)
async def test_a_chart_loads_nothing(render, server, way):
    reply = await render(OUTSIDE[way](server.url))
    assert (reply.error.code, reply.renders, server.requests) == ("CHART_OUTSIDE_DATA", [], [])


@pytest.mark.parametrize("way", ["data", "lookup", "image", "built by an expression"])
async def test_the_child_loads_nothing_even_of_a_spec_that_nobody_read(server, tmp_path, monkeypatch, way):
    monkeypatch.setattr(specs, "refuse_outside_data", lambda spec: None)
    (file := tmp_path / "pods.json").write_text(json.dumps(pods(3)))
    for url, refusal in ((server.url, "url not allowed"), (file.as_uri(), "shows no data")):
        with pytest.raises(MidwatchError, match=f"{refusal}|has an image"):
            await charts.draw(Chart(OUTSIDE[way](url)))
    assert server.requests == []


@pytest.mark.parametrize("way", ["data", "image"])
async def test_left_to_itself_vl_convert_would_have_been_counted(server, way):
    async def nothing():
        yield b""

    code = f"import vl_convert; vl_convert.vegalite_to_png({OUTSIDE[way](server.url)})"
    await filters.run([sys.executable, "-c", code], nothing(), 100)
    assert "/pods.json" in server.requests


async def test_rows_may_hold_addresses_and_control_characters(render, server):
    rows = [{"url": f"{server.url} url(x) \x1b\b\f\uffff \\b <a href='x'>&", "href": 1}]
    encoding = {"y": {"field": "url"}, "x": {"field": "href", "type": "quantitative"}}
    reply = await render({"mark": "bar", "data": {"values": rows}, "encoding": encoding})
    assert (reply.error, server.requests) == (None, []) and reply.renders[0].spec["data"]["values"] == rows


@pytest.mark.parametrize(
    ("spec", "code", "words"),
    [
        ({}, "CHART_INVALID", '"mark", "layer"'),
        ({**CHART, "mark": "pie"}, "CHART_INVALID", "no mark 'pie'"),
        (encoded(y={"field": "restart"}), "CHART_INVALID", 'Did you mean "restarts"'),
        ({**POINTS, "data": {"values": [{"a.b": 1}]}, "encoding": {"x": {"field": "a.b"}}}, "CHART_INVALID", "dot"),
        ({**CHART, "transform": [{"filter": "datum.restarts >"}]}, "CHART_INVALID", "Unexpected end"),
        ({**CHART, "transform": [{"calculate": "datum.a.b", "as": "c"}]}, "CHART_INVALID", "reading 'b'"),
        (encoded(y={"field": "zone", "type": "quantitative"}), "CHART_EMPTY", "shows no data"),
        ({**BARS, "data": {"name": "pods"}}, "CHART_EMPTY", "shows no data"),
        ({**CHART, "width": 5000}, "CHART_TOO_LARGE", "a side may be 4,000"),
        ({**CHART, "data": {"values": pods(5001)}}, "RENDER_TOO_LARGE", "5,000 rows"),
        ({**CHART, "description": "x " * 2**19}, "RENDER_TOO_LARGE", "1 MB"),
        (json.loads('{"spec":' * 50 + "{}" + "}" * 50), "CHART_TOO_LARGE", "nested"),
        ({**CHART, "usermeta": {}}, "CHART_OUTSIDE_DATA", "usermeta"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_spec_is_refused_at_the_call(render, spec, code, words):
    reply = await render(spec)
    assert reply.error.code == code and words in reply.error.message and not reply.renders


@pytest.mark.parametrize(
    "spec",
    [
        {**encoded(y={"field": "value", "type": "quantitative"}), "transform": [{"fold": ["restarts"]}]},
        {**encoded(x2={"field": "b_end"}), "transform": [{"bin": True, "field": "restarts", "as": "b"}]},
        {**encoded(color={"field": "restarts", "type": "quantitative"}), "config": {"mark": {"opacity": 0.5}}},
        {**BARS, "datasets": {"pods": [{**pods(2)[1], "url": "x"}]}, "data": {"name": "pods"}},
        {**POINTS, "data": {"values": [{"data": {"n": 1}}]}, "encoding": {"x": {"field": "data.n"}}},
    ],
    ids=["fold", "bin", "gradient", "datasets", "nested"],
)
async def test_the_checks_let_good_specs_through(render, spec):
    assert (await render(spec)).renders == [Chart(spec)]


async def test_the_model_hears_what_was_ignored(render):
    assert "colour is not a valid encoding channel" in (await render(encoded(colour={"field": "zone"}))).text


@pytest.mark.parametrize(("width", "pixels"), [(500, 1048), (3900, 4000)])
async def test_an_image_is_sharp_and_never_over_the_cap(width, pixels):
    drawing = await charts.draw(Chart({**encoded(y={"value": 1}), "width": width, "autosize": "none"}))
    assert struct.unpack(">I", drawing.png[16:20])[0] == pytest.approx(pixels, abs=1)


async def test_a_chart_that_never_ends_is_killed(render, monkeypatch):
    monkeypatch.setattr(charts, "SECONDS", 1)
    endless = {**CHART, "transform": [{"filter": f"test(regexp('^(a+)+$'), '{'a' * 60}b')"}]}
    assert (await render(endless)).error.code == "CHART_TOO_SLOW"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
async def test_a_chart_that_eats_memory_is_killed(render, monkeypatch):
    monkeypatch.setattr(charts, "MEMORY_BYTES", 900 << 20)
    monkeypatch.setattr(charts, "SECONDS", 50)
    assert (await render({**CHART, "title": "fits"})).renders
    reply = await render({**POINTS, "data": {"sequence": {"start": 0, "stop": 1e9}}})
    assert reply.error.code == "CHART_TOO_LARGE" and "memory" in reply.error.message


async def test_few_are_drawn_at_once_and_none_twice(monkeypatch):
    running, counts, run = set(), [], filters.run

    async def counted(*arguments):
        running.add(task := asyncio.current_task())
        counts.append(len(running))
        try:
            return await run(*arguments)
        finally:
            running.remove(task)

    monkeypatch.setattr(filters, "run", counted)
    for _ in range(2):
        await asyncio.gather(*(charts.draw(Chart(CHART, f"at once {number}")) for number in range(3)))
    assert (len(counts), max(counts)) == (3, 2)
