"""Socket Mode and signed HTTP, against a loopback Slack. The model is scripted."""

import asyncio
import json
import socket

import pytest
from support.drivers import serving
from support.drivers.slack import HttpDriver, SocketDriver
from support.project import until
from support.slack import signed
from support.slack_api import BOT, CHANNEL, PEOPLE, TEAM

from midwatch.channels.slack import channel, socket_mode
from midwatch.errors import MidwatchError
from midwatch.testing import ScriptedModel

MESSAGE = {
    "type": "message",
    "channel": CHANNEL,
    "user": PEOPLE["bob"],
    "ts": "1800000000.1",
    "text": f"<@{BOT}> hi",
}


def event(**changes):
    return json.dumps({"type": "event_callback", "team_id": TEAM, "event": {**MESSAGE, **changes}}).encode()


@pytest.fixture
async def http():
    async with HttpDriver() as driver:
        yield driver


@pytest.fixture
async def chat():
    async with SocketDriver() as driver:
        yield driver


async def post(driver, body, headers=None, kind="application/json"):
    headers = {"Content-Type": kind, **(signed(body) if headers is None else headers)}
    async with driver.slack.http.post(driver.slack.request_url, data=body, headers=headers) as response:
        return response.status, await response.json(content_type=None)


def codes(driver):
    return [trouble.code for trouble in driver.host.troubles()]


async def test_only_a_fresh_and_true_signature_is_let_in(project, http, caplog):
    body, model = event(), ScriptedModel(then="Hello.")
    forged = [
        {},
        signed(body, "another-secret"),
        signed(event(text="other")),
        signed(body, age=301),
        signed(body, age=-400),
        {**signed(body), "X-Slack-Request-Timestamp": "9" * 400},
        {**signed(body), "X-Slack-Request-Timestamp": "soon"},
    ]
    async with serving(project, http, model):
        for headers in forged:
            status, answer = await post(http, body, headers)
            assert (status, answer["error"]["code"]) == (401, "SLACK_BAD_SIGNATURE")
        await http.shown(await http.say("signed"), "Hello.")
    assert len(model.requests) == 1
    assert caplog.text.count("Check signing_secret") == 1


async def test_a_malformed_body_gets_a_400(project, http):
    bodies = [b"", b"{", b"[]", b"{}", b"[" * 100_000, b'{"type":"event_callback","event":7}']
    bodies += [event(ts="nan"), event(ts=5), event(text=["a"]), event(channel={}), event(files=[{"size": "big"}])]
    bodies += [b'{"type":"block_actions","actions":[]}', b'{"type":"view_submission","view":null}']
    async with serving(project, http, ScriptedModel()):
        answers = [await post(http, body) for body in bodies]
        answers.append(await post(http, b"payload=%7B", kind="application/x-www-form-urlencoded"))
    assert {(status, answer["error"]["code"]) for status, answer in answers} == {(400, "REQUEST_MALFORMED")}


async def test_an_oversized_body_gets_a_413_declared_or_not(project, http):
    async def endless():
        for _ in range(17):
            yield b" " * 2**16

    async with serving(project, http, ScriptedModel()):
        reader, writer = await asyncio.open_connection("127.0.0.1", http.options["port"])
        writer.write(b"POST /slack/events HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n")
        assert b" 413 " in await reader.readline()
        writer.close()
        status, answer = await post(http, endless(), {})
    assert (status, answer["error"]["code"]) == (413, "REQUEST_TOO_LARGE")


async def test_the_challenge_is_answered_other_events_pass_and_the_api_is_elsewhere(project, http):
    async with serving(project, http, ScriptedModel()):
        assert await post(http, b'{"type":"url_verification","challenge":"c1"}') == (200, {"challenge": "c1"})
        assert await post(http, event(type="user_change", user={"id": "U1"})) == (200, None)
        for path in ("/chat", "/openapi.json", "/docs"):
            async with http.slack.http.get(f"http://127.0.0.1:{http.options['port']}{path}") as response:
                assert response.status == 404


async def test_managed_puts_the_route_on_the_main_server(project, http):
    http.options["managed"] = True
    with socket.create_server(("127.0.0.1", http.options["port"])):  # it has no use for its own port
        async with serving(project, http, ScriptedModel("Hello.")):
            http.slack.request_url = f"{http.host.url}/slack/events"
            assert (await post(http, event(), {}))[0] == 401
            await http.shown(await http.say("hi"), "Hello.")


