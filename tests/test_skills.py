import pytest

from midwatch import Image
from midwatch.testing import ScriptedModel, call

ONE_TOOL = """
TOOLS = [{"name": "go", "description": "Go", "input_schema": {"type": "object", "properties": {}}%s}]
"""


def listed(body, extra=""):
    return ONE_TOOL % extra + body


async def result(project, code, tool="go", **input):
    project.skill("mine", code)
    async with project.open() as agent:
        return await agent.invoke(f"mine__{tool}", input, "inc-1", by="sam")


async def test_a_handler_gets_the_six_keys(project, caplog):
    project.configure(skills={"config": {"mine": {"region": "eu"}}})
    code = """
def handle(name, input, ctx):
    ctx["state"].set("shared", "a", 1)
    ctx["state"].set("b", ctx["state"].get("shared", "a") + 1)
    ctx["state"].delete("shared", "a")
    ctx["memory"].write_json("seen.json", {"n": ctx["state"].get("b")})
    ctx["logger"].warning("%d%% slow", 5, url="http://x/%20")
    return [name, sorted(ctx), ctx["config"], ctx["channel_id"], ctx["user_id"], ctx["state"].list_keys("shared"),
            ctx["memory"].read_json("seen.json")]
"""
    keys = ["channel_id", "config", "logger", "memory", "state", "user_id"]
    assert (await result(project, listed(code))).data == [
        "go",
        keys,
        {"region": "eu"},
        "inc-1",
        "sam",
        [],
        {"n": 2},
    ]
    assert "5% slow url='http://x/%20'" in caplog.text


@pytest.mark.parametrize(
    ("code", "status", "text"),
    [
        ("async def handle(n, i, c): return 'plain'", "completed", "plain"),
        ("def handle(n, i, c): return ''", "completed", "(no output)"),
        ("def handle(n, i, c): pass", "completed", "null"),
        ("import datetime\ndef handle(n, i, c): return {1: datetime.date(2027, 1, 2)}", "completed", "2027-01-02"),
        ("def handle(n, i, c): return 'a\\udc80\\0b'", "completed", "a?␀b"),
        ("def handle(n, i, c): return {'name': 'a\\udc80'}", "completed", "name"),
        ("def handle(n, i, c): yield from ['a', b'b']", "completed", "ab"),
        ("async def handle(n, i, c): yield 'a'", "completed", "a"),
        ("def handle(n, i, c): return {'error': 'no such pod'}", "error", "no such pod"),
        ("def handle(n, i, c): return {'error': None, 'pods': 2}", "completed", "pods"),
        ("def handle(n, i, c): raise KeyError('pod')", "error", "KeyError: 'pod'"),
        ("def handle(n, i, c): raise SystemExit(2)", "error", "sys.exit(2)"),
        ("def handle(n, i, c): next(iter([]))", "error", "StopIteration"),
        ("def handle(n, i, c): import mithai.core", "error", "Import from midwatch instead"),
    ],
)
async def test_whatever_a_handler_returns_or_raises_becomes_a_result(project, code, status, text):
    reply = await result(project, listed(code))
    assert (reply.status, text in reply.text) == (status, True)


async def test_a_tool_can_show_the_model_an_image(project):
    project.skill(
        "mine", listed("from midwatch import Image\ndef handle(n, i, c): return Image('image/png', 'AAAA')")
    )
    model = ScriptedModel(call("mine__go"), "A graph.")
    async with project.open(model) as agent:
        await agent.chat("look")
    assert model.requests[-1].messages[-1].results[0].images == (Image("image/png", "AAAA"),)


@pytest.mark.parametrize(
    ("declared", "resolver", "level"),
    [
        ("dynamic", "return None", "auto"),
        ("dynamic", "return 'confirm'", "confirm"),
        ("dynamic", None, "approve"),
        (None, "return 'approve'", "approve"),
        ("approve", "return None", "approve"),
        ("confirm", "return 'approve'", "confirm"),
        ("approve", "return 'confirm'", "confirm"),
        (None, "raise KeyError('env')", "confirm"),
        ("dynamic", "return 'aprove'", "confirm"),
        ("dynamic", "return True", "confirm"),
    ],
)
async def test_resolve_human_decides_when_dynamic_only_raises_otherwise_and_fails_closed(
    project, declared, resolver, level
):
    code = "def handle(n, i, c): pass\n" + (f"def resolve_human(n, i, c): {resolver}" if resolver else "")
    project.skill("mine", listed(code, f', "human": {declared!r}'))
    async with project.open() as agent:
        assert (await agent.check("mine__go")).level == level


async def test_a_resolver_cannot_change_what_runs(project):
    code = """
TOOLS = [{"name": "go", "description": "Go", "input_schema": {"type": "object"}}]
def resolve_human(name, input, ctx): input["service"] = "other"
def handle(name, input, ctx): return input
"""
    assert (await result(project, code, service="a")).data == {"service": "a"}


