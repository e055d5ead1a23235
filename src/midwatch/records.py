"""The nouns of the engine: who asks, what is called, what the gate says, and what is waited for."""

import json
import secrets
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from midwatch.errors import MidwatchError
from midwatch.messages import Image, Record, Usage
from midwatch.wording import fold

if TYPE_CHECKING:
    from midwatch.secrets import Redactor

Level = Literal["auto", "approve", "confirm", "deny"]
LEVELS: tuple[Level, ...] = ("auto", "approve", "confirm", "deny")

Effect = Literal["read", "undeclared", "write"]

Status = Literal[
    "ok",
    "failed",
    "invalid",  # no such tool, or input that its schema rejects
    "refused",  # by the gate
    "denied",  # by a person
    "expired",
    "cancelled",
    "void",  # an earlier write did not succeed, or the approval no longer holds
    "duplicate",  # the same call already waits
    "unknown",  # an undeclared call was cut off
    "uncertain",  # a write was cut off
]

ReplyStatus = Literal["completed", "needs_approval", "needs_selection", "needs_input", "error"]
WaitKind = Literal["approval", "proposal", "selection", "reconciliation"]
PENDING_KINDS: tuple[WaitKind, ...] = ("approval", "proposal", "selection")
"""The waits of a call that is still to run. A reply and `approvals list` show these."""
Decision = Literal["approved", "denied", "chosen", "expired", "withdrawn", "ran", "did_not_run"]

INPUT_REQUIRED, UNLINKED = "INPUT_REQUIRED", "UNLINKED"
"""The codes of a call that lacks something which only its asker can give."""
SESSION = "session"
"""The key of the answer that holds what the calling program says of a conversation."""

OPERATOR = "terminal"
"""The platform, and the audience, of whoever can run midwatch on this machine."""
MCP = "mcp"
"""The platform of another agent that calls our tools. Over HTTP its id is its key's."""
ALERTS = "alerts"
"""The platform of an incident, when it asks. Its id is the incident's."""


def new_id() -> str:
    """Short enough to type on a phone, with no letters that look alike."""
    number = secrets.randbits(50)
    return "".join("0123456789abcdefghjkmnpqrstvwxyz"[number >> shift & 31] for shift in range(0, 50, 5))


def highest(*levels: Level) -> Level:
    return max(levels, key=LEVELS.index)


