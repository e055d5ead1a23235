"""Anthropic's Messages API."""

from collections.abc import Iterator

import anthropic

from midwatch.messages import (
    Image,
    Message,
    Part,
    Request,
    Stop,
    Text,
    Thinking,
    ToolResult,
    ToolSpec,
    ToolUse,
    Usage,
)
from midwatch.models import schemas
from midwatch.models.endpoint import Endpoint
from midwatch.models.provider import Json, Reader, breakpoints, tool_use
from midwatch.models.sdk import SdkProvider

_STOPS: dict[str, Stop] = {"max_tokens": "length", "model_context_window_exceeded": "length", "refusal": "refusal"}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class _Reader(Reader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._blocks: dict[int, tuple[Json, dict[str, list[str]]]] = {}
        self._whole: dict[int, Part | None] = {}
        self._counts: Json = {}
        self._reason = ""

    def feed(self, event: Json) -> str | None:
        match event["type"]:
            case "content_block_delta" if field := _DELTA_FIELDS.get(event["delta"]["type"]):
                piece: str = event["delta"].get(field, "")
                self._blocks[event["index"]][1].setdefault(field, []).append(piece)
                return piece if field == "text" else None
            case "content_block_start":
                self._blocks[event["index"]] = (event["content_block"], {})
            case "content_block_stop" if event["index"] in self._blocks:
                part = self._whole[event["index"]] = self._part(event["index"])
                if isinstance(part, ToolUse):
                    self.written.append(part)
            case "message_start":
                self._counts = event["message"].get("usage") or {}
            case "message_delta":
                self._reason = event["delta"].get("stop_reason") or self._reason
                self._counts |= {
                    name: count for name, count in (event.get("usage") or {}).items() if count is not None
                }
            case "message_stop":
                self.usage = Usage(*(self._counts.get(name) or 0 for name in _COUNTS))
                self.stop = _STOPS.get(self._reason, "end")
        return None

    def parts(self) -> Iterator[Part]:
        return filter(None, (self._whole.get(index) or self._part(index) for index in self._blocks))

    def _part(self, index: int) -> Part | None:
        start, pieces = self._blocks[index]
        block = start | {field: (start.get(field) or "") + "".join(each) for field, each in pieces.items()}
        match block:
            case {"type": "text", "text": text}:
                return Text(text)
            case {"type": "tool_use", "id": id, "name": name}:
                return tool_use(id, name, block.get("partial_json") or block.get("input"))
            case {"type": "thinking" | "redacted_thinking"}:
                return Thinking(self.endpoint.name, block)
        return None


class Anthropic(SdkProvider):
    path = "/v1/messages"
    reader = _Reader

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, anthropic, anthropic.AsyncAnthropic, "https://api.anthropic.com")

    def fit(self, schema: Json) -> Json:
        return schemas.for_claude(schema)

    def declare(self, tool: ToolSpec) -> Json:
        return {"name": tool.name, "description": tool.description, "input_schema": tool.schema}

    def body(self, request: Request) -> Json:
        tools = self.tools(request)
        system = [_block(Text(request.system))] if request.system else []
        messages = [{"role": message.role, "content": self._content(message)} for message in request.messages]
        if self.caches(request):
            mark = {"type": "ephemeral", **({"ttl": "1h"} if self.caches_for_an_hour(request) else {})}
            # The tools have a mark of their own, so that a change to MEMORY.md does not cost them too.
            tools, system = _marked(tools, mark), _marked(system, mark)
            for message in breakpoints(messages):
                message["content"] = _marked(message["content"], mark)
        return {
            "model": self.endpoint.model,
            "max_tokens": self.listing.max_tokens(request.room),
            **self.sampling,
            "stream": True,
            **({"tools": tools} if tools else {}),
            **({"system": system} if system else {}),
            "messages": messages,
        }

    def _content(self, message: Message) -> list[Json]:
        """Kept with the message, which every later request of its conversation sends again."""
        kept: dict[str, list[Json]] = vars(message)
        if self.name not in kept:
            kept[self.name] = [_block(part) for part in self.replayed(message)]
        return kept[self.name]


def _marked(blocks: list[Json], mark: Json) -> list[Json]:
    return [*blocks[:-1], {**blocks[-1], "cache_control": mark}] if blocks else blocks


def _block(part: Part) -> Json:
    match part:
        case ToolResult():
            content = [_block(Text(part.text)), *map(_block, part.images)] if part.images else part.text
            result = {"type": "tool_result", "tool_use_id": part.use_id, "content": content}
            return {**result, "is_error": True} if part.failed else result
        case ToolUse():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.input}
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {
                "type": "image",
                "source": {"type": "base64", "media_type": part.media_type, "data": part.base64},
            }
        case Thinking():
            return part.block
