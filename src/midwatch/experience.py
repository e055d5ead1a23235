"""The records of the learning loop: runs, what happened in them, and the lessons drawn from that."""

from typing import Any, Literal

from midwatch.messages import Record

Status = Literal["pending", "active", "rejected", "retired", "deleted"]
Scope = Literal["run", "session", "global"]
Kind = Literal["success", "failure", "observation", "rule", "preference"]
Origin = Literal["reflection", "explicit", "person"]
"""Drawn from a run; stated by an agent or a program; or written by someone who may review lessons."""
NEUTRAL = 0.05
"""A signal this near to 0 says nothing for or against."""


class Partition(Record, frozen=True, omit_defaults=False):
    project: str = "default"
    env: str = "dev"

    def __str__(self) -> str:
        return f"{self.project}/{self.env}"


class Run(Record, frozen=True):
    """One task of one agent. What is blank up to `task` is filled in by whichever later call knows it."""

    id: str
    project: str = ""
    env: str = ""
    agent_id: str = ""
    actor: str = ""
    """Whom it works for. What it teaches is theirs alone until the gate shares it."""
    audience: str = ""
    """If set, what it teaches stays with runs of this audience until a reviewer shares it."""
    owner: str = ""
    """The credential that opened it. No other may fill in its blanks."""
    session: str = ""
    parent: str = ""
    source: str = ""
    """Names the entry of `Loop.evidence` that tells what happened in it, beside its events."""
    task: str = ""
    voices: tuple[str, ...] = ()
    """Who else has had a say in it."""
    urgent: bool = False
    """No lesson is ever withheld from it, as for an alert."""
    started_at: float = 0
    ended_at: float | None = None
    status: str = "open"
    """Once it has ended: success, failure or unknown."""
    links: tuple[str, ...] = ()
    events: int = 0
    injections: int = 0
    outcomes: int = 0
    signal: float = 0
    """The mean of its outcomes."""
    cause: str = ""
    """Why it is to be reflected on. Blank when it holds nothing new to learn from."""
    scheduled: int = 0
    reflections: int = 0
    reflected: int = 0
    """How many of its events the last reflection saw."""
    stored: int = 0
    """How many lessons the last reflection stored or confirmed."""
    attempts: int = 0
    error: str = ""

    @property
    def partition(self) -> Partition:
        return Partition(self.project or "default", self.env or "dev")

    @property
    def outcome(self) -> str | None:
        if not self.outcomes:
            return None
        return "success" if self.signal > NEUTRAL else "failure" if self.signal < -NEUTRAL else "neutral"


class Event(Record, frozen=True):
    kind: Literal["start", "end", "message", "tool", "note", "correction", "denial", "outcome"]
    text: str = ""
    """The task, the output, what was said or returned, or an outcome's rationale."""
    id: str = ""
    """A run takes each id once. A blank one is made up."""
    name: str = ""
    """A message's role, a tool's name, an end's status, or an outcome's label."""
    failed: bool = False
    signal: float | None = None
    """An outcome's, from -1 to 1. Without it, `name` is looked up in `attribute.signal_map`."""
    step: str = ""
    """An outcome with a step credits only the lessons and receipts that it names."""
    lessons: tuple[str, ...] = ()
    receipts: tuple[str, ...] = ()
    actor: str = ""
    """Who said it, if not the run's actor."""
    at: float = 0


class Arm(Record, frozen=True):
    """The runs on one side of a lesson's experiment, each weighted by how unlikely that side was."""

    runs: int = 0
    weight: float = 0
    squares: float = 0
    good: float = 0


class Tally(Record, frozen=True):
    """How the runs that saw a lesson turned out. `learning.proof` keeps it."""

    runs: int = 0
    good: float = 0
    shown: Arm = Arm()
    withheld: Arm = Arm()
    doubt: float = 0
    audition: int = 0
    """How many more runs its audition may take. 0 when it has none."""
    hopeless: float = 0
    harms: tuple[float, ...] = ()
    helps: float = 1


class Trial(Record, frozen=True):
    """One lesson in one run."""

    lesson: str
    run: str
    withheld: bool = False
    chance: float = 0
    """Of being withheld."""
    signals: tuple[float, int] = (0, 0)
    """The sum and the number of the outcomes that came afterwards."""
    usual: float = 0
    """How often other runs had failed when this one was first scored."""
    scored_at: float | None = None


class Witness(Record, frozen=True):
    """A run that taught a lesson, and all who had a say in it."""

    lesson: str
    run: str
    voices: tuple[str, ...]
    at: float


class Draft(Record, frozen=True):
    text: str
    kind: Kind = "observation"
    scope: Scope | None = None
    confidence: float | None = None
    condition: str = ""
    """CEL over `phase`, `step` and `tags`."""
    same_as: str = ""
    replaces: str = ""
    extra: dict[str, Any] = {}


class Standing(Record, frozen=True, omit_defaults=False):
    status: Status
    scope: Scope
    confidence: float
    shared: bool
    """Whether actors who did not teach it get it."""
    audience: str


class Lesson(Record, frozen=True):
    id: str
    text: str
    project: str
    env: str
    status: Status
    scope: Scope = "session"
    confidence: float = 0.5
    shared: bool = False
    audience: str = ""
    kind: Kind = "observation"
    source: Origin = "reflection"
    agent_id: str = ""
    run: str = ""
    actor: str = ""
    actors: tuple[str, ...] = ()
    """All who have taught it."""
    recurrence: int = 1
    also_runs: tuple[str, ...] = ()
    """The later runs that taught it, while its scope is `run`."""
    condition: str = ""
    replaces: str = ""
    extra: dict[str, Any] = {}
    reason: str = ""
    """Why it has its status."""
    created_at: float = 0
    confirmed_at: float = 0
    tally: Tally = Tally()

    @property
    def partition(self) -> Partition:
        return Partition(self.project, self.env)

    @property
    def standing(self) -> Standing:
        return Standing(self.status, self.scope, self.confidence, self.shared, self.audience)


class Transition(Record, frozen=True, omit_defaults=False):
    id: str
    at: float
    lesson: str
    project: str
    env: str
    run: str
    reason: str
    detail: str
    actor: str
    before: Standing | None
    after: Standing
    policy_version: str
    version: int


class Proposal(Record, frozen=True, omit_defaults=False):
    id: str
    lesson: str
    project: str
    env: str
    reason: str
    actor: str
    before: Standing
    after: Standing
    at: float
    deadline: float | None = None
    state: Literal["open", "accepted", "rejected", "expired"] = "open"
    resolved_by: str = ""
    text: str = ""
    """Its lesson's, filled in when it is read."""


class Unit(Record, frozen=True, omit_defaults=False):
    """One entry of a context: a lesson, or what a supplier added."""

    id: str
    kind: str
    text: str
    score: float
    confidence: float = 1
    source: str = ""
    scope: str = ""
    lesson: bool = False


class Receipt(Record, frozen=True, omit_defaults=False):
    id: str
    run: str
    at: float
    units: tuple[str, ...]
    withheld: tuple[str, ...]


class Kill(Record, frozen=True, omit_defaults=False):
    on: bool = False
    reason: str = ""
    actor: str = ""
    at: float | None = None
    """None if it was never switched."""


class Revision(Record, frozen=True, omit_defaults=False):
    """The overrides of one layer of policy. A blank `env` is the layer of the whole project."""

    project: str
    env: str
    number: int
    overrides: dict[str, Any]
    at: float
    actor: str
    reason: str
