"""A secret from `.env`, followed through a whole turn. The model is scripted, behind the real Anthropic SDK."""

from midwatch.testing import call
from midwatch.testing.server import ModelServer

PLANTED = "heron-Zq81-marsh-77"
LEAKY = """
import logging, os, sys
from midwatch import Plan, tool

SECRET = os.environ["PAGER_THING"]

@tool(read_only=True)
def show(size: int):
    "Print the secret in every way."
    print("to stdout", SECRET)
    print("to stderr", SECRET, file=sys.stderr)
    logging.getLogger("some.library").error("GET https://pager.example/%s", SECRET)
    return f"it is {SECRET}\\n" * size

@tool(read_only=True)
def trickle():
    "Split it across chunks."
    yield from SECRET

@tool
def fail():
    "Raise it."
    raise RuntimeError(f"could not use {SECRET}")

@tool(human="approve", prepare=lambda: Plan(reason=SECRET, preview=SECRET, target={"key": SECRET}))
def preview():
    "Put it on a card."
"""


def test_a_planted_secret_reaches_no_request_file_log_or_child(project):
    project.write(".env", f"PAGER_THING={PLANTED}\nANTHROPIC_API_KEY=key-of-the-scripted-model\n")
    project.skill("leaky", LEAKY)
    reads = [
        call("leaky__show", size=1),
        call("leaky__show", size=20_000),
        call("leaky__trickle"),
        call("leaky__fail"),
    ]
    commands = ["env | sed 's/./& /g'", "cat .env"]  # spaced out, so that redaction cannot hide a leak
    gated = [*(call("shell__run_command", command=command) for command in commands), call("leaky__preview")]
    with ModelServer([reads, gated, "Done."]) as server:
        project.configure(llm={"provider": "anthropic", "anthropic": {"base_url": server.url}})
        runs = [
            project.cli("ask", f"what is {PLANTED}?", "--verbose", "--conversation", "c", input=f"log {PLANTED}")
        ]
        for pending in project.json("approvals", "list"):
            runs.append(project.cli("approvals", "approve", pending["id"], "--verbose"))
    runs.append(project.cli("logs", "show", "c"))
    assert [run.returncode for run in runs] == [3, 3, 3, 0, 0]

    sent = str(server.requests)
    stored = project.stored()
    printed = "".join(run.stdout + run.stderr for run in runs)
    assert "it is [REDACTED]" in sent and b"it is [REDACTED]" in stored and "pager.example/[REDACTED]" in printed
    for secret in (PLANTED, "key-of-the-scripted-model"):
        assert secret not in sent and secret.encode() not in stored and secret not in printed
    assert "P A T H =" in sent and "P A G E R" not in sent and "A N T H R O P I C" not in sent
