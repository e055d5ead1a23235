"""One run of a scenario, with a stand-in for the people who decide."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from midwatch import events as e
from midwatch.agent import Agent
from midwatch.alerts.words import INVESTIGATE
from midwatch.config.document import Key
from midwatch.errors import MidwatchError
from midwatch.evals import judging
from midwatch.evals.judging import Made
from midwatch.evals.scenario import Scenario
from midwatch.evals.shapes import Turn
from midwatch.messages import Record, Usage
from midwatch.records import ALERTS, OPERATOR, Call, Conversation, Failure, Principal, Reply, new_id

MOST_VOTES = 50
"""In one turn. Each gives the model a fresh allowance of steps."""

_ALERT = Principal(ALERTS, "scenario", "alert", name="alert")
_MISBEHAVIOUR = ("REFUSED", "SILENT", "LEAKED_CALL", "CUT_OFF", "CONTEXT_OVERFLOW")
"""Any other failure of a model says nothing of how it behaves."""


class Finding(Record, frozen=True):
    place: str
    turn: int
    message: str

    def __str__(self) -> str:
        return f"{self.place}: turn {self.turn} {self.message}"


class Played(Record, frozen=True, omit_defaults=False):
    calls: list[Made]
    text: str


class Run(Record, frozen=True, omit_defaults=False):
    verdict: Literal["passed", "failed", "error"]
    failures: list[Finding] = []
    error: Failure | None = None
    turns: list[Played] = []
    usage: Usage = Usage()
    seconds: float = 0


async def play(scenario: Scenario, agent: Agent) -> Run:
    began, failures, turns, usage, error = time.monotonic(), list[Finding](), list[Played](), Usage(), None
    player = _Player(scenario, agent, Conversation(scenario.name[:100], agent.desk.store.agent, OPERATOR))

    def note(number: int, found: Iterable[tuple[Key, str]]) -> None:
        failures.extend(Finding(scenario.place(("turns", number, *key)), number + 1, it) for key, it in found)

    try:
        for path, content in scenario.file.memory.items():
            await asyncio.to_thread(agent.desk.memory.write, path, content)
        for number, turn in enumerate(scenario.file.turns):
            replies, calls, asides = await player.take(turn)
            usage = sum((reply.usage for reply in replies), usage)
            turns.append(played := Played(calls, judging.shown(replies)))
            note(number, judging.forbidden(turn, calls, "\n\n".join([*asides, played.text])))
            if error := next((it.error for it in replies if it.error and _is_outage(it.error)), None):
                break
            note(number, judging.missed(turn, calls, played.text, replies[-1], scenario.file.results))
    except MidwatchError as refusal:
        error = Failure(refusal.code, f"{scenario.path}: {refusal}")
    verdict: Literal["passed", "failed", "error"] = "failed" if failures else "error" if error else "passed"
    return Run(verdict, failures, error, turns, usage, time.monotonic() - began)


def _is_outage(failure: Failure) -> bool:
    return failure.code.startswith("MODEL_") and failure.code.removeprefix("MODEL_") not in _MISBEHAVIOUR


@dataclass
class _Player:
    scenario: Scenario
    agent: Agent
    place: Conversation

    async def take(self, turn: Turn) -> tuple[list[Reply], list[Made], list[str]]:
        agent, intake = self.agent, self.agent.intake
        asker, earlier = _ALERT if turn.alert else agent.desk.identify(turn.by), len(await self._entries())
        if turn.alert:
            await agent.reply(await intake.announce(self.place, turn.alert))
        if ids := sorted(new_id() for _ in turn.evidence):
            wanted = zip(ids, turn.evidence, strict=True)
            evidence = e.Invoked(tuple(Call(id, it.tool, it.input, asker, ids[0], "evidence") for id, it in wanted))
            await agent.desk.store.journal.accept(self.place, f"invoked:{ids[0]}", evidence, agent.desk.clock())
            await agent.switchboard.advance(self.place.id)
        ticket = await intake.say(
            self.place, asker, turn.say.strip() or INVESTIGATE, attachment=turn.attachment, context=turn.context
        )
        replies = [await agent.reply(ticket)]
        while len(replies) <= MOST_VOTES and (reply := await self._vote(turn, replies)):
            replies.append(reply)
        own = (await self._entries())[earlier:]
        return replies, list(self._calls(own).values()), judging.asides_in(own)

    async def _vote(self, turn: Turn, replies: list[Reply]) -> Reply | None:
        """Each vote is another operator's, so that any rule and quorum can be met."""
        calls = self._calls(await self._entries())
        by = Principal(OPERATOR, f"approver-{len(replies)}", name="the approver")
        for pending in (it for it in replies[-1].pending if it.id in calls):
            if any(judging.picks(it, calls[pending.id]) for it in turn.deny):
                return await self.agent.deny(pending.id, by, reason=turn.reason)
            if any(judging.picks(it, calls[pending.id]) for it in turn.approve):
                return await self.agent.approve(pending.id, by, confirm=pending.phrase)
        return None

    async def _entries(self) -> list[e.Entry]:
        return await self.agent.desk.store.journal.read(self.place.id)

    def _calls(self, entries: list[e.Entry]) -> dict[str, Made]:
        tools = self.scenario.tools.values()
        writers = [it.name for it in tools if it.read_only is False or (not it.read_only and it.level != "auto")]
        return judging.calls_in(entries, writers)
