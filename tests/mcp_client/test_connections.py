"""Servers that are killed, restarted, slow, down or refusing. The model is scripted."""

import asyncio
import os
import signal
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import pytest
from support.mcp import alive, as_process, by_hand, levels, over_stdio, status
from support.mcp_server import Crm, entry
from support.project import told, until
from support.servers import free_port

from midwatch.testing import ScriptedModel, call
from midwatch.tools.mcp import link

UNASKED = {"human": "auto", "trust_hints": True}


def place(transport, url):
    return {"url": f"{url}/sse", "transport": "sse"} if transport == "sse" else {"url": f"{url}/mcp"}


@pytest.mark.parametrize("transport", ["stdio", "http", "old", "sse"])
async def test_a_server_killed_in_a_write_is_not_sent_it_again_and_serves_the_conversation_once_it_is_back(
    project, transport
):
    port, delete = free_port(), call("mcp__crm__delete", id="die")
    where = over_stdio(project) if transport == "stdio" else place(transport, f"http://127.0.0.1:{port}")
    project.configure(mcp_servers={"crm": {**where, "trust_hints": True}})
    get = call("mcp__crm__get", id="1")
    model = ScriptedModel(get, "One.", delete, "Unsure.", get, delete, "Done.")
    async with AsyncExitStack() as stack:

        async def start():
            if transport != "stdio":
                await stack.enter_async_context(as_process(project, transport, port))

        await start()
        agent = await stack.enter_async_context(project.open(model))
        assert (await agent.chat("read 1", "c")).text == "One."
        reply = await agent.approve((await agent.chat("delete it", "c")).pending[0].id)
        assert "Uncertain" in reply.text
        await start()
        await agent.chat("read 1, and delete again", "c")
        assert told(model.requests[-2]) == '{"get":{"id":"1"}}'
        assert "may have run" in told(model.requests[-1])
        assert agent.diagnostics()["servers"]["crm"]["connects"] >= 1 + (transport != "http")
    assert project.ran == ["get 1", "delete die", "get 1"]


@pytest.mark.parametrize("transport", ["http", "old", "sse"])
async def test_a_server_that_goes_and_comes_is_reported_and_listed_again_with_no_call(project, transport, caplog):
    port, first, second = free_port(), Crm(project.folder / "ran.log"), Crm(project.folder / "ran.log")
    first.old = second.old = transport == "old"
    second.tools.append(entry("new"))
    project.configure(mcp_servers={"crm": {**place(transport, f"http://127.0.0.1:{port}"), **UNASKED}})
    async with AsyncExitStack() as stack:
        async with first.http(port):
            agent = await stack.enter_async_context(project.open())
        await until(lambda: status(agent) == "down")
        assert "The MCP server crm" in caplog.text and "mcp__crm__get" in levels(agent)
        reply = await agent.invoke("mcp__crm__delete", {"id": "1"})
        assert reply.error.code == "MCP_SERVER_DOWN" and "mcp_servers.crm.url" in reply.error.message
        assert not await agent.desk.calls(uncertain=True)
        async with second.http(port):
            await until(lambda: "mcp__crm__new" in levels(agent))
            assert status(agent) == "up" and "The MCP server crm is up." in caplog.text
    assert project.ran == []


@pytest.mark.parametrize("transport", ["http", "old", "sse"])
async def test_list_changed_brings_the_new_tool(project, crm, transport):
    crm.old = transport == "old"
    crm.configure(**place(transport, crm.url), **UNASKED)
    async with project.open() as agent:
        assert len(levels(agent)) == 5  # of three pages
        await until(lambda: crm.count("GET") or crm.count("subscriptions/listen"))
        await agent.invoke("mcp__crm__grow")
        await until(lambda: "mcp__crm__grown" in levels(agent))
        assert (await agent.invoke("mcp__crm__grown")).data == {"grown": {}}


