"""`midwatch service`, with stand-ins for systemctl and launchctl. The unit's own command is run for real."""

import plistlib
import re
import shlex
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from support.manual import quoted
from support.project import Project

from midwatch.agent import DRAIN_SECONDS

ANALYZE = shutil.which("systemd-analyze")
ODD = """on call's "100%" $HOME ${USER} %h \\ & <é> """
KEY = "sk-ant-api03-planted-0123456789abcdef"
STAND_IN = """#!{python}
import pathlib, sys
here, words = pathlib.Path(__file__).parent, [word for word in sys.argv[1:] if word != "--user"]
with (here / "told").open("a") as told:
    print(*sys.argv[1:], file=told)
up, dead = here / "up", (here / "crashes").exists()
if (here / "no-bus").exists():
    sys.exit("Failed to connect to bus: No medium found")
if words[0] == "bootstrap" and up.exists():
    sys.exit("Bootstrap failed: 5: Input/output error")
if words[0] in ("print", "bootout", "kickstart") and not up.exists():
    print("Could not find service", file=sys.stderr)
    sys.exit(113)
if words[0] in ("start", "bootstrap"):
    up.touch()
if words[0] in ("stop", "bootout") or "--now" in words:
    up.unlink(missing_ok=True)
if words[0] == "show":
    state = ("inactive", "dead", 0) if not up.exists() else ("activating", "auto-restart", 0) if dead else None
    print("MainPID={{2}}\\nActiveState={{0}}\\nSubState={{1}}".format(*state or ("active", "running", 42)))
if words[0] == "print":
    state = "\\tstate = spawn scheduled" if dead else "\\tstate = running\\n\\tpid = 42"
    print(words[1], "= {{", state, "\\tcoalition = {{", "\\t\\tstate = active", "\\t}}", "}}", sep="\\n")
"""


@pytest.fixture
def project(tmp_path, clock):
    project = Project(tmp_path / ODD, clock)
    project.configure(ui={"port": 0})
    project.write(".env", f"ANTHROPIC_API_KEY={KEY}\n")
    return project


@pytest.fixture(params=["systemctl", "launchctl"])
def program(request, tmp_path, monkeypatch):
    """The only program on PATH, so that the machine's own cannot be reached."""
    file = tmp_path / "b in%" / request.param
    file.parent.mkdir()
    file.write_text(STAND_IN.format(python=sys.executable))
    file.chmod(0o755)
    monkeypatch.setenv("PATH", str(file.parent))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr("midwatch.cli.service.WATCH_SECONDS", 0)
    return file


def installed():
    return [*Path.home().glob(".config/systemd/user/*"), *Path.home().glob("Library/LaunchAgents/*")]


def read_job(file):
    """The command, folder and environment, and the seconds that a stop may take."""
    if file.suffix == ".plist":
        job = plistlib.loads(file.read_bytes())
        assert job["KeepAlive"] == {"SuccessfulExit": False} and job["Label"] == file.stem
        return job["ProgramArguments"], job["WorkingDirectory"], job["EnvironmentVariables"], job["ExitTimeOut"]
    lines = re.findall(r"^(\w+)=(.*)", file.read_text().replace("%%", "%"), re.MULTILINE)
    job, env = dict(lines), dict(shlex.split(it)[0].split("=", 1) for key, it in lines if key == "Environment")
    assert (job["Restart"], job["KillMode"]) == ("on-failure", "mixed")
    python, *arguments = shlex.split(job["ExecStart"])
    return [python.removeprefix(":"), *arguments], job["WorkingDirectory"], env, int(job["TimeoutStopSec"])


