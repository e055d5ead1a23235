"""OpenAI's Responses API. Nothing is stored there: reasoning comes back encrypted, and we keep it."""

import re
from collections.abc import Iterator

from midwatch.messages import Image, Message, Part, Request, Text, Thinking, ToolSpec, ToolUse
from midwatch.models import failures, openai
from midwatch.models.endpoint import Endpoint
from midwatch.models.provider import Json, Reader, function, tool_use

_DOES_NOT_REASON = re.compile(r"(ft:|chat)?gpt-[34]")
_CHARGES_FOR_CACHING = re.compile(r"gpt-(5\.[6-9]|[6-9])")


class _Reader(Reader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._parts: list[Part] = []
        self._refused = False

    def feed(self, event: Json) -> str | None:
        match event["type"]:
            case "response.output_text.delta":
                return str(event["delta"])
            case "response.output_item.done":
                self._parts += (parts := list(self._read(event["item"])))
                self.written += (part for part in parts if isinstance(part, ToolUse))
            case "response.completed" | "response.incomplete":
                self.usage = openai.usage(event["response"].get("usage") or {}, "input_tokens", "output_tokens")
                why = (event["response"].get("incomplete_details") or {}).get("reason")
                ended = event["type"] == "response.completed"
                self.stop = "refusal" if self._refused or why == "content_filter" else "end" if ended else "length"
            case "response.failed" | "error":
                raise failures.refused(self.endpoint, 200, event.get("response", event))
        return None

    def parts(self) -> Iterator[Part]:
        return iter(self._parts)

    def _read(self, item: Json) -> Iterator[Part]:
        match item:
            case {"type": "reasoning", "encrypted_content": str()}:
                kept = ("type", "id", "summary", "encrypted_content")
                yield Thinking(self.endpoint.name, {key: item[key] for key in kept})
            case {"type": "function_call"}:
                yield tool_use(item["call_id"], item["name"], item["arguments"])
            case {"type": "message", "content": content}:
                self._refused |= any(each["type"] == "refusal" for each in content)
                if item.get("phase"):
                    yield Thinking(self.endpoint.name, {"phase": item["phase"]})
                yield Text("".join(each.get("text", "") for each in content))


class Responses(openai.Openai):
    path = "/responses"
    reader = _Reader

    def declare(self, tool: ToolSpec) -> Json:
        # Strict is the default here, and would make every optional field required.
        return {"type": "function", **function(tool), "strict": False}

    def body(self, request: Request) -> Json:
        model, items = self.endpoint.model, list[Json]()
        for message in request.messages:
            items += _from_user(message) if message.role == "user" else self._from_assistant(message)
        body = {
            "model": model,
            "max_output_tokens": self.listing.max_tokens(request.room),
            **self.sampling,
            "stream": True,
            "store": False,
            "tools": self.tools(request),
            "instructions": request.system,
            "input": items,
        }
        if not _DOES_NOT_REASON.match(model):
            body["include"] = ["reasoning.encrypted_content"]
        if not self.caches(request) and _CHARGES_FOR_CACHING.match(model):
            body["prompt_cache_options"] = {"mode": "explicit"}
        return body

    def _from_assistant(self, message: Message) -> Iterator[Json]:
        """Items go back without their ids: an id ties one to its reasoning, which a new epoch drops."""
        phase: Json = {}
        for part in self.replayed(message):
            match part:
                case Thinking(block={"phase": _}):
                    phase = part.block
                case Thinking():
                    yield part.block
                case Text(text):
                    yield {"role": "assistant", "content": text, **phase}
                case ToolUse(id, name):
                    yield {
                        "type": "function_call",
                        "call_id": id,
                        "name": name,
                        "arguments": openai.arguments(part),
                    }


def _from_user(message: Message) -> Iterator[Json]:
    for result in message.results:
        output = [_input(Text(result.text)), *map(_input, result.images)] if result.images else result.text
        yield {"type": "function_call_output", "call_id": result.use_id, "output": output}
    if content := [_input(part) for part in message.parts if isinstance(part, Text | Image)]:
        yield {"role": "user", "content": content}


def _input(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": openai.data_url(part), "detail": "auto"}
