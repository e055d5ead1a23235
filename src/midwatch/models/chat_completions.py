"""OpenAI's chat completions, as other servers imitate them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from midwatch.messages import Message, Part, Request, Stop, Text, Thinking, ToolSpec
from midwatch.models import openai
from midwatch.models.endpoint import Endpoint
from midwatch.models.provider import Json, Reader, beside_results, function, tool_use

_STOPS: dict[str, Stop] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
_REFUSES_MAX_TOKENS = re.compile(r"gpt-([5-9]|\d\d\.)|o\d")

# Gemini refuses a call without a signature. This is the one it documents for calls that another model made.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


@dataclass
class _Call:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extras: Json = field(default_factory=dict)


class _Reader(Reader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._texts: dict[str, list[str]] = {}
        self._details: list[Json] = []
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}

    def feed(self, event: Json) -> str | None:
        if counts := event.get("usage"):
            self.usage = openai.usage(counts, "prompt_tokens", "completion_tokens")
        choice = (event.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        texts = {name: text for name, text in delta.items() if text and isinstance(text, str)}
        for name, text in texts.items():
            self._texts.setdefault(name, []).append(text)
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        for call in delta.get("tool_calls") or ():
            self._add_call(call)
        if reason := choice.get("finish_reason"):
            self.stop = "refusal" if "refusal" in self._texts else _STOPS.get(reason, "end")
        return texts.get("content")

    def parts(self) -> Iterator[Part]:
        source, texts = self.endpoint.name, {name: "".join(pieces) for name, pieces in self._texts.items()}
        thought: Json = {name: texts[name] for name in ("reasoning_content", "reasoning") if name in texts}
        if self._details:
            thought["reasoning_details"] = self._details
        if thought:
            yield Thinking(source, thought)
        if "content" in texts:
            yield Text(texts["content"])
        for call in self._calls:
            yield tool_use(
                call.id, call.name, "".join(call.arguments), {source: call.extras} if call.extras else None
            )

    def _add_call(self, delta: Json) -> None:
        """Some servers give no index, or the same to every call. A new id then tells them apart."""
        call = self._open.get(delta.get("index"))
        named = delta.get("function") or {}
        if call is None or (named.get("name") and call.name and delta.get("id") not in (None, "", call.id)):
            # Nothing marks the end of a call but the next one's start.
            self.written += (tool_use(it.id, it.name, "".join(it.arguments)) for it in self._calls[-1:])
            call = self._open[delta.get("index")] = _Call(delta.get("id") or "")
            self._calls.append(call)
        call.name = call.name or named.get("name") or ""
        call.arguments.append(named.get("arguments") or "")
        call.extras |= {
            key: delta[key] for key in delta if delta[key] and key not in ("index", "id", "type", "function")
        }

    def _add_detail(self, detail: Json) -> None:
        """OpenRouter streams a block of reasoning in pieces, and wants it back whole."""
        last, kind = self._details[-1] if self._details else {}, detail.get("type")
        name = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(kind or "")
        if name and (last.get("type"), last.get("index")) == (kind, detail.get("index")):
            joined = (last.get(name) or "") + (detail.get(name) or "")
            last |= {key: value for key, value in detail.items() if value} | {name: joined}
        else:
            self._details.append(detail)


class ChatCompletions(openai.Openai):
    path = "/chat/completions"
    reader = _Reader

    def declare(self, tool: ToolSpec) -> Json:
        return {"type": "function", "function": function(tool)}

    def body(self, request: Request) -> Json:
        messages: list[Json] = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            messages += _from_user(message) if message.role == "user" else [self._from_assistant(message)]
        model, tools = self.endpoint.model, self.tools(request)
        limit = "max_completion_tokens" if _REFUSES_MAX_TOKENS.match(model) else "max_tokens"
        return {
            "model": model,
            limit: self.listing.max_tokens(request.room),
            **self.sampling,
            "stream": True,
            "stream_options": {"include_usage": True},
            **({"tools": tools} if tools else {}),
            "messages": messages,
        }

    def _from_assistant(self, message: Message) -> Json:
        said: Json = {"role": "assistant", "content": message.text or None, **self.thought(message)}
        for at, use in enumerate(message.uses):
            otherwise = _UNSIGNED if at == 0 and self.endpoint.model.startswith("gemini") else {}
            called = {"name": use.name, "arguments": openai.arguments(use)}
            extras = (use.opaque or {}).get(self.name, otherwise)
            said.setdefault("tool_calls", []).append(
                {"id": use.id, "type": "function", "function": called, **extras}
            )
        return said


def _from_user(message: Message) -> Iterator[Json]:
    for result in message.results:
        yield {"role": "tool", "tool_call_id": result.use_id, "content": result.text}
    parts = beside_results(message)
    if not all(isinstance(part, Text) for part in parts):
        content = [
            {"type": "text", "text": part.text}
            if isinstance(part, Text)
            else {"type": "image_url", "image_url": {"url": openai.data_url(part)}}
            for part in parts
        ]
        yield {"role": "user", "content": content}
    elif parts:  # as one string, which is all that some servers take
        yield {"role": "user", "content": message.text}
