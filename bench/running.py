"""One run of one workload on one contender, against a model server of its own."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from contenders import HERE, Contender
from driving import KEY, MODEL
from workload import ANSWER, SYSTEM_PROMPT, Workload


@dataclass(frozen=True)
class Result:
    billed: float
    first_answer_seconds: float
    seconds: float
    cpu: float
    turns: list[tuple[float, float]]
    """The seconds and the CPU seconds of each."""
    peak_mb: float


@contextmanager
def model_server(workload: Workload) -> Iterator[str]:
    command, env = [sys.executable, HERE / "model.py"], os.environ | workload.env
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def environment(workload: Workload, home: str, url: str) -> dict[str, str]:
    """Nothing of the caller's, so that no contender finds a real key."""
    models = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1"}
    return {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": str(HERE), **models, **workload.env}


def make_project(home: Path) -> Path:
    """midwatch and mithai get this very folder, and their defaults for all else."""
    project = shutil.copytree(HERE / "project", home / "project")
    config = {
        "bot": {"system_prompt": SYSTEM_PROMPT},
        "adapter": {"type": "cli"},
        "llm": {"provider": "anthropic", "model": MODEL, "anthropic": {"api_key": KEY}},
    }
    (project / "config.yaml").write_text(yaml.safe_dump(config))
    return project


def run(contender: Contender, workload: Workload) -> Result:
    """Exits unless every turn got its rows and its answer."""
    command = [contender.python(), HERE / "drivers" / f"drive_{contender.name}.py"]
    with model_server(workload) as url, tempfile.TemporaryDirectory() as home:
        project, env, began = make_project(Path(home)), environment(workload, home, url), time.time()
        driver = subprocess.run(command, cwd=project, env=env, stdout=subprocess.PIPE, text=True, check=True)
        with urllib.request.urlopen(f"{url}/bill") as response:
            bill = json.load(response)
    report = json.loads(driver.stdout.splitlines()[-1])
    if bill["refusals"] or report.pop("answers") != [ANSWER]:
        sys.exit(f"{contender.title} did not do the whole workload: {bill['refusals'][:3]} {driver.stdout[:1000]}")
    return Result(bill["billed"], report.pop("first_answer_at") - began, **report)
