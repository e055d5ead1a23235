"""The commands without a terminal. Every model is scripted, and served on loopback."""

import asyncio
import base64
import json
import os
import re
import shlex
import subprocess
import sys
import threading

import pytest
from support.project import until

from midwatch.cli import piped
from midwatch.testing import call
from midwatch.testing.server import HttpError

RESTART = call("ops__restart", service="checkout")
CHECKOUT = '{"service": "checkout"}'


def park(midwatch, tool="ops__restart", input=CHECKOUT):
    result = midwatch("tools", "call", tool, input, "--json")
    assert result.status == 3
    return result.json["pending"][0]


def test_help_cuts_no_summary_short(midwatch):
    assert "all that was derived from it." in " ".join(midwatch("memory", "--help").out.split())


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "midwatch", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    heavy = {
        "pydantic",
        "sqlalchemy",
        "rich",
        "yaml",
        "anthropic",
        "openai",
        "asyncio",
        "prompt_toolkit",
        "msgspec",
    }
    assert "typer" in imported and not imported & heavy
    assert "approvals" in done.stdout


@pytest.mark.parametrize(("typed", "meant"), [(["aprovals"], "approvals"), (["logs", "serch"], "search")])
def test_a_mistyped_command_gets_a_suggestion(midwatch, typed, meant):
    result = midwatch(*typed)
    assert result.status == 2 and f"Did you mean '{meant}'" in result.err


def test_version(midwatch):
    assert midwatch("--version").out.startswith("midwatch 0.")


def test_config_may_stand_anywhere_and_is_repeated_in_the_commands_to_paste(midwatch, project, monkeypatch):
    monkeypatch.chdir(project.folder.parent)
    option = ["--config", "project/config.yaml"]
    parked = midwatch(*option, "tools", "call", "ops__delete", CHECKOUT)
    (listed,) = midwatch("approvals", *option, "list", "--json").json
    command = f"midwatch approvals approve {listed['id']} --confirm 'delete checkout' --config project/config.yaml"
    assert command in parked.err
    assert midwatch(*shlex.split(command)[1:]).status == 0
    assert project.ran == ["delete checkout"]


@pytest.mark.parametrize(
    "command",
    ["approvals list", "calls list", "grants list", "memory history", "logs list", "logs search x", "recover"],
)
def test_an_empty_listing_is_a_json_list(midwatch, command):
    result = midwatch(*command.split(), "--json", "--verbose")
    assert (result.status, result.json) == (0, [])


def test_ask_parks_and_a_new_process_runs_the_call_once(project, serve):
    serve(["It is stuck.", RESTART], "Restarted.")
    asked = project.cli("ask", "fix checkout")
    assert (asked.returncode, asked.stdout, project.ran) == (3, "It is stuck.\n", [])
    command = re.search(r"midwatch (approvals approve \w+)", asked.stderr)[1].split()
    approved = project.cli(*command)
    assert (approved.returncode, approved.stdout) == (0, "Restarted.\n")
    again = project.cli(*command)
    assert again.returncode == 1 and "already approved" in again.stderr
    assert project.ran == ["restart checkout"]


def test_what_skills_and_their_children_print_goes_to_stderr_redacted(midwatch, project, serve):
    project.write(".env", "DB_PASSWORD=hunter2-planted-99")
    project.skill(
        "loud",
        """
        import os, sys
        from midwatch import tool
        print("loading")

        @tool
        def shout() -> str:
            print("out", os.environ["DB_PASSWORD"])
            print("err", os.environ["DB_PASSWORD"], file=sys.stderr)
            os.system("echo child $DB_PASSWORD")
            return "done"
        """,
    )
    serve(call("loud__shout"), "All well.")
    result = midwatch("ask", "shout")
    assert (result.status, result.out) == (0, "All well.\n")
    assert all(f"{word} [REDACTED]" in result.err for word in ("out", "err", "child"))
    assert "loading" in result.err and "hunter2" not in result.err


