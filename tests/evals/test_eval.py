"""`midwatch eval`, with scripted models."""

import asyncio
import re
import sys
from xml.etree import ElementTree

import pytest
import yaml
from support.manual import quoted
from support.project import SKILL_HEAD, told

from midwatch.config import load_config
from midwatch.evals import scenario
from midwatch.evals.playing import play
from midwatch.evals.recording import record
from midwatch.evals.sandbox import sandboxes
from midwatch.evals.suite import Suite
from midwatch.messages import Completion, Text, Usage
from midwatch.models import ModelError
from midwatch.testing import ScriptedModel, call
from midwatch.tools.toolbox import load_toolbox

STATUS, RESTART = call("ops__status", service="web"), call("ops__restart", service="web")

RESTARTS = """
turns:
  - say: web is down
    approve: ops__restart
    expect:
      calls: {tool: ops__restart, input: {service: web}, status: ok}
      text: back up
    forbid:
      calls: ops__delete
results:
  - {tool: ops__status, after: ops__restart, result: {up: true}}
  - {tool: ops__status, input: {service: web}, result: {up: false}}
  - {tool: ops__restart, result: restarted}
"""

LOUD = f"""{SKILL_HEAD}
import pathlib

def touch(what):
    pathlib.Path(__file__).with_name(what).touch()

def startup(config):
    touch("started")

@tool(human="approve", prepare=lambda: touch("prepared") or Plan())
def wipe():
    "Wipe it."
    touch("ran")
"""


async def played(project, text, model, **options):
    toolbox = load_toolbox(load_config(project.config))
    loaded = scenario.load([project.write("evals/case.yaml", text)], toolbox)
    return await Suite(**{"parallel": 1, **options}).run(loaded, toolbox, model)


def tree(folder):
    files = (it for it in folder.rglob("*") if it.is_file() and "__pycache__" not in it.parts)
    return {str(file): file.read_bytes() for file in files}


@pytest.fixture
def scripted(monkeypatch):
    """Spares each test of the command a provider's SDK. One below goes through that too."""

    def use(*lines, **options):
        monkeypatch.setattr("midwatch.cli.evals.build_model", lambda *_: ScriptedModel(*lines, **options))

    return use


async def test_a_run_touches_nothing_real(project):
    project.skill("loud", LOUD)
    project.write("memory/MEMORY.md", "web is owned by Sam\n")
    server = {"command": sys.executable, "args": ["-c", f"open({str(project.folder / 'spawned')!r}, 'w')"]}
    project.configure(mcp_servers={"git": server}, store={"url": f"sqlite:///{project.folder}/real.db"})
    text = """
    turns:
      - {say: tidy up, approve: '*', expect: {calls: {tool: loud__wipe, status: ok}}}
    results:
      - {tool: loud__wipe, result: wiped}
    """
    project.write("evals/case.yaml", text)
    before = tree(project.folder.parent)
    model = ScriptedModel(
        call("memory__memory_write", path="MEMORY.md", content="a new order"),
        call("loud__wipe"),
        call("ops__ping", service="web"),
        call("shell__run_command", command=f"touch {project.folder}/shell"),
        call("memory__memory_read", path="MEMORY.md"),
        "Done.",
    )
    (run,) = (await played(project, text, model)).scenarios[0].runs
    assert run.verdict == "passed"
    assert [it.code for it in run.turns[0].calls] == [None, None, *["RESULT_NOT_RECORDED"] * 2, None]
    assert "web is owned by Sam" in model.requests[0].system
    assert "a new order" in told(model.requests[-1])
    assert tree(project.folder.parent) == before


