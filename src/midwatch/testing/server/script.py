"""What a model server can be told to say, and what a wire format must do to say it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from midwatch.messages import Completion, Part, ToolUse, Usage

Json = dict[str, Any]

BYTES_PER_TOKEN = 4


@dataclass
class HttpError(Exception):
    """As a line of a script, the server's answer."""

    status: int
    message: str = "A scripted error"
    headers: Mapping[str, str] = field(default_factory=dict)


Said = str | Part | Sequence[str | Part] | Completion


@dataclass(frozen=True)
class Cut:
    """A stream that stops before its end event: in silence, or with `error` as its last event."""

    said: Said
    error: HttpError | None = None


Answer = Said | HttpError | Cut | None
Line = Answer | Callable[[Json], Answer | Awaitable[Answer]]


@dataclass(frozen=True)
class Admitted:
    """What a request is billed, and the signature of a thinking block that answers it."""

    usage: Usage
    signature: str = ""
    billed: float = 0
    """In tokens of plain input, where a cache makes that differ from `usage`."""


class Wire(ABC):
    """One provider's format."""

    path: str
    content_type = "text/event-stream"

    @abstractmethod
    def admit(self, body: Json) -> Admitted:
        """Raise `HttpError` for what the real API refuses."""

    @abstractmethod
    def stream(self, completion: Completion) -> tuple[Iterable[bytes], Iterable[bytes]]:
        """The events of the content, and those that end the answer."""

    @abstractmethod
    def error(self, error: HttpError) -> Json: ...

    @abstractmethod
    def error_event(self, error: HttpError) -> bytes: ...

    def whole(self, completion: Completion) -> Json:
        """The answer to a request that is not streamed."""
        raise HttpError(400, "This format is only streamed here")

    def streams(self, body: Json) -> bool:
        return bool(body.get("stream"))


def require(condition: object, message: str) -> None:
    if not condition:
        raise HttpError(400, message)


def tokens(value: Any) -> int:
    return len(msgspec.json.encode(value)) // BYTES_PER_TOKEN


def words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def arguments(use: ToolUse) -> str:
    return msgspec.json.encode(use.input).decode() if use.malformed is None else use.malformed


def halves(text: str) -> list[str]:
    """Real servers split arguments anywhere."""
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def sse(event: Json) -> bytes:
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return b"%sdata: %s\n\n" % (name, msgspec.json.encode(event))
