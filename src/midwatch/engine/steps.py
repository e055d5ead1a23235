"""What a conversation does next: a pure function of its state, the settings and the time."""

from dataclasses import dataclass

from midwatch import events as e
from midwatch.config.schema import Settings
from midwatch.engine import calls, checks, choices, compaction, limits, prompt, replies, waits
from midwatch.engine.state import OpenCall, State, Turn


@dataclass(frozen=True)
class Append:
    """Add these events. They follow from the state alone."""

    events: list[e.Event]


@dataclass(frozen=True)
class Judge:
    calls: list[OpenCall]


@dataclass(frozen=True)
class Run:
    calls: list[OpenCall]


@dataclass(frozen=True)
class Listen:
    """Calls are in flight: wait for one to end, or for the inbox."""


@dataclass(frozen=True)
class Brief:
    """Give the model the turn's message, in a new epoch if one is due."""

    turn: Turn


@dataclass(frozen=True)
class Compact:
    turn: Turn
    cut: int


@dataclass(frozen=True)
class Ask:
    """Ask the model."""

    turn: Turn


@dataclass(frozen=True)
class Verify:
    """Have the answer checked against the results."""

    turn: Turn


@dataclass(frozen=True)
class Rest:
    """Nothing is left to do until the inbox or a timer says so."""


Step = Append | Judge | Run | Listen | Brief | Compact | Ask | Verify | Rest


def next_step(state: State, settings: Settings, now: float) -> Step:
    if events := waits.settle(state, now) or calls.settle(state, now):
        return Append(events)
    if not state.turn:
        return _begin(state, settings, now)
    if step := _move_calls(state, state.turn):
        return step
    return (
        Append(checks.conclude(state, state.turn, now))
        if state.turn.checks
        else _converse(state, state.turn, settings)
    )


def _begin(state: State, settings: Settings, now: float) -> Step:
    if state.owed:
        return Append([replies.without_turn(state)])
    for batch in state.resumable:
        return Append([e.TurnResumed(batch)])
    for key, input in state.queue.items():
        match input:
            case e.Said():
                return Append(choices.typed(state, key, input, now) or [e.TurnStarted(key)])
            case e.Invoked(invoked):
                return Append([e.TurnStarted(key), *map(e.Called, invoked)])
            case e.Announced() if not state.unreported:
                return Append([e.TurnStarted(key), replies.announcement(state, key, input)])
        break
    events = [replies.without_turn(state)] if state.unreported else checks.due(state, now)
    if not events:
        events = state.stretches.due(settings.learning.enabled, settings.learning.reflection)
    return Append([*events]) if events else Rest()


def _move_calls(state: State, turn: Turn) -> Step | None:
    batch = state.batch(turn.batch)
    if unjudged := [open for open in batch if not (open.verdict or open.outcome or open.detoured)]:
        return Judge(unjudged)
    if ready := calls.ready(batch):
        return Run(ready)
    return Listen() if any(open.running for open in state.calls.values()) else None


def _converse(state: State, turn: Turn, settings: Settings) -> Step:
    transcript = state.transcript
    waiting = any(not open.outcome for open in state.batch(turn.batch))
    if waiting or turn.cancelled or turn.failure or not turn.talks:
        return Append([replies.for_turn(state, turn)])
    if turn.last and not transcript.awaits_answer and not transcript.open_uses:
        return Verify(turn) if turn.unverified else Append([replies.for_turn(state, turn)])
    if failure := limits.exceeded(state, turn, settings.limits):
        return Append([e.Stopped(failure)])
    if turn.said and not turn.prompted:
        return Brief(turn)
    if parts := prompt.news(state, turn):
        return Append([e.Prompted(parts)])
    if not transcript.awaits_answer:  # a turn in between has told the model all that this one would
        return Append([replies.for_turn(state, turn)])
    if turn.fault == "stale_thinking":
        return Append([prompt.without_thinking(transcript)])
    cut = compaction.due(transcript, turn, settings.sessions)
    return Ask(turn) if cut is None else Compact(turn, cut)