async def test_the_decorator_derives_the_schema_and_passes_real_types(project):
    code = '''
from __future__ import annotations
import datetime
from typing import Annotated, Literal
from pydantic import BaseModel, Field
from midwatch import Context, tool

class Limits(BaseModel):
    cpu: float

@tool(read_only=True)
def go(name: Annotated[str, "The deployment"], since: datetime.date, limits: Limits, ctx: Context,
       json: Literal["a", "b"] = "a", replicas: Annotated[int, Field(ge=1)] = 2):
    """Scale it."""
    return [name, since.year, limits.cpu, json, replicas, ctx["user_id"]]
'''
    input = {"name": "web", "since": "2027-01-02", "limits": {"cpu": 1}}
    assert (await result(project, code, **input)).data == ["web", 2027, 1.0, "a", 2, "sam"]
    async with project.open() as agent:
        tool = agent.toolbox.get("mine__go")
        for wrong in ({"replicas": 0}, {"since": "soon"}, {"json": "c"}, {"ctx": 1}):
            assert (await agent.invoke("mine__go", input | wrong)).error.code == "TOOL_BAD_INPUT"
    assert (tool.description, tool.read_only, tool.schema["required"]) == ("Scale it.", True, list(input))
    assert tool.schema["properties"]["name"] == {"type": "string", "description": "The deployment"}


async def test_startup_runs_once_with_the_skills_config_and_its_failure_is_reported(project, caplog):
    project.configure(skills={"config": {"mine": {"a": 1}}})
    code = "seen = []\ndef startup(config):\n    seen.append(config)\n    1 / 0\ndef handle(n, i, c): return seen"
    assert (await result(project, listed(code))).data == [{"a": 1}]
    assert "tools.py:5: startup() failed: ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("name", ["prompt.md", "SKILL.md", "skill.md"])
async def test_either_prompt_file_loads_with_no_front_matter_bom_or_crlf(project, name):
    folder = project.write("skills/notes/x", "").parent
    (folder / name).write_text(
        "---\nname: notes\n---\nLine one.\nLine two.\n", encoding="utf-8-sig", newline="\r\n"
    )
    (folder / "tools.py").write_text(listed("def handle(n, i, c): pass"), encoding="utf-8-sig", newline="\r\n")
    async with project.open() as agent:
        skill = agent.toolbox.skills["notes"]
    assert (skill.prompt, len(skill.tools)) == ("Line one.\nLine two.", 1)


async def test_the_later_path_wins_and_a_skill_can_import_its_own_modules(project, tmp_path):
    project.configure(skills={"paths": ["skills", "site"]})
    for name in ("ops", "memory"):
        project.write(f"site/{name}/prompt.md", "Replaced.")
    project.write("site/_draft/tools.py", "broken(")
    project.write("site/billing/rates.py", "RATE = 3")
    code = (
        "from billing import rates\nfrom . import rates as same\ndef handle(n, i, c): return rates.RATE + same.RATE"
    )
    project.write("site/billing/tools.py", listed(code))
    async with project.open() as agent:
        assert (await agent.invoke("billing__go")).data == 6
        assert (agent.toolbox.skills["ops"].prompt, agent.toolbox.skills["memory"].prompt) == ("Replaced.",) * 2
        assert agent.toolbox.broken == {}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = 1\ndef broken(:", "tools.py:2: SyntaxError"),
        ("import json\njson.loads('{')", "tools.py:2: JSONDecodeError"),
        ("import sys\nsys.exit('no token')", "tools.py:2: SystemExit: no token"),
        ("from mithai.adapters.base import OutgoingMessage", "tools.py:1: ModuleNotFoundError.*from midwatch"),
        (listed(""), "tools.py:1: TOOLS has no handle"),
        ("def handle(n, i, c): pass", "defines no tools"),
        ("handle = print\nTOOLS = [\n{'name': 'go'}]", "tools.py:3: tool 1 has no description or input_schema"),
        (listed("handle = print", ', "human": "aprove"'), 'Did you mean "approve"'),
        (listed("handle = print", ', "humans": "approve"'), 'Did you mean "human"'),
        (listed("handle = print", ', "input_schema": {"properties": {"a": {"type": "text"}}}'), "input_schema"),
        (listed("handle = print", ', "input_schema": {"$ref": "file:///nonexistent.json"}'), "input_schema"),
        (listed("handle = print", ', "name": "two words"'), "no valid tool name"),
        (listed("handle = print\nTOOLS *= 2"), "defined twice"),
        ("from midwatch import tool\n@tool\ndef go(x): pass", "tools.py:2: TypeError.*type annotation"),
    ],
    ids=range(14),
)
async def test_a_broken_skill_is_reported_with_file_and_line_and_the_others_load(project, caplog, code, expected):
    project.skill("mine", code)
    async with project.open() as agent:
        with pytest.raises(Exception, match=expected):
            agent.toolbox.get("mine__go")
        assert (await agent.invoke("ops__ping", {"service": "a"})).status == "completed"
    assert "The skill mine is not loaded" in caplog.text


async def test_a_dynamic_tool_whose_resolver_is_missing_or_nested_is_told_of(project, caplog):
    code = "def handle(n, i, c):\n    def resolve_human(n, i, c): pass"
    project.skill("mine", listed(code, ', "human": "dynamic"'))
    async with project.open():
        assert "go is dynamic and has no resolver, so it always asks. Define resolve_human" in caplog.text
