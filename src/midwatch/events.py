"""What a conversation's inbox takes, and what its journal holds.

These types are a storage format. A change that older payloads would not decode under needs a new `VERSION`.
"""

from typing import Literal

from midwatch.messages import Completion, Image, Part, Record, ToolSpec, Usage
from midwatch.records import (
    Answer,
    Call,
    Decision,
    Failure,
    Grant,
    Outcome,
    Prepared,
    Principal,
    Reply,
    Verdict,
    Wait,
    WaitKind,
)

VERSION = 1

# Inputs


class Said(Record, frozen=True, tag="said"):
    by: Principal
    text: str
    images: tuple[Image, ...] = ()
    attachment: str | None = None
    outside: bool = False
    """It holds something that no approver typed."""
    cancels: bool = False
    """It means "cancel", if there is anything to cancel."""
    context: str | None = None
    """What was said around it, such as the earlier messages of its thread."""
    heading: str | None = None
    """Opens the reply, where nobody has just asked."""
    session: str | None = None
    """Sealed: what the calling program says of the conversation from now on, for its tools alone."""
    doubted: float = 0
    """As `Doubted.at`, for a message or a schedule's run that had not reached the inbox by then."""


class Invoked(Record, frozen=True, tag="invoked"):
    calls: tuple[Call, ...]
    """Of one batch."""
    session: str | None = None
    kept: dict[str, Answer] = {}
    """What its asker's choices have published in other conversations."""


class Announced(Record, frozen=True, tag="announced"):
    """To be posted as it is, with no turn."""

    text: str


class Shown(Record, frozen=True, tag="shown"):
    """The card of a wait was delivered."""

    wait: str
    deadline: float | None
    remind_at: float | None = None


class Voted(Record, frozen=True, tag="voted"):
    by: Principal
    wait: str
    approve: bool
    at: float
    reason: str = ""
    always: bool = False
    """Takes up the offer to stop asking."""


class Chose(Record, frozen=True, tag="chose"):
    by: Principal
    wait: str
    option: str
    at: float


class Cancelled(Record, frozen=True, tag="cancelled"):
    by: Principal


class Withdrew(Record, frozen=True, tag="withdrew"):
    """`by` wants nothing more changed or asked. What is under way or approved, and what others asked, goes on."""

    by: Principal
    why: str


class Resolved(Record, frozen=True, tag="resolved"):
    by: Principal
    wait: str
    ran: bool


class ReturnedLate(Record, frozen=True, tag="returned_late"):
    call: Call
    outcome: Outcome


class Rated(Record, frozen=True, tag="rated"):
    """A thumb on the reply with the number `turn`. It gets no reply."""

    by: Principal
    turn: int
    good: bool | None
    """None takes back either."""
    removed: bool = False
    why: str = ""


class Doubted(Record, frozen=True, tag="doubted"):
    """The store was restored or copied. Whatever is unfinished here may have been done in the other one."""

    at: float


Input = (
    Said
    | Invoked
    | Announced
    | Shown
    | Voted
    | Chose
    | Cancelled
    | Withdrew
    | Resolved
    | ReturnedLate
    | Rated
    | Doubted
)

# Events


class Held(Record, frozen=True, tag="held"):
    """A process took the conversation. Whatever an earlier holder had in flight is cut off."""

    holder: str


class Erased(Record, frozen=True, tag="erased"):
    """All before it was deleted. A process that remembers any of that starts afresh."""


class Heard(Record, frozen=True, tag="heard"):
    key: str
    input: Input


class TurnStarted(Record, frozen=True, tag="turn_started"):
    """A turn began for the input with this key."""

    key: str


class TurnResumed(Record, frozen=True, tag="turn_resumed"):
    """A turn went on after a vote on one of this batch's calls."""

    batch: str


class Prefix(Record, frozen=True):
    """What every request of an epoch begins with, and the model that it is for."""

    model: str
    window: int
    tools: tuple[ToolSpec, ...]
    instructions: str
    memory: str


