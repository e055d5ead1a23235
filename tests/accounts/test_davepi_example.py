"""examples/davepi, from davepi-agent's variables alone. davepi is a stand-in, and the model is scripted."""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from support.backends import Browser, Davepi
from support.wires import OllamaChat

from midwatch import app, host
from midwatch.errors import MidwatchError
from midwatch.events import EpochStarted
from midwatch.testing import call
from midwatch.testing.server import ModelServer

EXAMPLE = Path(__file__).parents[2] / "examples/davepi/config.yaml"
LIST, CREATE = call("mcp__davepi__list_contact"), call("mcp__davepi__create_contact", record={"name": "Initech"})


def repeats(request):
    return json.dumps(request["messages"][-1]["content"])


@pytest.fixture
def example(project, monkeypatch):
    """Sets variables, and loads it."""
    project.write("config.yaml", EXAMPLE.read_text())

    def load(**variables):
        for name, value in {"PORT": "0", **variables}.items():
            monkeypatch.setenv(name, value)
        return app.load_project(project.config)

    return load


@pytest.fixture
def running(example, clock):
    @asynccontextmanager
    async def run(*lines, **variables):
        async with (
            Davepi(clock).serving() as davepi,
            davepi.with_mcp(),
            ModelServer(lines, wires=[OllamaChat()]) as model,
        ):
            servers = {
                "DAVEPI_URL": davepi.url,
                "ANTHROPIC_BASE_URL": model.url,
                "OLLAMA_BASE_URL": f"{model.url}/v1",
            }
            config = example(**servers, **{"DAVEPI_BEARER": davepi.pair("ann")[0], **variables})
            async with host.serve(config, clock=clock) as served:
                yield davepi, model, served

    return run


def agent_of(served):
    return served.stations["default"].agent


async def post(browser, url, **body):
    return json.loads((await browser.send("POST", url, json=body)).text)


async def test_in_per_user_mode_two_browsers_each_read_and_write_their_own_records(running, clock):
    lines = (LIST, repeats, LIST, repeats, CREATE, "Created.")
    async with running(*lines, AGENT_AUTH_MODE="per-user") as (davepi, model, served):
        browsers, chat = {"ann": Browser(), "bob": Browser()}, f"{served.url}/chat"
        for (name, browser), own, other in zip(
            browsers.items(), ("Acme", "Globex"), ("Globex", "Acme"), strict=True
        ):
            await browser.log_in((await post(browser, chat, message="contacts?"))["error"]["linkUrl"], name)
            text = (await post(browser, chat, message="contacts?", conversation="c"))["text"]
            assert own in text and other not in json.dumps(model.requests[-1])
        clock.advance(3600)
        (pending,) = (await post(browsers["bob"], chat, message="add Initech"))["pending"]
        assert davepi.contacts["bob"] == ["Globex"]
        clock.advance(900)
        assert (await post(browsers["bob"], f"{served.url}/api/approvals/{pending['id']}/approve"))[
            "text"
        ] == "Created."
    assert (davepi.contacts, davepi.reuses) == ({"ann": ["Acme"], "bob": ["Globex", "Initech"]}, 0)


async def test_in_service_mode_reads_run_writes_ask_and_a_stranger_is_refused(running):
    async with running(LIST, repeats, CREATE) as (_, model, served):
        assert "Acme" in (await agent_of(served).chat("contacts?")).text
        assert (await agent_of(served).chat("add Initech")).status == "needs_approval"
        assert (await post(Browser(), f"{served.url}/chat", message="hello"))["error"]["code"] == "UNAUTHORIZED"
    sources = {tool["name"].partition("_")[0] for tool in model.requests[0]["tools"]}
    assert sources == {"mcp", "render", "results"} and "_conversation" not in json.dumps(model.requests[0])


