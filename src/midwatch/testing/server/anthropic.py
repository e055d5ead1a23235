"""Anthropic's Messages API, from the server's side."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from midwatch.messages import Completion, Part, Text, Thinking, ToolUse
from midwatch.testing.server.bill import MOST_BREAKPOINTS, Cache, Prompt
from midwatch.testing.server.script import Admitted, HttpError, Json, Wire, arguments, halves, require, sse, words

_ID = re.compile(r"[\w-]+", re.ASCII)
_KINDS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Messages(Wire):
    path = "/v1/messages"

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._cache = Cache(clock)

    def admit(self, body: Json) -> Admitted:
        require(body["max_tokens"] > 0, "max_tokens: must be at least 1")
        prompt = Prompt(body["model"])
        for tool in body.get("tools") or ():
            require(_ID.fullmatch(tool["name"]), "tools.name: String should match pattern")
            union = {"oneOf", "allOf", "anyOf"} & tool["input_schema"].keys()
            require(not union, "input_schema does not support oneOf, allOf, or anyOf at the top level")
            prompt.add("tool", tool)
        for block in _blocks(body.get("system") or []):
            require(block["text"].strip(), "system: text content blocks must contain non-whitespace text")
            prompt.add("system", block)
        _add_messages(prompt, body["messages"])
        if mark := body.get("cache_control"):
            prompt.marks[len(prompt.digests) - 1] = mark.get("ttl", "5m")
        lifetimes = list(prompt.marks.values())
        require(lifetimes == sorted(lifetimes), "a ttl='1h' cache_control block must not come after a ttl='5m' one")
        found = len(prompt.marks)
        require(
            found <= MOST_BREAKPOINTS, f"A maximum of 4 blocks with cache_control may be provided. Found {found}."
        )
        return self._cache.use(prompt)

    def whole(self, completion: Completion) -> Json:
        usage, calls = completion.usage, any(isinstance(part, ToolUse) for part in completion.parts)
        reasons = {"end": "tool_use" if calls else "end_turn", "length": "max_tokens", "refusal": "refusal"}
        return {
            "id": "msg_scripted",
            "type": "message",
            "role": "assistant",
            "model": completion.model,
            "content": [_block(part) for part in completion.parts],
            "stop_reason": reasons[completion.stop],
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "cache_read_input_tokens": usage.cache_read_tokens,
                "cache_creation_input_tokens": usage.cache_write_tokens,
            },
        }

    def stream(self, completion: Completion) -> tuple[Iterable[bytes], Iterable[bytes]]:
        whole = self.whole(completion)
        opening: Json = {
            **whole,
            "content": [],
            "stop_reason": None,
            "usage": {**whole["usage"], "output_tokens": 1},
        }
        content = (event for at, part in enumerate(completion.parts) for event in _events(at, part))
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        ending = {
            "type": "message_delta",
            "delta": delta,
            "usage": {"output_tokens": completion.usage.output_tokens},
        }
        return (
            map(sse, [{"type": "message_start", "message": opening}, *content]),
            [sse(ending), sse({"type": "message_stop"})],
        )

    def error(self, error: HttpError) -> Json:
        return {"type": "error", "error": {"type": _KINDS.get(error.status, "api_error"), "message": error.message}}

    def error_event(self, error: HttpError) -> bytes:
        return sse(self.error(error))


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _add_messages(prompt: Prompt, messages: list[Json]) -> None:
    require(messages and messages[-1]["role"] == "user", "messages: must end with a user message")
    ids: set[str] = set()
    waiting: set[str] = set()
    for at, message in enumerate(messages):
        blocks, before, place = _blocks(message["content"]), prompt.signature, f"messages.{at}"
        require(blocks, f"{place}: all messages must have non-empty content")
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(waiting.issuperset(results), f"{place}: unexpected `tool_use_id` found in `tool_result` blocks")
        first = all(block["type"] == "tool_result" for block in blocks[: len(results)])
        paired = first and sorted(results) == sorted(waiting)
        require(paired, f"{place}: `tool_use` ids were found without `tool_result` blocks immediately after")
        waiting = set()
        for block in blocks:
            match block["type"]:
                case "text":
                    require(block["text"].strip(), f"{place}: text content blocks must contain non-whitespace text")
                case "tool_result" if isinstance(block.get("content"), list):
                    texts = (each["text"].strip() for each in block["content"] if each["type"] == "text")
                    require(all(texts), f"{place}: text content blocks must contain non-whitespace text")
                case "tool_use":
                    require(_ID.fullmatch(block["id"]), f"{place}: tool_use.id: String should match pattern")
                    require(block["id"] not in ids, f"{place}: `tool_use` ids must be unique")
                    ids.add(block["id"])
                    waiting.add(block["id"])
                case "thinking":
                    stale = (
                        "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                    )
                    require(block["signature"] == before, f"{place}: {stale}")
            prompt.add(message["role"], block)


def _block(part: Part) -> Json:
    match part:
        case Text(text):
            return {"type": "text", "text": text}
        case ToolUse(id, name, input):
            return {"type": "tool_use", "id": id, "name": name, "input": input}
        case Thinking(_, block):
            return {"type": "thinking", **block}
    raise TypeError(f"A model cannot say {part!r}")


def _events(index: int, part: Part) -> Iterator[Json]:
    block = _block(part)
    if isinstance(part, ToolUse):
        block["input"] = {}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(arguments(part))]
    else:
        fields = [field for field in ("text", "thinking", "signature") if field in block]
        deltas = [{"type": f"{field}_delta", field: word} for field in fields for word in words(block[field])]
        block |= dict.fromkeys(fields, "")
    yield {"type": "content_block_start", "index": index, "content_block": block}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}
