"""Serves a script over HTTP."""

import asyncio
import inspect
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any, Self

import msgspec
from aiohttp import web
from msgspec.structs import replace

from midwatch.messages import Completion, Part, Text, Thinking, ToolUse, Usage
from midwatch.testing.server.anthropic import Messages
from midwatch.testing.server.openai import ChatCompletions
from midwatch.testing.server.script import Admitted, Answer, Cut, HttpError, Json, Line, Said, Wire, tokens

MOST_REQUEST_BYTES = 32 * 1024 * 1024


class ModelServer:
    """Speaks Anthropic's Messages at `url` and OpenAI's chat completions at `url + "/v1"`.

    `script` is a list of lines, followed by `then`, or one function that gives every line. A line is text, a
    `call`, a list of those, a `Completion`, an `HttpError`, a `Cut`, or a function (it may be async) from the
    request's JSON to any of these. A request that the real API would refuse gets a 400 and uses no line.

    `async with` serves on the running loop, and `with` on a thread. With `thinks`, each reply starts with a
    thinking block bound to all before it. `delay` is the seconds before each answer, and `pace` those that
    each of its parts takes. Cache entries expire by `clock`. Turn `record` off under load.
    `GET /bill` gives `billed`, `usage`, `answered` and `refusals` to another process.
    """

    def __init__(
        self,
        script: Iterable[Line] | Callable[[Json], Answer | Awaitable[Answer]] = (),
        *,
        then: Line = None,
        thinks: bool = False,
        delay: float = 0,
        pace: float = 0,
        clock: Callable[[], float] = time.monotonic,
        record: bool = True,
        port: int = 0,
        wires: Iterable[Wire] = (),
    ) -> None:
        self.lines: list[Line] = [] if callable(script) else list(script)
        self.then = script if callable(script) else then
        self.thinks, self.delay, self.pace, self.record, self.port = thinks, delay, pace, record, port
        self.requests: list[Json] = []
        self.headers: list[Mapping[str, str]] = []
        self.refusals: list[str] = []
        self.answered = 0
        self.usage = Usage()
        self.billed = 0.0
        """All input so far, in tokens at the plain price."""
        self._wires = [Messages(clock), ChatCompletions(), *wires]
        self._ids = count(1)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MOST_REQUEST_BYTES)
        app.add_routes([web.post(wire.path, partial(self._serve, wire)) for wire in self._wires])
        app.add_routes([web.get("/bill", self._bill)])
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._runner.cleanup()

    def __enter__(self) -> Self:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="model-server", daemon=True)
        self._thread.start()
        return asyncio.run_coroutine_threadsafe(self.__aenter__(), self._loop).result()

    def __exit__(self, *error: object) -> None:
        asyncio.run_coroutine_threadsafe(self.__aexit__(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _bill(self, request: web.Request) -> web.Response:
        return _json(
            {"billed": self.billed, "usage": self.usage, "answered": self.answered, "refusals": self.refusals}
        )

    async def _serve(self, wire: Wire, request: web.Request) -> web.StreamResponse:
        try:
            body, admitted = self._receive(wire, request, await request.read())
            answer = await self._next_answer(body)
            completion = self._completion(answer.said if isinstance(answer, Cut) else answer, body, admitted)
            self.answered += 1
            self.usage += completion.usage
            self.billed += admitted.billed or completion.usage.input_tokens
            if not wire.streams(body):
                await asyncio.sleep(self.pace * len(completion.parts))
                return _json(wire.whole(completion))
        except HttpError as error:
            return _json(wire.error(error), status=error.status, headers=error.headers)
        content, ending = wire.stream(completion)
        if isinstance(answer, Cut):
            ending = [wire.error_event(answer.error)] if answer.error else []
        if not self.pace:
            return web.Response(body=b"".join([*content, *ending]), content_type=wire.content_type)
        response, events = web.StreamResponse(headers={"Content-Type": wire.content_type}), list(content)
        await response.prepare(request)
        began, seconds = time.monotonic(), self.pace * len(completion.parts)
        for number, event in enumerate(events, 1):
            await asyncio.sleep(began + seconds * number / len(events) - time.monotonic())
            await response.write(event)
        await response.write_eof(b"".join(ending))
        return response

    def admit(self, wire: Wire, body: Json) -> Admitted:
        """Checks and bills each request, before the script sees it."""
        return wire.admit(body)

    def _receive(self, wire: Wire, request: web.Request, content: bytes) -> tuple[Json, Admitted]:
        try:
            body = {**request.match_info, **msgspec.json.decode(content, type=Json)}
            if self.record:
                self.requests.append(body)
                self.headers.append(request.headers)
            return body, self.admit(wire, body)
        except (HttpError, ValueError, LookupError, TypeError) as error:
            self.refusals.append(error.message if isinstance(error, HttpError) else f"Malformed request: {error!r}")
            raise HttpError(400, self.refusals[-1]) from error

    async def _next_answer(self, body: Json) -> Said | Cut:
        line = self.lines.pop(0) if self.lines else self.then
        if self.delay:
            await asyncio.sleep(self.delay)
        given: Any = line(body) if callable(line) else line
        answer: Answer = await given if inspect.isawaitable(given) else given
        if answer is None:
            raise HttpError(400, "The scripted model has no more lines.")
        if isinstance(answer, HttpError):
            raise answer
        return answer

    def _completion(self, said: Said, body: Json, admitted: Admitted) -> Completion:
        if not isinstance(said, Completion):
            items = [said] if isinstance(said, str | Part) else said
            said = Completion(tuple(Text(each) if isinstance(each, str) else each for each in items))
        thought = {"thinking": "Let me see.", "signature": admitted.signature}
        parts: list[Part] = [Thinking("", thought)] if self.thinks else []
        for part in said.parts:
            unnamed = isinstance(part, ToolUse) and not part.id
            parts.append(replace(part, id=f"call_{self.port}_{next(self._ids)}") if unnamed else part)
        usage = said.usage if said.usage.tokens else replace(admitted.usage, output_tokens=tokens(parts))
        return Completion(tuple(parts), said.stop, usage, body.get("model", ""))


def _json(value: Any, **options: Any) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json", **options)
