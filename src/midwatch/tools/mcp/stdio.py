"""A server as a child process. The SDK's own transport has another environment, and reads without limit."""

import asyncio
import json
import logging
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from midwatch.plumbing.waiting import within
from midwatch.tools import children
from midwatch.tools.mcp.server import Server
from midwatch.tools.mcp.wire import MOST_MESSAGE_BYTES, TOO_LARGE, Wire

logger = logging.getLogger(__name__)

KEPT_OUTPUT_BYTES = 2000
MOST_LOGGED_BYTES = 2**20
EXIT_SECONDS = 1.0


@asynccontextmanager
async def transport(server: Server, wire: Wire) -> AsyncIterator[tuple[Any, Any]]:
    settings = server.settings
    argv = [str(settings.command), *settings.args, *settings.args_extra]
    async with children.child(argv, env=settings.env, cwd=server.config.folder, stdin=PIPE) as process:
        deliver, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
        with deliver, incoming, outgoing, to_send:
            errors = asyncio.create_task(_keep_errors(server, process, wire))
            reading = asyncio.create_task(_read(server, process, wire, deliver, errors))
            tasks = [errors, reading, asyncio.create_task(_write(process, to_send))]
            try:
                yield incoming, outgoing
            finally:
                try:
                    assert process.stdin
                    process.stdin.close()  # its cue to end, and the only one that `docker run -i` passes on
                    await _exit(process)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.gather(*tasks, return_exceptions=True)


async def _write(process: Process, messages: ObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    async for each in messages:
        with suppress(ConnectionError):  # the reader tells why
            process.stdin.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
            await process.stdin.drain()


async def _read(
    server: Server, process: Process, wire: Wire, to: ObjectSendStream[SessionMessage], errors: asyncio.Task[None]
) -> None:
    async with to:
        held = bytearray()
        async for chunk in children.chunks(process.stdout):
            held += chunk
            if len(held) > MOST_MESSAGE_BYTES:
                return wire.end(TOO_LARGE)
            if b"\n" in chunk:
                *lines, held = held.split(b"\n")
                for line in filter(bytearray.strip, lines):
                    if message := _message(text := line.decode(errors="replace")):
                        await to.send(message)
                    else:
                        _keep(wire, server.config.redactor.text(f"{text}\n").encode())
        await _exit(process)
        await asyncio.wait([errors], timeout=EXIT_SECONDS)
        wire.end(_ending(process.returncode))
    return None


def _message(line: str) -> SessionMessage | None:
    """None for a banner or a line of log, which many servers print here too."""
    try:
        value = json.loads(line)
        if "\\ud" in line or "\\uD" in line:  # JavaScript cuts text in the middle of a character
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        return SessionMessage(jsonrpc_message_adapter.validate_python(value, by_name=False))
    except (ValueError, RecursionError):
        return None


async def _keep_errors(server: Server, process: Process, wire: Wire) -> None:
    stream, room = server.config.redactor.stream(), MOST_LOGGED_BYTES
    async for chunk in children.chunks(process.stderr):
        _keep(wire, clean := await asyncio.to_thread(stream.feed, chunk))
        if room > 0 and clean.strip():
            logger.debug("%s printed: %s", server, clean[:room].decode(errors="replace").strip())
            room -= len(clean)
    _keep(wire, stream.close())


def _keep(wire: Wire, clean: bytes) -> None:
    wire.output[:] = (wire.output + clean)[-KEPT_OUTPUT_BYTES:]


async def _exit(process: Process) -> None:
    await within(EXIT_SECONDS, process.wait())


def _ending(status: int | None) -> str:
    if status is None:
        return "it closed its output"
    return f"it was killed by signal {-status}" if status < 0 else f"it exited with status {status}"
