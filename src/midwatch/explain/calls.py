"""What let each call through or stopped it, and how it ended."""

from collections.abc import Iterator

from midwatch import events as e
from midwatch.explain.records import Finding, Tone
from midwatch.explain.turns import Turn
from midwatch.gate.waivers import OFFER_AFTER
from midwatch.records import Call, Level, Outcome, Prepared, Verdict, Wait, when
from midwatch.showing import clip

_LEVELS: dict[Level, str] = {
    "auto": "Allowed unasked",
    "approve": "Needs approval",
    "confirm": "Needs a typed confirmation",
    "deny": "Refused",
}
_TONES: dict[str, Tone] = {"ok": "ok", "denied": "note", "cancelled": "note", "duplicate": "note", "void": "note"}
_FIXES = {
    "expired": "Ask again. human.timeout_seconds, or a rule's timeout_seconds, gives people longer.",
    "uncertain": "Check whether it ran, then `midwatch calls resolve {id}` with --ran or --did-not-run.",
}
_ORIGINS = {"check": "checks", "undo": "takes back"}


def waiting(turn: Turn) -> list[Wait]:
    """Those that still hold the turn up."""
    closed = {it.id for it in turn.each(e.WaitClosed)}
    opened = (it.wait for it in turn.each(e.WaitOpened))
    return [wait for wait in opened if wait.kind in ("approval", "selection") and wait.id not in closed]


def findings(turn: Turn, grants: bool) -> Iterator[Finding]:
    calls: dict[str, Call] = {}
    story: dict[str, list[str]] = {}
    ended: dict[str, Outcome] = {}
    chooser: dict[str, str] = {}
    early = {it.call.id: it for it in turn.each(e.Prefetched)}
    for entry in turn.entries:
        match event := entry.event:
            case e.Called(call) | e.Renewed(call):
                calls[call.id], story[call.id] = call, list(_origin(call))
                story[call.id] += ["It began while the model was still writing."] * (call.id in early)
                if isinstance(event, e.Renewed):
                    ended[str(call.parent)] = Outcome("void", f"Asked anew as {call.id}, since {event.why}.")
            case e.CallFinished(id, outcome):
                ended[id] = outcome
            case e.WaitOpened(wait) if wait.choice:
                chooser[wait.id] = wait.choice.call
        if told := _told(event):
            story.get(chooser.get(told[0], told[0]), []).append(told[1])
        if isinstance(event, e.Judged) and event.verdict.level == "approve" and not event.verdict.proposal:
            story[event.id].append(_no_grant(calls[event.id], event.prepared, event.verdict, grants))
    for id in early.keys() - calls.keys():
        text = f"{early[id].call}: began while the model was writing a reply that did not come whole"
        yield Finding("note", text, details=(_verdict(early[id].verdict),), call=id)
    # Of the tries of a check, the last says it all.
    last_tries = {call.parent: call.id for call in calls.values() if call.origin == "check"}
    for id, call in calls.items():
        if call.origin != "check" or last_tries[call.parent] == id:
            yield _finding(call, story[id], ended.get(id))
    if not calls and any(turn.each(e.Answered)):
        yield Finding("note", "The model called no tool.")


def _finding(call: Call, story: list[str], outcome: Outcome | None) -> Finding:
    if not outcome:
        return Finding("warning", f"{call}: not ended", details=tuple(story), call=call.id)
    if outcome.handle:
        story.append(f"Its result was too large to show: the model got a digest, and the handle {outcome.handle}.")
    elif outcome.status not in ("ok", "refused", "denied"):
        story.append(clip(outcome.text, 400))
    tone = _TONES.get(outcome.status, "problem")
    fix = _FIXES.get(outcome.status, "").format(id=call.id)
    return Finding(tone, f"{call}: {outcome.status}", fix, outcome.code, tuple(story), call.id)


def _origin(call: Call) -> Iterator[str]:
    if call.serves:
        yield f"Call {call.parent} needs it first."
    elif call.origin in _ORIGINS:
        yield f"It {_ORIGINS[call.origin]} call {call.parent}."
    elif call.origin == "evidence":
        yield "The alert's route asks for it as evidence."


def _told(event: e.Event) -> tuple[str, str] | None:
    """The call or wait that `event` is about, and a line on it."""
    match event:
        case e.Judged(id, _, verdict):
            return id, _verdict(verdict)
        case e.WaitOpened(wait) if wait.choice:
            return wait.id, f"It asked for a choice: {wait.verdict.reason}"
        case e.Heard(_, e.Voted(by, id, approve, at, reason)):
            return (
                id,
                f"{by} {'approved' if approve else 'denied'} it at {when(at)}{f': {reason}' if reason else '.'}",
            )
        case e.WaitClosed(id, _, "chosen" | "ran" | "did_not_run" as decision, people):
            return id, f"Settled by {', '.join(map(str, people))}: {decision.replace('_', ' ')}."
        case e.Granted(grant):
            return grant.id, f"{grant.by} granted it until {when(grant.expires_at)}, so it will not be asked again."
        case e.Checked(id, _, text):
            return id, clip(text, 400)
        case e.Heard(_, e.ReturnedLate(call, outcome)):
            return call.id, f"It returned late ({outcome.status}): {clip(outcome.text, 200)}"
    return None


def _no_grant(call: Call, prepared: Prepared, verdict: Verdict, grants: bool) -> str:
    """Why it is asked, however often it was approved before."""
    if verdict.grant:
        return (
            f"Approving it {'can' if verdict.grant == 'offered' else 'will'} stop the asking for this exact call."
        )
    if verdict.raised or prepared.preview is not None or call.asker.kind != "person" or call.origin == "undo":
        return "No grant covers a call that a rule raised, that has a preview, or that no person asked for."
    if not grants:
        return "Grants are off: see learning.enabled and learning.approval_auto_promote."
    return (
        f"No grant covers it. One is offered after {OFFER_AFTER} approvals of exactly this input, for this asker "
        "and audience, with no denial."
    )


def _verdict(verdict: Verdict) -> str:
    line = f"{'Proposed' if verdict.proposal else _LEVELS[verdict.level]}: {verdict.reason.rstrip('.')}."
    if verdict.ruled and verdict.before_rules != verdict.ruled.partition(";")[0]:
        line += f" Without rules its level is {verdict.before_rules}."
    if verdict.level in ("approve", "confirm"):
        line += f" Approvers: {', '.join(verdict.approvers) or 'none are named, so the operator'}."
        line += "".join(f" It takes {need}." for need in verdict.needs)
    return line
