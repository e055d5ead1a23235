"""Several agents in one project: the commands, and that each sees nothing of the others. Models are scripted."""

import subprocess
import sys

import pytest
import yaml
from support.manual import quoted
from support.project import told

from midwatch.config import load_config
from midwatch.errors import ConfigError, MidwatchError
from midwatch.testing import ScriptedModel, call

LLM = "llm: {provider: anthropic, api_key: k}\n"
RESTART = ("ops__restart", {"service": "db"})
NOTES = """
from midwatch import Context, tool

seen = []

@tool(read_only=True)
def note(text: str, ctx: Context) -> dict:
    "Note a text."
    seen.append(text)
    before = ctx["state"].get("last")
    ctx["state"].set("last", text)
    return {"seen": seen, "before": before}

@tool(read_only=True)
def big() -> str:
    "A large result."
    return "".join(f"needle {number}\\n" for number in range(5000))
"""


@pytest.fixture
def two(project):
    project.skill("notes", NOTES)
    project.configure(agents={"web": {}, "data": {}})
    return project


def agent_of(project, text, name):
    return load_config(project.write("config.yaml", text), agent=name)


async def test_each_has_its_own_prompt_skills_and_memory(two):
    two.configure(
        agents={"web": {"system_prompt": "Mind the web.", "skills": {"allowed": ["ops", "memory"]}}, "data": None}
    )
    two.write("agents/data/system_prompt.md", "Mind the data.")
    two.write("agents/web/memory/MEMORY.md", "nginx is old")
    two.write("agents/data/memory/MEMORY.md", "vacuum on Sundays")
    web, data = ScriptedModel("ok"), ScriptedModel("ok")
    async with two.open(web, agent="web") as first, two.open(data, agent="data") as second:
        await first.chat("hi")
        await second.chat("hi")
        assert (await first.invoke("notes__big")).error.code == "TOOL_UNKNOWN"
    words = ("Mind the web.", "nginx is old", "Mind the data.", "vacuum on Sundays")
    assert [word in web.requests[0].system for word in words] == [True, True, False, False]
    assert [word in data.requests[0].system for word in words] == [False, False, True, True]
    assert {tool.name.split("__")[0] for tool in web.requests[0].tools} == {"ops", "memory", "results"}


def test_each_asks_its_own_model(midwatch, project, serve):
    other = serve("From the other.")
    own = {"model": "claude-haiku-4-5", "anthropic": project.settings["llm"]["anthropic"]}
    shared = serve("From the shared one.")
    project.configure(agents={"web": {}, "data": {"llm": own}})
    assert midwatch("ask", "hi", "--agent", "data").out == "From the other.\n"
    assert midwatch("ask", "hi", "--agent", "web").out == "From the shared one.\n"
    assert "claude-haiku-4-5" in str(other.requests) and "haiku" not in str(shared.requests)


def test_another_provider_gets_neither_the_shared_key_nor_its_model(project):
    text = """
    llm: {provider: openai, model: big, api_key: k, base_url: "http://127.0.0.1:1", max_tokens: 99}
    agents: {web: {llm: {provider: anthropic}}}
    """
    llm = agent_of(project, text, "web").settings.llm
    assert (llm.api_key, llm.base_url, llm.model, llm.max_tokens) == (None, None, None, 99)


def test_only_the_agent_called_default_keeps_the_top_level_channels_and_memory(project):
    text = """
    adapter: {slack: {bot_token: a, app_token: b}}
    human: {channel: "slack:C1", approvers: [ann]}
    learning: {memory: {filesystem: {path: ./kept}}}
    agents:
      default:
      web: {respond: all, adapter: {telegram: {bot_token: c}}}
    """
    old, new = agent_of(project, text, "default"), agent_of(project, text, "web")
    assert (old.settings.adapter.kinds, old.memory_folder) == (["slack"], project.folder / "kept")
    assert (new.settings.adapter.kinds, new.memory_folder) == (["telegram"], project.folder / "agents/web/memory")
    assert (new.settings.human.channel, new.settings.human.approvers) == (None, ["ann"])
    assert new.settings.adapter.telegram.respond == "all"


def test_a_top_level_channel_that_no_agent_takes_is_reported(project):
    [warning] = agent_of(project, "adapter: {slack: {bot_token: a}}\nagents: {web: }", "web").warnings
    assert "config.yaml:1: adapter has no effect" in str(warning)


def test_a_key_that_an_agent_cannot_have_is_reported_and_does_nothing(project):
    config = agent_of(project, "agents:\n  web:\n    state: {filesystem: {path: elsewhere}}\n", "web")
    assert config.data_folder == project.folder / ".midwatch"
    assert "agents.web.state is not a known key" in str(config.warnings)


