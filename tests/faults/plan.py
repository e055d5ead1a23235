"""What a run does. All of it follows from the seed; only the timing does not."""

import random
from collections import Counter
from dataclasses import dataclass, field

STRIKES = {
    "sqlite": ("kill", "full disk", "freeze", "kill", "stop"),
    "postgres": ("kill", "database crash", "freeze", "kill", "database restart", "stop", "long freeze"),
}
"""The faults of processes and stores, in the order in which they come round."""
TAKEOVER_SECONDS = 30
"""Within which a frozen replica's work must have moved on. A long freeze lasts longer."""


@dataclass(frozen=True)
class Plan:
    store: str = "sqlite"
    seed: int = 1
    turns: int = 500
    """At least so many messages are sent. More are, for as long as strikes remain."""
    people: int = 16
    replicas: int = 2
    strikes: int = 7
    rate: float = 0.04
    """The share of requests to the model, Slack and the service that meet a fault."""
    slack_hang: float = 35
    """Seconds. midwatch gives up on Slack after 30."""
    patience: float = 180
    """The seconds that anyone waits for one thing, before the run calls it stuck."""
    tmpfs: bool = False

    def random(self, *key):
        return random.Random(f"{self.seed} {key}")

    def steps(self, message):
        """The calls of each of the model's replies to a message, as (tool, change)."""
        dice = self.random("steps", message)

        def write(letter):
            return dice.choice(("api__apply", "ledger__apply")), f"{message}{letter}"

        look = dice.choice(("api__look", "ledger__look")), message
        return dice.choice(
            ([], [[look]], [[write("a")]], [[write("a")]], [[look], [write("a")]], [[write("a"), write("b")]])
        )

    def approves(self, change):
        return self.random("vote", change).random() < 0.85


@dataclass
class Dice:
    """Deals the faults of one party, and counts each as it is dealt to a request."""

    plan: Plan
    party: str
    kinds: tuple[str, ...]
    struck: Counter
    _seen: Counter = field(default_factory=Counter)

    def roll(self, *key):
        self._seen[key] += 1
        dice = self.plan.random(self.party, key, self._seen[key])
        if dice.random() >= self.plan.rate:
            return None
        self.struck[f"{self.party}: {(kind := dice.choice(self.kinds))}"] += 1
        return kind
