"""Asking, and fetching the answer."""

from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from midwatch.api.openapi import described
from midwatch.api.shapes import Chat, Picture, Running, answer, read
from midwatch.api.turns import Turn, key_for
from midwatch.api.visit import AgentName, Visit
from midwatch.errors import MidwatchError
from midwatch.messages import Image
from midwatch.records import Reply

router = APIRouter()

IdempotencyKey = Annotated[
    str | None, Header(alias="Idempotency-Key", description="A repeat with the same key gets the first reply.")
]
LastEventId = Annotated[
    str | None, Header(alias="Last-Event-ID", description="Resumes the stream of that event, after it.")
]


@router.post("/chat", **described({200: Reply}, 400, 403, 404, 409, 413, 415, 503, body=Chat, streams=True))
async def chat(
    request: Request, agent: AgentName = None, key: IdempotencyKey = None, last_event: LastEventId = None
) -> Response:
    """One turn. It goes on if the caller leaves, and the Location header says where to take it up."""
    body = await read(request, Chat)
    visit = Visit.of(request, body.agent or agent)
    visit.caller.check_chats()
    if body.context is not None:
        visit.caller.check_impersonal("send `context`, which tools take for a program's word")
    if last_event:  # a client that reconnects by itself sends its whole request again
        return (await Turn.find(request, last_event.partition(".")[0])).as_stream(last_event)
    key, by = key_for(visit, key), visit.caller.principal
    place = await visit.agent.intake.place(visit.caller.prefix + (_conversation(body) or key), by)
    images = [_image(picture) for picture in body.images]
    turn = await Turn.begin(
        visit, place, by, body.message, key, images=images, attachment=body.attachment, session=body.context
    )
    return turn.as_stream() if _streams(request, body.stream) else await turn.as_json()


@router.get("/api/turns/{id}", **described({200: Reply, 202: Running}, 403, 404, 503, streams=True))
async def follow_turn(
    request: Request,
    id: str,
    wait: Annotated[bool, Query(description="Answer only once there is a reply.")] = False,
    stream: bool | None = None,
    last_event: LastEventId = None,
) -> Response:
    """The reply to a message, or its stream. Both outlast a restart."""
    turn = await Turn.find(request, id)
    if _streams(request, stream):
        return turn.as_stream(last_event)
    if wait or await turn.is_answered():
        return await turn.as_json()
    return answer(Running(turn.id, turn.conversation), 202, {"Retry-After": "1"})


def _streams(request: Request, wanted: bool | None) -> bool:
    return "text/event-stream" in request.headers.get("accept", "") if wanted is None else wanted


def _image(picture: Picture) -> Image:
    if image := Image.of(picture.data):
        return image
    raise MidwatchError("IMAGE_UNSUPPORTED", "An image is not PNG, JPEG, GIF or WebP.", "Send one of those.")


def _conversation(body: Chat) -> str | None:
    name = body.conversation or next((it.conversation for it in reversed(body.history) if it.conversation), None)
    if body.history and not name:
        fix = "Send the `conversation` of the last reply, or its `history` as it came."
        raise MidwatchError("BAD_REQUEST", "The server keeps the history, and takes none from a caller.", fix)
    return name
