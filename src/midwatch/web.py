"""Serves an ASGI app on the running event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn

from midwatch.config.ui import url_of
from midwatch.errors import PermanentError

CLOSING_SECONDS = 3


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the host's to handle


@asynccontextmanager
async def listening(app: Callable[..., Any], host: str, port: int, key: str) -> AsyncIterator[str]:
    """Yields its URL. `key` is the block of the config that sets `host` and `port`."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = f"Nothing can listen on {host}:{port}: {error.strerror}."
        raise PermanentError(
            "LISTEN_FAILED", cause, f"Stop what is there, or set {key}.host and {key}.port."
        ) from None
    # Connections inherit this, which asyncio does not set on such a socket. Without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    options = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=CLOSING_SECONDS,
    )
    server = _Server(options)
    with listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield url_of(host, listener.getsockname()[1])
        finally:
            server.should_exit = True
            await serving
