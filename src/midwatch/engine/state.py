"""A conversation's state: the fold of its journal. Nothing here decides or does anything."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from midwatch import events as e
from midwatch.engine.stretches import Stretches
from midwatch.engine.transcript import Transcript
from midwatch.messages import Completion, Message, Usage
from midwatch.records import (
    SESSION,
    Answer,
    Call,
    Checking,
    Choice,
    Decision,
    Failure,
    Grant,
    Outcome,
    Prepared,
    Principal,
    Verdict,
    Wait,
)

FAILING = ("failed", "invalid", "refused", "unknown", "duplicate")
MOST_INVOKED_TOLD = 20
"""Of the calls and announcements made without the model, it learns of this many."""


@dataclass
class OpenCall:
    call: Call
    batch: str
    prepared: Prepared | None = None
    verdict: Verdict | None = None
    votes: list[e.Voted] = field(default_factory=list)
    decision: Decision | None = None
    cancelled_by: Principal | None = None
    running: bool = False
    cut_off: int = 0
    """How many holders ended while it ran."""
    outcome: Outcome | None = None
    answers: dict[str, Answer] = field(default_factory=dict)
    owner: "OpenCall | None" = None
    """The call that depends on it."""
    detoured: bool = False
    """It waits for a dependency or a selection."""
    detours: int = 0
    pick: e.Chose | None = None
    failed_need: "OpenCall | None" = None

    @property
    def id(self) -> str:
        return self.call.id

    @property
    def root(self) -> "OpenCall":
        return self.owner.root if self.owner else self

    def detour(self) -> None:
        self.detoured, self.detours, self.prepared, self.verdict = True, self.detours + 1, None, None

    @property
    def repeat_key(self) -> str:
        return self.call.tool + msgspec.json.encode(self.call.input, order="sorted").decode()


Untold = OpenCall | e.Resolved | e.ReturnedLate | e.Announced | e.Cancelled | e.Checked


@dataclass
class Watch:
    """A write whose check has not ended."""

    call: Call
    check: Checking
    undo: Call | None
    deadline: float
    due: float = 0
    tries: int = 0


@dataclass
class Turn:
    asker: Principal
    keys: list[str]
    """The inputs that its reply answers."""
    talks: bool
    """Whether the model takes part."""
    said: e.Said | None = None
    batch: str | None = None
    checks: str | None = None
    """The id of the write whose check it tries."""
    prompted: bool = False
    steps: int = 0
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)
    failures: Counter[str] = field(default_factory=Counter)
    faults: Counter[e.Fault] = field(default_factory=Counter)
    fault: e.Fault | None = None
    """What is still to be repaired."""
    last: Completion | None = None
    outcome: Outcome | None = None
    """Of the call in its batch that ended last."""
    unverified: bool = False
    warning: str | None = None
    failure: Failure | None = None
    cancelled: bool = False
    doubted: float = 0


@dataclass
class State:
    conversation: str
    at: float = 0
    transcript: Transcript = field(default_factory=Transcript)
    outside: bool = False
    """It holds text that no approver wrote."""
    said: e.Said | None = None
    """The message of the latest turn that had one."""
    unverified: set[str | None] = field(default_factory=set)
    """The batches whose turns paused with results that the answer must be checked against."""
    turn: Turn | None = None
    queue: dict[str, e.Said | e.Invoked | e.Announced] = field(default_factory=dict)
    resumable: dict[str, Turn] = field(default_factory=dict)
    """By batch: the turns that a vote has woken."""
    owed: list[str] = field(default_factory=list)
    """Cancels, and what they cancelled, that have no reply yet."""
    calls: dict[str, OpenCall] = field(default_factory=dict)
    """In the order they were made, until their whole batch is finished."""
    waits: dict[str, Wait] = field(default_factory=dict)
    checks: dict[str, Watch] = field(default_factory=dict)
    kept: dict[str, Answer] = field(default_factory=dict)
    """The answers that every call is given."""
    resolutions: dict[str, e.Resolved] = field(default_factory=dict)
    withdrawn: dict[str, str] = field(default_factory=dict)
    """Why, by the identity of each asker that has withdrawn."""
    doubted: dict[str, float] = field(default_factory=dict)
    """The batches and the queued inputs that a `Doubted` reaches, with its time."""
    untold: list[Untold] = field(default_factory=list)
    """What the model has yet to learn."""
    unreported: list[OpenCall | Grant | e.Renewed | e.Checked] = field(default_factory=list)
    """What has happened since the last reply."""

    def __post_init__(self) -> None:
        self.stretches = Stretches(self.conversation)

    def batch(self, id: str | None) -> list[OpenCall]:
        return [open for open in self.calls.values() if open.batch == id]

    def doubt_on(self, open: OpenCall) -> float:
        return self.doubted.get(open.call.batch, 0)

    def apply(self, at: float, event: e.Event) -> None:
        if self.turn and not isinstance(event, e.Held):  # time with no holder is not the turn's
            self.turn.seconds += at - self.at
        self.at = at
        self.stretches.apply(at, event)
        match event:
            case e.Held():
                for open in self.calls.values():
                    open.cut_off += open.running
                    open.running = False
            case e.Erased():
                vars(self).update(vars(State(self.conversation, at)))
            case e.Heard(key, input):
                self._hear(key, input)
            case e.TurnStarted(key):
                self._start(key, self.queue.pop(key))
            case e.TurnResumed(batch):
                self.turn = self.resumable.pop(batch)
                self.turn.unverified = batch in self.unverified
                self.turn.doubted = max((self.doubt_on(open) for open in self.batch(batch)), default=0)
            case e.Replied():
                self._end_turn(event)
            case e.Called(call) if call.serves:
                self._depend(self.calls[str(call.parent)], call)
            case e.Called(call):
                self.calls[call.id] = OpenCall(call, call.batch)
                self._turn.batch = call.batch
                if self._turn.doubted:
                    self.doubted[call.batch] = self._turn.doubted
            case e.Renewed():
                self._renew(event)
            case e.Judged(id, prepared, verdict):
                self.calls[id].prepared, self.calls[id].verdict = prepared, verdict
            case e.CallStarted(id):
                self.calls[id].running = True
            case e.CallFinished(id, outcome):
                self._finish(self.calls[id], outcome)
            case e.WaitOpened(wait):
                self.waits[wait.id] = wait
                if wait.kind == "proposal":  # it blocks nothing, so it leaves its batch
                    self.calls[wait.id].batch = wait.id
                elif wait.choice:
                    self.calls[wait.choice.call].detour()
            case e.WaitClosed(id, kind, decision):
                if choice := self.waits.pop(id).choice:
                    self._close_choice(self.calls[choice.call], choice, decision)
                elif kind == "reconciliation":
                    self.untold.append(self.resolutions.pop(id))
                else:
                    self.calls[id].decision = decision
            case e.CheckBegan(id):
                self.turn = Turn(self.checks[id].call.asker, [], talks=False, checks=id)
                self.checks[id].tries += 1
            case e.CheckPutOff(id, until):
                self.turn, self.checks[id].due = None, until
                self._forget_finished_batches()
            case e.Checked(id):
                del self.checks[id]
                self._turn.checks = self._turn.outcome = None
                self.untold.append(event)
                self.unreported.append(event)
                self.outside = True
            case e.Reminded(units=units):
                self.transcript.reminders += [event] * bool(units)
                self.outside |= bool(units)
            case e.Noticed() | e.Prefetched():
                pass
            case e.Granted(grant):
                self.unreported.append(grant)
            case _:
                self._converse(self._turn, at, event)

    @property
    def _turn(self) -> Turn:
        assert self.turn
        return self.turn

    @property
    def _can_cancel(self) -> bool:
        asked = any(not isinstance(input, e.Announced) for input in self.queue.values())
        waiting = any(wait.kind in ("approval", "selection") for wait in self.waits.values())
        return bool(self.turn or self.resumable or asked or waiting)

    def _converse(self, turn: Turn, at: float, event: e.Event) -> None:
        match event:
            case e.EpochStarted():
                self.transcript.start_epoch(event, at)
                if event.reason in ("compaction", "stale_thinking"):
                    turn.fault = None
            case e.Prompted(parts, memory):
                self.transcript.add(Message("user", parts), at, opens_turn=bool(turn.said) and not turn.prompted)
                self.transcript.memory = self.transcript.memory if memory is None else memory
                turn.prompted, turn.fault, self.untold = True, None, []
                self._forget_finished_batches()
            case e.Answered(completion):
                self.transcript.add(Message("assistant", completion.parts), at, size=completion.usage.tokens)
                turn.steps, turn.last = turn.steps + 1, completion
            case e.Faulted(fault):
                turn.steps, turn.fault = turn.steps + 1, fault
                turn.faults[fault] += 1
            case e.Spent(_, usage):
                turn.usage += usage
            case e.Verified(warning):
                turn.unverified, turn.warning = False, warning
            case e.Stopped(failure):
                turn.failure = failure

    def _hear(self, key: str, input: e.Input) -> None:
        wait = self.waits.get(input.wait) if isinstance(input, e.Voted | e.Chose | e.Resolved | e.Shown) else None
        match input:
            case e.Cancelled(by):
                self._cancel(key, by)
            case e.Withdrew(by, why):
                self.withdrawn[by.identity] = why
            case e.Doubted(at):
                self.doubted |= dict.fromkeys([*self.queue, *(it.call.batch for it in self.calls.values())], at)
                if self.turn:
                    self.turn.doubted = at
            case e.Said(by, cancels=True) if self._can_cancel:
                self._cancel(key, by)
            case e.Said() | e.Invoked() | e.Announced():
                self.queue[key] = input
            case e.Shown(deadline=deadline) if wait and not wait.deadline:
                self.waits[wait.id] = replace(wait, deadline=deadline)
            case e.Voted() if wait and wait.kind in ("approval", "proposal"):
                self.calls[wait.id].votes.append(input)
                self._wake(self.calls[wait.id], key, talks=wait.kind == "approval")
            case e.Chose() if wait and wait.choice:
                open = self.calls[wait.choice.call]
                open.pick = open.pick or input
                self.queue.pop(key, None)  # where it was typed
                self._wake(open, key, talks=True)
            case e.Resolved() if wait and wait.kind == "reconciliation":
                self.resolutions.setdefault(wait.id, input)
            case e.ReturnedLate():
                self.untold.append(input)
                self.outside = True

    def _wake(self, open: OpenCall, key: str, talks: bool) -> None:
        woken = Turn(open.call.asker, [], talks and open.call.origin == "model", batch=open.batch)
        current = self.turn if self.turn and self.turn.batch == open.batch and not self.turn.cancelled else None
        (current or self.resumable.setdefault(open.batch, woken)).keys.append(key)

    def _depend(self, owner: OpenCall, call: Call) -> None:
        """A dependency takes its place just before its owner."""
        owner.detour()
        needed = OpenCall(call, owner.batch, cancelled_by=owner.cancelled_by, owner=owner, detours=owner.detours)
        in_order = (it for open in self.calls.values() for it in ((needed, open) if open is owner else (open,)))
        self.calls = {open.id: open for open in in_order}

    def _close_choice(self, open: OpenCall, choice: Choice, decision: Decision) -> None:
        if decision != "chosen" or not (pick := open.pick):
            open.decision = decision
            return
        place = [option.id for option in choice.options].index(pick.option)
        open.answers[choice.key] = Answer(choice.values[place], pick.at)
        open.detoured, open.pick = False, None
        if choice.publish:
            self.kept[choice.publish] = open.answers[choice.key]

    def _cancel(self, key: str, by: Principal) -> None:
        """Reaches all that was heard before it, except proposals and announcements, and nothing heard after."""
        for open in self.calls.values():
            if not (open.verdict and open.verdict.proposal):
                open.cancelled_by = by
        self.kept = {name: answer for name, answer in self.kept.items() if name == SESSION}
        woken = [batch for batch in self.resumable if all(open.cancelled_by for open in self.batch(batch))]
        asked = [each for each, input in self.queue.items() if not isinstance(input, e.Announced)]
        self.owed += [key, *asked, *(each for batch in woken for each in self.resumable.pop(batch).keys)]
        for each in asked:
            del self.queue[each]
        if turn := self.turn:
            if turn.prompted and not turn.cancelled:
                self.untold.append(e.Cancelled(by))
            turn.cancelled = True

    def _start(self, key: str, input: e.Said | e.Invoked | e.Announced) -> None:
        if not isinstance(input, e.Announced) and input.session:
            self.kept[SESSION] = Answer(input.session, self.at)
        doubted = self.doubted.pop(key, 0)
        match input:
            case e.Said():
                self.turn = Turn(input.by, [key], talks=True, said=input, doubted=doubted or input.doubted)
                self.said = input
                self.outside |= input.outside
            case e.Invoked(calls):
                self.turn = Turn(calls[0].asker, [key], talks=False, doubted=doubted)
                self.kept |= input.kept
            case e.Announced():
                self.untold.append(input)
                self.outside = True

    def _end_turn(self, event: e.Replied) -> None:
        if self.turn and self.turn.unverified:
            self.unverified.add(self.turn.batch)
        self.turn, self.unreported = None, []
        self.owed = [key for key in self.owed if key not in event.keys]
        for key in event.keys:
            self.queue.pop(key, None)
        self._forget_finished_batches()
        older, recent = self.untold[:-MOST_INVOKED_TOLD], self.untold[-MOST_INVOKED_TOLD:]
        self.untold = [it for it in older if not _without_model(it)] + recent
        if event.reply.error:
            self.transcript.drop_unanswered_images()

    def _renew(self, event: e.Renewed) -> None:
        old = self.calls[str(event.call.parent)]
        answers = {key: answer for key, answer in old.answers.items() if key not in event.forget}
        new = OpenCall(event.call, old.batch, answers=answers, owner=old.owner, detours=old.detours + old.running)
        new.cancelled_by = old.cancelled_by
        in_order = (new if open is old else open for open in self.calls.values())
        self.calls = {open.id: open for open in in_order}
        self.unreported.append(event)

    def _finish(self, open: OpenCall, outcome: Outcome) -> None:
        open.running, open.outcome = False, outcome
        if not open.cancelled_by:
            self.kept |= {key: Answer(sealed, self.at) for key, sealed in outcome.published.items()}
        if owner := open.owner:  # nobody but its owner learns of a dependency
            owner.detoured = False
            if outcome.sealed and open.call.serves:
                owner.answers[open.call.serves] = Answer(outcome.sealed, self.at)
            else:
                owner.failed_need = open
            return
        if open.call.origin == "check":
            self._turn.outcome = outcome
            return
        if check := outcome.check:
            kept = {
                id: it for id, it in self.checks.items() if not check.subject or it.check.subject != check.subject
            }
            self.checks = {**kept, open.id: Watch(open.call, check, outcome.undo, self.at + check.seconds)}
        if open.call.given and open.detoured and outcome.status in ("expired", "void"):
            return  # an offer to go on, which nobody took up
        self.untold.append(open)
        self.unreported.append(open)
        for each in (self.turn, self.resumable.get(open.batch)):
            if each and each.batch == open.batch:
                each.outcome = outcome
        ran = open.prepared if outcome.status in ("ok", "failed", "unknown", "uncertain") else None
        self.outside |= bool(ran and ran.outside)
        if turn := self.turn:
            turn.unverified |= bool(ran and ran.verify)
            same = open.repeat_key
            turn.failures[same] = turn.failures[same] + 1 if outcome.status in FAILING else 0

    def _forget_finished_batches(self) -> None:
        unfinished = {open.batch for open in self.calls.values() if not open.outcome}
        self.calls = {id: open for id, open in self.calls.items() if open.batch in unfinished}


def _without_model(item: object) -> bool:
    return isinstance(item, e.Announced) or (isinstance(item, OpenCall) and item.call.origin != "model")
