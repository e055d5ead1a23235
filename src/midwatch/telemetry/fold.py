"""Folds a conversation's events into spans.

A trace is one request with all that follows from it. Its ids come from the journal, so whichever process goes on
after a wait or a crash adds to the same trace.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from midwatch import events as e
from midwatch.messages import Part, Text
from midwatch.records import Call, Conversation, Outcome, Wait
from midwatch.telemetry import content
from midwatch.telemetry import spans as s
from midwatch.telemetry.spans import Ids, Span

_FAULTY = ("failed", "invalid", "unknown", "uncertain")
"""A call that the gate or a person stopped is no error."""


@dataclass
class _Call:
    call: Call
    turn: Ids
    judged: e.Judged | None = None
    started: float | None = None


@dataclass
class Fold:
    conversation: Conversation
    seq: int = 0
    """Of the last event that it was given."""
    turn: Span | None = None
    _at: float = 0
    """Of the last event, but for those that come while the model is asked."""
    _model: str = ""
    _prompt: tuple[Part, ...] | None = None
    """What the model has been given and has not answered."""
    _spent: Span | None = None
    """A request whose outcome the next event tells."""
    _said: dict[str, e.Said] = field(default_factory=dict)
    _calls: dict[str, _Call] = field(default_factory=dict)
    _early: dict[str, float] = field(default_factory=dict)
    """When each read began that did not wait for the end of the model's reply."""
    _waits: dict[tuple[str, str], tuple[Wait, Ids, float]] = field(default_factory=dict)
    _origins: dict[str, Ids] = field(default_factory=dict)
    """By what a later turn resumes or checks: the turn that left it."""

    def apply(self, at: float, event: e.Event) -> Iterator[Span]:
        """The spans that `event` ends."""
        self.seq += 1
        if isinstance(event, e.Heard):
            if isinstance(event.input, e.Said):
                self._said[event.key] = event.input
            return
        if isinstance(event, e.Prefetched):
            self._early[event.call.id] = at
            return
        request, self._spent = self._spent or self._failed_request(at, event), None
        if request:
            yield _answered(request, event)
        yield from self._of_turn(at, event)
        yield from self._of_calls(at, event)
        self._at = at

    def _of_turn(self, at: float, event: e.Event) -> Iterator[Span]:
        match event:
            case e.Erased():
                vars(self).update(vars(Fold(self.conversation, self.seq)))
            case e.TurnStarted(key):
                begun = self._begin(at, key, None)
                if said := self._said.pop(key, None):
                    begun.attributes["midwatch.asker.kind"] = said.by.kind
                    begun.content[content.INPUT] = content.asked([Text(said.text)])
            case e.TurnResumed(key) | e.CheckBegan(key):
                self._begin(at, key, self._origins.get(key))
            case e.EpochStarted(prefix):
                self._model = prefix.model
            case e.Prompted(parts):
                self._prompt = parts
            case e.Spent(model, usage) if self.turn:
                self._spent = self._request(at, model or self._model, self.turn.ids)
                self._spent.usage = usage
            case e.Answered() | e.Faulted():
                self._prompt = None
            case e.CheckPutOff() if self.turn:
                yield self._end(self.turn, at)
            case e.Replied(reply, keys):
                self._said = {key: said for key, said in self._said.items() if key not in keys}
                if turn := self.turn:
                    turn.attributes[s.TURN_STATUS] = reply.status
                    turn.attributes |= {s.ERROR: reply.error.code} if reply.error else {}
                    reason = "error" if reply.error else "stop"
                    turn.content[content.OUTPUT] = content.answered([Text(reply.text)], reason)
                    turn.usage = reply.usage
                    yield self._end(turn, at)

    def _of_calls(self, at: float, event: e.Event) -> Iterator[Span]:
        match event:
            case e.Called(call) if self.turn:
                self._calls[call.id] = _Call(call, self.turn.ids)
            case e.Renewed(call, why) if old := self._calls.pop(str(call.parent), None):
                self._calls[call.id] = _Call(call, old.turn)
                yield self._call(at, old, Outcome("void", why))
            case e.Judged(id) if id in self._calls:
                self._calls[id].judged = event
            case e.CallStarted(id) if id in self._calls:
                self._calls[id].started = self._early.pop(id, at)
            case e.CallFinished(id, outcome) if open := self._calls.pop(id, None):
                yield (span := self._call(at, open, outcome))
                if outcome.check or outcome.status == "uncertain":
                    self._origins[id] = span.parent or open.turn
            case e.WaitOpened(wait):
                open = self._calls.get(wait.call.id)
                if turn := self._parent(open) if open else self._origins.get(wait.id):
                    self._waits[wait.kind, wait.id] = wait, turn, at
                    self._origins[wait.id if wait.kind == "proposal" else wait.call.batch] = turn
            case e.WaitClosed(id, kind, decision) if (kind, id) in self._waits:
                wait, turn, since = self._waits.pop((kind, id))
                span = self._span("wait", f"{kind} {wait.call.tool}", (kind, id), turn, since, at)
                span.attributes |= {s.WAIT_KIND: kind, s.DECISION: decision, "midwatch.call.id": wait.call.id}
                yield span

    def _begin(self, at: float, key: str, parent: Ids | None) -> Span:
        self.turn = self._span("invoke_agent", self.conversation.agent, key, parent, at, at)
        return self.turn

    def _end(self, turn: Span, at: float) -> Span:
        turn.end, self.turn, self._prompt, self._early = at, None, None, {}
        return turn

    def _failed_request(self, at: float, event: e.Event) -> Span | None:
        """One that cost nothing."""
        stopped = isinstance(event, e.Stopped) and event.failure.code.startswith("MODEL_")
        if self.turn and (isinstance(event, e.Faulted) or (stopped and self._prompt is not None)):
            return self._request(at, self._model, self.turn.ids)
        return None

    def _request(self, at: float, name: str, turn: Ids) -> Span:
        model = s.of_model(name)
        span = self._span("chat", model[s.MODEL], self.seq, turn, self._at, at)
        span.attributes |= model
        span.content |= {content.INPUT: content.asked(self._prompt)} if self._prompt else {}
        return span

    def _call(self, at: float, open: _Call, outcome: Outcome) -> Span:
        call, judged = open.call, open.judged
        # A name that the model made up would be a new series of every metric.
        tool = "unknown" if outcome.code == "TOOL_UNKNOWN" else call.tool
        span = self._span("execute_tool", tool, call.id, self._parent(open), open.started or at, at)
        span.ran = open.started is not None
        span.attributes |= {s.TOOL: tool, "gen_ai.tool.type": "function", s.CALL_STATUS: outcome.status}
        span.attributes |= {"gen_ai.tool.call.id": call.use_id or call.id, "midwatch.call.id": call.id}
        if judged:
            span.attributes["midwatch.call.level"] = judged.verdict.level
            span.attributes["midwatch.call.effect"] = judged.prepared.effect
        if outcome.status in _FAULTY:
            span.attributes[s.ERROR] = outcome.code or "_OTHER"
        span.content = {content.ARGUMENTS: call.input, content.RESULT: outcome.text}
        return span

    def _parent(self, open: _Call) -> Ids:
        """A call may end while a turn of another request is under way."""
        return self.turn.ids if self.turn and self.turn.ids.trace == open.turn.trace else open.turn

    def _span(
        self, operation: s.Operation, subject: str, key: object, parent: Ids | None, start: float, end: float
    ) -> Span:
        place = self.conversation
        facts = place.agent, place.id, operation, key, float(start)
        ids = Ids(parent.trace if parent else s.derived(16, "trace", *facts), s.derived(8, parent, *facts))
        named = {} if operation == "wait" else {s.OPERATION: operation}
        return Span(
            operation, subject, ids, parent, start, end, {s.AGENT: place.agent, s.CONVERSATION: place.id, **named}
        )


def _answered(request: Span, event: e.Event) -> Span:
    match event:
        case e.Answered(completion):
            reason = content.finish_reason(completion)
            request.attributes["gen_ai.response.finish_reasons"] = [reason]
            request.content[content.OUTPUT] = content.answered(completion.parts, reason)
        case e.Faulted(fault):
            request.attributes[s.ERROR] = fault
        case e.Stopped(failure) if failure.code.startswith("MODEL_"):
            request.attributes[s.ERROR] = failure.code
    return request