async def test_a_port_in_use_stops_the_start(project, http):
    with (
        socket.create_server(("127.0.0.1", http.options["port"])),
        pytest.raises(MidwatchError, match="slack_http"),
    ):
        async with serving(project, http, ScriptedModel()):
            pass


@pytest.mark.parametrize("key", ["bot_token", "app_token"])
@pytest.mark.parametrize(("value", "words"), [("wrong-token", "does not accept"), (None, "is missing")])
async def test_a_bad_token_stops_the_start_and_is_named(project, chat, key, value, words):
    chat.options[key] = value
    with pytest.raises(MidwatchError, match=words) as failure:
        async with serving(project, chat, ScriptedModel()):
            pass
    assert f"adapter.slack.{key}" in str(failure.value)


@pytest.mark.parametrize("driver", [SocketDriver, HttpDriver])
async def test_what_was_acknowledged_in_an_outage_is_answered_after_a_restart(project, driver):
    model = ScriptedModel("Here after all.")
    async with driver() as chat:
        chat.slack.failures = [(["auth.test"], "outage")] * 1000
        async with serving(project, chat, model):
            thread = await chat.say("anyone?")
        assert model.requests == []
        chat.slack.failures = []
        async with serving(project, chat, model):
            await chat.shown(thread, "Here after all.")


async def test_a_planned_change_of_socket_leaves_no_gap_and_no_old_one(project, chat):
    slack, seen = chat.slack, []
    async with serving(project, chat, ScriptedModel("Hello.")):
        await slack.sockets[0].send_json({"type": "disconnect", "reason": "refresh_requested"})

        def changed():
            seen.append((bool(slack.sockets), codes(chat)))
            return (slack.connections, len(slack.sockets)) == (2, 1)

        await until(changed)
        await chat.shown(await chat.say("hi"), "Hello.")
    assert all(state == (True, []) for state in seen)
    await until(lambda: not slack.sockets)


@pytest.mark.parametrize("death", ["closed", "silent"])
async def test_a_dead_socket_fails_readiness_until_it_is_replaced(project, chat, monkeypatch, death):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.5)
    monkeypatch.setattr(socket_mode, "CONNECT_SECONDS", 1)
    slack = chat.slack
    async with serving(project, chat, ScriptedModel("Hello.")):
        slack.accepts_sockets, slack.answers_pings = False, death == "closed"
        if death == "closed":
            await slack.sockets[0].close()
        await until(lambda: codes(chat) == ["SLACK_DISCONNECTED"])
        async with slack.http.get(f"{chat.host.url}/ready") as response:
            assert response.status == 503
        await until(lambda: sum(method == "apps.connections.open" for method, _ in slack.calls) > 1)
        slack.accepts_sockets = slack.answers_pings = True
        await until(lambda: not codes(chat) and len(slack.sockets) == 1)
        await chat.shown(await chat.say("hi"), "Hello.")


async def test_a_malformed_envelope_is_logged_and_the_socket_lives(project, chat, caplog):
    async with serving(project, chat, ScriptedModel("Hello.")):
        await chat.slack.deliver(json.loads(event(ts=None)))
        await chat.shown(await chat.say("hi"), "Hello.")
    assert "not what Slack sends" in caplog.text


@pytest.mark.parametrize("driver", [SocketDriver, HttpDriver])
async def test_a_message_with_half_an_emoji_is_answered(project, driver):
    model = ScriptedModel("The disk is full.")
    async with driver() as chat, serving(project, chat, model):
        await chat.slack.write(PEOPLE["bob"], f"<@{BOT}> why?", attachments=[{"text": "cut short \ud83d"}])
        await chat.shown(chat.address, "The disk is full.")
    assert "cut short ?" in model.requests[0].messages[0].text


@pytest.mark.parametrize("driver", [SocketDriver, HttpDriver])
async def test_it_is_not_ready_while_slack_refuses_the_bot_token(project, driver, monkeypatch, caplog):
    monkeypatch.setattr(channel, "TOKEN_CHECK_SECONDS", 0.1)
    async with driver() as chat, serving(project, chat, ScriptedModel()):
        chat.slack.failures = [(["auth.test"], "token_revoked")] * 1000
        assert [it.code for it in await until(chat.host.troubles)] == ["SLACK_BAD_TOKEN"]
        chat.slack.failures = []
        await until(lambda: not chat.host.troubles())
    assert caplog.text.count("token_revoked") == 1
