"""`midwatch import`, on files in mithai 0.12's formats, with a stand-in `crontab`. The model is scripted."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from support.drivers import all_drivers, serving
from support.slack_api import CHANNEL

from midwatch import app
from midwatch.importer import import_project
from midwatch.testing import ScriptedModel

DRIVERS = all_drivers()
TS, STATE = "1760000000.000100", ".mithai/state"
CRONTAB = """#!/bin/sh
table="$HOME/table"
if [ "$1" = - ]; then cat > "$table.new"; exec mv "$table.new" "$table"; fi
[ -e "$table" ] && exec cat "$table"
echo "no crontab for you" >&2; exit 1
"""


@pytest.fixture(autouse=True)
def crontab(project, monkeypatch):
    program = project.write("../bin/crontab", CRONTAB)
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return program


def turn(question="is the db up?", answer="It is up.", minute=0, **more):
    at = f"2026-03-01T10:{minute:02}:00.123456+00:00"
    return {
        "timestamp": at,
        "user_id": "U1",
        "user_message": question,
        "tool_calls": [],
        "assistant_response": answer,
        **more,
    }


def session(project, key, *turns):
    whole = {"session_id": key, "platform": key.split(":")[0], "turns": turns or [turn()]}
    return project.write(f"{STATE}/sessions/{key}.json", json.dumps(whole, indent=2))


def schedule(label, cron="0 9 * * 1-5", channel="C0OPS"):
    file = Path.home() / f".mithai/schedules/{label}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"channel": channel, "text": "<@U0BOT> sum up\nthe day"}))
    with (Path.home() / "table").open("a") as table:
        print(f"{cron} bash -c 'curl -s -d @{file}' # mithai:{label}", file=table)
    return file


def files():
    """Of the project and the home folder."""
    found = (it for it in Path.home().parent.rglob("*") if it.is_file() and "__pycache__" not in it.parts)
    return {file: file.read_bytes() for file in found}


def audiences(midwatch, *options):
    return {each["id"]: each["audience"] for each in midwatch("logs", "list", "--json", *options).json}


async def run_import(project):
    return await import_project([await asyncio.to_thread(app.load_project, project.config)], dry_run=False)


def test_a_session_is_in_the_logs_with_its_calls_and_without_its_secrets(midwatch, project):
    project.write(".env", "DB_PASSWORD=hunter2-x81Kq\n")
    calls = [
        {
            "tool": "shell__run_command",
            "input": {"command": "env hunter2-x81Kq"},
            "approved": True,
            "result_summary": "A=hunter2-x81Kq",
        },
        {"tool": "ops__restart", "input": {}, "approved": False, "result_summary": "denied"},
        {"tool": "gone__tool", "input": {}, "error": "Unknown tool"},
    ]
    first = turn("try hunter2-x81Kq \ud83d\0", "Tried hunter2-x81Kq.", tool_calls=calls, images=[{"data": "AAAA"}])
    session(project, "cli:cli", first, turn("", "", 1))
    assert re.search(r"sessions +1 +2 turns", midwatch("import").out)
    shown = midwatch("logs", "show", "mithai:cli:cli").out
    assert "2026-03-01" in shown and "ok: A=[REDACTED]" in shown and "completed: Tried [REDACTED]." in shown
    assert sorted(each["status"] for each in midwatch("calls", "list", "--json").json) == ["denied", "failed", "ok"]
    found = midwatch("tools", "call", "sessions__search_sessions", '{"query": "tried"}', "--json").json["data"]
    assert found["results"][0]["session_id"] == "mithai:cli:cli"
    assert b"hunter2" not in project.stored()
    assert midwatch("recover", "--json").json == [] and midwatch("approvals", "list", "--json").json == []


def test_each_session_gets_the_audience_that_could_read_it(midwatch, project):
    project.configure(adapter={"slack": {"allowed_channels": ["C0OPS", "C0HR"]}})
    project.write("memory/channel_context/C0HR.md", f"{TS} | U1 | hi\nsecond line\n")
    for key in (f"slack:{TS}", "slack:1760000009.000100", "slack:onboard:C0OPS", "telegram:-5", "trigger:C0OPS"):
        session(project, key)
    assert "channel of 1 of the Slack sessions" in midwatch("import").out
    assert audiences(midwatch) == {
        f"slack:C0HR:{TS}": "slack:C0HR",
        "mithai:slack:1760000009.000100": "terminal",
        "mithai:slack:onboard:C0OPS": "slack:C0OPS",
        "telegram:-5": "telegram:-5",
        "mithai:trigger:C0OPS": "terminal",
    }


@pytest.mark.parametrize(("earlier", "audience"), [("C0OPS", "slack:C0OPS"), ("C0HR", "terminal")])
def test_the_one_allowed_channel_is_assumed_unless_there_was_another(midwatch, project, earlier, audience):
    project.configure(adapter={"slack": {"allowed_channels": "C0OPS"}})
    project.write(f"{STATE}/onboarding/done:{earlier}.json", "true")
    session(project, f"slack:{TS}")
    midwatch("import")
    assert list(audiences(midwatch).values()) == [audience]


@pytest.mark.parametrize("kind", ["slack", "telegram"])
async def test_a_chat_goes_on_with_its_history_and_no_old_answer_is_posted(project, kind):
    async with DRIVERS[kind]() as chat:
        if kind == "slack":
            chat.slack.posts[CHANNEL].append({"ts": TS, "user": "U0BOB", "text": "hi"})
            project.write(f"memory/channel_context/{CHANNEL}.md", f"{TS} | U0BOB | hi\n")
        key, thread = (f"slack:{TS}", f"slack:{CHANNEL}:{TS}") if kind == "slack" else (chat.chat, chat.chat)
        calls = [{"tool": "gone__status", "input": {}, "approved": True, "result_summary": "3 replicas"}]
        session(project, key, turn(tool_calls=calls))
        await run_import(project)
        model = ScriptedModel("Since noon.", "Yes.")
        async with serving(project, chat, model) as agent:
            await chat.shown(await chat.say("since when?", thread=thread), "Since noon.")

            # mithai has gone on too, and what it said since must not land in the middle of this.
            session(project, key, turn(tool_calls=calls), turn("and redis?", "Redis is slow.", 1))
            assert (await run_import(project)).turns == 1
            await chat.shown(await chat.say("sure?", thread=thread), "Yes.")
            audience = (await agent.desk.conversation(thread)).audience
            [late] = await agent.desk.store.history.search("redis", 5, audience)
        assert [message.text for message in await chat.messages(thread)] == ["Since noon.", "Yes."]
    question, answer, _ = model.requests[0].messages
    assert "is the db up?" in question.text and "3 replicas" in question.text and answer.text == "It is up."
    assert late.conversation == f"mithai:{thread}" and "Redis" not in str(model.requests)


def test_sessions_and_state_go_to_their_agents(midwatch, project):
    project.configure(agents={"web": {"skills": {"allowed": ["ops"]}}, "data": {"skills": {"allowed": []}}})
    project.configure(default_agent="web")
    for key in ("telegram:1:web", "telegram:2:data", "telegram:3:gone", "telegram:4"):
        session(project, key)
    project.write(f"{STATE}/ops/a.json", "1")
    project.write(f"{STATE}/onboarding/done:C1.json", "true")
    ended = midwatch("import")
    assert ended.status == 1 and "telegram:3:gone.json: It is a session of the agent gone" in ended.err
    assert sorted(audiences(midwatch, "--agent", "web")) == ["telegram:1", "telegram:4"]
    assert sorted(audiences(midwatch, "--agent", "data")) == ["telegram:2"]

    async def state(name):
        async with project.open(agent=name) as agent:
            kept = agent.desk.store.skill_state("ops")
            return kept.get("a"), kept.get("onboarding", "done:C1")

    assert [asyncio.run(state(name)) for name in ("web", "data")] == [(1, True), (None, True)]


async def test_state_keeps_a_newer_value_and_what_was_deleted_stays_deleted(project):
    for key, value in (("old", {"n": [1, "é"]}), ("newer", 1), ("a/b.c", 2)):
        project.write(f"{STATE}/ops/{key}.json", json.dumps(value))
    async with project.open() as agent:
        state = agent.desk.store.skill_state("ops")
        state.set("newer", 2)
        await run_import(project)
        assert [state.get(key) for key in ("old", "newer", "a/b.c")] == [{"n": [1, "é"]}, 2, 2]
        state.delete("old")
        await run_import(project)
        assert state.list_keys() == ["a/b.c", "newer"]


def test_approval_counts_stay_behind_wherever_they_lie(midwatch, project):
    project.keep_memory_on_disk()
    project.configure(
        state={"filesystem": {"path": "data"}}, learning={"memory_dir": "data/memory", "approval_auto_promote": 1}
    )
    project.write("data/memory/approvals.json", '{"ops__restart": {"{\\"service\\":\\"db\\"}": {"approved": 9}}}')
    report = midwatch("import", "--json").json
    assert report["state"]["new"] == 0 and "grant nothing" in str(report["changes"])
    assert midwatch("rules", "check", "ops__restart", '{"service": "db"}', "--json").json["level"] == "approve"


def test_schedules_come_paused_and_the_printed_command_removes_just_their_lines(midwatch, project):
    table = Path.home() / "table"
    table.write_text("CRON_TZ=Asia/Tokyo\n0 3 * * * backup\n# 0 1 * * * off # mithai:off\n")
    schedule("eod")
    schedule("eod-bad", cron="99 x y z w")
    schedule("lost").unlink()
    before, ended = table.read_text(), midwatch("import")
    assert ended.status == 1 and "mithai:eod-bad: " in ended.err and "lost.json cannot be read" in ended.err
    [found] = midwatch("schedule", "list", "--json").json
    assert all(
        word in str(found) for word in ("'eod'", "0 9 * * 1-5", "Asia/Tokyo", "slack:C0OPS", "'sum up\\nthe day'")
    )
    assert found["paused"] and table.read_text() == before and "midwatch schedule resume eod\n" in ended.out
    subprocess.run(re.search(r"crontab -l \|.*", ended.out)[0], shell=True, check=True)
    assert table.read_text().splitlines() == [it for it in before.splitlines() if not it.endswith(":eod")]


def test_a_crontab_that_cannot_be_read_is_named(midwatch, project, crontab):
    crontab.write_text("#!/bin/sh\necho 'You are not allowed to use this program' >&2; exit 1\n")
    session(project, "cli:cli")
    ended = midwatch("import", "--json")
    assert (ended.status, ended.json["sessions"]["new"]) == (1, 1) and "not allowed" in ended.err


@pytest.mark.parametrize("shared_folder", [False, True])
def test_a_dry_run_writes_nothing_and_a_second_run_imports_nothing(midwatch, project, shared_folder):
    project.configure(state={"filesystem": {"path": STATE if shared_folder else None}})
    session(project, "telegram:1")
    project.write(f"{STATE}/ops/a.json", "1")
    schedule("eod")
    before = files()

    def counts(*options):
        report = midwatch("import", "--json", *options).json
        return [(report[kind]["new"], report[kind]["before"]) for kind in ("sessions", "state", "schedules")]

    assert counts("--dry-run") == [(1, 0)] * 3 and files() == before
    assert counts() == [(1, 0)] * 3
    assert counts() == counts("--dry-run") == [(0, 1)] * 3 and before.items() <= files().items()
    session(project, "telegram:1", turn(minute=1))  # mithai has dropped the older turn
    assert counts("--dry-run")[0] == counts()[0] == (1, 0)
    assert [each["turns"] for each in midwatch("logs", "list", "--json").json] == [2]
    assert midwatch("logs", "show", "telegram:1").out.count("asked") == 2


async def test_two_imports_at_once_import_once(project):
    for number in range(20):
        session(project, f"telegram:{number}")
    async with project.open():
        reports = await asyncio.gather(run_import(project), run_import(project))
    assert sorted(report.turns for report in reports) == [0, 20]


async def test_an_import_into_postgresql(project, postgres_url):
    project.configure(store={"url": postgres_url})
    project.write(f"{STATE}/ops/a.json", "1")
    for turns in ([turn()], [turn(), turn(minute=1)]):
        session(project, "telegram:1", *turns)
        assert (await run_import(project)).turns == 1
    model = ScriptedModel("ok")
    async with project.open(model) as agent:
        await agent.chat("and now?", "telegram:1")
        assert agent.desk.store.skill_state("ops").get("a") == 1
    assert len(model.requests[0].messages) == 5


@pytest.mark.parametrize(
    "text",
    ["", '{"turns": [{"timest', "[]", '{"turns": [{"timestamp": "noon"}]}', "[" * 100_000, "\udcff"],
    ids=range(6),
)
def test_a_damaged_file_is_named_and_the_rest_goes_on(midwatch, project, text):
    session(project, "telegram:1").write_text(text, errors="surrogateescape")
    session(project, "telegram:2")
    project.write(f"{STATE}/ops/a.json", "{")
    project.write(f"{STATE}/ops/b.json", "2")
    ended = midwatch("import", "--json")
    assert "telegram:1.json: It is damaged" in ended.err and "ops/a.json: It is damaged" in ended.err
    assert (ended.status, list(audiences(midwatch)), ended.json["state"]["new"]) == (1, ["telegram:2"], 1)
    session(project, "telegram:1")
    assert midwatch("import", "--json").json["sessions"] == {"new": 1, "before": 1}


def test_every_change_is_settled_by_the_line_that_it_names(midwatch, project):
    project.configure(
        heartbeat={"enabled": True},
        agents={"web": {"skills": {"allowed": []}, "adapter": {"slack": {}, "telegram": {}, "api": {}}}},
    )
    project.write(".env", "MIDWATCH_TOKEN=a-long-enough-token\n")
    named = set()
    for _ in range(2):  # with skills come their changes
        for change in midwatch("import", "--dry-run", "--json").json["changes"]:
            if line := re.search(r"`([\w.]+): (.*?)`", change["fix"]):
                *blocks, option = line[1].split(".")
                block = project.settings
                for name in blocks:
                    block = block.setdefault(name, {})
                block[option] = yaml.safe_load(line[2])
                named.add(option)
        project.configure()
    assert named >= {"approvers", "respond", "allow_guests", "auth_token", "allowed_chat_ids", "path", "channel"}
    left = midwatch("import", "--dry-run", "--json").json["changes"]
    [outside_the_config] = [change for change in left if not change["fix"].startswith("Keep it")]
    assert "midwatch slack manifest" in outside_the_config["fix"]
    assert app.load_project(project.config).warnings == ()


def test_a_skill_that_imports_mithai_inside_a_function_is_named(midwatch, project):
    project.skill("watch", "TOOLS = []\ndef alert():\n    from mithai.adapters.base import OutgoingMessage\n")
    assert "watch/tools.py:3 imports mithai" in midwatch("import", "--dry-run").out
