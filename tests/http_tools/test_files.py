"""Reading and checking tool files."""

import json
import re

import pytest
import yaml
from support.http_tools import ITEMS, WRITE, declare, mocked, tool

import midwatch
from midwatch.app import load_project
from midwatch.config import load_config
from midwatch.config.document import read_tool_file
from midwatch.errors import ConfigError
from midwatch.testing import MockApi, call
from midwatch.testing.server import ModelServer
from midwatch.tools.toolbox import load_toolbox

NEEDS = {"tool": "list", "map": {"$.id": "$.id"}}
KEY = {"type": "api-key", "env": "PATH"}


def problems(project):
    with pytest.raises(ConfigError) as caught:
        load_toolbox(load_config(project.config))
    return caught.value.problems


def mapping(**parts):
    return {"map": parts}


FAULTS = [
    (
        "INVALID",
        'request.retry.atempts is not a known key. Did you mean "attempts"',
        {"request": {"retry": {"atempts": 2}}},
    ),
    (
        "INVALID",
        "request.retry.attempts should be less than or equal to 5",
        {"request": {"retry": {"attempts": 6}}},
    ),
    ("INVALID", "request.map.query.q is no path", {"request": mapping(query={"q": "$.a[*]"})}),
    ("INVALID", 'Did you mean "session"', {"request": mapping(query={"q": {"source": "sesion", "path": "$.a"}})}),
    ("INVALID", "takes value", {"request": mapping(query={"q": {"source": "constant"}})}),
    ("INVALID", "paging.next_path is required", {"request": {"paging": {"type": "cursor", "param": "after"}}}),
    ("TOOL_DUPLICATE", "id is also that of tools.0", {"id": "list"}),
    ("SCHEMA_INVALID", "input_schema is not valid", {"fields": {"id": {"type": "text"}}}),
    ("SCHEMA_INVALID", "input_schema is not valid", {"fields": {"id": {"$ref": "other.json"}}}),
    ("SCHEMA_INVALID", "output_schema is not valid", {"response": {"output_schema": {"required": 1}}}),
    ("SCHEMA_INVALID", "apiKey asks the model for a credential", {"fields": ["apiKey"]}),
    ("URL_INVALID", "is no absolute HTTP URL", {"request": {"url": "/pods"}}),
    ("URL_INVALID", "holds a credential", {"request": {"url": "https://ann:hunter22@127.0.0.1/"}}),
    ("URL_INVALID", "holds a credential", {"path": "/a?access_token=hunter22"}),
    ("URL_INVALID", "fragment", {"path": "/a#b"}),
    ("URL_INVALID", "needs ${NOT_SET}", {"request": {"url": "${NOT_SET}/a"}}),
    ("PATH_PARAMETER_UNRESOLVED", "has {id}, which nothing fills", {"path": "/a/{id}"}),
    ("MAPPING_INVALID", "no placeholder of its path", {"request": {"url": "https://{id}.localhost/"}}),
    ("MAPPING_INVALID", "path.id is not in the URL", {"request": mapping(path={"id": "$.id"})}),
    ("MAPPING_INVALID", "names $.name, which its input_schema", {"request": mapping(query={"q": "$.name"})}),
    ("MAPPING_INVALID", "cannot be sent with GET", {"request": mapping(body={"q": "$.id"})}),
    ("MAPPING_INVALID", "Host is set by the connection", {"request": mapping(headers={"Host": "$.id"})}),
    ("MAPPING_INVALID", "names a credential", {"request": mapping(headers={"Authorization": "$.id"})}),
    (
        "MAPPING_INVALID",
        "source selection",
        {"request": mapping(query={"q": {"source": "selection", "path": "$"}})},
    ),
    ("AUTH_INVALID", "unencrypted", {"request": {"url": "http://127.0.0.1:1/", "auth": KEY}}),
    ("AUTH_INVALID", "username is required", {"request": {"auth": {"type": "basic", "env": "PATH"}}}),
    ("AUTH_INVALID", "tls cannot be loaded", {"request": {"tls": {"ca_file": "none.pem"}}}),
    ("SECRET_MISSING", "names NO_KEY, which is not set. Set it", {"request": {"auth": {**KEY, "env": "NO_KEY"}}}),
    ("EFFECT_INVALID", "what this POST does", {"method": "POST", "behavior": {}}),
    ("EFFECT_INVALID", "what this DELETE does", {"method": "DELETE", "behavior": {"effect": "read-only"}}),
    ("EFFECT_INVALID", "repeat a write", {"method": "POST", "request": {"paging": {"type": "link"}}}),
    ("CONFIRMATION_INVALID", "human.overrides", {"method": "POST", "behavior": {"effect": "side-effect"}}),
    (
        "CONFIRMATION_INVALID",
        "show a credential",
        {"behavior": {"confirmation": {"preview": {"password": "$.id"}}}},
    ),
    ("DEPENDENCY_INVALID", 'Did you mean "list"', {"depends_on": [{**NEEDS, "tool": "lists"}]}),
    ("DEPENDENCY_INVALID", "a tool with an effect", {"depends_on": [{**NEEDS, "tool": "add"}]}),
    ("DEPENDENCY_INVALID", "twice", {"depends_on": [NEEDS, {**NEEDS, "map": {}}]}),
    (
        "DEPENDENCY_INVALID",
        "must name a dependency",
        {"behavior": {**WRITE, "recovery": {"refresh_dependency": "list"}}},
    ),
    ("DEPENDENCY_CYCLE", "x -> x", {"depends_on": [{**NEEDS, "tool": "x"}]}),
    ("MAPPING_INVALID", "input to fill goes on the left", {"depends_on": [{**NEEDS, "map": {"$.ids": "$.id"}}]}),
    ("MAPPING_INVALID", "which list's input_schema", {"depends_on": [{**NEEDS, "arguments": {"q": "$.id"}}]}),
    ("NAVIGATION_INVALID", "nothing to choose from", {"navigates_to": {"tool": "list", "map": {}}}),
    ("NAVIGATION_INVALID", "which list's input_schema", {"selection": ITEMS, "navigates_to": NEEDS}),
    ("REFERENCES_INVALID", "no tool publishes", {"references": {"consume": {"id": "pod"}}}),
]


