"""One connection to a server: list its tools, call one, and tell a lost answer from a request never sent."""

import asyncio
import json
import logging
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import Client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import MCPError

from midwatch.errors import MidwatchError
from midwatch.tools.cutoff import CutOff
from midwatch.tools.mcp import failures, http, stdio
from midwatch.tools.mcp.server import Server
from midwatch.tools.mcp.wire import MOST_MESSAGE_BYTES, Exchange, Wire, exchange

MOST_TOOLS = 10_000

_AS_SENT = "midwatch/tools"
_IDENTITY = types.Implementation(name="midwatch", version=version("midwatch"))
# The SDK, or a proxy built on one, words these as errors of the server's, though the call may well have run.
_NO_ANSWER = re.compile(
    r"SSE stream|Failed to parse|Unexpected content type|server answered a request with 202"
    r"|(MCP error -?\d+: )?(Connection closed|Request timed out)"
)

# It logs a traceback for each of the failures that are explained here.
logging.getLogger("mcp.client").setLevel(logging.CRITICAL)


@dataclass
class Connection:
    server: Server
    wire: Wire
    client: Client
    calls: set[asyncio.Future[None]] = field(default_factory=set)
    """Each is done when its call has ended."""

    @property
    def protocol(self) -> str:
        return self.client.protocol_version

    async def tools(self) -> list[Any]:
        """The tools of every page, as they were sent."""
        entries, cursors, size, cursor = list[Any](), set[str](), 0, None
        while True:
            page = await self.client.list_tools(cursor=cursor)
            sent = (page.meta or {})[_AS_SENT]
            entries += json.loads(sent)
            size += len(sent)
            if len(entries) > MOST_TOOLS or size > MOST_MESSAGE_BYTES:
                cause = f"It lists more than {MOST_TOOLS:,} tools or {MOST_MESSAGE_BYTES >> 20} MB."
                raise MidwatchError("MCP_LIST_TOO_LARGE", cause, "Start it with fewer tools.")
            if not (cursor := page.next_cursor):
                break
            if cursor in cursors:
                raise MidwatchError("MCP_LIST_TOO_LARGE", "Its list of tools runs in a circle.", "Mend its paging.")
            cursors.add(cursor)
        return entries

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Sends it once. Raises `CutOff` if it may have run, `Unsent` or a `MidwatchError` if it did not."""
        server, wire = self.server, self.wire
        if wire.ended:
            raise failures.Unsent(failures.explain(server, EOFError(), Exchange(), wire))
        self.calls.add(ended := asyncio.get_running_loop().create_future())
        try:
            with recorded(Exchange(answered=server.settings.kind == "stdio")) as record:
                return await self.client.call_tool(tool, arguments)
        except asyncio.CancelledError:
            wire.changed()  # it may be stuck: find out before it is given another call
            raise
        except Exception as error:
            record.over = not record.answered
            raise self._failure(error, record) from None
        finally:
            self.calls.remove(ended)
            ended.set_result(None)

    def _failure(self, error: Exception, record: Exchange) -> Exception:
        server, wire = self.server, self.wire
        spoken = type(error) is MCPError and not _NO_ANSWER.match(str(error))
        if spoken and (record.status < 300 or (record.status == 400 and not record.session_lost)):
            cause = f"{server} answered: {failures.quoted(server, str(error)).rstrip('.')}."
            return MidwatchError("MCP_CALL_FAILED", cause, "Check the input, and the server's log.")
        if record.answered:
            wire.changed()
            return CutOff(
                f"the MCP server {server.name} gave no result: {failures.reason(server, error, record, wire)}"
            )
        failure = failures.explain(server, error, record, wire)
        if record.status and not record.session_lost:
            return failure
        wire.changed()
        return failures.Unsent(failure)


@contextmanager
def recorded(record: Exchange) -> Iterator[Exchange]:
    token = exchange.set(record)
    try:
        yield record
    finally:
        exchange.reset(token)


@asynccontextmanager
async def connect(server: Server, wire: Wire) -> AsyncIterator[Connection]:
    async def hear(message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            wire.changed()

    client = Client(
        (stdio if server.settings.kind == "stdio" else http).transport(server, wire),
        mode="legacy" if server.settings.kind == "sse" else "auto",
        client_info=_IDENTITY,
        message_handler=hear,
        middleware=[_keep_as_sent],
        cache=None,
        validate_tool_results=False,  # a write that ran must not look failed for the shape of its result
    )
    async with client:
        listening = asyncio.create_task(_listen(client, wire))
        try:
            yield Connection(server, wire, client)
        finally:
            listening.cancel()
            await asyncio.gather(listening, return_exceptions=True)


async def _listen(client: Client, wire: Wire) -> None:
    """Since protocol 2026-07-28, a server tells of changes only if it is asked to."""
    tools, pause = client.server_capabilities.tools, 1
    with recorded(Exchange()), suppress(ListenNotSupportedError):
        while tools and tools.list_changed:
            try:
                async with client.listen(tools_list_changed=True) as subscription:
                    if not subscription.honored.tools_list_changed:
                        return
                    async for _ in subscription:
                        wire.changed()
            except (MCPError, SubscriptionLost) as error:
                if isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND:
                    return
            wire.changed()
            await asyncio.sleep(pause)
            pause = min(pause * 2, 60)


async def _keep_as_sent(message: Any, call_next: Any) -> Any:
    """The SDK would reject a whole list for one bad tool. It needs only those that ask it for headers."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
        return result
    with_headers = [
        {"name": str(tool.get("name")), "inputSchema": {**schema, "type": "object"}}
        for tool in tools
        if isinstance(tool, dict) and isinstance(schema := tool.get("inputSchema"), dict)
        if "x-mcp-header" in repr(schema)
    ]
    return {**result, "tools": with_headers, "_meta": {_AS_SENT: json.dumps(tools)}}
