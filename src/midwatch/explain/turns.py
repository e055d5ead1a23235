"""A journal, sorted by the message that each event follows from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from midwatch import events as e
from midwatch.engine.transcript import SLOW_SECONDS
from midwatch.messages import Text, Usage
from midwatch.records import Principal

T = TypeVar("T")


@dataclass
class Request:
    """One that went to a model."""

    began: float
    ended: float
    model: str
    usage: Usage | None
    """None if it failed."""
    purpose: str = "cancelled"
    epochs: tuple[e.EpochStarted, ...] = ()
    """Those that started since the conversation's last answer."""
    prefix: e.Prefix | None = None
    previous: "Request | None" = None
    """The conversation's last that gave an answer, and so wrote the cache."""
    slow: bool = False
    """As the request's own: the conversation had had a pause by then."""


@dataclass
class Turn:
    key: str
    at: float
    input: e.Said | e.Invoked | e.Announced
    entries: list[e.Entry] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    prefix: e.Prefix | None = None
    memory: str = ""
    """MEMORY.md as the model knew it."""
    kept: tuple[str, ...] = ()
    """The lessons that earlier turns had left in the history."""
    earlier: int = 0
    """How many earlier turns the model had, word for word or in a summary."""
    summarised: bool = False
    restarts: int = 0
    open: bool = True
    """It owes a reply."""

    @property
    def asker(self) -> Principal | None:
        if isinstance(self.input, e.Announced):
            return None
        return self.input.by if isinstance(self.input, e.Said) else self.input.calls[0].asker

    @property
    def question(self) -> str:
        return ", ".join(map(str, self.input.calls)) if isinstance(self.input, e.Invoked) else self.input.text

    @property
    def opening(self) -> e.Prompted | None:
        return next(self.each(e.Prompted), None) if isinstance(self.input, e.Said) else None

    @property
    def notes(self) -> list[str]:
        """What midwatch put before the message, which comes last."""
        return [part.text for part in (self.opening.parts[:-1] if self.opening else ()) if isinstance(part, Text)]

    def each(self, kind: type[T]) -> Iterator[T]:
        return (entry.event for entry in self.entries if isinstance(entry.event, kind))