@pytest.mark.parametrize("text", ["default_agent: b\nagents: {a: , b: }", "agents: {a: , b: , default_agent: b}"])
def test_the_default_agent_is_named_in_either_place(project, text):
    assert agent_of(project, text, None).agent_names == ("b", "a")


def test_the_manuals_example_is_valid(midwatch, project):
    project.write("config.yaml", quoted("agents.md", "default_agent"))
    tokens = "DEVOPS_SLACK_BOT_TOKEN=xoxb-1\nDEVOPS_SLACK_APP_TOKEN=xapp-1\nTRIAGE_TELEGRAM_TOKEN=123456789:"
    project.write(".env", f"ANTHROPIC_API_KEY=k\n{tokens}{'A' * 35}")
    assert midwatch("agent", "validate").out == "✓ devops\n✓ triage\n"


def test_a_variable_that_only_another_agent_lacks_is_no_error(project):
    text = "agents:\n  web:\n  data:\n    system_prompt: ${NOT_SET}\n"
    assert agent_of(project, text, "web").agent == "web"
    with pytest.raises(ConfigError, match=r"config.yaml:4: .*NOT_SET"):
        agent_of(project, text, "data")


async def test_conversations_of_one_name_are_apart_and_are_not_found_by_search(two):
    model = ScriptedModel("Hello.")
    async with two.open(ScriptedModel("Noted."), agent="web") as web, two.open(model, agent="data") as data:
        await web.chat("the code word is heron", "inc-1")
        assert (await data.invoke("sessions__get_session", {"session_id": "inc-1"})).status == "error"
        await data.chat("hi", "inc-1")
        found = [await each.invoke("sessions__search_sessions", {"query": "heron"}) for each in (data, web)]
    assert [each.data["count"] for each in found] == [0, 1] and "heron" not in str(model.requests)


async def test_an_approval_is_decided_only_at_its_agent_by_that_agents_approvers(two):
    two.configure(agents={"web": {"human": {"approvers": ["ann"]}}, "data": {"human": {"approvers": ["cy"]}}})
    async with two.open(agent="web") as web, two.open(agent="data") as data:
        id = (await web.invoke(*RESTART)).pending[0].id
        assert await data.desk.approvals() == [] and await data.desk.calls() == []
        for agent, code in ((data, "APPROVAL_UNKNOWN"), (web, "NOT_AN_APPROVER")):
            with pytest.raises(MidwatchError) as refused:
                await agent.approve(id, by="cy")
            assert refused.value.code == code
        assert two.ran == []
        await web.approve(id, by="ann")
    assert two.ran == ["restart db"]


async def test_a_grant_frees_a_call_at_one_agent(two):
    two.configure(learning={"approval_auto_promote": 1})
    async with two.open(agent="web") as web, two.open(agent="data") as data:
        await web.approve((await web.invoke(*RESTART)).pending[0].id)
        assert [(await each.check(*RESTART)).level for each in (web, data)] == ["auto", "approve"]
        assert await data.desk.grants() == []


async def test_a_skill_has_its_own_state_and_globals_at_each_agent(two):
    async with two.open(agent="web") as web, two.open(agent="data") as data:
        await web.invoke("notes__note", {"text": "a"})
        assert (await data.invoke("notes__note", {"text": "b"})).data == {"seen": ["b"], "before": None}
        assert (await web.invoke("notes__note", {"text": "c"})).data == {"seen": ["a", "c"], "before": "a"}


@pytest.mark.parametrize("line", ["from . import tally", "from counter import tally"])
@pytest.mark.parametrize("folders", [("skills", "skills"), ("web", "data")])
async def test_a_skills_other_modules_are_each_agents_own_too(project, line, folders):
    code = f"""
    from midwatch import tool
    {line}

    @tool(read_only=True)
    def count() -> list:
        "Count."
        tally.seen.append(1)
        return tally.seen
    """
    for folder in folders:
        project.write(f"{folder}/counter/tools.py", code)
        project.write(f"{folder}/counter/tally.py", f"seen = [{folder!r}]")
    project.configure(agents={name: {"skills": {"paths": [it]}} for name, it in zip("ab", folders, strict=True)})
    async with project.open(agent="a") as first, project.open(agent="b") as second:
        for agent, folder in zip((first, second), folders, strict=True):
            assert (await agent.invoke("counter__count")).data == [folder, 1]


async def test_a_stored_result_is_not_found_by_another_agent(two):
    async with two.open(agent="web") as web, two.open(agent="data") as data:
        page = {"handle": (await web.invoke("notes__big", {}, "inc-1")).handle}
        assert "needle" in (await web.invoke("results__page", page, "inc-1")).text
        assert (await data.invoke("results__page", page, "inc-1")).status == "error"


