"""Socket Mode. The SDK keeps one connection alive; replacing it is done here.

Its own reconnecting tries a spent address for ever, and tells nobody.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest

from midwatch.channels.slack.receiver import Malformed, Receiver
from midwatch.errors import MidwatchError, Unavailable
from midwatch.plumbing.waiting import within
from midwatch.slack.api import Api

logger = logging.getLogger(__name__)

PING_SECONDS = 5.0
CONNECT_SECONDS = 10.0
LONGEST_PAUSE = 30
_STEADY_SECONDS = 10
"""A connection that ends sooner counts as a failed attempt."""


class _Connection(SocketModeClient):
    def __init__(self, api: Api, url: str, receiver: Receiver) -> None:
        token = api.secret("app_token")
        super().__init__(token, web_client=api.client, auto_reconnect_enabled=False, ping_interval=PING_SECONDS)
        self.wss_uri, self._receiver, self.retired = url, receiver, False
        self.socket_mode_request_listeners.append(self._heard)

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        """Slack has said that it will close this one, as it does every few hours."""
        self.retired = True

    async def disconnect(self) -> None:
        await within(2, super().disconnect())  # type: ignore[no-untyped-call]

    async def end(self) -> None:
        await self.close()  # type: ignore[no-untyped-call]

    async def _heard(self, client: AsyncBaseSocketModeClient, request: SocketModeRequest) -> None:
        self._receiver.tasks.start(self._take(request))

    async def _take(self, request: SocketModeRequest) -> None:
        try:
            await self._receiver.take(request.payload)
        except Malformed as error:  # sending it again would not help
            logger.warning("%s", error.cause)
        with suppress(ConnectionError, aiohttp.ClientError):  # Slack sends it again
            await self.send_socket_mode_response({"envelope_id": request.envelope_id})


class Socket:
    def __init__(self, api: Api) -> None:
        api.secret("app_token")
        self._api = api
        self._url: str | None = None

    async def open(self) -> None:
        """Proves the app's token. The address is kept, since Slack gives out few in a minute."""
        self._url = (await self._api.call("apps.connections.open"))["url"]

    async def serve(self, receiver: Receiver, report: Callable[[MidwatchError | None], None]) -> None:
        held: list[_Connection] = []
        failures = 0
        try:
            while True:
                began, pause = time.monotonic(), 0.0
                try:
                    await self._connect(receiver, held)
                    report(None)
                    await _outlive(held[-1])
                except MidwatchError as error:
                    report(error)
                    pause = error.seconds if isinstance(error, Unavailable) else LONGEST_PAUSE
                failures = 0 if time.monotonic() - began > _STEADY_SECONDS else failures + 1
                await asyncio.sleep(pause or min(2 ** min(failures, 16) // 4, LONGEST_PAUSE))
        finally:
            for connection in held:  # what comes now is not acknowledged, so Slack sends it again
                connection.socket_mode_request_listeners = []
            await receiver.aclose()
            for connection in held:
                await connection.end()

    async def _connect(self, receiver: Receiver, held: list[_Connection]) -> None:
        """The one before is closed only afterwards, so that a planned change leaves no gap."""
        if not self._url:
            await self.open()
        held.append(_Connection(self._api, str(self._url), receiver))
        self._url = None
        try:
            await asyncio.wait_for(held[-1].connect(), CONNECT_SECONDS)  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise _down("could not be opened") from None
        finally:
            while len(held) > 1:
                await held[0].end()
                del held[0]


async def _outlive(connection: _Connection) -> None:
    while not connection.retired:
        if not await connection.is_connected():
            raise _down("is dead")
        await asyncio.sleep(0.25)


def _down(how: str) -> Unavailable:
    fix = "It is being reopened. If this lasts, check that the network lets WebSockets through."
    return Unavailable("SLACK_DISCONNECTED", f"The socket to Slack {how}.", fix)
