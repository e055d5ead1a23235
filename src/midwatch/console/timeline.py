"""A journal as the things that a person follows: messages, calls, decisions and replies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from midwatch import events as e
from midwatch.explain.turns import turns
from midwatch.messages import Message, Usage
from midwatch.records import Call, Outcome, Reply, Verdict

_DECISIONS = {"expired": "Nobody decided in time", "withdrawn": "The request was withdrawn"}


@dataclass
class Asked:
    kind: ClassVar = "asked"
    at: float
    said: e.Said


@dataclass
class Thought:
    """What the model said on its way to an answer."""

    kind: ClassVar = "thought"
    at: float
    text: str
    opens: bool
    """It is the first that the model says after someone else spoke."""


@dataclass
class Called:
    kind: ClassVar = "called"
    at: float
    call: Call
    verdict: Verdict | None = None
    preview: str | None = None
    began: float | None = None
    seconds: float | None = None
    outcome: Outcome | None = None
    status: str = "waiting"
    held: bool | None = None


@dataclass
class Remark:
    kind: ClassVar = "remark"
    at: float
    icon: str
    text: str
    tone: str = ""


@dataclass
class Answer:
    kind: ClassVar = "answer"
    at: float
    reply: Reply
    text: str
    """Without what a thought has just said."""
    number: int
    """Among the replies, from 1."""
    turn: int | None
    """As `explain` counts."""
    seconds: float | None


Item = Asked | Thought | Called | Remark | Answer


@dataclass
class Timeline:
    items: list[Item] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    turns: int = 0
    working: bool = False
    _calls: dict[str, Called] = field(default_factory=dict)
    _options: dict[str, str] = field(default_factory=dict)
    _thought: str = ""
    _began: float | None = None
    _replies: int = 0

    @classmethod
    def of(cls, entries: Sequence[e.Entry]) -> "Timeline":
        every = turns(entries)
        numbers = {id(entry): number for number, turn in enumerate(every, 1) for entry in turn.entries}
        timeline = cls(turns=len(every), working=any(turn.open for turn in every))
        for entry in entries:
            if item := timeline._take(entry.at, entry.event, numbers.get(id(entry))):
                timeline.items.append(item)
        return timeline

    def _take(self, at: float, event: e.Event, turn: int | None) -> Item | None:
        match event:
            case e.Heard(_, input):
                return self._heard(at, input)
            case e.TurnStarted() | e.TurnResumed() | e.CheckBegan():
                self._began = at
            case e.Spent(usage=usage):
                self.usage += usage
            case e.Answered(completion) if (message := Message("assistant", completion.parts)).uses:
                self._thought = message.text
                spoken = next((it for it in reversed(self.items) if not isinstance(it, Called)), None)
                return Thought(at, message.text, not isinstance(spoken, Thought)) if message.text.strip() else None
            case e.EpochStarted(reason="compaction"):
                return Remark(at, "memory", "Earlier messages were summarised for the model")
            case e.WaitOpened(wait) if wait.choice:
                self._options |= {option.id: option.label for option in wait.choice.options}
            case e.WaitClosed(id, decision="approved") if called := self._calls.get(id):
                # It moves below its approval, or it would seem to have run before that.
                place = next(n for n in reversed(range(len(self.items))) if self.items[n] is called)
                self.items[place] = Remark(called.at, "schedules", f"{called.call.tool} waited for approval")
                return called
            case e.WaitClosed(decision=decision) if decision in _DECISIONS:
                return Remark(at, "schedules", _DECISIONS[decision], "warn")
            case e.Replied(reply):
                self._replies += 1
                text = reply.text.removeprefix(self._thought).strip() if reply.pending else reply.text
                seconds = None if self._began is None else at - self._began
                self._thought, self._began = "", None
                return Answer(at, reply, text, self._replies, turn, seconds)
            case e.Called(call) | e.Renewed(call):
                if isinstance(event, e.Renewed) and (old := self._calls.get(str(call.parent))):
                    old.status = "void"
                self._calls[call.id] = Called(at, call)
                return self._calls[call.id]
            case e.Judged(id) | e.CallStarted(id) | e.CallFinished(id) | e.Checked(id) if id in self._calls:
                _move(self._calls[id], at, event)
        return None

    def _heard(self, at: float, input: e.Input) -> Item | None:
        match input:
            case e.Said():
                return Asked(at, input)
            case e.Voted(by, wait, approve, reason=reason):
                tool = self._calls[wait].call.tool if wait in self._calls else wait
                if approve:
                    return Remark(at, "approvals", f"{by} approved {tool}{', from now on' * input.always}", "good")
                return Remark(at, "cross", f"{by} denied {tool}{reason and ': ' + reason}", "bad")
            case e.Chose(by, option=option):
                return Remark(at, "check", f"{by} chose {self._options.get(option, option)}", "good")
            case e.Resolved(by, wait, ran):
                if wait in self._calls:
                    self._calls[wait].status = "ran" if ran else "did not run"
                return Remark(at, "check", f"{by} checked the uncertain call: it {'ran' if ran else 'did not run'}")
            case e.ReturnedLate(call, outcome):
                return Remark(
                    at, "warning", f"{call.tool} returned late, {outcome.status}: {outcome.text[:300]}", "warn"
                )
            case e.Cancelled(by):
                return Remark(at, "cross", f"{by} cancelled")
            case e.Rated(by, good=good, removed=False, why=why) if good is not None:
                return Remark(
                    at, "lessons", f"{by} rated an answer {'good' if good else 'bad'}{why and ': ' + why}"
                )
        return None


def _move(called: Called, at: float, event: e.Event) -> None:
    match event:
        case e.Judged(_, prepared, verdict):
            called.verdict, called.preview = verdict, prepared.preview
        case e.CallStarted():
            called.began, called.status = at, "running"
        case e.CallFinished(outcome=outcome):
            called.outcome, called.status = outcome, outcome.status
            called.seconds = None if called.began is None else at - called.began
        case e.Checked(held=held):
            called.held = held
