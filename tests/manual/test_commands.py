"""The manual's commands that need a project with something in it. The model is scripted."""

import json
import re
import shutil
from pathlib import Path

import yaml
from support.learning import drawn
from support.manual import ROOT, load, quoted, shows

from midwatch.testing import call

RESTART = call("ops__restart", service="checkout")


def incident(reader):
    """The conversation inc-42, in which checkout was looked at and restarted."""
    reader.model.lines += [call("ops__status", service="checkout"), RESTART, "It is back."]
    reader.follow('midwatch ask "checkout is slow, fix it" --conversation inc-42', {"ask": 3})
    reader.follow(f"midwatch approvals approve {reader.first('approvals', 'list')()}")


def test_the_readme(reader, project):
    project.config.unlink()
    reader.follow("unset ANTHROPIC_API_KEY")
    [demo] = reader.follow(quoted("README.md", "scripts/run demo"))
    assert "approv" in demo.out + demo.err and reader.model.requests == []
    assert reader.follow(quoted("README.md", "scripts/run ask"))[1].out == "Done.\n"


def test_getting_started(reader, project):
    project.config.unlink()
    reader.follow(quoted("getting-started.md", "midwatch init"))
    reader.follow("journalctl() { echo 'web: out of memory'; }")
    reader.follow(quoted("getting-started.md", "journalctl"))
    assert "out of memory" in str(reader.model.requests[-1])

    config = Path("config.yaml")
    config.write_text(re.sub(r".*read_paths:.*\n", quoted("getting-started.md", "read_paths"), config.read_text()))
    tail = json.dumps({"command": "tail /var/log/app.log /proc/loadavg"})
    assert reader.midwatch("rules", "check", "shell__run_command", tail, "--json").json["level"] == "auto"

    reader.model.lines += [call("shell__run_command", command="touch restarted"), "It is back."]
    reader.fills["ID"] = reader.first("approvals", "list")
    reader.fills["CONVERSATION"] = reader.first("logs", "list")
    _, _, approved, shown = reader.follow(quoted("getting-started.md", "approvals list"), {"restart web": 3})
    assert approved.out == "It is back.\n" and Path("restarted").exists() and "touch restarted" in shown.out
    assert "services__" in reader.follow(quoted("getting-started.md", "skill create"))[-1].out


def test_asking(reader, project):
    (project.folder / "latency.png").write_bytes((ROOT / "docs/console.png").read_bytes())
    reader.follow("kubectl() { echo 'checkout: connection refused'; }")
    reader.follow(quoted("cli.md", "--image"))
    _, piped, pictured = map(str, reader.model.requests)
    assert "connection refused" in piped and "image/png" in pictured


def test_deciding_resolving_and_revoking(reader, project):
    def asked(*arguments):
        reply = reader.midwatch("tools", "call", "ops__restart", json.dumps({"service": arguments[0]}), "--json")
        return reply.json["pending"][0]["id"]

    services = iter(["web", "db"])
    reader.fills["ID"] = lambda: asked(next(services))
    reader.follow(quoted("approvals.md", "approvals deny"), {"deny": 1})
    assert project.ran == ["restart web"]

    project.configure(tools={"config": {"ops__restart": {"timeout": 0.05}}})
    reader.midwatch("approvals", "approve", asked("slow"))
    project.release()
    reader.fills["ID"] = reader.first("calls", "list", "--uncertain")
    reader.follow(quoted("approvals.md", "calls resolve"))
    assert reader.midwatch("calls", "list", "--uncertain", "--json").json == []

    project.configure(tools={}, learning={"approval_auto_promote": 1})
    reader.midwatch("approvals", "approve", asked("cart"))
    reader.fills["ID"] = reader.first("grants", "list")
    assert "cart" in reader.follow(quoted("approvals.md", "grants revoke"))[0].out
    assert reader.midwatch("grants", "list", "--json").json == []


def test_evals(reader, project):
    incident(reader)
    reader.model.then = "I will not look."
    bundled, _, recorded = reader.follow(quoted("evals.md", "--bundled"), {"--bundled": 1, "eval record": 0, "": 1})
    assert "bad-deploy" in bundled.out and "ops__status" in recorded.out


def test_lessons(reader):
    reader.model.lines += [RESTART, "Left alone.", drawn("Never restart checkout during peak.")]
    reader.follow('midwatch ask "restart checkout" --conversation inc-42', {"ask": 3})
    reader.follow(f"midwatch approvals deny {reader.first('approvals', 'list')()} --reason 'not during peak'")
    command, _, shown = quoted("learning.md", "$ midwatch reflect").removeprefix("$ ").partition("\n")
    assert reader.follow(command)[0].out == shown
    reader.fills["ID"] = reader.first("lessons", "list")
    assert "during peak" in reader.follow(quoted("learning.md", "lessons show"))[1].out


def test_notes(reader):
    reader.follow("midwatch ask hello --conversation inc-42")
    assert "owned by payments" in reader.follow(quoted("memory.md", "memory remember"))[1].out


def test_moving_memory(reader, project):
    project.write("memory/MEMORY.md", "Checkout is ours.")
    project.configure(learning={"memory": {"backend": "database"}})
    reader.follow(quoted("memory.md", "memory move"))
    assert "Checkout is ours." in reader.midwatch("memory", "read", "MEMORY.md").out


def test_the_store(reader, project, postgres_url):
    reader.fills["postgresql://midwatch@db.internal/midwatch"] = f"'{postgres_url}'"
    project.configure(**yaml.safe_load(quoted("store.md", "retention:")))
    reader.follow("midwatch memory remember 'checkout is ours'")
    backup, *others = quoted("store.md", "store backup").splitlines()
    reader.follow(backup)
    shutil.rmtree(project.folder / ".midwatch")
    reader.follow("\n".join(others))
    assert "checkout is ours" in reader.midwatch("memory", "recall").out


def test_coming_from_mithai(reader, project):
    project.configure(state={"filesystem": {"path": "./.mithai/state"}}, human={"approvers": ["U0123ABCD"]})
    reader.follow(quoted("mithai.md", "midwatch import"))
    assert '"ok"' in reader.follow("curl localhost:8420/health")[0].out


def test_a_rule_for_the_shell(reader, project):
    project.write("shell-rules.yaml", quoted("shell.md", "kinds:"))
    load(project, quoted("shell.md", "rules: [shell-rules.yaml]"))
    assert "auto" in reader.midwatch("rules", "check", "shell__run_command", '{"command": "queuectl depth a"}').out
    assert "auto" in reader.follow(quoted("shell.md", "rules check"))[0].out


def test_explaining(reader, project):
    rule = {"name": "restarts need a yes", "tools": "ops__restart", "level": "approve"}
    project.configure(human={"rules": [rule]}, bot={"system_prompt": "Be brief. " * 500})
    incident(reader)
    ended = reader.follow(quoted("explain.md", "--turn 1"), {"C0123ABCD": 1})
    shows(quoted("explain.md", "turn 1 of 1").replace("sam", "…"), ended[1].out)
    assert all("NOTHING_TO_EXPLAIN" in it.err for it in ended[2:]), "no chat has been heard"
