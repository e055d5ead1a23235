"""`POST /slack/events`, for events and clicks alike. Slack's signature is its proof."""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any
from urllib.parse import parse_qs

import msgspec
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from slack_sdk.signature import SignatureVerifier
from starlette.requests import ClientDisconnect

from midwatch import web
from midwatch.channels.slack.receiver import Malformed, Receiver
from midwatch.config.adapter import SlackHttp
from midwatch.errors import MidwatchError, Unavailable
from midwatch.slack.api import Api
from midwatch.slack.manifest import PATH

logger = logging.getLogger(__name__)

MOST_BYTES = 2**20
BODY_SECONDS = 10
QUIET_SECONDS = 300

_STATUSES = {"REQUEST_MALFORMED": 400, "SLACK_BAD_SIGNATURE": 401, "REQUEST_TOO_LARGE": 413}


class Webhook:
    def __init__(self, api: Api, settings: SlackHttp) -> None:
        self._settings, self._verifier = settings, SignatureVerifier(api.secret("signing_secret"))
        self._receiver: Receiver | None = None
        self._stack, self._quiet_until = AsyncExitStack(), 0.0
        self.router = APIRouter()
        self.router.add_api_route(PATH, self._respond, methods=["POST"], include_in_schema=False)

    async def open(self) -> None:
        """Takes its port now, so that one in use stops the start."""
        if not self._settings.managed:
            app = FastAPI(openapi_url=None, telemetry={"logs": False})  # they would hold bodies, unredacted
            app.include_router(self.router)
            listening = web.listening(app, self._settings.host, self._settings.port, "adapter.slack_http")
            await self._stack.enter_async_context(listening)

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def serve(self, receiver: Receiver, report: Callable[[MidwatchError | None], None]) -> None:
        self._receiver = receiver
        report(None)
        try:
            await asyncio.Future()
        finally:
            self._receiver = None
            await receiver.aclose()

    async def _respond(self, request: Request) -> Response:
        try:
            payload = self._verified(request, await _body(request))
            if payload.get("type") == "url_verification":
                return JSONResponse({"challenge": str(payload.get("challenge"))})
            if not self._receiver:
                raise Unavailable("DRAINING", "It is starting or shutting down.", "Try again shortly.")
            await self._receiver.take(payload)
        except MidwatchError as error:
            return JSONResponse(
                {"error": {"code": error.code, "message": str(error)}}, _STATUSES.get(error.code, 503)
            )
        return Response()

    def _verified(self, request: Request, body: bytes) -> dict[str, Any]:
        stamp, signature = (request.headers.get(f"x-slack-{it}", "") for it in ("request-timestamp", "signature"))
        if len(stamp) > 20 or not self._verifier.is_valid(body, stamp, signature):
            cause = "The signature is missing or wrong, or its timestamp is more than five minutes off."
            error = MidwatchError("SLACK_BAD_SIGNATURE", cause, "Check signing_secret and this machine's clock.")
            # Only Slack reads the answer. But anyone can send such a request, so not each gets a line.
            if signature and time.monotonic() > self._quiet_until:
                self._quiet_until = time.monotonic() + QUIET_SECONDS
                logger.warning("A request to %s was refused. %s [%s]", PATH, error, error.code)
            raise error
        try:
            is_form = request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
            text = parse_qs(body.decode(), max_num_fields=100).get("payload", [""])[0] if is_form else body
            # Python's reader, since a text that was cut short can end in half a surrogate pair.
            return msgspec.convert(json.loads(text), dict[str, Any])
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise Malformed(error) from None


async def _body(request: Request) -> bytes:
    body, too_large = bytearray(), MidwatchError("REQUEST_TOO_LARGE", "The body is over 1 MB.", "Slack's never is.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise Malformed("its body did not arrive") from None
    return bytes(body)