@pytest.mark.parametrize("switched", [False, True])
async def test_the_switches_for_caching_history_and_rendering(running, switched):
    switches = dict.fromkeys(("LLM_PROMPT_CACHING", "AGENT_PERSIST_CONVERSATIONS", "AGENT_INCLUDE_RENDER"), "false")
    async with running("One.", "Two.", **(switches if switched else {})) as (_, model, served):
        for text in ("first question", "second question"):
            await agent_of(served).chat(text, "c")
    sent = json.dumps(model.requests[-1])
    assert [it in sent for it in ("cache_control", "first question", "render_table")] == [not switched] * 3


@pytest.mark.parametrize(("seconds", "fresh"), [("1800", 0), ("60", 1), ("0", 2)])
async def test_the_idle_time_after_which_the_prompt_is_made_anew(running, clock, seconds, fresh):
    async with running("One.", "Two.", "Three.", AGENT_SESSION_IDLE_SECONDS=seconds) as (_, model, served):
        for pause in (0, 1, 60):
            clock.advance(pause)
            await agent_of(served).chat(f"after {pause}", "c")
        events = [entry.event for entry in await agent_of(served).desk.store.journal.read("c")]
    assert sum(isinstance(it, EpochStarted) and it.reason == "idle" for it in events) == fresh
    assert "after 0" in json.dumps(model.requests[-1])


async def test_ollama_at_its_v1_address_with_a_prompt_and_a_temperature(running):
    llm = {
        "LLM_PROVIDER": "ollama",
        "LLM_MODEL": "small",
        "LLM_TEMPERATURE": "0",
        "LLM_SYSTEM_PROMPT": "Be a poet.",
    }
    async with running("Hello.", **llm) as (_, model, served):
        assert (await agent_of(served).chat("hello")).text == "Hello."
    (sent,) = model.requests
    assert sent["options"]["temperature"] == 0 and sent["messages"][0]["content"].startswith("Be a poet.")


@pytest.mark.parametrize(
    ("variables", "kinds"),
    [
        ({}, []),
        ({"SLACK_BOT_TOKEN": "xoxb-1"}, ["slack_http"]),
        ({"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_SOCKET_MODE": "true"}, ["slack"]),
        ({"SLACK_BOT_TOKEN": "xoxb-1", "SLACK_ENABLED": "0"}, []),
    ],
)
def test_slack_is_on_once_it_has_a_token(example, variables, kinds):
    config = example(**variables)
    assert (config.settings.adapter.kinds, config.warnings) == (kinds, ())


def test_in_a_dotenv_file_only_the_secrets_are_hidden(example, project):
    plain = {"AGENT_AUTH_MODE": "per-user", "LLM_SYSTEM_PROMPT": "Be a poet.", "AGENT_APPROVERS": "U0ANN,U0CY"}
    plain["AGENT_CORS_ORIGINS"] = "https://a.example,https://b.example"
    variables = {**plain, "DAVEPI_BEARER": "Bearer dpk_Zq4vN8xKp2Lw", "AGENT_SESSION_SECRET": "Rt5Yb9Mc3Hd6Fg1Js0"}
    project.write(".env", "".join(f'{name}="{value}"\n' for name, value in variables.items()))
    shown = example().redactor.data([*plain.values(), "dpk_Zq4vN8xKp2Lw", "Rt5Yb9Mc3Hd6Fg1Js0"])
    assert shown == [*plain.values(), "[REDACTED]", "[REDACTED]"]


def test_port_wins_over_the_agents_own_variable(example, monkeypatch, project):
    assert example(PORT="7000", AGENT_HTTP_PORT="7001").settings.ui.port == 7000
    monkeypatch.delenv("PORT")
    assert app.load_project(project.config).settings.ui.port == 7001


