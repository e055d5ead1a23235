"""The fake Slack in Socket Mode, with faults, and with the retries of the real one."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from uuid import uuid4

from aiohttp import web
from support import slack_blocks
from support.slack import ACK_SECONDS, FakeSlack

from faults import wire
from faults.plan import Dice

FAULTS = ("503", "429", "internal_error", "hang", "dropped connection", "lost answer", "bare ok", *wire.RUBBISH)


class Slack(FakeSlack):
    def __init__(self, plan, record):
        super().__init__()
        self.rate_limits = False  # a run posts far faster than Slack allows; its 429s are dealt as faults
        self.watchers = defaultdict(lambda: lambda message: None)
        """By chat, who is shown each post and edit."""
        self._plan, self._choice = plan, plan.random("sockets")
        self._dice = Dice(plan, "Slack", FAULTS, record.struck)
        self._event_dice = Dice(plan, "Slack", ("event sent twice",), record.struck)

    async def offer(self, payload, retry=0):
        """To any one of the open sockets. True if it was acknowledged in time."""
        if not self.sockets:
            return False
        acknowledged = self._acks[id := uuid4().hex] = asyncio.Event()
        kind = "events_api" if payload["type"] == "event_callback" else "interactive"
        envelope = {"envelope_id": id, "type": kind, "payload": payload, "retry_attempt": retry}
        with suppress(TimeoutError, ConnectionError, RuntimeError):
            async with asyncio.timeout(ACK_SECONDS):
                await self._choice.choice(self.sockets).send_json(envelope)
                await acknowledged.wait()
        if acknowledged.is_set() and kind == "events_api" and not retry and self._event_dice.roll():
            await self.offer(payload, 1)
        return acknowledged.is_set()

    def echo(self, chat, message):
        self.watchers[chat](message)

    def chat_update(self, channel, ts, **content):
        result = super().chat_update(channel, ts, **content)
        self.watchers[channel](self._find(channel, ts))
        return result

    def reactions_remove(self, channel, timestamp, name):
        slack_blocks.require(name in self._find(channel, timestamp).get("reactions", ()), "no_reaction")
        super().reactions_remove(channel, timestamp, name)

    def texts(self, chat):
        return [slack_blocks.shown(it) for it in self.posts[chat] if it.get("bot_id")]

    async def _call(self, request):
        self.calls.clear()
        self.whispers.clear()
        try:
            await request.post()
        except ConnectionError:  # its sender was killed
            return wire.drop(request)
        match fault := self._dice.roll(request.match_info["method"]):
            case None:
                return await super()._call(request)
            case "503":
                return web.Response(status=503, text="Down")
            case "429":
                refusal = {"ok": False, "error": "ratelimited"}
                return web.json_response(refusal, status=429, headers={"Retry-After": "1"})
            case "internal_error":
                return web.json_response({"ok": False, "error": fault})
            case "hang":
                return await wire.hang(request, self._plan.slack_hang)
            case "dropped connection":
                return wire.drop(request)
            case "lost answer" | "bare ok":
                await super()._call(request)
                return wire.drop(request) if fault == "lost answer" else web.json_response({"ok": True})
        return wire.rubbish(fault, "application/json")
