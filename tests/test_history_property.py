"""Any order of messages, decisions, cancels, restarts and compactions leaves a history that providers accept.

The scripted model checks every request as they would, thinking blocks included.
"""

import asyncio
import random
from collections import Counter

import pytest

from midwatch import MidwatchError, events
from midwatch.messages import Completion
from midwatch.models import CONTEXT_OVERFLOW, ModelError
from midwatch.testing import ScriptedModel, call
from midwatch.testing.scripted import problems

SEEDS = range(40)


class Scenario:
    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.model = ScriptedModel(then=self.answer, thinks=True, window=self.random.choice([3000, 128_000]))
        self.serial = iter(range(10**6))
        self.approved = set()
        sessions = {"max_history": self.random.choice([0, 1, 2, 10]), "compact_tokens": 2000}
        project.configure(sessions=sessions, limits={"steps": 6}, skills={"disabled": ["shell", "http_checker"]})

    def some_call(self):
        tool = self.random.choice(["status", "ping", "restart", "restart", "missing", "note"])
        if tool == "note":
            return call("memory__memory_write", path="MEMORY.md", content=f"fact {next(self.serial)}")
        return call(
            f"ops__{tool}", service=self.random.choice([f"s{next(self.serial)}"] * 6 + ["broken", "same", 7])
        )

    async def answer(self, request):
        await asyncio.sleep(self.random.choice([0, 0, 0.002]))
        if not request.tools:
            return "A summary."
        calls = [self.some_call() for _ in range(self.random.randint(1, 3))]
        return self.random.choice(
            [
                *[calls, ["Looking.", *calls], "An answer. " * self.random.randint(1, 150)] * 4,
                "",
                "<function_calls>",
                Completion(tuple(calls), stop="length"),
                ModelError("MODEL_OVERLOADED", "Overloaded."),
                ModelError(CONTEXT_OVERFLOW, "Too long."),
            ]
        )

    async def act(self, agent):
        await asyncio.sleep(self.random.choice([0, 0.001, 0.004]))
        open = [row.wait for row in await agent.desk.approvals()]
        action = self.random.choice(["say"] * 4 + ["approve"] * 5 + ["deny", "cancel", "invoke", "wait", "edit"])
        if action in ("approve", "deny") and open:
            wait = self.random.choice(open)
            if action == "approve":
                self.approved.add(wait.call.input.get("service"))
            try:
                await getattr(agent, action)(wait.id)
            except MidwatchError as error:
                assert error.code in ("APPROVAL_CLOSED", "APPROVAL_EXPIRED")
        elif action == "cancel":
            await agent.chat("cancel", "c")
        elif action == "invoke":
            use = self.some_call()
            await agent.invoke(use.name, use.input, "c")
        elif action == "wait":
            self.project.clock.advance(self.random.choice([60, 1900]))
        elif action == "edit":
            self.project.write("memory/MEMORY.md", f"edited {next(self.serial)}\n")
        else:
            await agent.chat("A question. " * self.random.randint(1, 50), "c")

    async def play(self):
        for _ in range(3):
            async with self.project.open(self.model) as agent:
                for _ in range(8):
                    await asyncio.gather(*(self.act(agent) for _ in range(self.random.randint(1, 3))))
                journal = [entry.event for entry in await agent.desk.store.journal.read("c")]
        return journal


@pytest.mark.parametrize("seed", SEEDS)
async def test_every_request_is_one_that_providers_accept(project, seed):
    project.keep_memory_on_disk()
    scenario = Scenario(project, seed)
    journal = await scenario.play()

    assert scenario.model.requests
    assert [problem for request in scenario.model.requests for problem in problems(request)] == []
    assert not [
        event for event in journal if isinstance(event, events.Stopped) and event.failure.code == "MODEL_FAILED"
    ]
    restarts = Counter(line.split()[1] for line in project.ran if line.startswith("restart"))
    assert restarts.keys() <= scenario.approved
    assert all(count == 1 for service, count in restarts.items() if service not in ("same", "broken"))


async def test_the_scenarios_reach_what_they_are_meant_to(project):
    journal = [event for seed in range(4) for event in await Scenario(project, seed).play()]
    reasons = {event.reason for event in journal if isinstance(event, events.EpochStarted)}
    decisions = {event.decision for event in journal if isinstance(event, events.WaitClosed)}
    assert reasons >= {"compaction", "memory"} and decisions >= {"approved", "denied", "withdrawn", "expired"}
