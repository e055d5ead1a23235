"""The manual's code, and its files that are no whole config. The model is scripted."""

import ast
import re
import shutil
import subprocess
from pathlib import Path

import yaml
from support.manual import ROOT, execute, load, quoted
from support.servers import missing

from midwatch.testing import ScriptedModel, call

RESTART = call("ops__restart", service="checkout")


def test_an_override(project):
    project.skill("services", (project.folder / "skills/ops/tools.py").read_text())
    assert load(project, quoted("approvals.md", "overrides")).settings.human.overrides


async def test_a_token_from_a_program(project):
    project.configure(auth={"mode": "per-user"})
    async with project.open(ScriptedModel("None.")) as agent:
        names = {"agent": agent, "token": "t0ken-of-sam-0123456789"}
        code = quoted("identity.md", "supply_token")
        await eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert names["reply"].text == "None."


def test_skills_and_the_test_of_one(reader, project):
    project.skill("services", quoted("skills.md", "async def scale"))
    project.skill("listed", quoted("skills.md", "def resolve_human"))
    execute(quoted("library.md", "test_scaling_asks_first"))
    assert reader.midwatch("tools", "call", "services__status", '{"service": "web"}', "--json").json["data"] == {
        "service": "web",
        "replicas": 3,
    }
    assert "confirm" in reader.midwatch("rules", "check", "listed__restart", '{"service": "payments"}').out


def test_the_folder_of_a_skill(midwatch):
    midwatch("skill", "create", "services")
    folder, *files = (line.split()[0] for line in quoted("skills.md", "SKILL.md").splitlines())
    assert sorted(it.name for it in Path(folder).iterdir()) == files


def test_the_library(reader, project, capfd):
    reader.model.lines += [RESTART, "Restarted."]
    execute(quoted("library.md", "asyncio.run"))
    assert (capfd.readouterr().out, project.ran) == ("Restarted.\n", ["restart checkout"])


def test_a_tool_file_its_command_and_its_test(reader, project, monitoring):
    project.write("status.yaml", quoted("http-tools.md", "# status.yaml") + "defaults: {allow_insecure_http: true}")
    project.configure(http_tools=["status.yaml"])
    api = monitoring.endpoint('[{"id": 7}]')
    project.write(".env", f"STATUS_URL={api.url}\nSTATUS_TOKEN=a-token-1234")
    execute(quoted("http-tools.md", "MockApi"))
    assert '"id"' in reader.follow(quoted("http-tools.md", "tools call"))[0].out


def test_a_dependency_fits_the_booking_example(project):
    tools = yaml.safe_load((ROOT / "examples/booking/rooms.yaml").read_text())
    [book] = (it for it in tools["tools"] if it["id"] == "book")
    book |= yaml.safe_load(quoted("http-tools.md", "depends_on:"))
    project.write("rooms.yaml", yaml.safe_dump(tools))
    load(project, "http_tools: [rooms.yaml]")


def test_the_configs_of_alertmanager_and_prometheus(project):
    key = project.write("midwatch.key", "a-key")
    receivers = quoted("alerts.md", "receivers:")
    scraping = quoted("telemetry.md", "scrape_configs:")
    for text, name, *words in [(receivers, "amtool", "check-config"), (scraping, "promtool", "check", "config")]:
        file = project.write("theirs.yml", re.sub(r"/etc/\w+/midwatch.key", str(key), text))
        subprocess.run([shutil.which(name) or missing(name, "install Prometheus"), *words, file], check=True)
