"""Conversations and their counts, in the shapes that mithai gives them."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from msgspec import Struct

from midwatch import events as e
from midwatch.api.openapi import described
from midwatch.api.shapes import Counts, DecisionStats, answer
from midwatch.api.visit import Visiting
from midwatch.desk import Desk
from midwatch.gate.waivers import OFFER_AFTER
from midwatch.records import OPERATOR, Call
from midwatch.search.phrases import PhraseSearch
from midwatch.store.totals import Totals

router = APIRouter(prefix="/api")

MOST_SESSIONS, MOST_MATCHES = 100, 20
_NEVER_SENT = ("refused", "denied", "expired", "cancelled", "void", "duplicate")


class SessionSummary(Struct):
    session_id: str
    platform: str
    channel_id: str
    updated_at: str
    turn_count: int
    last_message: str


class SessionMatch(Struct):
    session_id: str
    timestamp: str
    user_message: str
    assistant_response: str


class SessionCall(Struct, omit_defaults=True):
    """One that names no tool, or whose input does not fit, has only `error` beside its tool and input."""

    tool: str
    input: dict[str, Any]
    approved: bool | None = None
    result_summary: str | None = None
    error: str | None = None


class SessionTurn(Struct):
    """A message with the calls that have ended since, and the last reply before the next message."""

    timestamp: str
    user_id: str
    user_message: str
    tool_calls: list[SessionCall]
    assistant_response: str


class Session(Struct):
    session_id: str
    platform: str
    channel_id: str
    created_at: str | None
    updated_at: str | None
    turns: list[SessionTurn]


class SessionStats(Struct):
    total: int
    by_platform: dict[str, int]
    total_turns: int
    avg_turns: float


class Stats(Struct):
    sessions: SessionStats
    approvals: DecisionStats


@router.get("/sessions", **described({200: list[SessionSummary | SessionMatch]}, 400, 403, 404))
async def list_sessions(
    visit: Visiting, q: Annotated[str, Query(max_length=500, description="Words to look for.")] = ""
) -> Response:
    """The newest 100 conversations; with `q`, the newest 20 turns that hold it."""
    visit.caller.check_decides("read every conversation")
    history = visit.desk.store.history
    if q:
        found = await visit.kept(_search).find(visit.desk.config.redactor.text(q), MOST_MATCHES)
        return answer([SessionMatch(it.conversation, _stamp(it.at), it.question, it.answer[:200]) for it in found])
    return answer(
        [
            SessionSummary(*_names(it.id, it.audience), _stamp(it.updated_at), it.turns, it.last_question[:100])
            for it in await history.conversations(MOST_SESSIONS)
        ]
    )


@router.get("/sessions/{id:path}", **described({200: Session}, 400, 403, 404))
async def read_session(visit: Visiting, id: str) -> Response:
    """One conversation, with the calls of each turn."""
    visit.caller.check_decides("read every conversation")
    place = await visit.conversation(id)
    entries = await visit.desk.store.journal.read(place.id)
    first, last = (_stamp(entries[at].at) if entries else None for at in (0, -1))
    return answer(Session(*_names(place.id, place.audience), first, last, _turns(entries)))


@router.get("/stats", **described({200: Stats}, 403, 404))
async def show_stats(visit: Visiting) -> Response:
    """How many conversations, turns and decisions there are."""
    visit.caller.check_decides("read every conversation")
    totals, platforms = visit.kept(_totals), Counter[str]()
    for audience, count in (await totals.audiences()).items():
        platforms[_platform(audience)] += count
    total, turns = platforms.total(), await totals.questions()
    sessions = SessionStats(total, dict(platforms), turns, round(turns / total, 1) if total else 0)
    return answer(Stats(sessions, await decision_stats(visit.desk)))


async def decision_stats(desk: Desk) -> DecisionStats:
    totals, after = _totals(desk), desk.config.settings.learning.approval_auto_promote
    approved, denied, grants = await totals.decisions(True), await totals.decisions(False), await desk.grants()
    return DecisionStats(approved, denied, len(grants), OFFER_AFTER if after is None else after)


async def decisions_by_call(desk: Desk) -> dict[str, dict[str, Counts]]:
    found: dict[str, dict[str, Counts]] = {}
    for it in await _totals(desk).recent_decisions():
        command = it.input.get("command")
        key = command if isinstance(command, str) else json.dumps(it.input, sort_keys=True, separators=(",", ":"))
        counts = found.setdefault(it.tool, {}).setdefault(key, Counts(0, 0))
        counts.approved += it.approved
        counts.denied += not it.approved
    return found


def _turns(entries: Sequence[e.Entry]) -> list[SessionTurn]:
    turns, calls, ended = list[SessionTurn](), dict[str, Call](), list[SessionCall]()
    for entry in entries:
        match entry.event:
            case e.Called(call) | e.Renewed(call):
                calls[call.id] = call
            case e.CallFinished(id, outcome) if id in calls:
                made, text = SessionCall(calls[id].tool, calls[id].input), outcome.text[:500]
                if outcome.status == "invalid":
                    made.error = text
                else:
                    made.approved, made.result_summary = outcome.status not in _NEVER_SENT, text
                ended.append(made)
            case e.Replied(reply, _, asker, question):
                if question or not turns:
                    turns.append(SessionTurn("", asker, question, [], ""))
                turn = turns[-1]
                turn.timestamp, turn.assistant_response = _stamp(entry.at), reply.text
                turn.tool_calls += ended
                ended = []
    return turns


def _search(desk: Desk) -> PhraseSearch:
    return PhraseSearch(desk.store)


def _totals(desk: Desk) -> Totals:
    return Totals(desk.store)


def _names(id: str, audience: str) -> tuple[str, str, str]:
    return id, (platform := _platform(audience)), id.removeprefix(f"{platform}:")


def _platform(audience: str) -> str:
    """An audience with no platform is a name under `people:`."""
    return audience.partition(":")[0] if ":" in audience or audience == OPERATOR else "people"


def _stamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()
