"""A journal as the things that a person follows: messages, calls, decisions and replies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from midwatch import events as e
from midwatch.explain.turns import Sorter, Turn
from midwatch.messages import Message
from midwatch.records import Call, Outcome, Reply, Verdict
from midwatch.store.passages import Passage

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

    @property
    def settled(self) -> bool:
        """No later event changes it."""
        checking = self.outcome and self.outcome.check and self.held is None
        return not (checking or self.status in ("waiting", "running", "uncertain"))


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
    turn: str | None
    """The key of the message that it follows from."""
    seconds: float | None


Item = Asked | Thought | Called | Remark | Answer


@dataclass
class Timeline:
    """Of a passage. Items are exact from `sound` on, and a call is as the passage leaves it."""

    items: dict[int, Item] = field(default_factory=dict)
    """By their places in the journal, in order."""
    sound: float = 0
    """What comes before this place may depend on events that the passage lacks."""
    turns: list[Turn] = field(default_factory=list)
    unbilled: float = 0
    """Dollars spent since the last reply."""
    _places: dict[str, int] = field(default_factory=dict)
    _heard_keys: set[str] = field(default_factory=set)
    _calls: dict[str, Called] = field(default_factory=dict)
    _options: dict[str, str] = field(default_factory=dict)
    _thought: str = ""
    _began: float | None = None
    _replies: int = 0

    @classmethod
    def of(cls, passage: Passage, unheard: Sequence[e.Entry], until: float) -> "Timeline":
        """What follows the place `until` only tells how earlier calls went on."""
        timeline, sorter = cls(sound=0 if passage.opens else math.inf, _replies=passage.replies), Sorter()
        for place, entry in enumerate([*passage.entries, *unheard], passage.after + 1):
            turn = sorter.take(entry)
            if not turn and isinstance(entry.event, e.Replied):  # to a message that was cancelled in the queue
                turn = next(filter(None, map(sorter.by_key.get, entry.event.keys)), None)
            if not passage.opens and place <= until:
                timeline._weigh(place, entry.event, turn)
            if item := timeline._take(place, entry.at, entry.event, turn.key if turn else None):
                timeline.items[place] = item
        timeline.turns = sorter.turns(())
        return timeline

    def _weigh(self, place: int, event: e.Event, turn: Turn | None) -> None:
        """An event whose turn began before the passage leaves all in doubt, up to the next reply."""
        match event:
            case e.Replied(keys=keys) if self.sound == math.inf or not self._heard_keys.issuperset(keys):
                self.sound = place + 1
            case e.Heard(input=e.Voted() | e.Chose() | e.Resolved() | e.Shown() | e.ReturnedLate()) if not turn:
                self.sound = math.inf
            case e.Replied() | e.Heard() | e.Held() | e.Noticed():
                pass
            case _ if not turn:
                self.sound = math.inf

    def _take(self, place: int, at: float, event: e.Event, turn: str | None) -> Item | None:
        match event:
            case e.Heard(key, input):
                self._heard_keys.add(key)
                return self._heard(at, input)
            case e.TurnStarted() | e.TurnResumed() | e.CheckBegan():
                self._began = at
            case e.Held():  # nobody knows how long a call ran whose process ended
                for each in self._calls.values():
                    each.began = None
            case e.Spent(usage=usage):
                self.unbilled += usage.cost
            case e.Answered(completion) if (message := Message("assistant", completion.parts)).uses:
                self._thought = message.text
                spoken = next((it for it in reversed(self.items.values()) if not isinstance(it, Called)), None)
                return Thought(at, message.text, not isinstance(spoken, Thought)) if message.text.strip() else None
            case e.EpochStarted(reason="compaction"):
                return Remark(at, "memory", "Earlier messages were summarised for the model")
            case e.WaitOpened(wait) if wait.choice:
                self._options |= {option.id: option.label for option in wait.choice.options}
            case e.WaitClosed(id, decision="approved") if called := self._calls.get(id):
                # It moves below its approval, or it would seem to have run before that.
                waited = Remark(called.at, "schedules", f"{called.call.tool} waited for approval")
                self.items[self._places[id]], self._places[id] = waited, place
                return called
            case e.WaitClosed(decision=decision) if decision in _DECISIONS:
                return Remark(at, "schedules", _DECISIONS[decision], "warn")
            case e.Replied(reply):
                self._replies += 1
                text = reply.text.removeprefix(self._thought).strip() if reply.pending else reply.text
                seconds = None if self._began is None else at - self._began
                self._thought, self._began, self.unbilled = "", None, 0
                return Answer(at, reply, text, self._replies, turn, seconds)
            case e.Called(call) | e.Renewed(call):
                if isinstance(event, e.Renewed) and (old := self._calls.get(str(call.parent))):
                    old.status = "void"
                self._calls[call.id], self._places[call.id] = Called(at, call), place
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