def when(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M UTC")


def doubt(at: float) -> str:
    return (
        f"it was asked for before the store was restored or copied at {when(at)}, and may have run in the other one"
    )


def chat_of(address: str) -> str:
    """An address without its thread."""
    return ":".join(address.split(":")[:2])


class Principal(Record, frozen=True):
    platform: str
    id: str
    kind: Literal["person", "key", "schedule", "alert"] = "person"
    person: str | None = None
    """The name under `people:` that joins this identity to others."""
    name: str | None = None
    """For showing only: anyone may call themselves anything."""
    groups: tuple[str, ...] = ()
    """The entries of `human.approvers` that name a group which it belongs to."""
    approver: bool = False
    """Its entrance vouches that it may decide, as for a key with that role."""

    @property
    def identity(self) -> str:
        """Equal for all the accounts of one person."""
        return self.person or f"{self.platform}:{self.id}"

    def __str__(self) -> str:
        return self.name or self.person or self.id


HEARTBEAT = Principal("midwatch", "heartbeat", "schedule")
NOTHING_TO_REPORT = "NOTHING_TO_REPORT"
"""What the model answers, in a turn that no person started, to have nothing posted."""


class Conversation(Record, frozen=True):
    id: str
    agent: str
    audience: str
    """Who can read it. Conversations with the same audience may see each other."""
    address: str | None = None
    """Where its replies go: `platform:chat` or `platform:chat:thread`. With none, whoever asked collects them."""
    cards_only: bool = False
    """Only its cards go to `address`."""

    @property
    def platform(self) -> str | None:
        return self.address and self.address.partition(":")[0]

    @property
    def has_cards(self) -> bool:
        """Whether its waits are posted to a chat."""
        return ":" in (self.address or "")

    def is_private_to(self, asker: Principal) -> bool:
        own = (asker.identity, f"{asker.platform}:{asker.id}", *([OPERATOR] * (asker.platform == OPERATOR)))
        direct = asker.platform == "slack" and self.audience.startswith("slack:D")
        return (self.audience in own or direct) and not self.cards_only


class Call(Record, frozen=True):
    id: str
    tool: str
    input: dict[str, Any]
    asker: Principal
    batch: str
    """Shared by the calls of one reply, which keep their order and share a card."""
    origin: Literal["model", "invoke", "check", "undo", "evidence"] = "model"
    use_id: str | None = None
    """The model's own id for it."""
    parent: str | None = None
    """The call that this one came from."""
    malformed: str | None = None
    serves: str | None = None
    """Of a dependency: the key under which the call that needs it finds its result."""
    given: str | None = None
    """Sealed: what its parent hands it beside the input."""

    def __str__(self) -> str:
        input = json.dumps(self.input, ensure_ascii=False)
        return f"{self.tool} {input if len(input) <= 200 else input[:200] + '…'}"


class Prepared(Record, frozen=True):
    """What will be sent. Approvals and grants bind to `fingerprint`."""

    input: dict[str, Any]
    fingerprint: str
    action: str
    """Digests joined by spaces: that of its tool, input and target, then one for each of its `Plan.same`.

    Two calls are the same if they share any."""
    effect: Effect
    timeout: float
    target: dict[str, str] | None = None
    preview: str | None = None
    outside: bool = True
    """Its result is text that someone outside the team could have written."""
    lane: str | None = None
    """Calls in the same lane run one after another."""
    verify: bool = False
    preview_failed: bool = False
    names: tuple[str, ...] = ()
    """Its tool's, if that has several."""
    defaults: dict[str, Any] | None = None
    """Of the fields that `input` leaves out."""
    parts: tuple[dict[str, str], ...] = ()
    """The target of each, where a call has several parts."""
    deadline: float | None = None
    """When what it was prepared from goes stale. No approval outlasts that."""


class Terms(Record, frozen=True):
    """What one rule, or `human.approvers`, asks of an approval."""

    approvers: tuple[str, ...] = ()
    quorum: int = 1
    self_approval: bool = True
    by_name: bool = False
    """Only those named count, and the operator: not whomever an entrance vouches for."""

    def __str__(self) -> str:
        who = f" of {', '.join(self.approvers)}" if self.by_name else ""
        return f"{self.quorum} approver{'s' * (self.quorum > 1)}{who}{', not the asker' * (not self.self_approval)}"


class Verdict(Record, frozen=True):
    level: Level
    reason: str
    terms: tuple[Terms, ...] = ()
    """Each must be met."""
    escalate_to: tuple[str, ...] = ()
    raised: bool = False
    """A rule asks for it, so nothing may stand in for a person."""
    before_rules: Level = "auto"
    ruled: str | None = None
    """Its `ruling` just after the rules, if any covers its tool."""
    timeout: float = 0
    """Seconds that people have to decide, and that an approval then stays good."""
    phrase: str | None = None
    proposal: bool = False
    """The turn goes on without waiting."""
    grant: Literal["offered", "automatic"] | None = None
    """Whether approving can, or will, stop this call from being asked again."""
    posted: bool = False
    """It is asked on a card in a chat, and the time to decide starts once that is delivered."""
    lasting: bool = False
    """It does not expire, since its asker withdraws it. `timeout` still ages each vote, and times the reminder."""
    doubted: float = 0
    """When the store was restored or copied, if it is asked because it may have run in the other one."""

    @property
    def approvers(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for terms in self.terms for name in terms.approvers))

    @property
    def needs(self) -> list[str]:
        """What it takes beyond one approver's yes."""
        return [str(it) for it in self.terms if it.by_name or it.quorum > 1 or not it.self_approval]

    @property
    def ruling(self) -> str:
        return "; ".join([self.level, *self.needs])


class Answer(Record, frozen=True):
    sealed: str
    at: float


class Option(Record, frozen=True):
    id: str
    label: str


class Choice(Record, frozen=True):
    id: str
    call: str
    """The id of the call that asks."""
    key: str
    options: tuple[Option, ...]
    values: tuple[str, ...]
    """Sealed: the answer for each option."""
    publish: str | None = None

    @property
    def how(self) -> str:
        return f"Answer with a number from 1 to {len(self.options)}."

    def meant_by(self, text: str) -> list[Option]:
        """By its number in the list, in any script's digits, or else by its label."""
        words = fold(text[:1000])
        if words.isdecimal() and len(words) < 9 and 1 <= int(words) <= len(self.options):
            return [self.options[int(words) - 1]]
        return [option for option in self.options if fold(option.label) == words]


