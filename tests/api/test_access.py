"""The token, keys and their roles. The model is scripted."""

import asyncio
import base64
import json
import stat

import pytest
from support.api import TOKEN, echo, served
from support.servers import free_port

from midwatch.errors import MidwatchError
from midwatch.testing import ScriptedModel, call

RESTART = call("ops__restart", service="checkout")


async def test_every_route_but_the_probes_takes_a_token(project):
    async with served(project, ScriptedModel()) as api:
        routes = [(verb, path) for path, verbs in api.document["paths"].items() for verb in verbs]
        for stranger in (api.using(None), api.using("wrong"), api.using(TOKEN[:-1]), api.using(f"mwk_{'é' * 48}")):
            for verb, path in [*routes, ("get", "/openapi.json"), ("get", f"/health/x?token={TOKEN}")]:
                answer = await stranger.send(verb, path.replace("{id}", "x"))
                if path in ("/health", "/ready"):
                    assert answer.status == 200
                else:
                    assert (*answer.refusal, answer.headers["WWW-Authenticate"]) == (401, "UNAUTHORIZED", "Bearer")
    assert len(routes) > 12


@pytest.mark.parametrize("setting", [None, "", "${NOT_SET}"])
async def test_with_no_token_set_one_is_made_kept_and_hidden(project, setting):
    file, model = project.folder / ".midwatch/api-token", ScriptedModel(then=echo)
    async with served(project, model, ui={"auth_token": setting}) as api:
        token = file.read_text().strip()
        assert (await api.using(token).chat(f"is {token} safe")).json["text"] == "Answer to is [REDACTED] safe."
        assert (await api.using("${NOT_SET}").chat("hi")).status == 401
    async with served(project, model, ui={"auth_token": setting}) as api:
        encoded = base64.b64encode(token.encode()).decode()
        assert (await api.using(token).chat(encoded)).json["text"] == "Answer to [REDACTED]."
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and project.stored().count(token.encode()) == 1


async def test_an_empty_token_file_opens_nothing(project):
    project.write(".midwatch/api-token", "\n")
    with pytest.raises(MidwatchError, match="api-token is empty"):
        async with served(project, ScriptedModel(), ui={"auth_token": None}):
            pass


@pytest.mark.parametrize("setting", ["${MITHAI_UI_TOKEN}", None])
async def test_a_token_from_the_environment_is_not_copied(project, monkeypatch, setting):
    monkeypatch.setenv("MITHAI_UI_TOKEN", TOKEN)
    monkeypatch.setenv("MITHAI_UI_PORT", str(port := free_port()))
    async with served(project, ScriptedModel(then=echo), ui={"auth_token": setting, "port": None}) as api:
        assert (await api.chat(TOKEN)).json["text"] == "Answer to [REDACTED]." and api.host.url.endswith(f":{port}")
    assert TOKEN.encode() not in project.stored() and not (project.folder / ".midwatch/api-token").exists()


async def test_a_key_is_shown_once_and_ends_when_it_is_revoked(project):
    async with served(project, ScriptedModel(then=echo)) as api:
        secret = (await asyncio.to_thread(project.cli, "keys", "create", "deploy-bot")).stdout.strip()
        assert (await api.using(secret).chat(secret)).json["text"] == "Answer to [REDACTED]."
        [listed] = await asyncio.to_thread(project.json, "keys", "list")
        await asyncio.to_thread(project.cli, "keys", "revoke", listed["id"])
        assert (await api.using(secret).chat("hi")).refusal == (401, "UNAUTHORIZED")
    assert (listed["name"], listed["role"]) == ("deploy-bot", "chat")
    assert secret[4:] not in str(listed) and secret[4:].encode() not in project.stored()


def test_the_keys_commands(project, midwatch):
    project.configure(agents={"web": {}, "data": {}})
    made = midwatch("keys", "create", "ci", "--agent", "data", "--channel", "slack:C1", "--rate", 5, "--json").json
    assert (made["agent"], made["channels"], made["requests_per_minute"]) == ("data", ["slack:C1"], 5)
    assert midwatch("keys", "list").out.splitlines()[1].split()[:5] == [made["id"], "ci", "chat", "data", "5/min"]
    assert midwatch("keys", "list", "--agent", "web", "--json").json == []
    for wrong in (["--role", "root"], ["--channel", "C1"], ["--role", "approver", "--channel", "slack:C1"]):
        assert midwatch("keys", "create", "ci", *wrong).status == 2
    assert "KEY_BAD_NAME" in midwatch("keys", "create", "a\nb").err
    assert "AGENT_UNKNOWN" in midwatch("keys", "create", "ci", "--agent", "wob").err
    assert midwatch("keys", "revoke", made["id"]).status == 0
    assert "KEY_UNKNOWN" in midwatch("keys", "revoke", made["id"]).err
    assert midwatch("keys", "list", "--json").json == []