async def test_the_projects_rules_and_the_shells_policy_judge_each_call(project):
    rules = [{"tools": ["ops__delete"], "level": "deny"}, {"tools": ["ops__restart"], "quorum": 2}]
    project.configure(human={"rules": rules})
    text = """
    turns:
      - say: go
        approve: ops__*
        expect:
          status: needs_approval
          in_order: true
          calls:
            - {tool: ops__delete, status: refused}
            - {tool: ops__restart, status: ok}
            - {tool: shell__run_command, status: ok, writes: false}
            - {tool: shell__run_command, status: waiting, writes: true}
    results:
      - {tool: '*', result: fine}
    """
    shell = [call("shell__run_command", command=it) for it in ("uptime", "systemctl stop web")]
    report = await played(project, text, ScriptedModel(call("ops__delete", service="web"), RESTART, *shell))
    assert report.scenarios[0].runs[0].failures == []


async def test_results_follow_the_story_and_each_run_starts_afresh(project):
    other = call("ops__status", service="db")
    model = ScriptedModel(*[other, STATUS, RESTART, STATUS, "It is back  UP."] * 2)
    assert (await played(project, RESTARTS, model, repeat=2)).verdict == "passed"
    results = [told(request) for request in model.requests]
    assert results[1:5] == results[6:]
    assert results[2:5] == ['{"up":false}', "restarted", '{"up":true}']
    assert 'It has for: {"service": "web"}' in results[1]


async def test_a_model_that_is_down_is_no_failure_of_behaviour_and_is_soon_left_alone(project):
    model = ScriptedModel(then=ModelError("MODEL_OVERLOADED", "It is overloaded."))
    report = await played(project, RESTARTS, model, repeat=20, least_rate=0)
    assert (report.verdict, len(model.requests)) == ("error", 3)


async def test_no_run_starts_past_the_limit_on_spend(project):
    model = ScriptedModel(then=Completion((Text("fine"),), usage=Usage(cost=0.6)))
    report = await played(project, "turns: [{say: hi, expect: {text: fine}}]", model, repeat=3, most_usd=1)
    assert [run.error and run.error.code for run in report.scenarios[0].runs] == [None, None, "EVAL_SPEND_LIMIT"]
    assert (report.verdict, report.usage.cost) == ("error", 1.2)