def test_it_is_installed_started_stopped_and_removed(midwatch, program):
    assert "SERVICE_NOT_INSTALLED" in midwatch("service", "start").err
    ended = midwatch("service", "install")
    assert (ended.status, ended.err, midwatch("service", "status").status) == (0, "", 1)
    assert "Started, as process 42" in midwatch("service", "start").out
    assert "running already" in midwatch("service", "start").out
    status = midwatch("service", "status", "--json")
    assert (status.status, status.json["pid"]) == (0, 42) and "running" in status.json["state"]
    assert [midwatch("service", "stop").status for _ in range(2)] == [0, 0]
    assert midwatch("service", "status", "--json").json["running"] is False
    midwatch("service", "start")
    assert midwatch("service", "uninstall").status == 0
    assert installed() == [] and not program.with_name("up").exists()
    if program.name == "systemctl":
        assert "--user daemon-reload\n--user enable midwatch.service\n" in program.with_name("told").read_text()


def test_its_command_serves_and_stops_cleanly_and_its_file_holds_no_secret(midwatch, project, program, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-1-planted-in-the-shell")
    project.write("midwatch.py", "raise SystemExit('a file of the project was imported')")
    midwatch("service", "install")
    [file] = installed()
    command, folder, env, seconds = read_job(file)
    assert "planted" not in file.read_text() and seconds > DRAIN_SECONDS and env["PATH"] == str(program.parent)
    env["HOME"] = str(Path.home())
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Listening on")).split()[-1]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/ready") as answer:
                assert answer.status == 200
        finally:
            process.send_signal(signal.SIGTERM)
        process.communicate()
    assert process.returncode == 0


@pytest.mark.skipif(not ANALYZE, reason="systemd-analyze is not installed")
@pytest.mark.parametrize("program", ["systemctl"], indirect=True)
def test_systemd_reads_the_unit_as_it_was_meant(midwatch, project, program):
    midwatch("service", "install")
    command = [ANALYZE, "verify", *installed()]
    quiet = subprocess.run(command, capture_output=True, text=True)
    assert quiet.returncode == 0 and "midwatch" not in quiet.stderr
    dump = subprocess.run(command, capture_output=True, text=True, env={"SYSTEMD_LOG_LEVEL": "debug"}).stdout
    facts = dict(re.findall(r"^\s*(Command Line|WorkingDirectory): (.*)", dump, re.MULTILINE))
    assert shlex.split(facts["Command Line"].replace("\\$", "$"))[-1] == str(project.config)
    assert Path(facts["WorkingDirectory"]) == project.folder and f"Environment: PATH={program.parent}\n" in dump


def test_a_secret_that_only_the_shell_has_is_pointed_out(midwatch, project, program, monkeypatch):
    project.configure(llm={"provider": "anthropic", "api_key": "${MY_KEY}"})
    monkeypatch.setenv("MY_KEY", KEY)
    ended = midwatch("service", "install")
    assert ended.status == 0 and "needs ${MY_KEY}" in ended.err and KEY not in ended.err


def test_a_start_that_does_not_last_is_a_failure(midwatch, program):
    midwatch("service", "install")
    program.with_name("crashes").touch()
    ended = midwatch("service", "start")
    assert ended.status == 1 and "says why" in ended.err


def test_another_projects_service_is_not_replaced(midwatch, project, program):
    assert [midwatch("service", "install").status for _ in range(2)] == [0, 0]
    before = installed()[0].read_bytes()
    ended = midwatch("service", "install", "--config", project.write("other/config.yaml", ""))
    assert "SERVICE_EXISTS" in ended.err and installed()[0].read_bytes() == before


@pytest.mark.parametrize("program", ["systemctl"], indirect=True)
def test_a_refused_install_leaves_nothing(midwatch, project, program):
    assert "ln -s" in midwatch("service", "install", "--env", "/etc/other.env").err
    broken_line = project.write("a\nExecStartPre=false/config.yaml", "")
    assert "SERVICE_BAD_PATH" in midwatch("service", "install", "--config", broken_line).err
    program.with_name("no-bus").touch()
    assert "Failed to connect to bus" in midwatch("service", "install", "--env", ".env").err
    program.unlink()
    assert "SERVICE_UNSUPPORTED" in midwatch("service", "install").err and installed() == []


def test_the_manuals_commands(reader, program):
    assert "Started" in reader.follow(quoted("service.md", "service install"))[-1].out
