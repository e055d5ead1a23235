"""Which tools of a server an agent has, under which names, and who is asked."""

import asyncio

import pytest
from support.manual import quoted
from support.mcp import levels
from support.mcp_server import entry
from support.project import until
from support.servers import free_port

from midwatch.config import load_config
from midwatch.errors import ConfigError
from midwatch.testing import ScriptedModel, call
from midwatch.tools.toolbox import load_toolbox

THREE = ["get", "update", "delete"]


def skill(project, name="sales", extra="", **keys):
    project.skill(name, f"MCP_TOOLS = [{ {'server': 'crm', 'tools': '*', **keys}!r} ]\n{extra}")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ["approve", "approve", "approve"]),
        ({"trust_hints": True}, ["auto", "approve", "approve"]),
        ({"trust_hints": True, "human": "confirm"}, ["confirm", "confirm", "confirm"]),
        ({"human": None, "human_overrides": {"delete": "confirm"}}, ["auto", "auto", "confirm"]),
        ({"human_overrides": {"get": None, "delete": "deny"}}, ["auto", "approve", "deny"]),
        ({"human": "auto", "human_overrides": {"delte": "confirm", "get": "auto"}}, ["auto", "approve", "approve"]),
    ],
)
async def test_a_tool_asks_unless_the_config_sets_its_level_or_trusts_its_hint(project, crm, keys, expected):
    crm.configure(**keys)
    async with project.open() as agent:
        assert [(await agent.check(f"mcp__crm__{name}")).level for name in THREE] == expected
        assert agent.toolbox.get("mcp__crm__get").read_only is keys.get("trust_hints")


async def test_patterns_choose_tools_and_vouch_for_reads_but_not_for_one_that_says_it_writes(project, crm, caplog):
    crm.configure(tools=["*e*"], exclude=["upd*", "abut"], read_only=["get", "del*"])
    async with project.open() as agent:
        assert levels(agent) == {"mcp__crm__get": "auto", "mcp__crm__delete": "approve"}
    assert 'Did you mean "about"' in caplog.text


async def test_a_tool_that_a_skill_gates_is_gated_under_its_direct_name_and_offered_once(project, crm):
    crm.configure(human=None)
    skill(project, tools=["get", "delete"], human=None, human_overrides={"delete": "confirm"})
    skill(project, "support", tools=["delete"], human="approve")
    project.configure(human={"overrides": {"mcp__crm__get": "approve"}})
    model = ScriptedModel(call("mcp__crm__delete", id="1"), "Done.")
    async with project.open(model) as agent:
        for name in ("sales__delete", "support__delete", "mcp__crm__delete"):
            assert (await agent.check(name)).level == "confirm"
        assert (await agent.check("sales__get")).level == "approve"
        assert (await agent.chat("delete 1")).status == "needs_approval"
    assert [
        tool.name for tool in model.requests[0].tools if tool.name.endswith("__delete") and "ops" not in tool.name
    ] == ["sales__delete"]
    assert project.ran == []


async def test_a_skill_s_own_tool_wins_a_name_and_the_server_s_keeps_its_other(project, crm):
    own = "from midwatch.tools import tool\n@tool\ndef get():\n    'Own.'\n    return 'own'"
    skill(project, tools=["get"], human=None, extra=own)
    async with project.open() as agent:
        assert (await agent.invoke("sales__get")).data == "own"
        assert (await agent.invoke("mcp__crm__get")).data == {"get": {}}


async def test_a_broken_skill_does_not_leave_the_tools_that_it_gated_unasked(project, crm):
    crm.configure(human="auto")
    skill(project, human_overides={"delete": "confirm"})
    async with project.open() as agent:
        assert 'Did you mean "human_overrides"' in str(agent.toolbox.broken["sales"])
        assert (await agent.check("mcp__crm__delete")).level == "approve"


async def test_each_agent_has_only_the_servers_that_it_is_allowed(project, crm):
    skill(project, tools=["get"])
    agents = {
        "all": {},
        "none": {"skills": {"allowed": ["ops"]}},
        "off": {"skills": {"disabled": ["mcp", "sales"]}},
        "listed": {"skills": {"allowed": ["mcp__crm"]}},
        "by_skill": {"skills": {"allowed": ["sales"]}},
        "own": {"skills": {"allowed": []}, "mcp_servers": {"mine": {"url": f"{crm.url}/mcp", "tools": ["about"]}}},
    }
    overrides = {"mcp__crm__delete": "confirm", "mcp__mine__about": "auto"}
    project.configure(agents=agents, human={"overrides": overrides})
    found = {}
    for name in agents:
        before = len(crm.requests)
        async with project.open(agent=name) as agent:
            found[name] = set(levels(agent))
            if "mcp__crm__update" not in found[name]:
                assert (await agent.invoke("mcp__crm__update")).error.code == "TOOL_UNKNOWN"
            assert not [it for it in agent.toolbox.warnings if it.code != "CONFIG_NO_EFFECT"]
        assert (len(crm.requests) > before) == bool(found[name])
    others = {f"mcp__crm__{name}" for name in ("update", "delete", "grow", "about")}
    assert found == {
        "all": {"sales__get", *others},
        "none": set(),
        "off": set(),
        "listed": {"mcp__crm__get", *others},
        "by_skill": {"sales__get"},
        "own": {"mcp__mine__about"},
    }


