"""What every provider shares: limits, prices, tools, and the rule that an answer is whole or an error."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from functools import lru_cache
from typing import Any

import msgspec

from midwatch.messages import (
    Completion,
    Image,
    Message,
    Part,
    Request,
    Stop,
    Text,
    Thinking,
    ToolSpec,
    ToolUse,
    Usage,
)
from midwatch.models import failures, schemas
from midwatch.models.base import Model
from midwatch.models.catalog import Listing
from midwatch.models.endpoint import Endpoint
from midwatch.plumbing import bounds
from midwatch.progress import CallWritten, ModelWatcher, Token

Json = dict[str, Any]

CONNECT_SECONDS = 10
MOST_REPLY_CHARS = 16_000_000
"""For a server that ignores `max_tokens`. An event with no text counts as 16."""


class Reader(ABC):
    """Gathers one answer from the events of its stream."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.usage = Usage()
        self.stop: Stop | None = None
        """Set by the event that ends the answer."""
        self.written: list[ToolUse] = []
        """Calls that are whole, in their order, until they are announced."""

    @abstractmethod
    def feed(self, event: Json) -> str | None:
        """Take the next event, and return the text in it that a person may see."""

    @abstractmethod
    def parts(self) -> Iterator[Part]: ...


class Provider(Model):
    """One request to one API, without retries."""

    reader: type[Reader]

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.listing = endpoint, Listing(endpoint)
        self.name, self.window = endpoint.name, self.listing.window
        self.unpriced = () if self.listing.priced else (self.name,)
        self._converted = lru_cache(maxsize=16)(self._convert)
        self._latest: tuple[tuple[ToolSpec, ...], list[Json]] = (), []

    @abstractmethod
    def events(self, request: Request) -> AsyncGenerator[Json]:
        """Send `request` and yield the events of the answer. Fail with a `ModelError`."""

    @abstractmethod
    def fit(self, schema: Json) -> Json:
        """`schema` as this API takes it. `ValueError` if it cannot."""

    @abstractmethod
    def declare(self, tool: ToolSpec) -> Json: ...

    async def complete(self, request: Request, watch: ModelWatcher) -> Completion:
        reader, size = self.reader(self.endpoint), 0
        async with aclosing(self.events(request)) as events:
            async for event in events:
                try:
                    text = reader.feed(event)
                except (LookupError, TypeError, AttributeError) as error:
                    raise failures.broken_stream(self.endpoint, "holds an event that is not of this API") from error
                if (size := size + (len(text) if text else 16)) > MOST_REPLY_CHARS:
                    raise failures.broken_stream(self.endpoint, f"is over {MOST_REPLY_CHARS:,} characters")
                if text:
                    watch(Token(text))
                while reader.written:
                    watch(CallWritten(reader.written.pop(0)))
        if reader.stop is None:
            raise failures.broken_stream(self.endpoint)
        usage = self.listing.priced_usage(reader.usage, self.caches_for_an_hour(request))
        return Completion(tuple(reader.parts()), reader.stop, usage, self.name)

    def tools(self, request: Request) -> list[Json]:
        """Converted once for each set of tools, and so not to be changed."""
        if request.tools is not self._latest[0]:
            self._latest = request.tools, self._converted(msgspec.json.encode(request.tools))
        return self._latest[1]

    def replayed(self, message: Message) -> list[Part]:
        """The parts of `message` that this model may be sent: another model's thinking is not among them."""
        return [part for part in message.parts if not isinstance(part, Thinking) or part.source == self.name]

    def thought(self, message: Message) -> Json:
        """For APIs that keep thinking in fields of the message: those fields."""
        blocks = (part.block for part in self.replayed(message) if isinstance(part, Thinking))
        return {name: value for block in blocks for name, value in block.items()}

    @property
    def sampling(self) -> Json:
        """Empty unless the config sets it, since some models refuse any."""
        temperature = self.endpoint.options.temperature
        return {} if temperature is None else {"temperature": temperature}

    def caches(self, request: Request) -> bool:
        return request.cache and self.endpoint.options.cache != "off"

    def caches_for_an_hour(self, request: Request) -> bool:
        """Not every model on Bedrock can, so there it takes the config's word."""
        cache = self.endpoint.options.cache
        return cache == "1h" or (cache == "auto" and request.slow and self.endpoint.provider == "anthropic")

    def _convert(self, encoded: bytes) -> list[Json]:
        tools = msgspec.json.decode(encoded, type=list[ToolSpec])
        return [self.declare(tool) for tool in schemas.fitted(tools, self.fit, self.name)]


def breakpoints(messages: list[Json]) -> list[Json]:
    """The messages whose ends are marked for the cache.

    The newest is where this request writes. The user's message before it is where the last request wrote: a
    mark looks back only 20 blocks, and one reply with many calls and their results can add more than that.
    """
    return messages[-3::2] if len(messages) > 2 else messages[-1:]


def tool_use(id: str, name: str, arguments: Any, opaque: Json | None = None) -> ToolUse:
    """`arguments` is JSON text, or the value that a server made of it. None at all is an empty object."""
    text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments or {}).decode()
    try:
        input = msgspec.json.decode(text.strip() or "{}", type=Json)
    except (msgspec.DecodeError, RecursionError):
        return ToolUse(id, name, {}, text, opaque)
    if excess := bounds.excess(input):
        return ToolUse(id, name, {}, f"it {excess}", opaque)
    return ToolUse(id, name, input, opaque=opaque)


def beside_results(message: Message) -> list[Text | Image]:
    """For APIs whose results hold only text: the images of the results, then the rest of `message`."""
    parts: list[Text | Image] = []
    for result in message.results:
        if result.images:
            parts += [Text(f"The images in the result of {result.name} ({result.use_id}):"), *result.images]
    return parts + [part for part in message.parts if isinstance(part, Text | Image)]


def function(tool: ToolSpec) -> Json:
    """A tool as OpenAI, and all who follow it, declare one."""
    return {"name": tool.name, "description": tool.description, "parameters": tool.schema}