async def test_a_server_that_cannot_notify_is_listed_again_on_request_and_when_its_list_is_old(
    project, monkeypatch
):
    crm = Crm(project.folder / "ran.log")
    crm.old = True
    async with crm.http(stateless_http=True, json_response=True) as url:
        project.configure(mcp_servers={"crm": {"url": f"{url}/mcp", **UNASKED}})
        async with project.open() as agent:
            before, requests = agent.toolbox.shared, len(crm.requests)
            await agent.invoke("mcp__crm__get")
            assert len(crm.requests) == requests + 1
            await agent.refresh_tools()
            assert agent.toolbox.shared is before
            crm.tools.append(entry("second"))
            await agent.refresh_tools()
            assert "mcp__crm__second" in levels(agent)
            crm.tools.append(entry("third"))
            monkeypatch.setattr(link, "FRESH_SECONDS", 0)
            await agent.invoke("ops__status", {"service": "a"})
            await until(lambda: "mcp__crm__third" in levels(agent))


@pytest.mark.parametrize("transport", ["old", "sse"])
async def test_a_write_to_a_forgotten_session_is_sent_on_a_new_one_and_runs_once(project, crm, transport):
    crm.old = True
    crm.configure(**place(transport, crm.url), **UNASKED)
    async with project.open() as agent:
        crm.answer = lambda method: 404 if method.startswith("tools/") and crm.count("initialize") == 1 else None
        assert (await agent.invoke("mcp__crm__delete", {"id": "1"})).status == "completed"
    assert project.ran == ["delete 1"] and crm.count("initialize") == 2


@pytest.mark.parametrize("transport", ["http", "sse"])
@pytest.mark.parametrize(
    ("answer", "code"), [(504, "CALL_UNCERTAIN"), (429, "MCP_SERVER_DOWN"), (403, "AUTH_REJECTED")]
)
async def test_only_a_status_that_leaves_doubt_makes_a_write_uncertain(project, crm, transport, answer, code):
    crm.configure(**place(transport, crm.url), **UNASKED)
    crm.answer = lambda method: answer if method == "tools/call" else None
    async with project.open() as agent:
        reply = await agent.invoke("mcp__crm__delete", {"id": "1"})
    assert reply.error.code == code and f"HTTP {answer}" in reply.error.message
    assert crm.count("tools/call") == 1


async def test_an_uncertain_write_stays_refused_at_a_new_address(project, crm):
    crm.configure(**UNASKED)
    crm.answer = lambda method: 504 if method == "tools/call" else None
    async with project.open() as agent:
        assert (await agent.invoke("mcp__crm__delete", {"id": "1"})).error.code == "CALL_UNCERTAIN"
    port, moved = free_port(), Crm(project.folder / "ran.log")
    project.configure(mcp_servers={"crm": {**place("http", f"http://127.0.0.1:{port}"), **UNASKED}})
    async with moved.http(port), project.open() as agent:
        assert "may have run" in (await agent.invoke("mcp__crm__delete", {"id": "1"})).error.message
        await agent.invoke("mcp__crm__delete", {"id": "2"})
    assert project.ran == ["delete 2"]


async def test_an_error_that_the_server_answers_with_is_a_plain_failure(project, crm):
    crm.configure(**UNASKED)
    async with project.open() as agent:
        reply = await agent.invoke("mcp__crm__delete", {"id": "bad"})
    assert (reply.error.code, reply.error.message) == (
        "MCP_CALL_FAILED",
        "The MCP server crm answered: no such record. Check the input, and the server's log.",
    )


async def test_a_call_that_hangs_ends_at_its_timeout_is_not_repeated_and_holds_up_no_other(project, crm):
    crm.configure(**UNASKED)
    project.configure(tools={"config": {"mcp__crm__delete": {"timeout": 1}}})
    async with project.open() as agent:
        hanging = asyncio.create_task(agent.invoke("mcp__crm__delete", {"id": "slow"}))
        await until(lambda: project.ran)
        assert (await agent.invoke("mcp__crm__get", {"id": "1"})).status == "completed"
        reply = await hanging
        assert reply.error.code == "CALL_UNCERTAIN" and "timed out after 1 seconds" in reply.error.message
        assert (await agent.invoke("mcp__crm__get", {"id": "2"})).status == "completed"
    assert project.ran == ["delete slow", "get 1", "get 2"]