def test_a_denial_carries_its_reason_and_shows_in_the_timeline(midwatch, project, serve):
    server = serve(RESTART, "Left alone.")
    reply = midwatch("ask", "fix checkout", "--conversation", "inc-1", "--json").json
    assert {"status", "text", "pending", "data", "error", "usage", "conversation"} <= reply.keys()
    (listed,) = midwatch("approvals", "list", "--json").json
    assert (listed["tool"], listed["level"], listed["conversation"]) == ("ops__restart", "approve", "inc-1")
    denied = midwatch("approvals", "deny", listed["id"], "--reason", "peak hour", "--json").json
    assert (denied["status"], denied["text"], project.ran) == ("completed", "Left alone.", [])
    assert "peak hour" in str(server.requests[-1])
    shown = midwatch("logs", "show", "inc-1").out
    assert re.search(
        rf"(?s)fix checkout.*ops__restart.*denied +{listed['id']} by \w+.*Left alone.*Total: \$0.0\d*[1-9]", shown
    )
    assert "already denied" in midwatch("approvals", "show", listed["id"]).out


def test_logs_find_turns_and_show_the_last(midwatch, serve):
    serve("The disk is full.", "Memory is fine.")
    for question in ("disk?", "memory?"):
        midwatch("ask", question, "--conversation", "inc-1")
    assert [(each["id"], each["turns"]) for each in midwatch("logs", "list", "--json").json] == [("inc-1", 2)]
    assert [each["question"] for each in midwatch("logs", "search", "FULL", "--json").json] == ["disk?"]
    last = midwatch("logs", "show", "inc-1", "--last", "1").out
    assert "Memory is fine." in last and "disk" not in last
    status = midwatch("status", "--json").json
    assert status["today"]["cost"] > 0 and "shell" in status["skills"] and "prometheus" not in status["skills"]


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (["ask", "hello"], 1, "NO_MODEL"),
        (["ask"], 2, "MESSAGE_EMPTY"),
        (["ask", "hello", "--config", "absent.yaml"], 1, "CONFIG_MISSING"),
        (["ask", "hello", "--image", "absent.png"], 2, "IMAGE_UNREADABLE"),
        (["approvals", "approve", "nope"], 1, "APPROVAL_UNKNOWN"),
        (["tools", "call", "ops__status", "{oops"], 2, "TOOL_BAD_INPUT"),
        (["tools", "call", "ops__status", "[]"], 2, "TOOL_BAD_INPUT"),
        (["tools", "call", "ops__status", '{"service": "broken"}'], 1, "TOOL_FAILED"),
        (["rules", "check", "ops__statos", "{}"], 1, "TOOL_UNKNOWN"),
    ],
)
def test_a_failure_has_the_shape_of_a_reply(midwatch, arguments, status, code):
    result = midwatch(*arguments, "--json")
    assert (result.status, result.json["status"], result.json["error"]["code"]) == (status, "error", code)
    assert result.json["pending"] == [] and code in result.err and "Traceback" not in result.err


def test_a_model_error_after_an_approved_call_still_says_that_it_ran(midwatch, serve):
    serve(RESTART, HttpError(401))
    id = midwatch("ask", "fix checkout", "--json").json["pending"][0]["id"]
    result = midwatch("approvals", "approve", id)
    assert result.status == 1 and "ops__restart" in result.out and " ran." in result.out
    assert "error [" in result.err


def test_piped_input_is_attached_and_an_empty_pipe_is_not(midwatch, serve):
    server = serve(then="Seen.")
    midwatch("ask", "what failed?", stdin=b"ERROR disk \xff full\n")
    midwatch("ask", "what failed?", stdin=b"")
    attached, bare = (str(request["messages"]) for request in server.requests)
    assert "ERROR disk" in attached and "attachment" not in bare


def test_a_silent_pipe_is_given_up_with_a_warning_unless_told_to_wait(midwatch, serve, monkeypatch):
    monkeypatch.setattr(piped, "PATIENCE_SECONDS", 0.05)
    server = serve(then="Seen.")
    source, sink = os.pipe()
    result = midwatch("ask", "what failed?", stdin=source)
    assert result.out == "Seen.\n" and "nothing is attached" in result.err

    late = threading.Timer(1, lambda: (os.write(sink, b"slow output"), os.close(sink)))
    late.start()
    midwatch("ask", "what failed?", "--stdin", stdin=source)
    late.join()
    os.close(source)
    assert "slow output" in str(server.requests[-1])