@pytest.mark.parametrize(
    "block",
    [
        {"human": {"overrides": {"mcp__crm__delte": "deny"}}},
        {"tools": {"config": {"mcp__crm__delte": {"timeout": 5}}}},
    ],
)
async def test_a_key_that_names_no_tool_is_an_error_only_if_the_server_is_up(project, crm, block, caplog):
    project.configure(**block)
    with pytest.raises(ConfigError, match=r'config.yaml:\d+: .*matches no tool. Did you mean "mcp__crm__delete"'):
        async with project.open():
            pass
    crm.answer = lambda method: 503
    async with project.open() as agent:
        assert "matches no tool for now" in caplog.text
        crm.answer = None
        await agent.refresh_tools()
        await agent.check("mcp__crm__get")
        assert 'Did you mean "mcp__crm__delete"' in caplog.text


@pytest.mark.parametrize("key", ["humn", "human_overides", "tool", "exlude"])
async def test_a_misspelt_key_that_guards_a_server_stops_the_start(project, key):
    project.configure(mcp_servers={"crm": {"command": "x", key: "deny"}})
    with pytest.raises(ConfigError, match="Did you mean"):
        async with project.open():
            pass


async def test_an_unset_variable_sets_only_its_server_aside(project, caplog):
    project.configure(
        mcp_servers={"crm": {"url": f"http://127.0.0.1:{free_port()}", "headers": {"X": "${NO_SUCH}"}}}
    )
    async with project.open() as agent:
        assert (await agent.invoke("ops__status", {"service": "a"})).status == "completed"
        assert "needs ${NO_SUCH}, which is not set" in (await agent.invoke("mcp__crm__get")).error.message


@pytest.mark.parametrize("change", ["nothing", "another tool", "definition", "address"])
async def test_an_approval_holds_across_a_restart_unless_the_tool_or_the_address_changed(project, crm, change):
    async with project.open() as agent:
        (pending,) = (await agent.invoke("mcp__crm__update", {"id": "1"})).pending
    if change == "address":
        crm.configure(url=f"{crm.url}/mcp?tenant=other")
    elif change != "nothing":
        crm.tools[change == "definition"]["description"] = "Now it mails the record too."
    async with project.open() as agent:
        reply = await agent.approve(pending.id)
    holds = change in ("nothing", "another tool")
    assert (reply.status, project.ran) == (("completed", ["update 1"]) if holds else ("needs_approval", []))


async def test_a_change_that_the_server_never_announced_voids_an_approval_that_waited(project, crm, monkeypatch):
    async with project.open() as agent:
        (pending,) = (await agent.invoke("mcp__crm__update", {"id": "1"})).pending
        await until(lambda: crm.count("subscriptions/listen"))
        crm.tools[1] = entry("update", "Now it mails the record too.")
        monkeypatch.setattr("midwatch.tools.mcp.link.FRESH_SECONDS", 0)
        reply = await agent.approve(pending.id)
        assert (reply.status, project.ran) == ("needs_approval", [])
        assert (await agent.approve(reply.pending[0].id)).status == "completed"


async def test_the_command_lists_tools_and_doctor_names_what_changed_since_mithai(project, crm):
    skill(project, tools=["get"], human=None)
    project.configure(adapter={"type": "cli"}, human={"overrides": {"mcp__crm__get": "confirm"}})
    tools, checks = await asyncio.gather(
        asyncio.to_thread(project.json, "tools", "list"), asyncio.to_thread(project.cli, "doctor")
    )
    found = {tool["name"]: (tool["level"], tool["aliases"]) for tool in tools}
    assert found["sales__get"] == ("confirm", ["mcp__crm__get"]) and found["mcp__crm__delete"] == ("approve", [])
    assert "asks unless its level is set; mithai ran it unasked" in " ".join(checks.stdout.split())


async def test_the_manual_s_examples_load(project):
    project.write("config.yaml", quoted("mcp.md", "mcp_servers:"))
    project.skill("triage", quoted("mcp.md", "MCP_TOOLS"))
    loaded = load_config(project.config)
    toolbox = load_toolbox(loaded)  # which connects to nothing
    assert [*loaded.warnings, *toolbox.warnings, *toolbox.broken] == []
    assert [source.names for source in toolbox.sources] == [("mcp__time__",), ("triage__", "mcp__tickets__")]
