"""Configuration, credentials and failures. A stand-in plays the proxy that may stand before a server."""

import asyncio
import base64
import subprocess
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from support.servers import free_port

from midwatch import MidwatchError
from midwatch.testing import ScriptedModel

TOKEN = "c0ffee-4a11-t0ken"
HASHED = "$2b$04$/Rfk8WjxocOZFVGaL8TI7OwlaVoq5jH7wM9EORy7DzyDVcIBZEYtS"  # "open sesame"
ONE = {"status": "success", "data": {"resultType": "scalar", "result": [1, "1"]}}


def configure(project, **block):
    project.configure(skills={"config": {"prometheus": block}})


async def query(project, **input):
    async with project.open() as agent:
        return await agent.invoke("prometheus__query", {"query": "1", **input})


@asynccontextmanager
async def proxy(answer):
    seen, port = [], free_port()

    async def handle(request):
        seen.append(request)
        return await given if asyncio.iscoroutine(given := answer(request)) else given

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{port}", seen
    finally:
        await runner.cleanup()


async def test_unconfigured_it_costs_nothing_and_says_what_to_set(project):
    model = ScriptedModel("Hello.")
    async with project.open(model) as agent:
        await agent.chat("hi")
    assert "prometheus" not in repr(model.requests[0]).lower()
    assert "skills.config.prometheus.url" in (await query(project)).error.message


def test_an_unreachable_prometheus_gives_one_message_and_doctor_gives_it_first(
    project, midwatch, serve, monitoring
):
    server, alertmanager = monitoring.prometheus(history={"up": [(time.time() - 5, 1)]}), monitoring.alertmanager()
    serve("ok", "ok")
    configure(project, url=server.url, alertmanager=alertmanager.url)
    healthy = midwatch("doctor")
    assert healthy.status == 0 and "scrape targets: 1" in healthy.out and "answers; version" in healthy.out
    server.stop()
    [problem] = (it for it in midwatch("doctor", "--json").json if it["status"] == "problem")
    assert problem["message"] == f"Prometheus at {server.url} cannot be reached: the connection was refused."
    assert problem["fix"] == "Check that it runs, and skills.config.prometheus.url."
    error = asyncio.run(query(project)).error
    assert (error.code, error.message) == ("PROMETHEUS_UNREACHABLE", f"{problem['message']} {problem['fix']}")


def test_doctor_names_each_servers_own_trouble(project, midwatch, serve, monitoring):
    server, alertmanager = monitoring.prometheus(prefix="/p"), monitoring.alertmanager()
    serve("ok")
    urls = {"bare": server.url.removesuffix("/p"), "empty": server.url, "mixed": alertmanager.url}
    configure(project, servers={name: {"url": url} for name, url in urls.items()})
    found = [it for it in midwatch("doctor", "--json").json if (it.get("code") or "").startswith("PROMETHEUS")]
    assert [it["status"] for it in found] == ["problem", "warning", "problem"]
    assert (
        "no scrape targets" in found[1]["message"]
        and "servers.bare.url must hold any path prefix" in found[0]["fix"]
    )


