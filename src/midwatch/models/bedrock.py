"""Amazon Bedrock's Converse API."""

import asyncio
import os
import re
import threading
from base64 import b64decode, b64encode
from collections.abc import AsyncGenerator, Iterator
from contextlib import closing, suppress
from typing import Any

from midwatch.errors import MidwatchError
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
from midwatch.models import failures, schemas
from midwatch.models.base import ModelError
from midwatch.models.endpoint import Endpoint
from midwatch.models.provider import CONNECT_SECONDS, Json, Provider, Reader, beside_results, breakpoints, tool_use
from midwatch.plumbing.extras import needs

with needs("bedrock", "Bedrock"):
    import boto3
    from botocore import exceptions
    from botocore.config import Config

MOST_IDLE_CONNECTIONS = 100

_STOPS: dict[str, Stop] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "refusal",
    "content_filtered": "refusal",
}
_COUNTS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")

# Other models refuse a cache point, and a status or an image in a result.
_CLAUDE_THAT_CACHES = re.compile(r"claude-(?!3-(haiku|sonnet|opus|5-sonnet)|v2|instant)")
_NOVA = re.compile(r"amazon\.nova")
_TAKES_RICH_RESULTS = re.compile(r"claude|amazon\.nova")


class _Reader(Reader):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._starts: dict[int, Json] = {}
        self._deltas: dict[int, list[Json]] = {}

    def feed(self, event: Json) -> str | None:
        match event:
            case {"contentBlockDelta": {"contentBlockIndex": at, "delta": dict(delta)}}:
                self._deltas.setdefault(at, []).append(delta)
                return delta.get("text")
            case {"contentBlockStart": {"contentBlockIndex": at, "start": {"toolUse": call}}}:
                self._starts[at], self._deltas[at] = call, []
            case {"contentBlockStop": {"contentBlockIndex": at}} if at in self._starts:
                self.written.append(self._use(at))
            case {"messageStop": {"stopReason": reason}}:
                self.stop = _STOPS.get(reason, "end")
            case {"metadata": {"usage": counts}}:
                self.usage = Usage(*(counts.get(name, 0) for name in _COUNTS))
        return None

    def parts(self) -> Iterator[Part]:
        for at, deltas in self._deltas.items():
            thoughts = [delta["reasoningContent"] for delta in deltas if "reasoningContent" in delta]
            if at in self._starts:
                yield self._use(at)
            elif redacted := b"".join(each.get("redactedContent", b"") for each in thoughts):
                yield Thinking(self.endpoint.name, {"redactedContent": b64encode(redacted).decode()})
            elif thoughts:
                text, signature = _joined(thoughts, "text"), _joined(thoughts, "signature")
                signed = {"signature": signature} if signature else {}
                yield Thinking(self.endpoint.name, {"reasoningText": {"text": text, **signed}})
            else:
                yield Text(_joined(deltas, "text"))

    def _use(self, at: int) -> ToolUse:
        call, arguments = self._starts[at], "".join(each["toolUse"]["input"] for each in self._deltas[at])
        return tool_use(call["toolUseId"], call["name"], arguments)


def _joined(deltas: list[Json], name: str) -> str:
    return "".join(delta.get(name, "") for delta in deltas)