async def test_no_tool_reads_another_agents_memory_unasked(two):
    file = two.write("agents/web/memory/notes.md", "heron")
    model = ScriptedModel(
        [
            call("memory__memory_search", query="hero"),
            call("memory__memory_read", path="../../web/memory/notes.md"),
        ],
        "Nothing.",
    )
    async with two.open(model, agent="data") as data:
        await data.chat("look")
        assert (await data.check("shell__run_command", {"command": f"cat {file}"})).level == "approve"
    assert "heron" not in told(model.requests[1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("agents:\n  a: {memory: {path: m}}\n  b: {memory: {path: ./x/../m}}", ":3: agents.b.memory.path shares"),
        ("agents:\n  default:\n  b: {memory: {path: memory/b}}", "with the agent default"),
        ("learning: {memory_dir: agents}\nagents:\n  default:\n  b:", ":4: agents.b shares"),
        (
            "adapter: {slack: {bot_token: same-one}}\n"
            "agents:\n  default:\n  b: {adapter: {slack_http: {bot_token: same-one}}}",
            ":4: agents.b.adapter.slack_http.bot_token is also the token of the agent default",
        ),
        (
            "agents:\n  a: {adapter: &bot {telegram: {bot_token: same-one}}}\n  b: {adapter: *bot}",
            "is also the token of the agent a",
        ),
    ],
)
def test_a_memory_folder_or_a_token_that_two_agents_have_is_refused(midwatch, project, text, words):
    project.write("config.yaml", text)
    ended = midwatch("agent", "validate")
    assert ended.status == 1 and words in ended.err and "same-one" not in ended.err


def test_a_token_in_a_block_that_is_not_in_use_is_no_clash(project):
    text = """
    adapter: {type: cli, slack: {bot_token: t}}
    agents: {default: , b: {adapter: {slack: {bot_token: t}}}}
    """
    assert agent_of(project, text, "b").settings.adapter.kinds == ["slack"]


def test_the_first_new_agent_takes_nothing_from_the_one_that_was_there(midwatch, project, serve):
    serve(then="Noted.")
    project.configure(adapter={"telegram": {"bot_token": "1:a"}})
    midwatch("ask", "the code word is heron")
    before = midwatch("agent", "info", "default", "--json").json
    ended = midwatch("agent", "create", "devops", "--name", "DevOps: #1", "--skills", "shell, ops")
    assert ended.status == 0 and "DEVOPS_SLACK_BOT_TOKEN" in ended.out
    old, new = midwatch("agent", "list", "--json").json
    assert old == before and (old["channels"], old["default"]) == (["telegram", "http"], True)
    assert (new["name"], new["skills"], new["channels"]) == ("DevOps: #1", ["ops", "results", "shell"], ["http"])
    assert (
        new["system_prompt"].startswith("You are DevOps: #1") and (project.folder / "agents/devops/memory").is_dir()
    )
    assert len(midwatch("logs", "search", "heron", "--json").json) == 1
    assert midwatch("logs", "list", "--agent", "devops", "--json").json == []
    assert midwatch("ask", "hi", "--agent", "devops").out == "Noted.\n"