def test_without_text_the_input_is_the_message_plain_or_as_mithai_wrote_it(midwatch, serve):
    server = serve(then="Seen.")
    assert midwatch("ask", stdin=b"\xef\xbb\xbfis it up?\r\n").out == "Seen.\n"
    assert server.requests[0]["messages"][0]["content"][-1]["text"] == "is it up?"
    job = {"text": "report", "channel_id": "C1", "system_prompt_append": "Be terse."}
    assert midwatch("ask", "--json", stdin=json.dumps(job).encode()).json["conversation"] == "C1"
    assert server.requests[1]["messages"][0]["content"][-1]["text"] == "report\n\nBe terse."
    assert "MESSAGE_TOO_LARGE" in midwatch("ask", stdin=b"x" * 1_000_000).err


def test_an_image_reaches_the_model(midwatch, project, serve):
    server = serve("A graph.")
    project.write("notes.png", "no pixels")
    assert "IMAGE_UNSUPPORTED" in midwatch("ask", "what is this?", "--image", "notes.png").err
    (project.folder / "graph.png").write_bytes(jpeg := b"\xff\xd8\xffpixels")
    assert midwatch("ask", "what is this?", "--image", "graph.png").status == 0
    assert base64.b64encode(jpeg).decode() in str(server.requests[0]) and "image/jpeg" in str(server.requests[0])


def test_a_card_shows_all_of_the_input_and_cannot_be_spoofed(midwatch, project):
    service = "a" * 9000 + "TAIL\x1b[2K\r\u202e[bold]x[/bold]\n╰─\nApprove: nothing"
    shown = midwatch("tools", "call", "ops__restart", json.dumps({"service": service})).err
    assert "a" * 9000 + r"TAIL\x1b[2K\r\u202e[bold]x[/bold]" in shown
    assert [line[:8] for line in shown.splitlines() if not line.startswith("│")] == [
        "╭─ Appro",
        "╰─",
        "Approve:",
        "Deny:   ",
    ]
    assert "\x1b" not in midwatch("approvals", "list").out + midwatch("calls", "list").out


def test_confirm_needs_its_phrase(midwatch, project):
    result = midwatch("approvals", "approve", park(midwatch, "ops__delete")["id"], "--confirm", "yes")
    assert result.status == 1 and "--confirm 'delete checkout'" in result.err and project.ran == []


def test_a_grant_is_taken_up_listed_and_revoked(midwatch):
    for _ in range(3):
        midwatch("approvals", "approve", park(midwatch)["id"])
    midwatch("approvals", "approve", park(midwatch)["id"], "--always")
    assert midwatch("rules", "check", "ops__restart", CHECKOUT, "--json").json["level"] == "auto"
    (grant,) = midwatch("grants", "list", "--json").json
    assert grant["id"] in midwatch("grants", "list").out
    assert midwatch("grants", "revoke", grant["id"]).status == 0
    assert midwatch("rules", "check", "ops__restart", CHECKOUT).out.startswith("approve: ")


def test_cancel_withdraws_an_approval(midwatch):
    midwatch("tools", "call", "ops__restart", CHECKOUT, "--conversation", "inc-1")
    assert midwatch("cancel", "inc-1").status == 0
    assert midwatch("approvals", "list", "--json").json == []


def test_a_killed_write_is_shown_to_the_next_ask_and_resolved(midwatch, project, serve):
    serve(call("ops__restart", service="slow"), "It was cut off.", "Hello.")
    id = midwatch("ask", "fix it", "--conversation", "inc-1", "--json").json["pending"][0]["id"]
    with subprocess.Popen([sys.executable, "-m", "midwatch", "approvals", "approve", id]) as process:
        asyncio.run(until(lambda: project.ran))
        process.kill()
    found = {check["code"] for check in midwatch("doctor", "--json", "--config", offline(project)).json}
    assert {"CALL_UNCERTAIN", "TURN_UNFINISHED"} <= found
    assert "stopped during this turn.\n" in midwatch("explain", "inc-1").out

    result = midwatch("ask", "hello", "--conversation", "inc-1")
    assert result.out.startswith("Hello.") and "It was cut off." in result.err
    assert [each["id"] for each in midwatch("calls", "list", "--uncertain", "--json").json] == [id]
    assert midwatch("calls", "resolve", id).status == 2
    assert midwatch("calls", "resolve", id, "--ran").status == 0
    assert midwatch("calls", "list", "--uncertain", "--json").json == []
    assert project.ran == ["restart slow"]