@pytest.mark.parametrize(("code", "words", "keys"), FAULTS, ids=[words for _, words, _ in FAULTS])
def test_a_fault_is_found_at_the_start(project, code, words, keys):
    declare(project, tool("list"), tool("add", method="POST"), tool(**{"id": "x", "fields": ["id"], **keys}))
    [problem] = problems(project)
    assert problem.code == f"CONFIG_{code}" and words in str(problem) and "hunter22" not in str(problem)
    assert re.search(rf"api\.yaml:\d+: tools\.2\..* \[CONFIG_{code}\]$", str(problem))


def test_all_faults_come_at_once_each_with_its_line(project, midwatch):
    project.configure(http_tools=["a.yaml", "gone.yaml"])
    text = """
        version: "2"
        defaults: {auth: {type: bearer, env: NO_KEY}}
        sesion: {}
        tools:
          - id: one
            tool: {description: One, input_schema: {type: object}}
            request:
              method: POST
              url: https://127.0.0.1/{id}
          - id: two
            tool: {description: Two, input_schema: {type: object}}
            request: {method: GET, url: "https://127.0.0.1/"}
            request: {method: GET, url: "https://127.0.0.1/"}
          - tool: 3
    """
    project.write("a.yaml", text)
    ended = midwatch("tools", "list")
    assert ended.status != 0 and "gone.yaml, which cannot be read" in ended.err
    assert sorted(map(int, re.findall(r"a\.yaml:(\d+):", ended.err))) == [2, 3, 5, 9, 13, 14, 14, 14]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must be a block of keys"),
        ("version: '2'\ntools:\n\t- id: a", "not tabs"),
        ("version: '1'\nendpoints: []", "version must be '2'"),
        ("[" * 200_000, "maximum nesting"),
        ("- " * 200_000, "nests too deeply"),
        ("a: &a [*a]", "expands past"),
    ],
    ids=["empty", "tabs", "version", "deep", "deep in blocks", "endless"],
)
def test_what_is_no_tool_file_is_refused(project, text, words):
    project.write("api.yaml", text)
    project.configure(http_tools="api.yaml")
    assert words in str(problems(project)[0])


def test_a_file_may_not_take_the_name_of_a_skill(project):
    project.write("ops.yaml", json.dumps({"version": "2", "tools": [tool("restart")]}))
    project.configure(http_tools="ops.yaml")
    assert "Rename the file" in str(problems(project)[0])


async def test_words_times_and_dollars_stay_text_and_long_names_fit(project):
    entry = tool("x" * 64, "/x", fields={"at": {"enum": "HERE"}})
    entry["tool"]["description"] = "Expands ${HOME}."
    text = yaml.safe_dump({"version": "2", "tools": [entry]}).replace("HERE", "[no, on, 9:30, 2030-01-31, 1e3]")
    project.write("my api.v2.yaml", text)
    project.configure(http_tools="my api.v2.yaml")
    async with project.open() as agent:
        found = agent.toolbox.get(f"my_api_v2__{'x' * 64}")
    assert found.schema["properties"]["at"]["enum"] == ["no", "on", "9:30", "2030-01-31", 1000]
    assert found.description == "Expands ${HOME}." and len(found.name) == 64


async def test_refresh_reads_the_file_again_and_a_faulty_one_changes_nothing(project):
    declare(project, tool("one"))
    async with project.open() as agent:
        before = agent.toolbox.shared
        await agent.refresh_tools()
        assert agent.toolbox.shared is before
        declare(project, tool("two"))
        await agent.refresh_tools()
        declare(project, tool("three", "/{id}"))
        await agent.refresh_tools()
        assert [name for name in agent.toolbox.tools if name.startswith("api__")] == ["api__two"]
        assert "which nothing fills" in (await agent.invoke("api__three")).error.message


