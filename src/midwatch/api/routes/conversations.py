"""Reading, rating and cancelling conversations."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from msgspec.structs import replace

from midwatch.api.openapi import described
from midwatch.api.shapes import Rate, Rated, Transcript, Turn, answer, read
from midwatch.api.visit import Visiting
from midwatch.records import PENDING_KINDS, Pending, Reply
from midwatch.store.history import Summary

router = APIRouter(prefix="/api/conversations")

Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get("", **described({200: list[Summary]}, 400, 403, 404))
async def list_conversations(visit: Visiting, limit: Limit = 50) -> Response:
    """The newest first. A chat key gets its own."""
    caller = visit.caller
    found = await visit.desk.store.history.conversations(
        limit, None if caller.is_approver else caller.principal.identity
    )
    return answer([replace(each, id=caller.shown(each.id)) for each in found])


@router.get("/{id:path}", **described({200: Transcript}, 400, 403, 404))
async def read_conversation(
    visit: Visiting, id: str, after: Annotated[int, Query(ge=0, description="The last turn already seen.")] = 0
) -> Response:
    """Its finished turns, the oldest first, and what waits for a decision."""
    place, store = await visit.conversation(id), visit.desk.store
    both = zip(await store.history.turns(place.id), await store.journal.replies(place.id), strict=False)
    turns = [
        Turn(number, row.at, row.asker, row.question, visit.shown(letter.reply))
        for number, (row, letter) in enumerate(both, 1)
        if number > after
    ]
    waiting = await store.ledger.open_waits(*PENDING_KINDS, conversation=place.id)
    return answer(Transcript(id, turns, [Pending.of(row.wait) for row in waiting]))


@router.post("/{id:path}/cancel", **described({200: Reply}, 403, 404, 503))
async def cancel(visit: Visiting, id: str) -> Response:
    """Stop its turn and withdraw its approvals. A write that has started is left to finish."""
    place = await visit.conversation(id)
    return answer(await visit.reply(lambda _: visit.agent.cancel(place.id, visit.caller.principal)))


@router.post("/{id:path}/rating", **described({200: Rated}, 400, 403, 404, 409, 413, body=Rate))
async def rate(visit: Visiting, id: str, request: Request) -> Response:
    """Say how an answer turned out, for the agent to learn from."""
    visit.caller.check_impersonal("rate answers")  # enough thumbs retire a lesson for everyone
    place, body = await visit.conversation(id), await read(request, Rate)
    return answer(
        Rated(await visit.agent.rate(place.id, body.good, body.why, turn=body.turn, by=visit.caller.principal))
    )