class Sorter:
    def __init__(self) -> None:
        self.by_key: dict[str, Turn] = {}
        self._by_id: dict[str, Turn] = {}
        """By the id of a call, a batch or a wait."""
        self._current: Turn | None = None
        self._touched: Turn | None = None
        self._mark = 0.0
        self._prefix: e.Prefix | None = None
        self._memory = ""
        self._lessons: tuple[str, ...] = ()
        self._asked, self._summarised = 0, False
        self._epochs: list[e.EpochStarted] = []
        self._answered: Request | None = None
        self._unread: Request | None = None

    def turns(self, entries: Iterable[e.Entry]) -> list[Turn]:
        """With these entries too, in the order of their messages. One that only chose or cancelled is no turn."""
        for entry in entries:
            self.take(entry)
        return list(self.by_key.values())

    def take(self, entry: e.Entry) -> Turn | None:
        """Returns the turn that it goes on with."""
        event, turn = entry.event, None
        if isinstance(event, e.Erased):
            vars(self).update(vars(Sorter()))
        elif turn := self._owner(entry):
            turn.entries.append(entry)
            self._touched = turn
            self._follow_prompt(turn, event)
            self._follow_requests(turn, entry)
            if isinstance(event, e.Replied | e.CheckPutOff):
                self._current, turn.open = None, False
        if not isinstance(event, e.Heard | e.Prefetched):  # which come while a request is under way
            self._mark = entry.at
        return turn

    def _owner(self, entry: e.Entry) -> Turn | None:
        match event := entry.event:
            case e.Heard(key, e.Said() | e.Invoked() | e.Announced() as input):
                self.by_key[key] = Turn(key, entry.at, input)
            case e.Heard(key, e.Voted(wait=id) | e.Chose(wait=id) | e.Resolved(wait=id) | e.Shown(wait=id)):
                self.by_key.pop(key, None)
                return self._by_id.get(id)
            case e.Heard(_, e.ReturnedLate(call)):
                return self._by_id.get(call.id)
            case e.Held() if self._current:
                self._current.restarts += 1
            case e.Heard() | e.Held() | e.Noticed():
                pass
            case e.TurnStarted(id) | e.TurnResumed(id) | e.CheckBegan(id):
                self._current = (self.by_key if isinstance(event, e.TurnStarted) else self._by_id).get(id)
                if self._current:
                    self._current.open = True
                return self._current
            case e.Called(call) | e.Renewed(call):
                if turn := self._current or self._by_id.get(str(call.parent)):
                    self._by_id[call.id] = self._by_id[call.batch] = turn
                return turn
            case e.WaitOpened(wait):
                if turn := self._by_id.get(wait.call.id):
                    self._by_id[wait.id] = turn
                return turn
            case e.Judged(id) | e.CallStarted(id) | e.CallFinished(id) | e.WaitClosed(id):
                return self._by_id.get(id)
            case e.Granted(grant):
                return self._by_id.get(grant.id)
            case e.Replied(keys=keys):
                return self._replied(entry, keys)
            case _:
                return self._current
        return None

    def _replied(self, entry: e.Entry, keys: tuple[str, ...]) -> Turn | None:
        """One reply can answer several messages: a cancel, and all that it reached."""
        unbegun = [turn for key in keys if (turn := self.by_key.get(key)) and not turn.entries]
        for turn in unbegun:
            if isinstance(turn.input, e.Said) and turn.input.cancels:
                del self.by_key[turn.key]
            else:
                turn.entries.append(entry)
                turn.open = False
        waiting = (
            self._touched if self._touched and not isinstance(self._touched.entries[-1].event, e.Replied) else None
        )
        return self._current or waiting

    def _follow_prompt(self, turn: Turn, event: e.Event) -> None:
        match event:
            case e.EpochStarted(prefix, reason):
                self._prefix, self._memory = prefix, prefix.memory
                self._epochs.append(event)
                self._asked *= reason != "no_history"
                self._summarised = reason == "compaction" or (self._summarised and reason != "no_history")
                self._lessons = self._lessons if reason in ("compaction", "stale_thinking") else ()
            case e.Prompted(memory=memory):
                self._memory = self._memory if memory is None else memory
                if not turn.prefix:
                    turn.prefix, turn.memory, turn.kept = self._prefix, self._memory, self._lessons
                    turn.earlier, turn.summarised = self._asked, self._summarised
                    self._asked += isinstance(turn.input, e.Said)
                    self._lessons += tuple(id for it in turn.each(e.Reminded) for id in it.units)

    def _follow_requests(self, turn: Turn, entry: e.Entry) -> None:
        """What a request was for shows in the event after it."""
        event, request = entry.event, self._unread
        if isinstance(event, e.Heard | e.Prefetched):
            return
        self._unread = None
        match event:
            case e.Spent(model, usage):
                self._unread = Request(self._mark, entry.at, model, usage, prefix=self._prefix)
                turn.requests.append(self._unread)
            case e.Answered() | e.Faulted() if request:
                request.purpose = "answer" if isinstance(event, e.Answered) else "unusable answer"
                request.epochs, request.previous = tuple(self._epochs), self._answered
                if last := self._answered:
                    request.slow = last.slow or int(request.began - last.ended) in SLOW_SECONDS
                self._epochs, self._answered = [], request
            case e.Verified() if request:
                request.purpose = "verification"
            case e.EpochStarted(reason="compaction") if request:
                request.purpose = "summary of the history"
            case _ if request and not turn.prefix and not isinstance(event, e.Replied):
                request.purpose = "other words to search tools by"
            case e.Faulted() | e.Stopped() | e.Verified() if entry.at > self._mark and self._prefix:
                turn.requests.append(Request(self._mark, entry.at, self._prefix.model, None, "failed"))