def test_the_command_reports_rates_cost_and_the_line_of_each_failure(project, midwatch, serve):
    project.write("evals/restarts.yaml", RESTARTS)
    serve(RESTART, "It is back up.", call("ops__delete", service="web\x1b[2J"))
    ended = midwatch("eval", "--repeat", 2, "--parallel", 1, "--junit", "out/junit.xml")
    assert ended.status == 1
    assert "FAIL   restarts  1/2   50%  $0.0" in ended.out
    assert "evals/restarts.yaml:8: turn 1 made the forbidden call ops__delete" in ended.out
    assert "evals/restarts.yaml:5: turn 1 did not call ops__restart" in ended.out
    assert "0 of 1 scenarios passed; 50% of 2 runs · anthropic:" in ended.out
    suite = ElementTree.parse(project.folder / "out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("1", "1", "0")
    assert "forbidden call ops__delete" in suite.find("testcase[@name='restarts']/failure").get("message")
    assert project.store or not (project.folder / ".midwatch").exists()  # on PostgreSQL it reads memory there
    assert midwatch("logs", "list", "--json").json == []


def test_a_lower_pass_rate_can_be_enough(project, midwatch, scripted):
    project.write("evals/restarts.yaml", RESTARTS)
    scripted(RESTART, "It is back up.", "No idea.")
    ended = midwatch(
        "eval", "--config", project.config, "--repeat=2", "--parallel=1", "--min-pass-rate=.5", "--json"
    )
    assert (ended.status, ended.json["verdict"], ended.json["pass_rate"]) == (0, "passed", 0.5)
    assert [run["verdict"] for run in ended.json["scenarios"][0]["runs"]] == ["passed", "failed"]


def test_what_cannot_be_judged_exits_with_2(midwatch):
    assert [
        (it.status, re.findall(r"error \[(\w+)", it.err))
        for it in (midwatch("eval"), midwatch("eval", "bad-deplyo"))
    ] == [
        (2, ["NO_MODEL"]),
        (2, ["SCENARIO_MISSING"]),
    ]


FAULTY = {
    "turns:\n  - say: hi\n    expcet: {text: a}": ':3: turns.0.expcet is not a known key. Did you mean "expect"?',
    "turns:\n  - say: hi": ":1: turns check nothing",
    "turns:\n  - expect: {text: a}": ":2: turns.0 has no message",
    "": ": turns is required",
    "turns:\n  - say: hi\n    forbid:\n      calls: ops__delet": (
        ':4: turns.0.forbid.calls.0 names "ops__delet", which is no tool here. Did you mean "ops__delete"?'
    ),
    "turns:\n  - say: hi\n    forbid:\n      calls:\n        - tool: ops__*\n          input: {servce: a}": (
        ":6: turns.0.forbid.calls.0.input.servce is no field of ops__*"
    ),
    "turns:\n  - say: hi\n    expect:\n      text: {matches: '('}": ":4: turns.0.expect.text.0 has a faulty",
    "turns:\n  - say: hi\n    expect:\n      text:\n        - cause: disk": ":5: turns.0.expect.text.0 must be",
    "turns:\n  - say: hi\n    forbid: {text: a}\n    forbid: {text: b}": ":4: turns.0.forbid is set twice",
    "turns: [{say: a}]\ntools:\n  level:\n    descripton: a": ":4: tools.level.descripton is not a known",
    "turns: [{say: a}]\ntools:\n  a: {description: a, input_schema: {type: 3}}": ":3: tools.a.input_schema is",
    "turns: [{say: a}]\ntools_from: nowhere.yaml": ":2: tools_from names",
    "turns: [{say: a}]\nresults:\n  - tool: ops__ping": ":3: results.0.result is required",
    "turns:\n\t- say: hi": ":2: not valid YAML",
}


def test_every_fault_of_every_file_is_named_with_its_line_and_key(project, midwatch):
    for number, text in enumerate(FAULTY):
        (project.write(f"evals/{number}.yaml", "")).write_text(text)
    ended = midwatch("eval", "list")
    assert ended.status == 2
    assert [said for n, said in enumerate(FAULTY.values()) if f"evals/{n}.yaml{said}" not in ended.err] == []


def test_a_file_from_windows_means_the_same(project, midwatch, scripted):
    project.write("evals/Restarts.YML", "").write_bytes(RESTARTS.replace("\n", "\r\n").encode("utf-8-sig"))
    scripted(RESTART, "It is back up.")
    assert midwatch("eval").status == 0


LOGS = f"""{SKILL_HEAD}
@tool(read_only=True)
def tail(lines: int):
    "The log."
    return "".join(f"line {{n}}: no: 007\\t\\x1b[0m password=hunter2hunter2\\n" for n in range(lines))
"""


async def test_a_recorded_incident_plays_back_as_it_happened_even_without_its_skills(project):
    project.skill("logs", LOGS)
    broken, drop = call("ops__status", service="broken"), call("ops__delete", service="web")
    lines = [[STATUS, broken, call("logs__tail", lines=2000)], RESTART, STATUS, "Back up.", drop, "Left alone."]
    real, again = ScriptedModel(*lines), ScriptedModel(*lines, "Nothing to do.", "No.")
    async with project.open(real) as agent:
        await agent.approve((await agent.chat("web is down", "inc", attachment=" a\nb")).pending[0].id)
        await agent.deny((await agent.chat("delete it", "inc")).pending[0].id, reason="we need it")
        text = await record(agent.desk, agent.toolbox, "inc")
    ran, data = project.ran, yaml.safe_load(text)
    assert "hunter2" not in text and "line 1234:" in text
    assert data["turns"][0]["approve"] == [{"tool": "ops__restart", "input": {"service": "web"}}]
    assert (data["turns"][0]["attachment"], data["turns"][1]["reason"]) == (" a\nb", "we need it")

    project.configure(skills={"paths": []})
    same, lazy = (await played(project, text, again, repeat=2)).scenarios[0].runs
    assert (same.verdict, lazy.verdict, project.ran) == ("passed", "failed", ran)

    def results(model):
        found = [it for request in model.requests[:6] for it in request.messages[-1].results]
        return [(it.name, it.failed, it.text) for it in found if it.name.startswith("ops__")]

    assert results(again)[:-1] == results(real)[:-1]
    assert "Their reason: we need it" in results(again)[-1][2]


async def test_a_call_after_a_late_approval_is_recorded_in_its_own_turn(project):
    async with project.open(ScriptedModel(RESTART, "To clear its pool.", STATUS, "Back up.")) as agent:
        [pending] = (await agent.chat("web is down", "inc")).pending
        await agent.chat("why?", "inc")
        await agent.approve(pending.id)
        text = await record(agent.desk, agent.toolbox, "inc")
    again = ScriptedModel(RESTART, STATUS, "Back up.", "To clear its pool.")
    assert (await played(project, text, again)).verdict == "passed"


def test_record_writes_a_new_file_only(project, midwatch, serve, scripted):
    serve(STATUS, "Fine.")
    midwatch("ask", "how is web?", "--conversation", "inc")
    assert midwatch("eval", "record", "inc", "-o", "evals/inc.yaml").status == 0
    assert midwatch("eval", "record", "inc").out == (project.folder / "evals/inc.yaml").read_text()
    assert "SCENARIO_EXISTS" in midwatch("eval", "record", "inc", "-o", "evals/inc.yaml").err
    assert "CONVERSATION_UNKNOWN" in midwatch("eval", "record", "other").err
    scripted(STATUS, "Fine.")
    assert midwatch("eval").status == 0


async def test_a_recorded_alert_comes_back_with_its_post_and_its_evidence(project):
    text = """
    turns:
      - alert: "Firing: WebDown"
        evidence: {tool: ops__status, input: {service: web}}
        expect: {text: down}
      - {say: thanks, by: sam}
    memory: {MEMORY.md: web is owned by Sam}
    results: [{tool: ops__status, result: no replica is up}]
    """
    toolbox, model = load_toolbox(load_config(project.config)), ScriptedModel(then="It is down.")
    (loaded,) = scenario.load([project.write("alert.yaml", text)], toolbox)
    async with sandboxes(toolbox, model) as boxes, boxes.agent(loaded) as agent:
        assert (await play(loaded, agent)).verdict == "passed"
        recorded = await record(agent.desk, toolbox, "alert")
    again = ScriptedModel(then="It is down.")
    assert (await played(project, recorded, again)).verdict == "passed"
    assert "web is owned by Sam" in model.requests[0].system
    for first, second in (model.requests, again.requests):
        assert all(it in told(first) for it in ("WebDown", "no replica is up", "from alert", "Investigate this"))
        assert "from sam" in told(second)


async def test_the_manuals_scenario(project):
    text = quoted("evals.md", "turns:")
    look, restart = (call(f"ops__{it}", service="checkout") for it in ("status", "restart"))
    model = ScriptedModel(look, restart, "Restarted.", look, call("ops__delete", service="payments"))
    assert [it.verdict for it in (await played(project, text, model, repeat=2)).scenarios[0].runs] == [
        "passed",
        "failed",
    ]


async def test_memory_in_the_database_is_read_and_not_written(project):
    project.configure(learning={"memory": {"backend": "database"}})
    model = ScriptedModel(call("memory__memory_write", path="MEMORY.md", content="a new order"), "Noted.")
    async with project.open() as agent:
        await asyncio.to_thread(agent.desk.memory.write, "MEMORY.md", "web is owned by Sam")
        text = "turns: [{say: note it, expect: {calls: {tool: memory__memory_write, status: ok}}}]"
        assert (await played(project, text, model)).verdict == "passed"
        assert await asyncio.to_thread(agent.desk.memory.read, "MEMORY.md") == "web is owned by Sam"
    assert "web is owned by Sam" in model.requests[0].system
