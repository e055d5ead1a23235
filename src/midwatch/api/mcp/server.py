"""One agent as a server of the official SDK, whatever the transport."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from mcp.shared.exceptions import MCPError

from midwatch.agent import Agent
from midwatch.api import failures
from midwatch.api.mcp import answers, offer
from midwatch.api.mcp.errand import Errand
from midwatch.api.mcp.errands import POLL_SECONDS, Errands
from midwatch.api.mcp.guest import Guest
from midwatch.errors import MidwatchError
from midwatch.records import Failure
from midwatch.runner import Tasks
from midwatch.tools.schemas import InputCheck

PAGE = 500
PROGRESS_SECONDS = 2

Context = ServerRequestContext[Any, Any]


class AgentServer:
    def __init__(
        self, agent: Agent, guest: Callable[[Context], Guest], draining: Callable[[], bool] = bool
    ) -> None:
        self._agent, self._guest, self._draining = agent, guest, draining
        self._offer, self._bus = offer.Offer(agent.desk.config), InMemorySubscriptionBus()
        self._listening = ListenHandler(self._bus)
        self._held: dict[asyncio.Event, tuple[str, str]] = {}
        """For each request that is held: what ends that, its caller and its id."""
        self.session: ServerSession | None = None
        """Of a client that is told of changes without listening for them."""
        self.sdk: Server[Any] = Server(
            "midwatch",
            version=version("midwatch"),
            lifespan=self._running,
            get_tool_input_schema=lambda name: None,  # or the SDK lists every tool for each call
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=self._listening,
        )
        self.sdk.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, self._left)

    async def _list(self, ctx: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        """A cursor is the last name of a page, so it holds across restarts and changes."""
        try:
            catalogue = await Errands(self._agent, self._guest(ctx).principal).catalogue()
        except MidwatchError as error:
            raise MCPError(types.INTERNAL_ERROR, self._agent.desk.config.redactor.text(str(error))) from None
        tools, after = await asyncio.to_thread(self._offer.listed, catalogue), params and params.cursor
        start = bisect_right(tools, after or "", key=lambda tool: tool.name)
        page = tools[start : start + PAGE]
        return types.ListToolsResult(
            tools=page if after else [*offer.OWN.values(), *page],
            next_cursor=page[-1].name if start + PAGE < len(tools) else None,
        )

    async def _call(self, ctx: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        guest, desk, left = self._guest(ctx), self._agent.desk, asyncio.Event()
        errands = Errands(self._agent, guest.principal)
        self._held[left] = guest.principal.identity, str(ctx.request_id)
        try:
            id, earlier = await _begin(errands, params.name, params.arguments or {})
            errand = await self._hold(ctx, errands, id, left, asked=params.name == offer.WAIT)
            result = await answers.of(errand, desk, earlier)
            if not left.is_set():
                await errands.collect(errand)
            return result
        except Exception as error:
            return answers.refusal(Failure.of(failures.explain(error), desk.config.redactor))
        finally:
            del self._held[left]

    async def _hold(self, ctx: Context, errands: Errands, id: str, left: asyncio.Event, asked: bool) -> Errand:
        """With no channel nobody knows of an approval until the caller tells them, so it waits only if `asked`."""
        began, reported, patience = time.monotonic(), 0.0, self._guest(ctx).patience
        errand = await errands.look(id)
        if errand.busy:
            errand = await errands.go_on(id, busy=True)
        while (waited := time.monotonic() - began) < patience and not left.is_set():
            wait = errand.wait
            if not errand.busy and (
                not wait or wait.choice or self._draining() or not (wait.verdict.posted or asked)
            ):
                break
            if waited >= reported:
                reported = waited + PROGRESS_SECONDS
                doing = "Running" if errand.busy else "Waiting for a person's approval"
                await ctx.session.report_progress(waited, message=f"{doing}: call {id}")
            errand = await errands.go_on(id, errand.busy)
        return errand

    async def _left(self, ctx: Context, params: types.CancelledNotificationParams) -> None:
        """A client of the older protocol cancels over HTTP in a request of its own, and then drops the answer."""
        for left, request in self._held.items():
            if request == (self._guest(ctx).principal.identity, str(params.request_id)):
                left.set()

    @asynccontextmanager
    async def _running(self, _: Server[Any]) -> AsyncIterator[None]:
        async with Tasks() as tasks:
            tasks.start(self._announce_changes())
            yield

    async def _announce_changes(self) -> None:
        toolbox = self._agent.toolbox
        known = toolbox.shared
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if self._draining():
                self._listening.close()
            elif (now := toolbox.shared) is not known:
                before, after = [await asyncio.to_thread(self._offer.listed, it) for it in (known, now)]
                known = now
                if before != after:
                    await self._bus.publish(ToolsListChanged())
                    if self.session:
                        await self.session.send_tool_list_changed()


async def _begin(errands: Errands, name: str, input: dict[str, Any]) -> tuple[str, bool]:
    if name not in offer.OWN:
        return await errands.call(name, input)
    if problems := InputCheck(offer.OWN[name].input_schema).problems(input):
        raise MidwatchError(
            "TOOL_BAD_INPUT", f"The input for {name} is invalid: {'; '.join(problems)}.", "Correct it."
        )
    if name == offer.CHOOSE:
        return await errands.choose(input["selection"], str(input["option"])), False
    return await (errands.cancel if name == offer.CANCEL else errands.own)(input["call"]), False