async def test_a_child_that_is_stuck_is_replaced(project):
    stuck = 'if method == "tools/call" and request["params"]["arguments"]: time.sleep(600)'
    project.configure(
        mcp_servers={
            "odd": by_hand(project, [entry("get")], each=stuck, timeout=0.5, connect_timeout=2, human="auto")
        }
    )
    async with project.open() as agent:
        assert (await agent.invoke("mcp__odd__get", {"id": "1"})).error.code == "CALL_OUTCOME_UNKNOWN"
        assert (await agent.invoke("mcp__odd__get")).status == "completed"
        assert agent.diagnostics()["servers"]["odd"]["connects"] == 2


async def test_dead_servers_take_nothing_else_down_and_operator_and_model_are_told(project, crm, caplog):
    project.write(".env", "CRM_SECRET=hunter2hunter2\n")
    crash = "print('bad key', os.environ['K'], file=sys.stderr); sys.exit(7)"
    servers = {
        "crm": {"url": f"{crm.url}/mcp", **UNASKED},
        "closed": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "lost": {"url": f"{crm.url}/wrong"},
        "absent": {"command": "no-such-program"},
        "crashing": by_hand(project, before=crash, env={"K": "${CRM_SECRET}"}),
        "empty": {"transport": "http"},
    }
    project.configure(mcp_servers=servers, human={"overrides": {"mcp__closed__anything": "auto"}})
    model = ScriptedModel([call("mcp__crm__get"), call("mcp__closed__connect")], "Partly.")
    async with project.open(model) as agent:
        assert (await agent.chat("look")).text == "Partly."
        errors = {name: it["error"] for name, it in agent.diagnostics()["servers"].items()}
    offered = {tool.name: tool.description for tool in model.requests[0].tools}
    assert "The MCP server closed is down" in offered["mcp__closed__connect"]
    assert '{"get":{}}' in told(model.requests[1]) and "mcp_servers.closed.url" in told(model.requests[1])
    assert errors.pop("crm") is None
    for name, words in {
        "closed": ["ConnectError", "that this host may reach it", "In a container"],
        "lost": ["HTTP 404", "Check the path in mcp_servers.lost.url"],
        "absent": ["no program no-such-program", "Install it"],
        "crashing": ["exited with status 7", "bad key [REDACTED]"],
        "empty": ["config.yaml:", "has no url"],
    }.items():
        assert all(word in errors[name]["message"] for word in words), errors[name]
        assert errors[name]["message"] in caplog.text
    assert "hunter2" not in caplog.text


async def test_start_up_does_not_wait_for_a_slow_server_but_a_call_to_it_does(project, monkeypatch):
    monkeypatch.setattr(link, "WAIT_SECONDS", 0.1)
    waits = "while not os.path.exists('release'): time.sleep(0.01)"
    project.configure(mcp_servers={"odd": by_hand(project, [entry("get")], before=waits, human="auto")})
    async with project.open() as agent:
        assert status(agent, "odd") == "down"
        early = asyncio.create_task(agent.invoke("mcp__odd__get"))
        assert (await agent.invoke("ops__status", {"service": "a"})).status == "completed"
        project.release()
        assert (await early).status == "completed"


@pytest.mark.parametrize("transport", ["http", "sse"])
async def test_an_expired_service_token_is_named_with_its_fix(project, crm, transport):
    crm.tokens = {"good-token"}
    crm.configure(**place(transport, crm.url), headers={"Authorization": "Bearer good-token"}, **UNASKED)
    async with project.open() as agent:
        assert (await agent.invoke("mcp__crm__get")).status == "completed"
        crm.tokens = {}
        later = (await agent.invoke("mcp__crm__delete")).error
    async with project.open() as agent:
        at_start = agent.toolbox.sources[0].trouble
    for code, message in ((later.code, later.message), (at_start.code, str(at_start))):
        assert code == "AUTH_REJECTED" and "HTTP 401" in message and "UNAUTHENTICATED" in message
        assert "Set the token in mcp_servers.crm.headers to one that is valid and has not expired" in message


