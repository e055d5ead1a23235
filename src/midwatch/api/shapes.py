"""The bodies of requests and answers. The OpenAPI document is made from these, docstrings included."""

import codecs
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response

from midwatch.accounts.linking import Ending
from midwatch.errors import MidwatchError
from midwatch.records import Decision, Failure, Pending, Reply

T = TypeVar("T")

Name = Annotated[str, Meta(min_length=1, max_length=160)]
NameOrBlank = Annotated[str, Meta(max_length=160)]


class Picture(Struct, forbid_unknown_fields=True):
    """A PNG, JPEG, GIF or WebP image of up to 5 MB. Its bytes say which, whatever `media_type` does."""

    data: Annotated[bytes, Meta(min_length=1)]
    media_type: str | None = None


class Remark(Struct):
    """An entry of `history`. Only its `conversation` is read: what was said comes from the server's record."""

    role: str = ""
    content: Any = None
    conversation: Name | None = None


class Chat(Struct, forbid_unknown_fields=True):
    """Without `stream`, the answer is streamed if the Accept header names text/event-stream."""

    message: str
    conversation: Name | None = None
    stream: bool | None = None
    agent: Name | None = None
    images: list[Picture] = []
    attachment: str | None = None
    context: dict[str, Any] | None = None
    history: list[Remark] = []


class Trigger(Struct):
    """`channel_id` is a chat to post the answer in, or else names a conversation. Blank, it is `trigger`."""

    message: str
    channel_id: NameOrBlank | int | None = None
    user_id: NameOrBlank | int | None = None
    agent: Name | None = None


class Approve(Struct, forbid_unknown_fields=True):
    """`confirm` is the approval's `phrase`, if it has one. `always` takes up an offered grant."""

    confirm: str | None = None
    always: bool = False


class Deny(Struct, forbid_unknown_fields=True):
    """The model is told `reason`."""

    reason: str = ""


class Rate(Struct, forbid_unknown_fields=True):
    """`good: null` takes your rating back. Without `turn`, it is of the model's last answer."""

    good: bool | None
    why: str = ""
    turn: Annotated[int, Meta(ge=1)] | None = None


class Rated(Struct):
    turn: int


class Choose(Struct, forbid_unknown_fields=True):
    """`option` is an option's id, its number from 1, or its label."""

    option: str | int


class Resolve(Struct, forbid_unknown_fields=True):
    """Whether you found that the call took effect."""

    ran: bool


class Pause(Struct, forbid_unknown_fields=True):
    """Whoever is refused a write is told `reason`."""

    reason: str = ""


class Paused(Struct, omit_defaults=True):
    """The other fields are there while `paused` is true."""

    paused: bool
    at: float | None = None
    by: str | None = None
    reason: str | None = None


class Unlink(Struct, forbid_unknown_fields=True):
    """Only the operator's token may name a `person`, as `midwatch accounts list` does."""

    person: Annotated[str, Meta(min_length=1, max_length=400, pattern="^[^\\x00]*$")] | None = None


class Unlinked(Struct):
    result: Ending
    message: str


class Invitation(Struct, rename="camel"):
    link_url: str


class Problem(Failure, frozen=True, rename="camel"):
    """`linkUrl` comes with the code UNLINKED."""

    link_url: str | None = None


class Refusal(Struct):
    error: Problem
    status: Literal["error"] = "error"


class Running(Struct):
    """The turn has no reply yet."""

    id: str
    conversation: str
    status: Literal["running"] = "running"


class Triggered(Struct, omit_defaults=True):
    """`id` is the turn's. `posts_to` is null unless `channel_id` named a chat."""

    status: Literal["accepted", "ok", "error"]
    channel_id: str | int
    id: str
    conversation: str
    posts_to: str | None
    response: str | None = None
    pending: list[Pending] | None = None
    error: Failure | None = None
    detail: str | None = None


class Approval(Pending, frozen=True):
    """A call that waits for a decision or a choice, or has had one."""

    conversation: str
    at: float
    question: str
    decision: Decision | None
    decided_by: list[str]


class Counts(Struct):
    approved: int
    denied: int


class DecisionStats(Struct):
    """`auto_promoted_count` is of the grants in force, and `threshold` of the approvals that lead to one."""

    total_approved: int
    total_denied: int
    auto_promoted_count: int
    threshold: int


class Approvals(Struct, omit_defaults=True):
    """An approver also gets `stats`, and in `approvals` the recent decisions by tool and input."""

    pending: list[Approval]
    approvals: dict[str, dict[str, Counts]] | None = None
    stats: DecisionStats | None = None


class Turn(Struct):
    """`question` is empty where a decision, a cancel or an expiry led to the reply."""

    number: int
    at: float
    asker: str
    question: str
    reply: Reply


class Transcript(Struct):
    """`pending` is what waits now."""

    conversation: str
    turns: list[Turn]
    pending: list[Pending]


class Fine(Struct):
    ok: Literal[True] = True


class Readiness(Struct, omit_defaults=True):
    """`error` is the first of `troubles`."""

    ready: bool
    troubles: list[Failure]
    error: Failure | None = None


async def read(request: Request, shape: type[T]) -> T:
    """The body as JSON, whatever its Content-Type says. None at all counts as `{}`."""
    body = (await request.body()).removeprefix(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(body or b"{}", type=shape)
    except msgspec.ValidationError as error:
        fields = ", ".join(field.name for field in msgspec.structs.fields(shape))  # type: ignore[arg-type]
        raise MidwatchError("BAD_REQUEST", f"{str(error)[:300]}.", f"The body's fields are {fields}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise MidwatchError("BAD_JSON", f"The body cannot be read: {error}.", "Send JSON, in UTF-8.") from None


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, "application/json")