class Bedrock(Provider):
    reader = _Reader

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        try:
            self._client = _connect(endpoint)
        except exceptions.NoRegionError:
            fix = f"Set {endpoint.key}.bedrock.region or AWS_REGION."
            raise MidwatchError("MODEL_NO_REGION", f"{endpoint} needs a region.", fix) from None
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise _no_credentials(endpoint, error) from error

    def fit(self, schema: Json) -> Json:
        return schemas.for_claude(schema)

    def declare(self, tool: ToolSpec) -> Json:
        return {
            "toolSpec": {"name": tool.name, "description": tool.description, "inputSchema": {"json": tool.schema}}
        }

    async def events(self, request: Request) -> AsyncGenerator[Json]:
        loop, queue, abandoned = (
            asyncio.get_running_loop(),
            asyncio.Queue[Json | Exception | None](),
            threading.Event(),
        )

        def hand_over(item: Json | Exception | None) -> None:
            with suppress(RuntimeError):  # the loop has closed, so nobody waits
                loop.call_soon_threadsafe(queue.put_nowait, item)

        def read() -> None:
            try:
                with closing(self._client.converse_stream(**self._body(request))["stream"]) as stream:
                    for event in stream:
                        if abandoned.is_set():
                            break
                        hand_over(event)
            except Exception as error:
                hand_over(error)
            hand_over(None)

        # boto3 blocks. A stream lasts too long for the shared pool, and must not keep the process from exiting.
        threading.Thread(target=read, name="midwatch-bedrock", daemon=True).start()
        try:
            while (item := await queue.get()) is not None:
                if isinstance(item, Exception):
                    raise self._explain(item) from item
                yield item
        finally:
            abandoned.set()

    async def aclose(self) -> None:
        await asyncio.to_thread(self._client.close)

    def _body(self, request: Request) -> Json:
        model, tools = self.endpoint.model, list(self.tools(request))
        system: list[Json] = [{"text": request.system}] if request.system else []
        messages: list[Json] = [{"role": each.role, "content": self._content(each)} for each in request.messages]
        if self.caches(request) and _CLAUDE_THAT_CACHES.search(model):
            point = {"type": "default", **({"ttl": "1h"} if self.caches_for_an_hour(request) else {})}
            for blocks in filter(None, [tools, system, *(message["content"] for message in breakpoints(messages))]):
                blocks.append({"cachePoint": point})
        elif self.caches(request) and _NOVA.search(model) and system:
            system.append({"cachePoint": {"type": "default"}})
        return {
            "modelId": model,
            "inferenceConfig": {"maxTokens": self.listing.max_tokens(request.room), **self.sampling},
            **({"toolConfig": {"tools": tools}} if tools else {}),
            "system": system,
            "messages": messages,
        }

    def _content(self, message: Message) -> list[Json]:
        if message.role == "assistant" or _TAKES_RICH_RESULTS.search(self.endpoint.model):
            return [_block(part) for part in self.replayed(message)]
        plain = [_block(ToolResult(result.use_id, result.name, result.text)) for result in message.results]
        return [*plain, *map(_block, beside_results(message))]

    def _explain(self, error: Exception) -> ModelError:
        match error:
            case exceptions.EventStreamError() | exceptions.ClientError():
                details, meta = error.response["Error"], error.response.get("ResponseMetadata", {})
                body = {"code": details.get("Code"), "message": details.get("Message", "")}
                return failures.refused(
                    self.endpoint, meta.get("HTTPStatusCode", 200), body, meta.get("HTTPHeaders")
                )
            case exceptions.ParamValidationError():
                return failures.refused(self.endpoint, 400, str(error))
            case exceptions.BotoCoreError() if re.search("Credential|Token|SSO", type(error).__name__):
                return _no_credentials(self.endpoint, error)
        return failures.unreachable(self.endpoint, error)


def _connect(endpoint: Endpoint) -> Any:
    options = endpoint.options
    keys = {name: getattr(options, name) for name in ("access_key_id", "secret_access_key", "session_token")}
    session = boto3.Session(
        region_name=options.region,
        profile_name=options.profile,
        **{f"aws_{name}": key.get_secret_value() for name, key in keys.items() if key},
    )
    client = session.client(
        "bedrock-runtime",
        endpoint_url=endpoint.base_url,
        config=Config(
            retries={"total_max_attempts": 1},
            connect_timeout=CONNECT_SECONDS,
            read_timeout=options.timeout,
            max_pool_connections=MOST_IDLE_CONNECTIONS,
        ),
    )
    if not os.environ.get("AWS_BEARER_TOKEN_BEDROCK") and session.get_credentials() is None:
        raise exceptions.NoCredentialsError
    return client


def _no_credentials(endpoint: Endpoint, error: Exception) -> ModelError:
    cause = f"{endpoint} has no usable credentials: {str(error).rstrip('.')}."
    return ModelError("MODEL_NO_KEY", cause, failures.credentials_fix(endpoint))


def _block(part: Part) -> Json:
    match part:
        case ToolResult():
            result = {"toolUseId": part.use_id, "content": [{"text": part.text}, *map(_block, part.images)]}
            return {"toolResult": {**result, "status": "error"} if part.failed else result}
        case ToolUse():
            return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": part.input}}
        case Text():
            return {"text": part.text}
        case Image():
            return {
                "image": {
                    "format": part.media_type.removeprefix("image/"),
                    "source": {"bytes": b64decode(part.base64)},
                }
            }
        case Thinking():
            redacted = part.block.get("redactedContent")
            return {"reasoningContent": {"redactedContent": b64decode(redacted)} if redacted else part.block}
