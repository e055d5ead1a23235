"""Messages in the JSON that the GenAI conventions give them. Images and thinking are left out."""

from collections.abc import Iterable, Iterator
from typing import Any

from midwatch.messages import Completion, Part, Text, ToolResult, ToolUse

INPUT, OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
ARGUMENTS, RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"

_REASONS = {"end": "stop", "length": "length", "refusal": "content_filter"}


def finish_reason(completion: Completion) -> str:
    calls = any(isinstance(part, ToolUse) for part in completion.parts)
    return "tool_call" if calls else _REASONS[completion.stop]


def asked(parts: Iterable[Part]) -> list[dict[str, Any]]:
    return [{"role": "user", "parts": list(_parts(parts))}]


def answered(parts: Iterable[Part], reason: str) -> list[dict[str, Any]]:
    return [{"role": "assistant", "parts": list(_parts(parts)), "finish_reason": reason}]


def _parts(parts: Iterable[Part]) -> Iterator[dict[str, Any]]:
    for part in parts:
        match part:
            case Text(text):
                yield {"type": "text", "content": text}
            case ToolUse(id, name, input):
                yield {"type": "tool_call", "id": id, "name": name, "arguments": input}
            case ToolResult(id, _, text):
                yield {"type": "tool_call_response", "id": id, "response": text}
