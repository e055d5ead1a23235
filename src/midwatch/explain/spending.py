"""Where a turn's time and money went."""

from collections.abc import Iterable, Iterator

from midwatch import events as e
from midwatch.explain.records import Finding, Step, StepKind
from midwatch.explain.turns import Turn
from midwatch.messages import Usage
from midwatch.showing import counted, duration, spent

_KINDS: dict[StepKind, str] = {
    "model": "the model",
    "tool": "tools",
    "person": "waiting for people",
    "queue": "waiting for the turn before",
}


def steps(turn: Turn, end: float) -> list[Step]:
    """In the order of their starts. What has not ended lasts until `end`."""
    found = [
        Step("model", f"{it.model or 'model'}: {it.purpose}", it.began - turn.at, it.ended - it.began, it.usage)
        for it in turn.requests
    ]
    names: dict[str, str] = {}
    begun: dict[tuple[StepKind, str], tuple[str, float]] = {}

    def close(kind: StepKind, id: str, at: float) -> None:
        if (kind, id) in begun:
            name, began = begun.pop((kind, id))
            found.append(Step(kind, name, began - turn.at, at - began, call=id))

    for entry in turn.entries:
        match entry.event:
            case e.TurnStarted() if entry.at - turn.at >= 0.05:
                found.append(Step("queue", "the turn before", 0, entry.at - turn.at))
            case e.Called(call) | e.Renewed(call):
                names[call.id] = call.tool
                close("tool", str(call.parent), entry.at)
            case e.CallStarted(id):
                begun["tool", id] = names[id], entry.at
            case e.CallFinished(id):
                close("tool", id, entry.at)
            case e.WaitOpened(wait) if wait.kind in ("approval", "selection"):
                begun["person", wait.id] = f"{wait.kind} of {wait.call.tool}", entry.at
            case e.WaitClosed(id):
                close("person", id, entry.at)
    for kind, id in list(begun):
        close(kind, id, end)
    return sorted(found, key=lambda step: step.start)


def findings(turn: Turn, steps: list[Step], seconds: float) -> Iterator[Finding]:
    if not turn.entries:
        return
    shares = {name: _covered(it for it in steps if it.kind == kind) for kind, name in _KINDS.items()}
    shares["the rest"] = seconds - _covered(steps)
    ranked = sorted(shares.items(), key=lambda share: -share[1])
    told = ", ".join(f"{name} {duration(share)}" for name, share in ranked if share >= 0.0005)
    yield Finding("ok", f"{duration(seconds)} in all{': ' * bool(told)}{told}.")
    if turn.requests:
        usage, count = sum((it.usage for it in turn.requests if it.usage), Usage()), len(turn.requests)
        yield Finding("ok", f"{spent(usage)}, in {counted(count, 'request')}.")


def _covered(steps: Iterable[Step]) -> float:
    """The seconds during which any of them, which are in order, was under way."""
    total = reached = 0.0
    for step in steps:
        total += max(step.start + step.seconds - max(step.start, reached), 0)
        reached = max(reached, step.start + step.seconds)
    return total
