"""What the scripted model, the tools and a contender's driver are told to do."""

import json
import os
from dataclasses import asdict, dataclass

ANSWER = "The checkout pods are running, and the few restarts are spread over all nodes, so no node is at fault."
SYSTEM_PROMPT = "".join(
    f"Rule {number}: look at the evidence before you name a cause, and say which service it concerns.\n"
    for number in range(66)
)  # 6 KB


@dataclass(frozen=True)
class Workload:
    """One warm-up turn, which is billed and not timed, then whole conversations."""

    conversations: int = 2
    turns: int = 10
    at_once: bool = False
    tools: int = 30
    large: bool = False
    """One result has 200 KB, twice in ten turns."""
    fetch: bool = False
    """The model reads a page of each result that it was given a digest of."""
    model_seconds: float = 0
    part_seconds: float = 0
    """How long the model takes to write each call."""
    tool_seconds: tuple[float, ...] = (0, 0, 0, 0)
    """For each of a turn's four calls."""
    read_only: bool = False
    """The tools say that they are."""
    pause_seconds: float = 0
    """Between turns, on the clocks of the cache and of midwatch. Nobody really waits."""

    @classmethod
    def given(cls) -> "Workload":
        return cls(**json.loads(os.environ["WORKLOAD"]))

    @property
    def env(self) -> dict[str, str]:
        return {"WORKLOAD": json.dumps(asdict(self))}


def question(incident: int, turn: int) -> str:
    return f"Incident {incident}, question {turn}: why is checkout slow?"
