"""What is said to a model and what it says back, in no provider's format."""

import re
from base64 import b64encode
from typing import Any, Literal, Self

from msgspec import Struct

_FORMAT = re.compile(rb"(?s)(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)")


class Record(Struct, frozen=True, omit_defaults=True):
    """A frozen value that can be stored as JSON."""


class Text(Record, frozen=True, tag="text"):
    text: str


class Image(Record, frozen=True, tag="image"):
    media_type: str
    base64: str

    @classmethod
    def of(cls, data: bytes) -> Self | None:
        """By its bytes, since an image that a provider rejects would fail every later request too."""
        found = _FORMAT.match(data)
        return cls(f"image/{found.lastgroup}", b64encode(data).decode()) if found else None


class Thinking(Record, frozen=True, tag="thinking"):
    """A provider's own block, kept as it came. Only the model named in `source` is sent it again."""

    source: str
    block: dict[str, Any]


class ToolUse(Record, frozen=True, tag="tool_use"):
    id: str
    name: str
    input: dict[str, Any]
    malformed: str | None = None
    """The arguments as they came, when they are not a JSON object. `input` is then empty."""
    opaque: dict[str, Any] | None = None
    """Fields that a provider wants back with this call, such as a thought signature, under its name."""


class ToolResult(Record, frozen=True, tag="tool_result"):
    use_id: str
    name: str
    text: str
    failed: bool = False
    images: tuple[Image, ...] = ()


Part = Text | Image | Thinking | ToolUse | ToolResult


class Message(Record, frozen=True, dict=True):
    role: Literal["user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def uses(self) -> list[ToolUse]:
        return [part for part in self.parts if isinstance(part, ToolUse)]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if isinstance(part, ToolResult)]


class ToolSpec(Record, frozen=True):
    name: str
    description: str
    schema: dict[str, Any]


class Request(Record, frozen=True):
    """Messages alternate, begin and end with the user's, and hold no blank text.

    The results of an assistant message's calls open the next message, in the order of the calls.
    """

    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]
    room: int = 1
    """Multiplies the model's output limit, after an answer was cut off."""
    cache: bool = True
    """False for a request that nothing will follow, where writing the cache would only cost."""
    slow: bool = False
    """The conversation has had a pause that outlasted the usual cache, and is likely to have more."""


class Usage(Record, frozen=True, omit_defaults=False):
    """`input_tokens` leaves out those read from or written to the cache. `cost` is in US dollars."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.cost + other.cost,
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens


Stop = Literal["end", "length", "refusal"]


class Completion(Record, frozen=True):
    parts: tuple[Part, ...]
    stop: Stop = "end"
    usage: Usage = Usage()
    model: str = ""
