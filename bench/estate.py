"""The project that marks.py and entrances.py measure: its size, its scripted model, its store and its server.

As a program it serves the model, and prints its URL.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import midwatch
from midwatch.experience import Draft, Run
from midwatch.messages import Completion, Request, Text, Usage
from midwatch.testing import call

sys.path.append(str(Path(__file__).parent.parent / "tests"))  # for its fakes of Slack and Telegram
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed midwatch is compiled

TOKEN, ANSWER = "a-token-for-this-benchmark", "It is ready."
MIDWATCH = [str(Path(sys.executable).with_name("midwatch"))]
SKILL = """
from midwatch import tool

@tool(read_only=True)
def status(service: str):
    "Status of a service."
    return [{{"pod": f"{{service}}-{{n}}", "phase": "Running", "node": "node-7" * 8}} for n in range({rows})]

@tool(human="approve")
def restart(service: str):
    "Restart a service."
    return "restarted"
"""
OTHER_TOOL = """
@tool(read_only=True)
def gauge_{n}(service: str):
    "Read gauge number {n} of a service."
"""


@dataclass(frozen=True)
class Size:
    conversations: int = 0
    notes: int = 0
    lessons: int = 0
    approvals: int = 0
    tools: int = 2
    message_characters: int = 0
    result_rows: int = 1

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in vars(self).items())


SMALL = Size(conversations=3, notes=3, lessons=1, approvals=1, message_characters=30)


def usual(times: float) -> Size:
    return Size(*(max(2, round(count * times)) for count in (1000, 1000, 100, 10, 30, 300, 20)))


def sentence(n: int) -> str:
    return f"Check pool {n} of checkout first, since service{n % 997} leaks connections under load."


def line(asked: str, has_results: bool) -> Any:
    """A call for "status of svc…" and for "restart svc…". Anything else is answered at once."""
    if has_results or not (found := re.search(r"\b(status|restart)(?: of)? (svc\w*)", asked)):
        return ANSWER
    return call(f"ops__{found[1]}", service=found[2])


class CheapModel(midwatch.Model):
    """Keeps nothing, and counts tokens so that a long conversation is compacted."""

    name, window, reflects = "scripted", 200_000, False

    async def complete(self, request: Request, watch: Any) -> Completion:
        last = request.messages[-1]
        said = line(getattr(last.parts[-1], "text", ""), bool(last.results) or not request.tools)
        usage = Usage(input_tokens=5000 + 200 * len(request.messages))
        return Completion((Text(said) if isinstance(said, str) else said,), usage=usage, model=self.name)


def make_project(folder: Path, size: Size, model: str = "http://127.0.0.1:9", **blocks: Any) -> Path:
    """Returns its config, in which all that is not named keeps its default."""
    (skill := folder / "skills/ops").mkdir(parents=True, exist_ok=True)
    others = (OTHER_TOOL.format(n=n) for n in range(size.tools - 2))
    (skill / "tools.py").write_text(SKILL.format(rows=size.result_rows) + "".join(others))
    (skill / "SKILL.md").write_text("Use these tools.")
    settings = {
        "llm": {"provider": "anthropic", "anthropic": {"api_key": "scripted-model", "base_url": model}},
        "ui": {"port": 0, "auth_token": TOKEN},
        "limits": {"day_usd": 10**6},
        "search": {"semantic": False},  # as in a plain install, whatever extras are here
    }
    (config := folder / "config.yaml").write_text(json.dumps(settings | blocks, indent=1))
    return config


async def each(numbers: range, work: Callable[[int], Awaitable[object]], at_once: int = 20) -> None:
    async def worker() -> None:
        for number in left:
            await work(number)

    left = iter(numbers)
    await asyncio.gather(*(worker() for _ in range(at_once)))


async def ask(agent: midwatch.Agent, text: str, conversation: str | None, status: str = "completed") -> Any:
    reply = await agent.chat(text, conversation)
    assert reply.status == status, reply
    return reply


async def fill(folder: Path, size: Size) -> None:
    """Its store, by real turns, of which one in five makes a call. With few tools, to be quick."""
    config = make_project(folder, replace(size, tools=2))
    async with midwatch.open(config, model=CheapModel(), background=False) as agent:
        desk, home = agent.desk, agent.desk.config.settings.learning
        await each(
            range(size.conversations),
            lambda n: ask(agent, f"{sentence(n)} {'' if n % 5 else 'status of svc'}", f"c{n}"),
        )
        await each(range(size.approvals), lambda n: ask(agent, f"restart svc{n}", f"w{n}", "needs_approval"))
        await desk.memory.notes.add([desk.note(sentence(n), None, desk.operator, "") for n in range(size.notes)])
        for n in range(size.lessons):
            lesson = Draft(f"Drain queue{n} on host{n * 7} before zone{n * 13} is rebooted")
            await desk.learning.lessons.add(Run(f"r{n}", home.project, home.env, "default"), [lesson])


@contextmanager
def running(command: list[Any], announced: str, **options: Any) -> Iterator[tuple[int, str]]:
    """Its pid, and the URL that it prints after `announced`."""
    log = Path(options["cwd"], f"{time.monotonic_ns()}.log")
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, **options) as process:
        try:
            while not (found := re.search(rf"{announced} (http://[\d.:]+)\W", log.read_text())):
                if process.poll() is not None:
                    sys.exit(f"{command} ended: {log.read_text()}")
                time.sleep(0.05)
            yield process.pid, found[1]
        finally:
            process.terminate()


def model_server(folder: Path, seconds: float = 0) -> Any:
    return running([sys.executable, __file__, str(seconds)], "Model at", cwd=folder)


@asynccontextmanager
async def midwatch_run(folder: Path) -> AsyncIterator[tuple[int, str]]:
    """It is waited for in a thread, since it calls the fakes on this loop as it starts and stops."""
    stack = ExitStack()
    try:
        yield await asyncio.to_thread(stack.enter_context, running([*MIDWATCH, "run"], "Listening on", cwd=folder))
    finally:
        await asyncio.to_thread(stack.close)


def cpu_of(pid: int) -> float:
    """The seconds that another process has used, by Linux's id for its clock."""
    return time.clock_gettime(~pid << 3 | 2)


def resident_mb() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def markdown(heads: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


async def serve_model(seconds: float) -> None:
    from midwatch.testing.server import ModelServer

    def respond(request: dict[str, Any]) -> Any:
        parts = request["messages"][-1]["content"]
        said = line(parts[-1].get("text", ""), parts[0]["type"] == "tool_result" or not request.get("tools"))
        if isinstance(said, str) or any(tool["name"] == said.name for tool in request["tools"]):
            return said
        return call("tools__call", name=said.name, input=said.input)

    async with ModelServer(respond, record=False, delay=seconds) as server:
        print(f"Model at {server.url}", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve_model(float(sys.argv[1])))
