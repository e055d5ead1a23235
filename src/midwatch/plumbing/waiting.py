"""Waiting with a limit."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from midwatch.errors import Unavailable

T = TypeVar("T")


async def within(seconds: float | None, work: Awaitable[object]) -> bool:
    """Whether it ended in time. If not, it is cancelled."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await work
            return True
    return False


async def retrying(work: Callable[[], Awaitable[T]], pauses: Iterable[float]) -> T:
    """Tries again after each of `pauses` while a service is `Unavailable`, or after the pause that it asks for."""
    for pause in pauses:
        try:
            return await work()
        except Unavailable as error:
            await asyncio.sleep(error.seconds or pause)
    return await work()