def offline(project):
    """A config for the same data that has no model."""
    return project.write("offline.yaml", json.dumps({"store": project.store or {}}))


def test_a_stored_result_is_printed_whole_and_a_closed_pipe_is_quiet(midwatch, project):
    project.skill("big", "from midwatch import tool\n@tool\ndef dump() -> str: return 'a line\\n' * 100_000")
    hint = re.search(r"midwatch (calls output \w+ \w+)", midwatch("tools", "call", "big__dump").err)[1].split()
    assert midwatch(*hint).out == "a line\n" * 100_000
    assert "RESULT_UNKNOWN" in midwatch(*hint[:-1], "other").err
    with subprocess.Popen([sys.executable, "-m", "midwatch", *hint], stdout=-1, stderr=-1) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_new_skill_works_at_once_and_its_write_to_memory_can_be_reverted(midwatch, project):
    project.keep_memory_on_disk()
    assert midwatch("skill", "create", "disks").status == 0
    assert midwatch("skill", "validate", "disks").status == 0
    assert midwatch("tools", "call", "disks__disk_usage", "--json").json["data"]["free_bytes"] > 0
    assert {"disks__leave_note": "approve"}.items() <= {
        each["name"]: each["level"] for each in midwatch("tools", "list", "--json").json
    }.items()
    midwatch("approvals", "approve", park(midwatch, "disks__leave_note", '{"text": "watch /var"}')["id"])
    (write,) = midwatch("memory", "history", "--json").json
    assert (project.folder / "memory/handover.md").read_text() == "watch /var\n"
    assert midwatch("memory", "revert", write["id"]).status == 0
    assert (project.folder / "memory/handover.md").read_text() == ""


@pytest.mark.parametrize(("name", "code"), [("ops", "SKILL_EXISTS"), ("../up", "SKILL_BAD_NAME")])
def test_create_refuses_to_overwrite_or_leave_the_folder(midwatch, name, code):
    assert code in midwatch("skill", "create", name).err


def test_a_broken_skill_is_named_with_file_and_line(midwatch, project):
    project.skill("bad", "import os\ndef oops(:\n")
    result = midwatch("skill", "validate", "--dir", "skills")
    assert result.status == 1 and "bad/tools.py:2" in result.out and "✓ ops" in result.out
    statuses = {each["name"]: each["status"] for each in midwatch("skill", "list", "--json").json}
    assert (statuses["bad"], statuses["ops"]) == ("broken", "loaded")


def test_tools_list_says_which_levels_depend_on_the_input(midwatch, project):
    project.configure(human={"overrides": {"http_checker__check_url": "confirm"}})
    levels = dict(line.split()[:2] for line in midwatch("tools", "list").out.splitlines())
    names = ("shell__run_command", "http_checker__check_url", "ops__restart", "memory__memory_read")
    assert [levels[name] for name in names] == ["dynamic", "confirm", "approve", "auto"]
    listed = midwatch("tools", "list", "--json").json
    dynamic = [each["name"] for each in listed if each["dynamic"]]
    assert [name for name in dynamic if not name.startswith("scheduling__")] == ["shell__run_command"]


def test_approving_without_the_phrase_shows_the_card_and_the_command_that_works(midwatch, project):
    refused = midwatch("approvals", "approve", park(midwatch, "ops__delete")["id"])
    assert (refused.status, project.ran) == (1, []) and "service: checkout" in refused.err
    assert midwatch(*shlex.split(refused.err.partition("To approve it: midwatch")[2])).status == 0
    assert project.ran == ["delete checkout"]