class EpochStarted(Record, frozen=True, tag="epoch_started"):
    """The history is cut before message `cut`, which `opening` replaces, and loses its thinking."""

    prefix: Prefix
    reason: Literal["first", "idle", "prefix", "memory", "no_history", "compaction", "stale_thinking", "lessons"]
    cut: int = 0
    opening: tuple[Part, ...] = ()


class Prompted(Record, frozen=True, tag="prompted"):
    """These parts were added to the model's history, and are sent exactly so for the rest of the epoch."""

    parts: tuple[Part, ...]
    memory: str | None = None
    """The text of MEMORY.md, if the parts tell of a change to it."""
    no_lessons: str = ""
    """Why a turn's opening has no `Reminded` before it: a key of `learning.reasons.DETAILS`."""


class Reminded(Record, frozen=True, tag="reminded"):
    """The next `Prompted` holds these lessons and notes, in the part that names `receipt`."""

    run: str
    receipt: str
    units: tuple[str, ...]


class Noticed(Record, frozen=True, tag="noticed"):
    """There is something to learn from in this run."""

    run: str
    wanted: bool = True
    """False while learning is off, so that switching it on does not reach back."""


Fault = Literal["cut_off", "silent", "leaked", "overflow", "stale_thinking"]


class Answered(Record, frozen=True, tag="answered"):
    completion: Completion


class Faulted(Record, frozen=True, tag="faulted"):
    """A request to the model gave nothing usable, for a reason that can be repaired."""

    fault: Fault


class Spent(Record, frozen=True, tag="spent"):
    model: str
    usage: Usage


class Verified(Record, frozen=True, tag="verified"):
    warning: str | None = None


class Stopped(Record, frozen=True, tag="stopped"):
    failure: Failure


class Called(Record, frozen=True, tag="called"):
    call: Call


class Judged(Record, frozen=True, tag="judged"):
    id: str
    prepared: Prepared
    verdict: Verdict


class Prefetched(Record, frozen=True, tag="prefetched"):
    """A read began while the model was still writing. If the reply comes whole, it is `Called` as any other."""

    call: Call
    verdict: Verdict


class Renewed(Record, frozen=True, tag="renewed"):
    """The approval of `call.parent` no longer held, and `call` takes its place."""

    call: Call
    why: str
    forget: tuple[str, ...] = ()
    """The answers that it must get anew."""


class CallStarted(Record, frozen=True, tag="call_started"):
    id: str


class CallFinished(Record, frozen=True, tag="call_finished"):
    id: str
    outcome: Outcome


class CheckBegan(Record, frozen=True, tag="check_began"):
    """A turn began that tries the check of the call with this id."""

    id: str


class CheckPutOff(Record, frozen=True, tag="check_put_off"):
    """It does not hold yet. The turn ends with no reply."""

    id: str
    until: float


class Checked(Record, frozen=True, tag="checked"):
    id: str
    held: bool
    text: str


class WaitOpened(Record, frozen=True, tag="wait_opened"):
    wait: Wait


class WaitClosed(Record, frozen=True, tag="wait_closed"):
    id: str
    kind: WaitKind
    decision: Decision
    by: tuple[Principal, ...] = ()


class Granted(Record, frozen=True, tag="granted"):
    grant: Grant


class Replied(Record, frozen=True, tag="replied"):
    """Ends the turn, if there is one, and answers the inputs with these keys."""

    reply: Reply
    keys: tuple[str, ...] = ()
    asker: str = ""
    question: str = ""
    unlinked: Principal | None = None
    """Whom to give a link when this is delivered."""


Event = (
    Held
    | Erased
    | Heard
    | TurnStarted
    | TurnResumed
    | EpochStarted
    | Prompted
    | Reminded
    | Noticed
    | Answered
    | Faulted
    | Spent
    | Verified
    | Stopped
    | Called
    | Judged
    | Prefetched
    | Renewed
    | CallStarted
    | CallFinished
    | CheckBegan
    | CheckPutOff
    | Checked
    | WaitOpened
    | WaitClosed
    | Granted
    | Replied
)


class Entry(Record, frozen=True):
    at: float
    event: Event
