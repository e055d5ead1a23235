"""Requests made from the OpenAPI document, valid and not, get no 5xx. The model is scripted.

For a longer run, set FUZZ_EXAMPLES (for each route) and FUZZ_SEED.
"""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

from support.api import TOKEN, echo, served

from midwatch.testing import ScriptedModel, call

EXAMPLES, SEED = os.environ.get("FUZZ_EXAMPLES"), os.environ.get("FUZZ_SEED", "7")
KNOWN = """
[[operations]]
include-path-regex = "^/api/approvals/.*/"
parameters = {{ id = "{}" }}

[[operations]]
include-path-regex = "^/api/conversations/.*/rating"
parameters = {{ id = "inc" }}

[[operations]]
include-name = "POST /chat"
parameters = {{ "header.Last-Event-ID" = "" }}
phases.coverage.enabled = false  # it makes up a header that its own client cannot encode
"""
"""Or these routes would answer 404 before they act on a body."""


async def test_no_request_is_a_server_error(project):
    async with served(project, ScriptedModel(call("ops__delete", service="checkout"), then=echo)) as api:
        settings = project.write("schemathesis.toml", KNOWN.format(await api.pending(conversation="inc")))
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "--config-file", settings),
            *("run", f"{api.host.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {TOKEN}", "--checks", "not_a_server_error", "--mode", "all"),
            *("--phases", "coverage,fuzzing,stateful" if EXAMPLES else "fuzzing", "--seed", SEED),
            *("--max-examples", EXAMPLES or "3", "--generation-database", "none", "--no-color"),
            *("--suppress-health-check", "all", "--continue-on-failure"),
        ]
        run = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    print(run.stdout)
    assert int(re.search(r"Tested: (\d+)", run.stdout)[1]) == sum(map(len, api.document["paths"].values()))
