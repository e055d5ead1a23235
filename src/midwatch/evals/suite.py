"""Plays scenarios several times each, and adds up how they did."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from midwatch.evals.playing import Run, play
from midwatch.evals.sandbox import Sandboxes, sandboxes
from midwatch.evals.scenario import Scenario
from midwatch.messages import Record, Usage
from midwatch.models import Model
from midwatch.records import Failure
from midwatch.showing import dollars
from midwatch.tools.toolbox import Toolbox

MOST_ERRORS = 3
"""After this many in a row the model is taken to be down."""

Verdict = Literal["passed", "failed", "error"]


class Score(Record, frozen=True, omit_defaults=False):
    name: str
    file: str
    verdict: Verdict
    """`error` where the runs that could not be judged would decide it."""
    passed: int
    pass_rate: float
    usage: Usage
    seconds: float
    runs: list[Run]


class Report(Record, frozen=True, omit_defaults=False):
    model: str
    verdict: Verdict
    pass_rate: float
    """Of all runs."""
    usage: Usage
    priced: bool
    """False if the model's price is unknown, and so counts as nothing."""
    scenarios: list[Score]


@dataclass
class Suite:
    repeat: int = 1
    parallel: int = 4
    least_rate: float = 1
    most_usd: float = float("inf")
    on_score: Callable[[Score], None] = lambda _: None
    _spent: float = 0
    _errors: list[Failure] = field(default_factory=list)

    async def run(self, scenarios: Sequence[Scenario], project: Toolbox, model: Model) -> Report:
        runs: list[list[Run]] = [[] for _ in scenarios]
        todo = (at for at in range(len(scenarios)) for _ in range(self.repeat))

        async def work(boxes: Sandboxes) -> None:
            for at in todo:
                runs[at].append(await self._play(scenarios[at], boxes))
                if len(runs[at]) == self.repeat:
                    self.on_score(self._score(scenarios[at], runs[at]))

        async with sandboxes(project, model) as boxes:
            try:
                async with asyncio.TaskGroup() as workers:
                    for _ in range(self.parallel):
                        workers.create_task(work(boxes))
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None
        scores = list(map(self._score, scenarios, runs))
        verdicts = {score.verdict for score in scores}
        return Report(
            model.name,
            "failed" if "failed" in verdicts else "error" if "error" in verdicts else "passed",
            sum(score.passed for score in scores) / (len(scores) * self.repeat),
            sum((score.usage for score in scores), Usage()),
            not model.unpriced,
            scores,
        )

    async def _play(self, scenario: Scenario, boxes: Sandboxes) -> Run:
        if self._spent >= self.most_usd:
            cause = f"Not run: the limit of {dollars(self.most_usd)} is spent. Raise --max-usd."
            return Run("error", error=Failure("EVAL_SPEND_LIMIT", cause))
        if len(self._errors) >= MOST_ERRORS:
            return Run("error", error=self._errors[-1])
        async with boxes.agent(scenario) as agent:
            run = await play(scenario, agent)
        self._spent += run.usage.cost
        self._errors = [*self._errors, run.error] if run.error and run.error.code.startswith("MODEL_") else []
        return run

    def _score(self, scenario: Scenario, runs: list[Run]) -> Score:
        passed, unjudged = (sum(run.verdict == it for run in runs) for it in ("passed", "error"))
        rate, at_best = passed / len(runs), (passed + unjudged) / len(runs)
        enough = rate >= self.least_rate and unjudged < len(runs)
        return Score(
            scenario.name,
            str(scenario.path),
            "passed" if enough else "error" if at_best >= self.least_rate else "failed",
            passed,
            rate,
            sum((run.usage for run in runs), Usage()),
            sum(run.seconds for run in runs),
            runs,
        )
