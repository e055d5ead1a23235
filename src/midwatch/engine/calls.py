"""The order in which calls run, and the outcome of those that do not."""

from msgspec.structs import replace

from midwatch import events as e
from midwatch.engine import waits
from midwatch.engine.state import OpenCall, State
from midwatch.records import Outcome, doubt

MOST_AT_ONCE = 32
MOST_DETOURS = 32
MOST_ATTEMPTS = 3
"""A read that was in flight in this many crashes may be their cause."""
_MAY_STILL_RUN = ("TOOL_CUT_OFF", "CALL_OUTCOME_UNKNOWN", "CALL_UNCERTAIN")


def ready(batch: list[OpenCall]) -> list[OpenCall]:
    """The calls that can start now. A write runs alone, after all before it and before all after it."""
    startable: list[OpenCall] = []
    lanes: set[str | None] = set()
    room = MOST_AT_ONCE - sum(open.running for open in batch)
    for place, open in enumerate(open for open in batch if not open.outcome):
        if not (open.prepared and open.verdict):  # it waits for an answer, and may turn out to be a write
            break
        cleared = not open.running and (open.verdict.level == "auto" or open.decision == "approved")
        if open.prepared.effect == "write":
            return [open] if cleared and place == 0 else startable
        if cleared and len(startable) < room and (open.prepared.lane is None or open.prepared.lane not in lanes):
            startable.append(open)
        lanes.add(open.prepared.lane)
    return startable


def settle(state: State, now: float) -> list[e.Event]:
    """The events for the first call that must end without running, or must ask."""
    blockers: dict[str, OpenCall] = {}
    stuck: set[tuple[str, str]] = set()
    for open in state.calls.values():
        if not open.outcome and not open.running:
            if open.cut_off and open.prepared and (open.prepared.effect != "read" or open.cut_off >= MOST_ATTEMPTS):
                return cut_off(open, "midwatch stopped while it ran")
            voided = _voided(open, blockers.get(open.batch)) or _out_of_line(open, stuck)
            if outcome := _stopped(open) or voided or _withdrawn(open, state) or _repeated(open, state):
                return [e.CallFinished(open.id, _with_doubt(outcome, open, state))]
            if open.verdict and open.verdict.level != "auto" and not open.decision and open.id not in state.waits:
                return [waits.ask(open, state.said.text if state.said and open.call.origin == "model" else "", now)]
        if _blocks(open):
            blockers.setdefault(open.batch, open)
        if open.outcome and open.outcome.code in _MAY_STILL_RUN and open.prepared and open.prepared.lane:
            stuck.add((open.batch, open.prepared.lane))
    return []


def cut_off(open: OpenCall, why: str) -> list[e.Event]:
    """End a call that started and did not return."""
    assert open.prepared
    match open.prepared.effect:
        case "read":
            return [e.CallFinished(open.id, Outcome("failed", f"It gave no result: {why}.", "TOOL_CUT_OFF"))]
        case "undeclared":
            text = f"Its outcome is unknown: {why}. It was not repeated."
            return [e.CallFinished(open.id, Outcome("unknown", text, "CALL_OUTCOME_UNKNOWN"))]
        case "write":
            text = f"It is uncertain whether it took effect: {why}. It is refused until a person resolves it."
            return [
                e.CallFinished(open.id, Outcome("uncertain", text, "CALL_UNCERTAIN")),
                waits.reconcile(open),
            ]


def cancelled(open: OpenCall) -> Outcome:
    return Outcome("cancelled", f"{open.cancelled_by} cancelled it.", "CALL_CANCELLED")


def _with_doubt(outcome: Outcome, open: OpenCall, state: State) -> Outcome:
    """That it did not run is known only of this store."""
    if (at := state.doubt_on(open)) and open.prepared and open.prepared.effect != "read":
        return replace(outcome, text=f"{outcome.text} But {doubt(at)}.")
    return outcome


def _stopped(open: OpenCall) -> Outcome | None:
    if open.cancelled_by:
        return cancelled(open)
    if open.verdict and open.verdict.level == "deny":
        return Outcome("refused", f"It is refused and did not run: {open.verdict.reason}.", "CALL_REFUSED")
    if open.decision == "denied":
        vote = next(vote for vote in open.votes if not vote.approve)
        reason = f" Their reason: {vote.reason}" if vote.reason else ""
        return Outcome("denied", f"{vote.by} denied it, so it did not run.{reason}", "CALL_DENIED")
    if open.detoured and open.decision == "expired":
        return Outcome("expired", "Nothing was chosen in time, so it did not run.", "INPUT_SELECTION_STALE")
    if open.detoured and open.decision == "withdrawn":
        return Outcome("void", "It did not run: a newer request took its place.", "CALL_REPLACED")
    if (need := open.failed_need) and need.outcome:
        text = f"It did not run, because it needs {need.call.tool}. {need.outcome.text}"
        return Outcome(need.outcome.status, text, need.outcome.code, missing=need.outcome.missing)
    if open.detours > MOST_DETOURS and not open.detoured:
        text = f"It did not run: it asked for more than {MOST_DETOURS} dependencies and choices."
        return Outcome("invalid", text, "DEPENDENCY_LIMIT")
    if open.decision == "expired":
        text = "Its approval expired with no answer, so it did not run. It can be asked for again."
        return Outcome("expired", text, "APPROVAL_EXPIRED")
    return None


def _withdrawn(open: OpenCall, state: State) -> Outcome | None:
    if not (why := state.withdrawn.get(open.call.asker.identity)) or open.decision:
        return None
    chooses = any(wait.choice and wait.choice.call == open.id for wait in state.waits.values())
    acts = open.prepared and open.verdict and (open.prepared.effect == "write" or open.verdict.level != "auto")
    return (
        Outcome("cancelled", f"It is withdrawn and did not run: {why}.", "CALL_WITHDRAWN")
        if chooses or acts
        else None
    )


def _is_abandoned(outcome: Outcome) -> bool:
    return outcome.status == "expired" or outcome.code in ("CALL_WITHDRAWN", "CALL_REPLACED")


def _blocks(open: OpenCall) -> bool:
    """Whether later calls of its batch have lost what they may have counted on."""
    if not open.outcome or open.outcome.status == "ok" or open.owner:
        return False
    return _is_abandoned(open.outcome) or not open.prepared or open.prepared.effect == "write"


def _voided(open: OpenCall, blocker: OpenCall | None) -> Outcome | None:
    if not (blocker and blocker.outcome and open.prepared):
        return None
    if open.prepared.effect != "write" and not _is_abandoned(blocker.outcome):
        return None
    text = f"It did not run, because {blocker.call.tool} before it did not succeed ({blocker.outcome.status})."
    return Outcome("void", text, "CALL_VOID")


def _out_of_line(open: OpenCall, stuck: set[tuple[str, str]]) -> Outcome | None:
    if not open.prepared or (open.batch, open.prepared.lane) not in stuck:
        return None
    text = "It did not run, because this skill takes one call at a time and the one before may not have ended."
    return Outcome("void", text, "CALL_VOID")


def _repeated(open: OpenCall, state: State) -> Outcome | None:
    if not (open.prepared and open.verdict) or open.verdict.level == "auto" or open.decision or open.owner:
        return None
    if open.id in state.waits:
        return None
    for other in state.calls.values():
        undone = not other.outcome and (other.id in state.waits or other.decision == "approved")
        if undone and other.prepared and other.prepared.fingerprint == open.prepared.fingerprint:
            return Outcome("duplicate", f"The same call already waits, as {other.id}.", "CALL_DUPLICATE")
    return None
