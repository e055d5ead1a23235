"""When a wait opens, and what closes it."""

import math

from midwatch import events as e
from midwatch.engine import choices
from midwatch.engine.state import OpenCall, State
from midwatch.gate import people
from midwatch.plumbing.times import DAY
from midwatch.records import Grant, Prepared, Verdict, Wait, WaitKind, doubt, highest

GRANT_SECONDS = 30 * DAY
QUESTION_CHARS = 300


def ask(open: OpenCall, question: str, now: float) -> e.WaitOpened:
    assert open.prepared and open.verdict
    kind: WaitKind = "proposal" if open.verdict.proposal else "approval"
    stale, verdict = open.prepared.deadline, open.verdict
    untimed = verdict.lasting or (verdict.posted and not stale)
    deadline = stale if untimed else min(now + verdict.timeout, stale or math.inf)
    return e.WaitOpened(Wait(kind, open.call, open.prepared, open.verdict, deadline, question[:QUESTION_CHARS]))


def reconcile(open: OpenCall) -> e.WaitOpened:
    assert open.prepared and open.verdict
    return e.WaitOpened(Wait("reconciliation", open.call, open.prepared, open.verdict))


def lapsed(open: OpenCall, prepared: Prepared, verdict: Verdict, now: float) -> str | None:
    """Why the approval of `open` does not cover the call as it has just been judged again, if it does not."""
    assert open.prepared and open.verdict
    if verdict.doubted != open.verdict.doubted:
        return doubt(verdict.doubted)
    if prepared.fingerprint != open.prepared.fingerprint:
        return "what it would do has changed"
    if highest(verdict.level, open.verdict.level) != open.verdict.level:
        return f"its level is now {verdict.level}"
    if lacking := people.unmet(verdict, open.call.asker, [vote.by for vote in open.votes]) * (
        verdict.level != "auto"
    ):
        return f"it now also needs {lacking[0]}"
    counted_from = open.votes[0 if open.verdict.lasting else -1]  # no deadline has bounded the first one's age
    until = min(counted_from.at + open.verdict.timeout, open.prepared.deadline or math.inf)
    return "it is too old" if now > until else None


def settle(state: State, now: float) -> list[e.Event]:
    """The events that close a wait which is decided, withdrawn or overdue, if there is one."""
    for id, wait in state.waits.items():
        if resolved := state.resolutions.get(id):
            return [e.WaitClosed(id, wait.kind, "ran" if resolved.ran else "did_not_run", (resolved.by,))]
        if wait.choice and (events := choices.decide(wait, state.calls[wait.choice.call], state, now)):
            return events
        if wait.kind in ("approval", "proposal") and (events := _decide(wait, state.calls[id], now)):
            return events
    return []


def _decide(wait: Wait, open: OpenCall, now: float) -> list[e.Event]:
    if open.cancelled_by or open.outcome:
        return [e.WaitClosed(wait.id, wait.kind, "withdrawn", (open.cancelled_by,) if open.cancelled_by else ())]
    ayes: dict[str, e.Voted] = {}
    for vote in open.votes:
        if not vote.approve:
            return [e.WaitClosed(wait.id, wait.kind, "denied", (vote.by,))]
        ayes[vote.by.identity] = vote
        if not people.unmet(wait.verdict, wait.call.asker, [aye.by for aye in ayes.values()]):
            approved = e.WaitClosed(wait.id, wait.kind, "approved", tuple(aye.by for aye in ayes.values()))
            return [approved, *_grant(wait, vote)]
    return [e.WaitClosed(wait.id, wait.kind, "expired")] if wait.deadline and now >= wait.deadline else []


def _grant(wait: Wait, vote: e.Voted) -> list[e.Event]:
    if wait.verdict.grant == "automatic" or (wait.verdict.grant == "offered" and vote.always):
        call, until = wait.call, vote.at + GRANT_SECONDS
        grant = Grant(
            wait.id,
            call.tool,
            call.input,
            wait.prepared.fingerprint,
            call.asker.identity,
            str(vote.by),
            until,
        )
        return [e.Granted(grant)]
    return []
