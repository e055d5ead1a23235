"""Streams a request through the Anthropic or the OpenAI SDK, which are built alike."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from functools import cached_property
from typing import Any

import aiohttp
import httpx2
import msgspec

from midwatch.messages import Request
from midwatch.models import failures
from midwatch.models.endpoint import Endpoint
from midwatch.models.provider import CONNECT_SECONDS, Json, Provider

DRAIN_SECONDS = 0.1
MOST_EVENT_BYTES = 32 * 2**20
PIECE_BYTES = 1024 * 1024
"""aiohttp warns that writing more at once holds up the event loop."""
_decode = msgspec.json.Decoder(Json).decode


class SdkProvider(Provider):
    """Uses the client's `post` and httpx's event reader: its typed methods cost most of a turn's CPU."""

    path: str

    def __init__(self, endpoint: Endpoint, sdk: Any, client: Any, own_url: str) -> None:
        super().__init__(endpoint)
        self._sdk, self._lost = sdk, (sdk.APIConnectionError, httpx2.RequestError, aiohttp.ClientError)
        base_url = endpoint.base_url or own_url
        self._url = base_url + self.path  # whole, or the SDK would parse and join it anew for each request
        timeout = sdk.Timeout(endpoint.options.timeout, connect=CONNECT_SECONDS)
        # With each request, or the SDK makes a deep copy of each default.
        self._options = {"max_retries": 0, "timeout": timeout, "params": {}}
        self._client = _without_statistics(client, sdk.omit)(
            api_key=endpoint.api_key or "none",  # a local server needs no key, but the SDK does
            base_url=base_url,
            http_client=sdk.DefaultAioHttpClient(),
        )

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    async def events(self, request: Request) -> AsyncGenerator[Json]:
        body = msgspec.json.encode(self.body(request))
        sent_whole = len(body) <= PIECE_BYTES
        content = body if sent_whole else _in_pieces(body)
        options = {**self._options, "headers": {} if sent_whole else {"Content-Length": str(len(body))}}
        try:
            response = await self._client.post(
                self._url, cast_to=httpx2.Response, content=content, stream=True, options=options
            )
            async with aclosing(response):
                response.headers["Content-Type"] = "text/event-stream"  # whatever a gateway calls it
                response.encoding = "utf-8"
                stream = aiter(httpx2.EventSource(response, MOST_EVENT_BYTES))
                async for sent in stream:
                    if sent.data.startswith("[DONE]"):
                        await self._drain(stream)
                        break
                    if sent.data:
                        event = _decode(sent.data)
                        if sent.event == "error" or event.get("error"):
                            raise failures.refused(self.endpoint, 200, event)
                        yield event
        except self._sdk.APIStatusError as error:
            raise failures.refused(self.endpoint, error.status_code, error.body, error.response.headers) from error
        except httpx2.SSEError as error:
            raise failures.broken_stream(self.endpoint, f"has an event over {MOST_EVENT_BYTES >> 20} MB") from error
        except self._lost as error:
            raise failures.unreachable(self.endpoint, error) from error
        except (ValueError, RecursionError) as error:
            raise failures.broken_stream(self.endpoint, "is not JSON") from error

    async def _drain(self, stream: AsyncIterator[object]) -> None:
        """Keeps the connection for the next request. The answer is whole, however its stream ends."""
        with suppress(TimeoutError, *self._lost):
            async with asyncio.timeout(DRAIN_SECONDS):
                await anext(stream, None)

    async def aclose(self) -> None:
        await self._client.close()


async def _in_pieces(body: bytes) -> AsyncGenerator[bytes]:
    for at in range(0, len(body), PIECE_BYTES):
        yield body[at : at + PIECE_BYTES]


def _without_statistics(client: Any, omit: object) -> Any:
    """The SDK's own are over half of a request's headers, and each costs CPU."""

    class Lean(client):  # type: ignore[misc]
        @cached_property
        def default_headers(self) -> dict[str, Any]:
            given = super().default_headers.items()
            added_later = {f"x-stainless-{name}": omit for name in ("timeout", "read-timeout", "retry-count")}
            return {name: it for name, it in given if not name.lower().startswith("x-stainless")} | added_later

    Lean.__name__ = client.__name__  # which is in its User-Agent
    return Lean
