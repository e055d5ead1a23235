"""Streams a request through the Anthropic or the OpenAI SDK, which are built alike."""

import asyncio
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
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
_ABOUT_THIS_MACHINE = (
    *("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version"),
    *("Async", "Timeout", "Read-Timeout", "Retry-Count"),
)
"""The SDK's own statistics. They are over half of a request's headers, and each costs CPU."""
_decode = msgspec.json.Decoder(Json).decode


class SdkProvider(Provider):
    """Uses the client's `post` and httpx's event reader: its typed methods cost most of a turn's CPU."""

    path: str

    def __init__(self, endpoint: Endpoint, sdk: Any, client: Any, own_url: str) -> None:
        super().__init__(endpoint)
        self._sdk, self._lost = sdk, (sdk.APIConnectionError, httpx2.RequestError, aiohttp.ClientError)
        base_url = endpoint.base_url or own_url
        self._url = base_url + self.path  # whole, or the SDK would parse and join it anew for each request
        self._client = client(
            api_key=endpoint.api_key or "none",  # a local server needs no key, but the SDK does
            base_url=base_url,
            max_retries=0,
            timeout=sdk.Timeout(endpoint.options.timeout, connect=CONNECT_SECONDS),
            http_client=sdk.DefaultAioHttpClient(),
            default_headers={f"X-Stainless-{name}": sdk.omit for name in _ABOUT_THIS_MACHINE},
        )

    @abstractmethod
    def body(self, request: Request) -> Json: ...

    async def events(self, request: Request) -> AsyncGenerator[Json]:
        body = msgspec.json.encode(self.body(request))
        content = body if len(body) <= PIECE_BYTES else _in_pieces(body)
        options = {"headers": {"Content-Length": str(len(body))}}
        try:
            response = await self._client.post(
                self._url, cast_to=httpx2.Response, content=content, stream=True, options=options
            )
            async with aclosing(response):
                response.headers["Content-Type"] = "text/event-stream"  # whatever a gateway calls it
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
