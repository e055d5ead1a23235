"""`doctor`. Every model is scripted, and served on loopback."""

import asyncio
import sys
import time
from types import SimpleNamespace

import pytest

from midwatch.app import open_desk
from midwatch.doctor import Check, rounds, work
from midwatch.store.jobs import ADVANCE
from midwatch.testing.server import HttpError


def found(midwatch, status):
    result = midwatch("doctor", "--json")
    assert result.status == any(check["status"] == "problem" for check in result.json)
    assert all(check["fix"] for check in result.json if check["status"] == "problem")
    return [check for check in result.json if check["status"] == status]


def test_a_sound_project_passes_after_one_tiny_request(midwatch, serve):
    server = serve("ok")
    result = midwatch("doctor")
    assert result.status == 0 and "answers" in result.out and "mithai" not in result.out
    assert len(server.requests) == 1 and len(str(server.requests[0])) < 500


def test_all_config_errors_are_listed_with_their_lines(midwatch, project):
    project.write("config.yaml", "limits:\n  steps: many\nhuman:\n  overides: {}\n")
    assert sorted(check["message"].split(": ")[0] for check in found(midwatch, "problem")) == [
        "config.yaml:2",
        "config.yaml:4",
    ]


def test_one_problem_does_not_hide_the_others(midwatch, project):
    project.skill("bad", "raise RuntimeError('no')")
    project.write(".env", "A=1").chmod(0o644)
    assert [check["code"] for check in found(midwatch, "warning")] == ["FILE_NOT_PRIVATE"]
    (project.folder / ".midwatch").chmod(0o755)
    assert {check["code"] for check in found(midwatch, "problem")} == {
        "SKILL_BROKEN",
        "FILE_NOT_PRIVATE",
        "NO_MODEL",
    }


@pytest.mark.parametrize("status", [401, 529])
def test_a_model_that_refuses_is_a_problem_at_once(midwatch, serve, status):
    server = serve(then=HttpError(status))
    assert [check["name"] for check in found(midwatch, "problem")] == ["model"] and len(server.requests) == 1


@pytest.mark.parametrize(
    ("first", "second", "verdicts"),
    [
        ("ok", HttpError(401), ["ok", "problem"]),
        (HttpError(529), "ok", ["warning", "ok"]),
        (HttpError(401), "ok", ["problem", "ok"]),
        (HttpError(529), HttpError(529), ["warning", "problem"]),
    ],
)
def test_the_model_and_its_fallback_are_each_asked_once(midwatch, project, serve, first, second, verdicts):
    server = serve(then=lambda request: second if "haiku" in request["model"] else first)
    anthropic = {**project.settings["llm"]["anthropic"], "retries": 3}
    project.configure(llm={"anthropic": anthropic, "fallback": {"model": "claude-haiku-4-5", "retries": 3}})
    checks = {check["name"]: check for check in midwatch("doctor", "--json").json}
    assert [checks[name]["status"] for name in ("model", "fallback")] == verdicts
    assert sorted(request["model"] for request in server.requests) == ["claude-haiku-4-5", "claude-sonnet-4-6"]
    assert "set llm.fallback" not in str(checks)


def test_a_model_that_ollama_lacks_gets_the_command_that_fetches_it(midwatch, project, serve):
    project.configure(
        llm={"provider": "ollama", "model": "llama3.1", "base_url": serve().url}
    )  # which has no such path
    assert "`ollama pull llama3.1`" in found(midwatch, "problem")[0]["fix"]


def test_warnings_do_not_fail_it(midwatch, project, serve):
    serve(then="ok")
    project.configure(llm={**project.settings["llm"], "model": "home-made"}, limts={})
    assert {check["code"] for check in found(midwatch, "warning")} == {"CONFIG_UNKNOWN_KEY", "MODEL_UNPRICED"}
    assert found(midwatch, "problem") == []


def test_a_job_that_was_set_aside_is_a_problem(midwatch, project, serve):
    async def set_aside():
        async with project.open() as agent:
            store = agent.desk.store
            await store.database.write(lambda connection: store.jobs.enqueue(connection, ADVANCE, "inc-1", 0))
            (job,) = await store.jobs.of_kind(ADVANCE)
            await store.jobs.update(job, set_aside=True, error="It crashed.")

    serve("ok")
    asyncio.run(set_aside())
    assert [check["code"] for check in found(midwatch, "problem")] == ["JOB_SET_ASIDE"]