@pytest.mark.parametrize(
    ("variables", "cause", "fix"),
    [
        ({}, "needs an API key", "Set ANTHROPIC_API_KEY"),
        ({"LLM_PROVIDER": "openai"}, "needs an API key", "Set OPENAI_API_KEY"),
        ({"LLM_PROVIDER": "ollama"}, "Ollama has no default model", "LLM_MODEL"),
        ({"LLM_PROVIDER": "antropic"}, "not 'antropic'", 'Did you mean "anthropic"'),
        ({"AGENT_AUTH_MODE": "per_user"}, "must be 'service' or 'per-user'", 'Did you mean "per-user"'),
        ({"AGENT_AUTH_MODE": ""}, "auth.mode must be", "'service' or 'per-user'"),
        ({"SLACK_ENABLED": "true"}, "bot_token is missing", "Bot User OAuth Token"),
        ({"SLACK_BOT_TOKEN": "xoxb-1"}, "signing_secret is missing", "Signing Secret under Basic Information"),
        ({"AGENT_SESSION_SECRET": "short"}, "auth.cookie.secret", "at least 16"),
        ({"AGENT_LINK_BASE_URL": "http://agent.example.com"}, "needs an https://", "cookie.secure: false"),
        ({"LLM_MAX_STEPS": "eight"}, "limits.steps", "integer"),
    ],
)
async def test_a_start_that_fails_names_its_cause_and_fix(example, clock, variables, cause, fix):
    async with Davepi(clock).serving() as davepi:
        key = {"ANTHROPIC_BASE_URL": davepi.url} if variables else {}
        with pytest.raises(MidwatchError) as failed:
            async with host.serve(example(DAVEPI_URL=davepi.url, **key, **variables)):
                pass
    assert cause in str(failed.value) and fix in str(failed.value)


@pytest.mark.parametrize(("secret", "status"), [(None, 200), ("another-secret-Zq4vN8xKp2Lw", 401)])
async def test_no_session_secret_is_needed_and_only_a_new_one_signs_browsers_out(example, clock, secret, status):
    browser = Browser()
    async with Davepi(clock).serving() as davepi:
        settings = {"DAVEPI_URL": davepi.url, "ANTHROPIC_BASE_URL": davepi.url, "AGENT_AUTH_MODE": "per-user"}
        async with host.serve(example(**settings, STORE_URL="memory:", AGENT_COOKIE_SECURE="false")) as served:
            page = await browser.log_in((await post(browser, f"{served.url}/chat"))["error"]["linkUrl"])
            assert "HttpOnly" in page.headers["Set-Cookie"] and "Secure" not in page.headers["Set-Cookie"]
        async with host.serve(example(**({"AGENT_SESSION_SECRET": secret} if secret else {}))) as served:
            assert (await browser.send("GET", f"{served.url}/api/account")).status == status


async def test_a_data_folder_that_cannot_be_written_stops_the_start(example, project):
    project.write(".midwatch", "a file in the folder's place")
    with pytest.raises(MidwatchError, match=r"cannot be written.*Set state\.filesystem\.path"):
        async with host.serve(example()):
            pass


@pytest.mark.parametrize("when", ["at the start", "later"])
async def test_a_bearer_that_has_expired_is_named_with_its_fix(running, clock, when):
    async with running(**({} if when == "later" else {"DAVEPI_BEARER": "expired-token-1"})) as (_, _, served):
        clock.advance(900)
        message = (await agent_of(served).invoke(LIST.name)).error.message
    assert "davepi" in message and "401" in message and "Set auth.token to one that is valid" in message


async def test_remembering_needs_no_role_at_the_backend(running, project):
    project.write("config.yaml", EXAMPLE.read_text().replace("[mcp, render]", "[mcp, render, memory]"))
    async with running() as (davepi, _, served):
        davepi.status = 403
        note = {"path": "notes.md", "content": "Acme pays late."}
        assert (await agent_of(served).invoke("memory__memory_write", note)).status == "completed"
        assert "Acme pays late." in await asyncio.to_thread(agent_of(served).desk.memory.read, "notes.md")
