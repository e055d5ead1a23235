"""Ollama's own API, the only one of its three that can set the context window.

It is called directly. The `ollama` package drops nested detail from schemas, and opens as a file any image
whose text happens to be a path.
"""

import io
import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import aiohttp
import msgspec

from midwatch.messages import Completion, Image, Message, Part, Request, Text, Thinking, ToolSpec, Usage
from midwatch.models import failures, schemas
from midwatch.models.endpoint import Endpoint
from midwatch.models.provider import CONNECT_SECONDS, Json, Provider, Reader, beside_results, function, tool_use
from midwatch.progress import ModelWatcher

logger = logging.getLogger(__name__)

MOST_LINE_BYTES = 4 * 1024 * 1024
MOST_CHARS_PER_TOKEN = 8
"""Twice what prose takes. Fewer tokens than this accounts for mean that text went missing."""


class _Reader(Reader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._messages: list[Json] = []
        self._calls: list[Part] = []

    def feed(self, event: Json) -> str | None:
        if "error" in event:
            raise failures.refused(self.endpoint, 200, event)
        message: Json = event.get("message") or {}
        self._messages.append(message)
        for call in message.get("tool_calls") or ():
            use = tool_use(call.get("id", ""), call["function"]["name"], call["function"]["arguments"])
            self._calls.append(use)
            self.written.append(use)
        if event.get("done"):
            self.usage = Usage(event.get("prompt_eval_count", 0), event.get("eval_count", 0))
            self.stop = "length" if event.get("done_reason") == "length" else "end"
        return message.get("content")

    def parts(self) -> Iterator[Part]:
        thinking, text = (
            "".join(each.get(name, "") for each in self._messages) for name in ("thinking", "content")
        )
        if thinking:
            yield Thinking(self.endpoint.name, {"thinking": thinking})
        if text:
            yield Text(text)
        yield from self._calls


class Ollama(Provider):
    reader = _Reader

    def fit(self, schema: Json) -> Json:
        return schemas.for_ollama(schema)

    def declare(self, tool: ToolSpec) -> Json:
        return {"type": "function", "function": function(tool)}

    async def complete(self, request: Request, watch: ModelWatcher) -> Completion:
        completion = await super().complete(request, watch)
        read = completion.usage.input_tokens
        sent = len(request.system) + sum(
            len(getattr(p, "text", "")) for each in request.messages for p in each.parts
        )
        if read >= self.listing.context - 1 or 0 < read < sent / MOST_CHARS_PER_TOKEN:
            logger.warning(
                "%s read %d tokens of a prompt of %d characters, so Ollama seems to have cut it. Set "
                "%s.context_window to at most the context length that `ollama show %s` gives.",
                *(self.name, read, sent, self.endpoint.key, self.endpoint.model),
            )
        return completion

    async def events(self, request: Request) -> AsyncGenerator[Json]:
        body = {
            "model": self.endpoint.model,
            "options": {
                "num_ctx": self.listing.context,
                "num_predict": self.listing.max_tokens(request.room),
                **self.sampling,
            },
            # An error, on which the engine compacts, is better than a prompt with its start missing.
            "truncate": False,
            "shift": False,
            "tools": self.tools(request),
            "messages": [{"role": "system", "content": request.system}, *self._messages(request)],
        }
        try:
            url = f"{self.endpoint.base_url}/api/chat"
            async with self._session.post(url, data=io.BytesIO(msgspec.json.encode(body))) as response:
                if not response.ok:
                    said: Any = await response.text(errors="replace")
                    with suppress(msgspec.DecodeError):
                        said = msgspec.json.decode(said)
                    raise failures.refused(self.endpoint, response.status, said, response.headers)
                async for line in response.content:
                    yield msgspec.json.decode(line)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise failures.unreachable(self.endpoint, error) from error
        except msgspec.DecodeError as error:
            raise failures.broken_stream(self.endpoint, "is not JSON") from error

    async def aclose(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """Made on first use, since it belongs to the running loop."""
        key = self.endpoint.api_key
        return aiohttp.ClientSession(
            headers={"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})},
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=self.endpoint.options.timeout),
            read_bufsize=MOST_LINE_BYTES,
        )

    def _messages(self, request: Request) -> Iterator[Json]:
        for message in request.messages:
            for result in message.results:
                yield {
                    "role": "tool",
                    "tool_name": result.name,
                    "tool_call_id": result.use_id,
                    "content": result.text,
                }
            if message.role == "assistant":
                yield self._from_assistant(message)
            elif parts := beside_results(message):
                images = [part.base64 for part in parts if isinstance(part, Image)]
                yield {"role": "user", "content": Message("user", tuple(parts)).text, "images": images}

    def _from_assistant(self, message: Message) -> Json:
        calls = [{"id": use.id, "function": {"name": use.name, "arguments": use.input}} for use in message.uses]
        return {"role": "assistant", "content": message.text, "tool_calls": calls, **self.thought(message)}
