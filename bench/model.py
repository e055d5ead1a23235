"""The scripted model of the incident workload, as a process that prints its URL and serves.

Each turn it makes three calls at once, then one, and then answers. If it was not given the tools, it first
searches for each.
"""

import asyncio
import re
from typing import Any

from workload import ANSWER, Workload

from midwatch.testing import call
from midwatch.testing.server import ModelServer

SMALL_ROWS, LARGE_ROWS = 20, 2000  # 2 KB and 200 KB
LARGE_TURNS = (2, 6)
SUMMARY = "Checkout was looked at many times. Its pods were running, with few restarts. " * 20

_QUESTION = re.compile(r"Incident (\d+), question (\d+)")
_HANDLE = re.compile(r"handle\W+(\w{10})\b")


class Script:
    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        self.questions: set[tuple[int, int]] = set()

    def clock(self) -> float:
        return len(self.questions) * self.workload.pause_seconds

    def hear(self, request: dict[str, Any]) -> tuple[int, int, list[Any]]:
        """The incident, the turn, and the messages since its question."""
        messages = request["messages"]
        for at in reversed(range(len(messages))):
            if asked := _QUESTION.findall(str(messages[at].get("content"))):
                incident, turn = map(int, asked[-1])
                return incident, turn, messages[at + 1 :]
        raise ValueError("The request holds no question.")

    def respond(self, request: dict[str, Any]) -> Any:
        if not request.get("tools"):
            return SUMMARY
        workload, (incident, turn, since) = self.workload, self.hear(request)
        searches = any(tool.get("name") == "tools__search" for tool in request["tools"])
        steps = [at for at, message in enumerate(since) if message["role"] == "assistant"]
        results, step = _results(since[steps[-1] + 1 :]) if steps else [], len(steps) - searches
        windows = [incident * 100 + turn * 4 + place for place in range(4)]
        names = [f"infra__query_{window % workload.tools}" for window in windows]

        def query(place: int) -> Any:
            rows = LARGE_ROWS if workload.large and turn % 10 in LARGE_TURNS and place == 0 else SMALL_ROWS
            input = {"service": "checkout", "window": windows[place], "rows": rows}
            return call("tools__call", name=names[place], input=input) if searches else call(names[place], **input)

        if step < 0:
            return [call("tools__search", query=f"pods by signal {it % workload.tools}") for it in windows]
        if step == 0:
            if searches and not all(name in result for name, result in zip(names, results, strict=True)):
                return f"A search did not find its tool: {results}"
            return [query(place) for place in range(3)]
        if len(results) < (3 if step == 1 else 1) or not all("checkout-" in result for result in results):
            return f"A call did not return its rows: {results}"
        if step == 1:
            handles = _HANDLE.findall(" ".join(results))[:1] if workload.fetch else []
            return [query(3), *(call("results__page", handle=handle) for handle in handles)]
        return ANSWER


def _results(messages: list[Any]) -> list[str]:
    """Anthropic has them as blocks of one message, and OpenAI as one message each."""
    blocks = (it for each in messages for it in ([each] if each["role"] == "tool" else each["content"]))
    return [str(block["content"]) for block in blocks if block.get("type") != "text"]


class Server(ModelServer):
    def __init__(self, script: Script) -> None:
        given = script.workload
        timing = {"delay": given.model_seconds, "pace": given.part_seconds, "clock": script.clock}
        super().__init__(script.respond, record=False, **timing)
        self.script = script

    def admit(self, wire: Any, body: dict[str, Any]) -> Any:
        if self.script.workload.pause_seconds:
            self.script.questions.add(self.script.hear(body)[:2])
        return super().admit(wire, body)


async def serve() -> None:
    async with Server(Script(Workload.given())) as server:
        print(server.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve())