async def test_a_child_has_the_minimal_environment_its_own_and_the_folder_of_the_config(project, monkeypatch):
    project.write(".env", "OTHER_SECRET=hunter2hunter2\n")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-for-children")
    keys = over_stdio(project, env={"DEBUG": True}, args_extra=["--port", 80], **UNASKED)
    project.configure(mcp_servers={"crm": keys})
    async with project.open() as agent:
        about = (await agent.invoke("mcp__crm__about")).data
        await agent.invoke("mcp__crm__grow")
        await until(lambda: "mcp__crm__grown" in levels(agent))
    assert {"DEBUG", "PATH", "HOME"} <= set(about["env"])
    assert not {"OTHER_SECRET", "ANTHROPIC_API_KEY"} & set(about["env"])
    assert (about["cwd"], about["argv"]) == (str(project.folder), ["--port", "80"])
    assert not alive(about["pid"])


async def test_a_child_that_ignores_the_end_of_its_input_dies_when_midwatch_is_killed(project):
    note = "open('pid', 'w').write(str(os.getpid()))"
    project.configure(mcp_servers={"odd": by_hand(project, before=note, after="time.sleep(600)")})
    script = "async def main():\n async with midwatch.open(): print(flush=True); await asyncio.sleep(600)"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", f"import asyncio, midwatch\n{script}\nasyncio.run(main())"),
        cwd=project.folder,
        stdout=asyncio.subprocess.PIPE,
    )
    await process.stdout.readline()
    pid = int((project.folder / "pid").read_text())
    assert alive(pid)
    os.kill(process.pid, signal.SIGKILL)
    await process.communicate()
    await until(lambda: not alive(pid))


async def test_a_child_may_print_much_and_print_noise(project):
    noise = "print('Starting…'); print('{}'); sys.stderr.write('log line\\n' * 500_000)"
    project.configure(mcp_servers={"odd": by_hand(project, [entry("get")], before=noise, human="auto")})
    async with project.open() as agent:
        assert (await agent.invoke("mcp__odd__get")).status == "completed"


async def test_an_answer_past_the_limit_is_cut_off_and_the_server_serves_on(project):
    flood = 'if method == "tools/call" and request["params"]["arguments"]: print("x" * 34_000_000)'
    project.configure(
        mcp_servers={"odd": by_hand(project, [entry("put", destructiveHint=True)], each=flood, human="auto")}
    )
    async with project.open() as agent:
        reply = await agent.invoke("mcp__odd__put", {"id": "1"})
        assert reply.error.code == "CALL_UNCERTAIN" and "over 32 MB" in reply.error.message
        assert (await agent.invoke("mcp__odd__put")).status == "completed"


async def test_a_list_without_end_is_refused(project):
    circle = 'if method == "tools/list": reply["result"]["nextCursor"] = "again"'
    project.configure(mcp_servers={"odd": by_hand(project, [entry("get")], each=circle)})
    async with project.open() as agent:
        assert "runs in a circle" in str(agent.toolbox.sources[0].trouble)


async def test_closing_ends_an_attempt_that_turns_its_cancellation_into_an_error(project, monkeypatch):
    attempts = []

    @asynccontextmanager
    async def connect(server, wire):
        attempts.append(server)
        if len(attempts) > 1:
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
        raise ConnectionRefusedError
        yield

    monkeypatch.setattr("midwatch.tools.mcp.connection.connect", connect)
    project.configure(mcp_servers={"odd": {"command": "unused"}})
    async with project.open():
        await until(lambda: len(attempts) == 2)
    assert len(attempts) == 2