class Wait(Record, frozen=True):
    """Something that a person must settle. Its id is its call's, unless it is a selection."""

    kind: WaitKind
    call: Call
    prepared: Prepared
    verdict: Verdict
    deadline: float | None = None
    question: str = ""
    """The start of the message that led to it."""
    choice: Choice | None = None

    @property
    def id(self) -> str:
        return self.choice.id if self.choice else self.call.id


class Grant(Record, frozen=True, omit_defaults=False):
    """Lets one person run one prepared call, before one audience, without being asked."""

    id: str
    tool: str
    input: dict[str, Any]
    fingerprint: str
    asker: str
    by: str
    expires_at: float


class Column(Record, frozen=True):
    key: str
    label: str


class Table(Record, frozen=True, tag="table", omit_defaults=False):
    columns: tuple[Column, ...]
    rows: tuple[dict[str, Any], ...]
    title: str | None = None


class Chart(Record, frozen=True, tag="chart", omit_defaults=False, rename={"spec": "vegaLiteSpec"}):
    spec: dict[str, Any]
    """Vega-Lite, with all its data in it."""
    title: str | None = None


Render = Table | Chart


class Checking(Record, frozen=True):
    call: Call
    seconds: float
    subject: str | None = None


class Outcome(Record, frozen=True):
    status: Status
    text: str
    """As the model is shown it: the whole of a small result, the digest of a large one."""
    code: str | None = None
    handle: str | None = None
    """Where a large result is stored."""
    data: Any = None
    images: tuple[Image, ...] = ()
    renders: tuple[Render, ...] = ()
    """For people, beside the reply."""
    sealed: str | None = None
    """Of a dependency: the answer for the call that needs it."""
    missing: tuple[str, ...] = ()
    then: Call | None = None
    published: dict[str, str] = {}
    """Sealed: answers for the conversation's later calls."""
    check: Checking | None = None
    undo: Call | None = None

    @classmethod
    def of(cls, status: Status, error: MidwatchError) -> "Outcome":
        return cls(status, str(error), error.code)


class Pending(Record, frozen=True, omit_defaults=False):
    """A wait, as a person is shown it."""

    id: str
    tool: str
    input: dict[str, Any]
    level: Level
    kind: WaitKind
    reason: str
    asker: str
    target: dict[str, str] | None
    preview: str | None
    phrase: str | None
    grant: Literal["offered", "automatic"] | None
    deadline: float | None
    needs: list[str]
    """What it takes beyond one approver's yes."""
    options: tuple[Option, ...]
    """Of a selection, whose question is `reason`."""

    @classmethod
    def of(cls, wait: Wait) -> "Pending":
        call, prepared, verdict = wait.call, wait.prepared, wait.verdict
        return cls(
            id=wait.id,
            tool=call.tool,
            input=prepared.input,
            level=verdict.level,
            kind=wait.kind,
            reason=verdict.reason,
            asker=str(call.asker),
            target=prepared.target,
            preview=prepared.preview,
            phrase=verdict.phrase,
            grant=verdict.grant,
            deadline=wait.deadline,
            needs=verdict.needs,
            options=wait.choice.options if wait.choice else (),
        )


class Failure(Record, frozen=True):
    code: str
    message: str

    @classmethod
    def of(cls, error: MidwatchError, redactor: "Redactor | None" = None) -> "Failure":
        return cls(error.code, redactor.text(str(error)) if redactor else str(error))


class Reply(Record, frozen=True, omit_defaults=False):
    status: ReplyStatus
    text: str = ""
    pending: list[Pending] = []
    data: Any = None
    error: Failure | None = None
    usage: Usage = Usage()
    conversation: str = ""
    handle: str | None = None
    """Where the whole result of an invoked call is stored, if it is large."""
    renders: list[Render] = []
    missing: list[str] = []
    """With `needs_input`: the fields to give."""
    checking: list[str] = []
    """The calls whose checks are under way. A later reply tells how each ended."""


class Ticket(Record, frozen=True):
    """An input that is stored, and will get a reply."""

    conversation: str
    key: str
    repeat: bool = False
    """The same key had been accepted before."""