def test_no_bundled_tool_may_touch_a_tool_file_unasked(project):
    declare(project, tool("one"))
    assert project.folder / "api.yaml" in load_config(project.config).own_paths


def alone(project, **top):
    return project.write("shop.yaml", yaml.safe_dump({"version": "2", **top, "tools": [tool("stock")]}))


async def test_a_file_on_its_own_is_a_config_with_only_its_tools(project):
    project.write(".env", "SHOP_MODEL=a-key-of-the-model")
    with ModelServer([call("shop__stock"), "Seven left."]) as server:
        model = {
            "provider": "anthropic",
            "model": "claude-haiku-4-5",
            "api_key": "$ENV:SHOP_MODEL",
            "temperature": 0,
        }
        file = alone(
            project,
            assistant={"name": "Rosa", "system_prompt": "You sell ${HOME} goods.", "language": "ar"},
            models={"routing": {**model, "base_url": f"{server.url}/v1"}, "presentation": model},
            routing={"candidate_limit": 3, "lexical": {"min_score": 2}},
            session={"max_history_messages": 8, "ttl_ms": 5},
            rate_limits={"ai_calls": 5},
        )
        async with midwatch.open(file) as agent:
            with MockApi(agent).on("GET", "/stock", {"left": 7}):
                assert (await agent.invoke("stock")).data == {"left": 7}
                assert (await agent.chat("stock?")).text == "Seven left."
    config, settings = agent.desk.config, agent.desk.config.settings
    assert {name.partition("__")[0] for name in agent.toolbox.tools} <= {"shop", "results", "tools"}
    assert (settings.routing.mode, settings.routing.candidate_limit, settings.sessions.max_history) == (
        "single",
        3,
        4,
    )
    assert settings.bot.system_prompt == "You sell ${HOME} goods.\nAnswer in this language: ar."
    idle = {re.search(r"shop.yaml:\d+: (\S+) has no effect", str(each))[1] for each in config.warnings}
    assert idle == {
        "models.presentation",
        "models.routing.temperature",
        "routing.lexical",
        "session.ttl_ms",
        "rate_limits",
    }


@pytest.mark.parametrize(
    ("given", "provider", "url"),
    [
        ({"provider": "mistral"}, "openai", "https://api.mistral.ai/v1"),
        ({"provider": "ollama", "base_url": "http://127.0.0.1:1/api"}, "ollama", "http://127.0.0.1:1"),
    ],
)
def test_its_providers_become_ours(project, given, provider, url):
    file = alone(project, models={"routing": {"model": "m", "api_key": "$ENV:PATH", **given}})
    llm = load_config(file).settings.llm
    assert (llm.provider, llm.base_url) == (provider, url)


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ({}, "ANTHROPIC_API_KEY"),
        ({"models": {"routing": {"provider": "openai", "model": "m", "api_key": "$ENV:NO_KEY"}}}, "NO_KEY"),
    ],
)
async def test_where_invoke_works_and_chat_does_not_the_missing_model_is_named(project, top, words):
    async with midwatch.open(alone(project, **top)) as agent:
        with MockApi(agent).on("GET", "/stock", 7):
            assert (await agent.invoke("shop__stock")).data == 7
        try:
            message = (await agent.chat("stock?")).error.message
        except midwatch.MidwatchError as error:
            message = str(error)
    assert words in message


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_it_is_known_whatever_its_line_ends(project, end):
    file = alone(project)
    file.write_text(f"\ufeff# The shop\n{file.read_text()}", newline=end)
    assert load_config(file).tool_files == (file,)


def test_a_key_written_into_the_file_is_refused_and_not_repeated(project):
    file = alone(project, models={"routing": {"provider": "openai", "model": "m", "api_key": "plain-1234"}})
    with pytest.raises(ConfigError, match=r"Write \$ENV:NAME") as caught:
        load_project(file)
    assert len(caught.value.problems) == 1 and "plain-1234" not in str(caught.value)


async def test_listed_in_a_config_its_other_blocks_are_said_to_be_idle(project):
    declare(project, tool("one"), assistant={"name": "Rosa"})
    async with mocked(project) as (agent, _):
        assert "assistant has no effect" in str(agent.toolbox.warnings[0])


@pytest.mark.parametrize("options", [{}, {"indent": "\t"}, {"ensure_ascii": False}])
def test_json_is_read_as_json_reads_it(project, options):
    data = {"🚀": ["go 🚀", r"\ud83d\ude80", "\\🚀", "a\x85b\x7f", "a/b"]}
    assert read_tool_file(project.write("api.json", json.dumps(data, **options))).data == data
