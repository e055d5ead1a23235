"""What waits for a person: approvals, selections and uncertain calls. Also undoing, and the pause."""

from fastapi import APIRouter, Request, Response
from msgspec.structs import asdict

from midwatch.api.openapi import described
from midwatch.api.routes.conversations import Limit
from midwatch.api.routes.sessions import decision_stats, decisions_by_call
from midwatch.api.shapes import (
    Approval,
    Approvals,
    Approve,
    Choose,
    Deny,
    Fine,
    Pause,
    Paused,
    Resolve,
    answer,
    read,
)
from midwatch.api.visit import Visit, Visiting
from midwatch.errors import MidwatchError
from midwatch.records import Pending, Reply
from midwatch.store.ledger import CallRow, WaitRow

router = APIRouter(prefix="/api")


@router.get("/approvals", **described({200: Approvals}, 403, 404))
async def list_approvals(visit: Visiting) -> Response:
    """The open approvals, proposals and selections, the oldest first. A chat key gets those that it caused."""
    desk = visit.desk
    pending = [_approval(visit, row) for row in await desk.approvals() if visit.sees(row)]
    if not visit.caller.is_approver:
        return answer(Approvals(pending))
    return answer(Approvals(pending, await decisions_by_call(desk), await decision_stats(desk)))


@router.get("/approvals/{id}", **described({200: Approval}, 403, 404))
async def show_approval(visit: Visiting, id: str) -> Response:
    """One approval, proposal or selection, open or closed."""
    return answer(_approval(visit, await visit.approval(id)))


@router.post("/approvals/{id}/approve", **described({200: Reply}, 400, 403, 404, 409, 503, body=Approve))
async def approve(visit: Visiting, id: str, request: Request) -> Response:
    """Let the call run. Answers with the reply of the turn that goes on."""
    await _check_decides(visit, id)
    body, by = await read(request, Approve), visit.caller.principal
    visit.service.check_serving()
    return await visit.answer(lambda _: visit.agent.approve(id, by, confirm=body.confirm, always=body.always))


@router.post("/approvals/{id}/deny", **described({200: Reply}, 400, 403, 404, 409, 413, 503, body=Deny))
async def deny(visit: Visiting, id: str, request: Request) -> Response:
    """Refuse the call. Answers with the reply of the turn that goes on."""
    await _check_decides(visit, id)
    body, by = await read(request, Deny), visit.caller.principal
    return await visit.answer(lambda _: visit.agent.deny(id, by, reason=body.reason))


@router.post("/approvals/{id}/choose", **described({200: Reply}, 400, 403, 404, 409, 503, body=Choose))
async def choose(visit: Visiting, id: str, request: Request) -> Response:
    """Answer a selection, as its asker or an approver. Answers with the reply of the turn that goes on."""
    body, by = await read(request, Choose), visit.caller.principal
    await visit.approval(id)
    visit.service.check_serving()
    return await visit.answer(lambda _: visit.agent.select(id, body.option, by))


@router.get("/calls", **described({200: list[CallRow]}, 400, 403, 404))
async def list_calls(visit: Visiting, uncertain: bool = False, limit: Limit = 50) -> Response:
    """The newest first. `uncertain` lists all the writes that were cut off."""
    visit.caller.check_decides()
    return answer(await visit.desk.calls(uncertain=uncertain, limit=limit))


@router.post("/calls/{id}/resolve", **described({200: Fine}, 400, 403, 404, 409, body=Resolve))
async def resolve(visit: Visiting, id: str, request: Request) -> Response:
    """Say what became of an uncertain call, after which the same call may be made again."""
    visit.caller.check_decides()
    await visit.desk.resolve(id, (await read(request, Resolve)).ran, visit.caller.principal)
    return answer(Fine())


@router.post("/calls/{id}/undo", **described({200: Reply}, 403, 404, 503))
async def undo(visit: Visiting, id: str) -> Response:
    """Ask for the call that takes this one back, which waits for approval. A chat key may for its own."""
    offer = await visit.desk.store.ledger.undo_of(id)
    if not (offer and await visit.find(offer[0])):
        cause = f'There is no call "{id[:80]}" that offers an undo.'
        raise MidwatchError("UNDO_UNKNOWN", cause, "A call that asked has the id of its approval.")
    visit.service.check_serving()
    return await visit.answer(lambda _: visit.agent.undo(id, visit.caller.principal))


@router.get("/pause", **described({200: Paused}, 403, 404))
async def show_pause(visit: Visiting) -> Response:
    """Whether writes are paused."""
    visit.caller.check_decides()
    switch = await visit.desk.store.pauses.in_force()
    return answer(Paused(**asdict(switch)) if switch else Paused(False))


@router.post("/pause", **described({200: Paused}, 400, 403, 404, body=Pause))
async def pause(visit: Visiting, request: Request) -> Response:
    """Refuse every write of every agent, approved ones too. A pause that is in force stays as it is."""
    visit.caller.check_decides_for(visit.desk.config.agent_names)
    await visit.desk.pause(True, visit.caller.principal, (await read(request, Pause)).reason)
    return await show_pause(visit)


@router.post("/resume", **described({200: Paused}, 403, 404))
async def resume(visit: Visiting) -> Response:
    """Lift the pause."""
    visit.caller.check_decides_for(visit.desk.config.agent_names)
    await visit.desk.pause(False, visit.caller.principal)
    return await show_pause(visit)


async def _check_decides(visit: Visit, id: str) -> None:
    """A person who is signed in sees their own calls alone, and the gate says whether one is theirs to decide."""
    if visit.caller.signed_in_to:
        await visit.approval(id)
    else:
        visit.caller.check_decides()


def _approval(visit: Visit, row: WaitRow) -> Approval:
    return Approval(
        **asdict(Pending.of(row.wait)),
        conversation=visit.caller.shown(row.conversation),
        at=row.at,
        question=row.wait.question,
        decision=row.decision,
        decided_by=[str(each) for each in row.decided_by],
    )