async def test_a_real_prometheus_behind_tls_and_a_password(project, monitoring):
    key, certificate = project.folder / "key.pem", project.folder / "ca.pem"
    subject = ["-subj", "/CN=prometheus", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    await asyncio.to_thread(subprocess.run, [*command, *subject], check=True, capture_output=True)
    tls = {"cert_file": str(certificate), "key_file": str(key)}
    server = monitoring.prometheus(web={"tls_server_config": tls, "basic_auth_users": {"ops": HASHED}})
    right = {"url": server.url, "ca_file": "ca.pem", "username": "ops", "password": "open sesame"}
    for wrong, words in [
        ({"ca_file": ""}, "is not trusted: self-signed certificate"),
        ({"ca_file": "absent.pem"}, "absent.pem cannot be used: No such file"),
        ({"ca_file": "config.yaml"}, "config.yaml cannot be used"),
        ({"password": "open barley"}, "HTTP 401"),
    ]:
        configure(project, **right | wrong)
        assert words in (await query(project)).error.message
    configure(project, **right)
    assert (await query(project)).text.endswith(": 1")


async def test_each_server_gets_only_its_own_credentials(project):
    project.write("token", f"{TOKEN}\n")
    async with proxy(lambda request: web.json_response(ONE if "v1" in request.path else [])) as (url, seen):
        eu = {"url": f"{url}/eu", "username": "ops", "password": "sésame"}
        configure(
            project, url=url, token_file="token", headers={"X-Scope-OrgID": 7}, alertmanager=url, servers={"eu": eu}
        )
        assert "This is server default. Others: eu." in (await query(project)).text
        await query(project, server="eu")
        assert "one of: eu, default" in (await query(project, server="us")).error.message
        async with project.open() as agent:
            await agent.invoke("prometheus__alerts")
    assert [(it.path, it.headers.get("Authorization"), it.headers.get("X-Scope-OrgID")) for it in seen] == [
        ("/api/v1/query", f"Bearer {TOKEN}", "7"),
        ("/eu/api/v1/query", f"Basic {base64.b64encode('ops:sésame'.encode()).decode()}", None),
        ("/api/v2/alerts", None, None),
    ]


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (lambda request: web.Response(status=307, headers={"Location": "/login"}), "PROMETHEUS_REDIRECT"),
        (lambda request: web.Response(text="<html>Sign in</html>"), "PROMETHEUS_BAD_ANSWER"),
        (lambda request: web.Response(status=403, text=f"{'x' * 190}{TOKEN}"), "PROMETHEUS_DENIED"),
        (lambda request: web.Response(status=502), "PROMETHEUS_UNAVAILABLE"),
        (lambda request: asyncio.Event().wait(), "PROMETHEUS_TIMEOUT"),
    ],
)
async def test_what_a_proxy_may_answer(project, answer, code):
    async with proxy(answer) as (url, seen):
        configure(project, url=url, token=TOKEN, timeout=1 if "TIMEOUT" in code else 30)
        error = (await query(project)).error
    assert error.code == code and url in error.message and TOKEN[:6] not in error.message and len(seen) == 1


async def test_warnings_reach_the_model_as_they_are(project):
    notes = {"warnings": ["remote_read: partial response"], "infos": ['metric might not be a counter: "up" (1:6)']}
    async with proxy(lambda request: web.json_response(ONE | notes)) as (url, _):
        configure(project, url=url)
        text = (await query(project)).text
    assert text.endswith(f"Warning: {notes['warnings'][0]}\nInfo: {notes['infos'][0]}")


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (lambda request: request.transport.abort() or web.Response(), "uncertain"),
        (lambda request: web.Response(status=504), "uncertain"),
        (lambda request: web.Response(text="<html>"), "uncertain"),
        (lambda request: web.Response(status=403), "failed"),
    ],
)
async def test_a_write_whose_answer_is_lost_is_uncertain_and_is_sent_once(project, answer, status):
    async with proxy(lambda it: web.json_response([]) if it.method == "GET" else answer(it)) as (url, seen):
        configure(project, alertmanager=url)
        async with project.open() as agent:
            input = {"matchers": "alertname=Down", "until": "1h", "comment": "known"}
            await agent.approve((await agent.invoke("prometheus__create_silence", input)).pending[0].id)
            assert [it.status for it in await agent.desk.calls()] == [status]
    assert [it.method for it in seen].count("POST") == 1


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ({}, "needs a url"),
        ({"url": "prometheus:9090"}, "needs a url such as"),
        ({"url": "http://ops:plain@127.0.0.1"}, "belong in username and password"),
        ({"url": "http://127.0.0.1", "token": "a", "username": "b"}, "only one of"),
        ({"url": "http://127.0.0.1", "longest_silence": "long"}, "should be a duration"),
    ],
)
async def test_a_wrong_config_is_refused_at_the_start(project, block, words):
    configure(project, **block)
    with pytest.raises(MidwatchError, match=words) as raised:
        await query(project)
    assert "config.yaml:" in str(raised.value) and "plain" not in str(raised.value)
