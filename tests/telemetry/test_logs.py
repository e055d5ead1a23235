"""`--verbose`, LOG_LEVEL and LOG_FORMAT."""

import json
import logging

import pytest
from support.project import SKILL_HEAD

from midwatch.secrets import Redactor, redacting_logs

SECRET = "s3cr3t-Vq81xLm02PzA"
NOISY = f"""{SKILL_HEAD}
import os

@tool(read_only=True)
def talk(ctx):
    "Talk."
    for level in ("debug", "info", "warning"):
        getattr(ctx["logger"], level)("a %s line\\nwith %s", level, os.environ["DB_PASSWORD"])
    print("a stray line")
    raise RuntimeError(os.environ["DB_PASSWORD"])
"""


@pytest.fixture
def talk(project, midwatch):
    project.skill("noisy", NOISY)

    def run(dotenv, *options):
        project.write(".env", f"DB_PASSWORD={SECRET}\n{dotenv}")
        err = midwatch("tools", "call", "noisy__talk", "--conversation", "inc", *options).err
        assert SECRET not in err
        return err

    return run


@pytest.mark.parametrize(
    ("dotenv", "options", "shown"),
    [
        ("", [], ["warning"]),
        ("LOG_LEVEL=INFO", [], ["info", "warning"]),
        ("LOG_LEVEL=silent", [], []),
        ("LOG_LEVEL=error", ["--verbose"], ["debug", "info", "warning"]),
    ],
)
def test_levels(talk, dotenv, options, shown):
    err = talk(dotenv, *options)
    assert [level for level in ("debug", "info", "warning") if f"a {level} line" in err] == shown
    assert ("execute_tool noisy__talk in inc: TOOL_FAILED" in err) == ("debug" in shown)


def test_a_level_that_is_none_is_reported_once(talk, monkeypatch):
    monkeypatch.setenv("LOG_LEVEL", "loud")
    err = talk("")
    assert err.count("LOG_LEVEL is 'loud'") == 1 and "a warning line" in err


def test_as_json_every_line_is_an_object_and_those_of_a_turn_name_it(talk):
    lines = [json.loads(line) for line in talk("LOG_FORMAT=json\nLOG_LEVEL=debug").splitlines()]
    (warning,) = (line for line in lines if line["level"] == "warning")
    assert warning["message"] == "a warning line\nwith [REDACTED]"
    assert (warning["logger"], warning["conversation"]) == ("midwatch.skill.noisy", "inc")
    (turn,) = (line for line in lines if line["message"].startswith("invoke_agent"))
    assert turn["trace_id"] == warning["trace_id"]
    assert any("RuntimeError: [REDACTED]" in line.get("exception", "") for line in lines)
    assert "a stray line" in [line["message"] for line in lines]
    assert any(line["level"] == "error" and "TOOL_FAILED" in line["message"] for line in lines)


def test_agents_that_close_in_any_order_leave_logging_as_it_was(caplog):
    before = logging.getLogRecordFactory()
    first, second = redacting_logs(Redactor(["first-secret"])), redacting_logs(Redactor(["second-secret"]))
    first.__enter__(), second.__enter__()
    logging.warning("first-secret second-secret")
    first.__exit__(None, None, None)
    logging.warning("second-secret")
    second.__exit__(None, None, None)
    assert caplog.messages == ["[REDACTED] [REDACTED]", "[REDACTED]"]
    assert logging.getLogRecordFactory() is before