def test_a_mithai_project_is_told_each_difference_until_its_config_settles_it(midwatch, project, serve):
    serve(then="ok")
    project.configure(adapter={"type": "cli"}, sessions={"max_stored": 5})
    project.write("memory/approvals.json", "{}")
    project.write("memory/daily/2026-01-01.md", "")
    notes = str(found(midwatch, "note"))
    for word in (
        "timeout_seconds",
        "auto_promote",
        "approvals.json",
        "allowed_hosts",
        "shell.env",
        "daily log",
        "has no effect",
    ):
        assert word in notes
    project.configure(
        skills={"config": {"shell": {"env": ["SSH_AUTH_SOCK"]}, "http_checker": {"allowed_hosts": []}}}
    )
    notes = str(found(midwatch, "note"))
    assert "shell.env" not in notes and "allowed_hosts" not in notes and found(midwatch, "problem") == []


def test_a_mithai_project_that_promotes_shell_commands_is_not_told_that_it_does_not(midwatch, project):
    project.configure(adapter={"type": "cli"}, skills={"config": {"shell": {"approval_auto_promote": 3}}})
    assert "offers to stop asking" not in str(found(midwatch, "note"))


def loading(monkeypatch, looks):
    """A part that imports for so many looks, and then asks a server that never answers."""
    monkeypatch.setattr(rounds, "LOOK_SECONDS", 0.05)

    async def work(part):
        yield Check("config", "ok", "It loads.")
        for number in range(looks):
            monkeypatch.setitem(sys.modules, f"large_library_{number}", sys)
            time.sleep(0.06)
            await asyncio.sleep(0.001)
        part.start("mute", "a server", lambda _: asyncio.Event().wait())

    return work


async def test_the_deadline_holds_on_a_slow_machine_and_nothing_is_called_broken(monkeypatch):
    found = await rounds.within(rounds.Limit(time.monotonic() + 0.2), "model", "it", loading(monkeypatch, 1000))
    assert [(it.status, it.code) for it in found] == [("ok", None), ("warning", "CHECK_NO_TIME")]


async def test_a_time_that_the_user_gives_does_not_go_to_loading(monkeypatch):
    found = await rounds.within(rounds.Limit(time.monotonic() + 60, 0.2), "model", "it", loading(monkeypatch, 6))
    assert [(it.name, it.code) for it in found] == [("config", None), ("mute", "CHECK_TIMEOUT")]


async def test_a_skill_that_spins_does_not_excuse_what_hangs(monkeypatch):
    monkeypatch.setattr(rounds, "SETTING_UP_SECONDS", 0)
    monkeypatch.setattr(rounds, "BUSY", 0)
    found = await rounds.within(rounds.Limit(time.monotonic() + 60, 0.2), "model", "it", loading(monkeypatch, 0))
    assert [it.code for it in found] == [None, "CHECK_TIMEOUT"]


def test_the_time_counts_from_the_start_of_the_command(midwatch, monkeypatch):
    monkeypatch.setattr("midwatch.cli.time", SimpleNamespace(monotonic=lambda: time.monotonic() - 1000))
    result = midwatch("doctor")
    assert result.status == 0 and result.out.endswith("No problems. 1 check had no time.\n")


async def test_a_turn_that_has_just_ended_or_waits_to_be_tried_again_is_not_unfinished(project, monkeypatch):
    async with open_desk(project.config, clock=project.clock) as desk:
        jobs = desk.store.jobs
        for key in ("ends", "left", "retried"):
            await jobs.add(ADVANCE, key, desk.clock() - 5)
        found = {job.key: job for job in await jobs.of_kind(ADVANCE)}
        await jobs.update(found["retried"], failures=1, due_at=desk.clock() + 1)
        monkeypatch.setattr(work, "asyncio", SimpleNamespace(sleep=lambda _: jobs.finish(found["ends"])))
        assert [it.message.split()[1] async for it in work.unfinished(desk)] == ["left"]
