"""midwatch, with its answers streamed."""

import asyncio
import time
from collections import deque

from driving import drive
from workload import Workload

import midwatch


async def main() -> None:
    pause, paused, progress = Workload.given().pause_seconds, 0.0, deque(maxlen=1)
    async with midwatch.open("config.yaml", clock=lambda: time.time() + paused) as agent:

        async def ask(conversation: str, text: str) -> str:
            nonlocal paused
            paused += pause
            return (await agent.chat(text, conversation, watch=progress.append)).text

        await drive(ask)


asyncio.run(main())
