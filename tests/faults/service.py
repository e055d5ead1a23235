"""The service that the tools call. It counts each write as it arrives, whatever it then answers."""

import asyncio
import time
from contextlib import asynccontextmanager

from aiohttp import web

from faults import wire
from faults.plan import Dice
from faults.record import Arrival

FAULTS = ("500", "502", "hang", "dropped connection", "half an answer", "huge answer", *wire.RUBBISH)


class Service:
    def __init__(self, plan, record):
        self._record, self._dice = record, Dice(plan, "tool", FAULTS, record.struck)
        self._trap = None

    async def __aenter__(self):
        app = web.Application()
        app.add_routes([web.post("/changes/{change}", self._write), web.get("/changes/{change}", self._read)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @asynccontextmanager
    async def in_flight(self):
        """Wait for the next write, and keep back its answer during the block. Yields (change, replica's name)."""
        caught, released = self._trap = asyncio.get_running_loop().create_future(), asyncio.Event()
        try:
            yield await caught
        finally:
            self._trap = None
            released.set()

    async def _write(self, request):
        change = request.match_info["change"]
        self._record.arrivals[change].append(arrival := Arrival(time.time()))
        if self._trap and not self._trap[0].done():
            (caught, released), fault = self._trap, None
            caught.set_result((change, request.headers["Authorization"].removeprefix("Bearer ")))
            await released.wait()
        else:
            fault = self._dice.roll("write", change)
        if fault not in ("hang", "dropped connection") and request.transport:
            arrival.answer = "bad" if fault else "ok"
        return await self._answer(request, fault)

    async def _read(self, request):
        return await self._answer(request, self._dice.roll("read", request.match_info["change"]))

    async def _answer(self, request, fault):
        match fault:
            case None:
                await asyncio.sleep(0.05)  # so that a strike finds other calls in flight too
                return web.json_response({"change": request.match_info["change"], "state": "fine"})
            case "500" | "502":
                return web.Response(status=int(fault), text="It broke.")
            case "hang":
                return await wire.hang(request, 60)
            case "dropped connection":
                return wire.drop(request)
            case "half an answer":
                return await wire.half(request)
            case "huge answer":
                return web.json_response([{"line": number, "text": "x" * 80} for number in range(3000)])
        return wire.rubbish(fault, "application/json")
