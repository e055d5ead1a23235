"""Puts a workload's questions to one contender, in that contender's process, and prints what they took."""

import asyncio
import json
import resource
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from workload import Workload, question

MODEL, KEY = "claude-sonnet-4-6", "scripted-model"


async def drive(ask: Callable[[str, str], Awaitable[str]]) -> None:
    """`ask` takes a conversation and a question, and returns the answer."""
    workload, turns = Workload.given(), []
    answers = {await ask("inc-0", question(0, 0))}
    first_answer_at, began, cpu = time.time(), time.perf_counter(), time.process_time()

    async def converse(incident: int) -> None:
        for turn in range(workload.turns):
            asked, used = time.perf_counter(), time.process_time()
            answers.add(await ask(f"inc-{incident}", question(incident, turn)))
            turns.append((time.perf_counter() - asked, time.process_time() - used))

    incidents = range(1, workload.conversations + 1)
    if workload.at_once:
        await asyncio.gather(*map(converse, incidents))
    else:
        for incident in incidents:
            await converse(incident)
    report = {
        "answers": sorted(answers),
        "first_answer_at": first_answer_at,
        "seconds": time.perf_counter() - began,
        "cpu": time.process_time() - cpu,
        "turns": turns,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        / (2**20 if sys.platform == "darwin" else 2**10),
    }
    print(json.dumps(report))


def tools() -> Iterator[tuple[str, str, dict[str, Any], Callable[..., str]]]:
    """For a peer that has no skills: each tool's name, description, schema and function."""
    from project.skills.infra.tools import TOOLS, handle

    def function(name: str) -> Callable[..., str]:
        return lambda service, window, rows: handle(name, {"service": service, "window": window, "rows": rows}, {})

    for tool in TOOLS:
        yield f"infra__{tool['name']}", tool["description"], tool["input_schema"], function(tool["name"])