LAYOUTS = {
    "comments": "# top\nbot:\n    name:   'x'   # why\nskills:\n  paths:\n  - ./skills\n  allowed: null\n# end",
    "empty": "",
    "only comments": "# nothing yet",
    "a block in the middle": "agents:\n    web:\n        name: W  # web\n\n# the limits\nlimits: {steps: 3}\n",
    "a block at the end": "agents:\n  web:\n    system_prompt: |-\n      One.\n      # Two.",
    "a bare agent last": "agents:\n  web:\nlimits: {steps: 3}\n",
    "a bare block": "agents:  # soon\nlimits: {steps: 3}\n",
    "mithai's default": "agents:\n  a: {}\n  web: {}\n  default_agent: web\n",
    "flow": "agents: {web: {name: W}, }  # all\n",
    "JSON": '{"limits": {"steps": 3}}',
    "an empty flow": "{}\n",
    "document marks": "---\nlimits: {steps: 3}\n...\n",
    "anchors": "agents:\n  a: &all {name: Café}\n  web:\n    <<: *all\n",
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_creating_only_inserts_into_the_config(midwatch, project, layout, encoding, newline):
    before = LAYOUTS[layout].replace("\n", newline)
    project.config.write_bytes(before.encode(encoding))
    first = load_config(project.config).agent
    assert midwatch("agent", "create", "no", "--name", "on").status == 0
    after = project.config.read_bytes().decode(encoding)
    kept = next((at for at, letter in enumerate(before) if letter != after[at]), len(before))
    assert after.endswith(before[kept:]) and (newline not in before or "\n" not in after.replace(newline, ""))
    config = load_config(project.config, agent="no")
    assert (config.settings.bot.name, config.agent_names[0], config.warnings) == ("on", first, ())


def test_the_new_block_goes_before_the_next_keys_comment(midwatch, project):
    project.write("config.yaml", "agents: {}  # ours\n\n# the limits\nlimits: {steps: 3}\n")
    for id in ("a", "b"):
        midwatch("agent", "create", id, "--skills", "")
    block = "  {0}:\n    name: {1}\n    skills:\n      allowed: []\n    memory:\n      path: ./agents/{0}/memory\n"
    assert project.config.read_text().partition("store:")[0] == (
        f"agents:  # ours\n  default: {{}}\n{block.format('a', 'A')}{block.format('b', 'B')}"
        "\n# the limits\nlimits: {steps: 3}\n"
    )


def test_a_linked_config_stays_linked_and_keeps_its_mode(midwatch, project):
    real = project.config.rename(project.folder / "real.yaml")
    real.chmod(0o640)
    project.config.symlink_to(real)
    midwatch("agent", "create", "web")
    assert project.config.is_symlink() and "web" in real.read_text() and real.stat().st_mode & 0o777 == 0o640


def test_an_agent_whose_tokens_are_set_gets_its_channel_and_another_folder_its_prompt(midwatch, project):
    project.write(".env", "SRE_SLACK_BOT_TOKEN=xoxb-1-abcdefghijk\nSRE_SLACK_APP_TOKEN=xapp-1-abcdefghijk\n")
    midwatch("agent", "create", "sre", "--dir", "bots/one")
    facts = midwatch("agent", "info", "sre", "--json").json
    memory = "the database" if project.store else str(project.folder / "bots/one/memory")
    assert (facts["channels"], facts["memory"]) == (["slack", "http"], memory)
    assert facts["system_prompt"].startswith("You are Sre") and "xoxb" not in project.config.read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["../up"], "AGENT_BAD_ID"),
        (["default"], "AGENT_BAD_ID"),
        (["web"], "AGENT_EXISTS"),
        (["new", "--skills", "shel"], 'Did you mean "shell"'),
        (["new", "--name", "a\nb"], "AGENT_BAD_NAME"),
        (["new", "--dir", "agents/web"], "shares the memory folder"),
    ],
)
def test_a_refused_creation_writes_nothing(midwatch, two, arguments, words):
    before = two.config.read_bytes()
    ended = midwatch("agent", "create", *arguments)
    assert ended.status and words in ended.err
    assert two.config.read_bytes() == before and {it.name for it in two.folder.iterdir()} == {
        "config.yaml",
        "skills",
    }


def test_an_edit_that_would_change_another_value_is_left_to_a_person(midwatch, project):
    project.write("config.yaml", "agents:\n  web:\n    system_prompt: |+\n      Hi.\n\nlimits: {}\n")
    ended = midwatch("agent", "create", "new")
    assert (
        "CONFIG_NOT_EDITABLE" in ended.err and "  new:\n" in ended.err and "new" not in project.config.read_text()
    )


def test_agents_created_at_once_are_all_there(project):
    command = [sys.executable, "-m", "midwatch", "agent", "create"]
    running = [subprocess.Popen([*command, id], cwd=project.folder, stdout=subprocess.DEVNULL) for id in "abc"]
    assert [each.wait() for each in running] == [0, 0, 0]
    assert sorted(yaml.safe_load(project.config.read_text())["agents"]) == ["a", "b", "c", "default"]


def test_validate_names_every_agents_problems(midwatch, project):
    project.skill("bad", "raise RuntimeError('no')")
    text = """
    agents:
      good: {skills: {allowed: [shell, opps]}}
      skill: {skills: {allowed: [bad]}}
      token:
        skills: {allowed: []}
        adapter:
          telegram:
            bot_token: ${NOT_SET}
    """
    project.config.write_text(project.write("config.yaml", text).read_text() + LLM)
    ended = midwatch("agent", "validate", "--json")
    codes = {each["id"]: [problem["code"] for problem in each["problems"]] for each in ended.json}
    assert (ended.status, codes) == (1, {"good": [], "skill": ["SKILL_BROKEN"], "token": ["CONFIG_UNSET_VARIABLE"]})
    good = midwatch("agent", "validate", "good")
    assert good.status == 0 and 'Did you mean "ops"' in good.out
    assert 'Did you mean "good"' in midwatch("agent", "info", "god").err
