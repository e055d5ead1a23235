"""What `doctor` says of each subsystem, and of servers that hang. Every server is on loopback."""

import json
import socket
import sys
import time
from base64 import urlsafe_b64encode
from importlib import import_module

import pytest
from support.drivers import serving
from support.drivers.telegram import Telegram
from support.project import OPS, SKILL_HEAD, until
from support.servers import free_port

from midwatch.doctor import examine
from midwatch.errors import Unavailable
from midwatch.messages import Completion, Text, Usage
from midwatch.records import OPERATOR
from midwatch.store.jobs import DELIVER, on
from midwatch.store.schedules import Schedule, Schedules
from midwatch.testing import ScriptedModel

HANGS = """
import pathlib, time

@tool()
def look():
    "Look"

def examine(config):
    while not (pathlib.Path(__file__).parents[2] / "release").exists():
        time.sleep(0.05)
"""


async def findings(project):
    """By code, or else by name."""
    found = {}
    async for check in examine(str(project.config), seconds=60):
        assert check.fix or check.status != "problem"
        found[check.code or check.name] = f"{check.status}: {check.message} {check.fix}"
    return found


@pytest.fixture
def silent():
    """The address of a server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.getsockname()[1]}"


def test_all_that_hangs_is_named_and_the_command_ends(midwatch, project, silent):
    for slow in ("tools.mcp.connection", "channels.telegram", "models.ollama", "telemetry.pipeline"):
        import_module(f"midwatch.{slow}")
    url = f"http://{silent}"
    project.skill("stuck", SKILL_HEAD + HANGS)
    project.skill("bad", "raise RuntimeError('no')")
    project.configure(
        llm={"provider": "ollama", "model": "llama3.1", "base_url": url, "fallback": {"model": "qwen2.5"}},
        adapter={"telegram": {"bot_token": "1:planted-token", "api_url": url, "allowed_chat_ids": [1]}},
        mcp_servers={
            "mute": {"url": f"{url}/mcp"},
            "child": {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]},
            "gone": {"command": "no-such-program"},
        },
        auth={"mode": "per-user", "login": {"url": url}},
        telemetry={"enabled": True, "otlp": {"endpoint": url}},
    )
    ended = midwatch("doctor", "--timeout", 4, "--json")
    project.release()
    checks = ended.json
    late = {it["name"]: it["message"] for it in checks if it["code"] == "CHECK_TIMEOUT"}
    assert set(late) >= {"model", "fallback", "telegram", "tools", "stuck", "accounts", "telemetry"}
    assert "mute" in late["tools"] and "child" in late["tools"] and "gone" not in late["tools"]
    assert {"SKILL_BROKEN", "NOT_RUNNING"} <= {it["code"] for it in checks}
    assert ended.status == 1 and "Traceback" not in ended.err and "planted" not in ended.out


def test_a_skill_that_hangs_as_it_loads_does_not_keep_the_command_from_ending(midwatch, project):
    project.skill("stuck", f"{SKILL_HEAD}{HANGS}\nexamine(None)")
    ended = midwatch("doctor", "--timeout", 1)
    project.release()
    assert ended.status == 1 and "CHECK_TIMEOUT" in ended.out


def test_a_database_that_hangs_hides_only_what_needs_it(midwatch, project, serve, silent):
    pytest.importorskip("psycopg")
    serve(then="ok")
    midwatch("doctor")  # which imports what the next needs
    project.configure(store={"url": f"postgresql://u@{silent}/db", "secret_key": "k" * 32})
    checks = {it["name"]: it for it in midwatch("doctor", "--timeout", 1.5, "--json").json}
    assert checks["store"]["code"] == "CHECK_TIMEOUT" and "jobs" in checks["store"]["message"]
    assert checks["config"]["status"] == "ok" and "model" in checks


async def test_what_is_switched_off_used_up_or_overdue_is_told(project):
    project.keep_memory_on_disk()
    project.skill("_draft", OPS)
    project.skill("spare", OPS)
    project.configure(skills={"disabled": ["spare"]}, limits={"day_usd": 1})
    dear = Completion((Text("ok"),), usage=Usage(1, cost=2))
    async with project.open(ScriptedModel(dear), clock=time.time) as agent:
        desk = agent.desk
        await agent.chat("hello")
        await desk.learning.kill(True, "ann")
        late = Schedule("nightly", "look", "UTC", desk.operator, OPERATOR, "0 3 * * *", next_at=time.time() - 600)
        await Schedules(desk.store).add(late)
        await desk.store.jobs.add(on("slack", DELIVER), "inc", 0)
        [job] = await desk.store.jobs.of_kind(on("slack", DELIVER))
        await desk.store.jobs.update(job, failures=3, error="Slack answered 503.")
        project.write(desk.config.memory_folder / "MEMORY.md", "word " * 8000)
    found = await findings(project)
    assert "ann has turned the kill switch on" in found["LEARNING_KILLED"]
    assert "Raise limits.day_usd" in found["DAY_SPEND_LIMIT"]
    assert "nightly" in found["SCHEDULE_OVERDUE"] and "Slack answered 503." in found["JOB_FAILING"]
    assert "only the passages that match" in found["memory"]
    left_out = [it.message async for it in examine(str(project.config), seconds=60) if it.code == "SKILL_LEFT_OUT"]
    assert len(left_out) == 2 and "spare" in left_out[0] and "_draft" in left_out[1]


@pytest.mark.parametrize(("days", "status"), [(-1, "problem"), (1, "warning"), (300, None)])
async def test_a_service_token_that_runs_out_is_told_beforehand(project, days, status):
    claims = urlsafe_b64encode(json.dumps({"exp": time.time() + days * 86_400}).encode()).decode().rstrip("=")
    project.configure(auth={"token": f"eyJhbGciOiJIUzI1NiJ9.{claims}.c2lnbmF0dXJl"})
    found = await findings(project)
    assert (found.get("AUTH_TOKEN_EXPIRING", "").partition(":")[0] or None) == status and claims not in str(found)


async def test_a_backend_a_receiver_or_an_embedding_model_that_is_not_there_is_told(project):
    url = f"http://127.0.0.1:{free_port()}"
    project.configure(
        auth={"mode": "per-user", "login": {"url": url}},
        telemetry={"enabled": True, "otlp": {"endpoint": url}},
        search={"semantic": True, "model": "./nothing"},
    )
    assert {"AUTH_UNAVAILABLE", "TELEMETRY_UNREACHABLE", "SEARCH_MODEL_MISSING"} <= set(await findings(project))


async def test_it_tells_whether_the_agent_runs_and_what_keeps_it_from_being_ready(project):
    async with Telegram() as driver:
        async with serving(project, driver, ScriptedModel(), ui={"port": free_port()}):

            async def running():
                return "server" in (found := await findings(project)) and found

            assert f"answers at {driver.host.url}" in (await until(running))["server"]
            channel = driver.host.stations["default"].receptions["telegram"].channel
            channel.trouble = Unavailable("TELEGRAM_CONFLICT", "Another program reads its messages.")
            assert "Another program" in (await findings(project))["TELEGRAM_CONFLICT"]
        assert "is not running" in (await findings(project))["NOT_RUNNING"]


async def test_a_check_that_raises_is_a_finding(project, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: 1 / 0)
    found = await findings(project)
    assert "ZeroDivisionError" in found["CHECK_FAILED"] and "skills" in found


async def test_a_skill_that_is_incomplete_or_elsewhere_is_told(project):
    project.write("skills/empty/notes.txt", "")
    project.write("mine/tools.py", OPS)
    project.configure(skills={"paths": ["skills", "skils", "mine"]})
    found = await findings(project)
    assert "no SKILL.md, prompt.md or tools.py" in found["SKILL_BROKEN"] and "skils" in found["SKILL_PATH_MISSING"]
    assert "Name the folder above it" in found["SKILL_LEFT_OUT"]


async def test_a_memory_folder_that_cannot_be_made_is_told(project):
    project.keep_memory_on_disk()
    project.write("file", "")
    project.configure(learning={"memory": {"filesystem": {"path": "file/memory"}}})
    assert "nothing can be remembered" in (await findings(project))["MEMORY_READ_ONLY"]