async def test_keys_work_on_postgresql(project, postgres_url):
    async with served(project, ScriptedModel(then=echo), store={"url": postgres_url}) as api:
        assert (await (await api.key()).chat("hi")).json["text"] == "Answer to hi."
        assert (await api.using(f"mwk_{'0' * 48}").chat("hi")).status == 401
        assert (await api.get("/api/conversations/a%00")).status == 400


async def test_a_chat_key_does_not_decide_and_an_approvers_does_not_chat(project):
    async with served(project, ScriptedModel(RESTART), human={"approvers": ["bot"]}) as api:
        bot, ann = await api.key("bot"), await api.key("ann", "approver")
        id = await bot.pending()
        for path in (f"approvals/{id}/approve", f"approvals/{id}/deny", f"calls/{id}/resolve", "approvals/x/deny"):
            assert (await bot.post(f"/api/{path}")).refusal == (403, "FORBIDDEN")
        assert (await bot.get("/api/calls")).refusal == (403, "FORBIDDEN")
        for path in ("/chat", "/api/trigger"):
            assert (await ann.post(path, message="hi")).refusal == (403, "FORBIDDEN")
    assert project.ran == []


async def test_to_a_chat_key_what_is_anothers_is_like_what_never_was(project):
    model = ScriptedModel(RESTART, call("sessions__search_sessions", query="payroll"), then=echo)
    async with served(project, model) as api:
        owner, other = await api.key("bot"), await api.key("bot")
        asked = await owner.chat("payroll is down", conversation="inc")
        id, turn = asked.json["pending"][0]["id"], asked.headers["Location"].rpartition("/")[2]
        whole = (await api.get(f"/api/approvals/{id}")).json["conversation"]
        for verb, path, body, ids in [
            ("GET", "/api/conversations/{}", None, ["inc", whole]),
            ("POST", "/api/conversations/{}/cancel", None, ["inc", whole, id]),
            ("GET", "/api/approvals/{}", None, [id]),
            ("POST", "/api/approvals/{}/choose", {"option": 1}, [id]),
            ("GET", "/api/turns/{}", None, [turn]),
        ]:
            unknown = await other.send(verb, path.format("zzzz"), json=body)
            for real in ids:
                answer = await other.send(verb, path.format(real), json=body)
                assert (answer.status, json.dumps(answer.json).replace(real, "zzzz")) == (
                    404,
                    json.dumps(unknown.json),
                )
        assert (await other.chat("x", {"Last-Event-ID": f"{turn}.end.1"})).refusal == (404, "TURN_UNKNOWN")
        assert (await other.get("/api/approvals")).json == {"pending": []}
        assert (await other.get("/api/conversations")).json == []
        for name in ("inc", whole):
            assert (await other.chat("what was said?", conversation=name)).json["pending"] == []
        assert [each["id"] for each in (await owner.get("/api/approvals")).json["pending"]] == [id]
    assert "is down" not in str([request.messages for request in model.requests[1:]])


async def test_a_key_cannot_take_a_name_before_the_operator_does(project):
    async with served(project, ScriptedModel(then=echo)) as api:
        bot = await api.key()
        await bot.chat("mine", conversation="inc")
        await api.agent.chat("the operator's", "inc")
        assert [turn["question"] for turn in (await bot.get("/api/conversations/inc")).json["turns"]] == ["mine"]
        assert (await api.chat("hi", conversation="inc")).refusal == (403, "CONVERSATION_FORBIDDEN")
        assert (await api.chat("hi", conversation="slack:C1:1.2")).refusal == (400, "CONVERSATION_BAD_ID")


async def test_a_request_picks_its_agent_and_a_key_may_be_bound_to_one(project):
    models = {"web": ScriptedModel(then="From web."), "data": ScriptedModel(RESTART, then="From data.")}
    async with served(project, models=models, agents={"web": {}, "data": {}}, default_agent="web") as api:
        id = await api.pending(agent="data")
        assert (await api.post(f"/api/approvals/{id}/deny")).status == 404
        assert (await api.post(f"/api/approvals/{id}/deny?agent=data")).json["text"] == "From data."
        assert (await api.chat("hi")).json["text"] == "From web."
        assert 'Did you mean "data"' in (await api.chat("hi", agent="date")).json["error"]["message"]
        bound, from_web = await api.key(agent="data"), await api.chat("hi")
        assert (await api.get((await bound.chat("hi")).headers["Location"])).json["text"] == "From data."
        for name in ("web", "nobody"):
            assert (await bound.chat("hi", agent=name)).refusal == (403, "FORBIDDEN")
        approver = await api.key("ann", "approver", agent="data")
        assert (await approver.get(from_web.headers["Location"])).refusal == (403, "FORBIDDEN")
