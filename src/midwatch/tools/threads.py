"""Calls a skill's code, sync or async, without blocking the event loop."""

import asyncio
import contextvars
import inspect
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

STOP = "midwatch: stop this call"
"""Cancel with this message to stop what can be stopped, and still learn how a thread ends."""
GRACE_SECONDS = 0.2
"""How long a call that was told to stop has, before it counts as still running."""

owner: contextvars.ContextVar[str | None] = contextvars.ContextVar("owner", default=None)
"""The call that the current task works for."""
busy_for: list[str | None] = []
"""The owner of each thread that is at work. One may outlive the agent that started it."""


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            result = function(*args, **kwargs)
        else:
            result = await _in_thread(lambda: function(*args, **kwargs))
        return await result if inspect.isawaitable(result) else result
    except SystemExit as exit:
        raise RuntimeError(f"it called sys.exit({exit.code!r})") from exit


async def _in_thread(function: Callable[[], Any]) -> Any:
    loop, context, ended = asyncio.get_running_loop(), contextvars.copy_context(), asyncio.Event()
    result, raised = None, list[BaseException]()

    def run() -> None:
        nonlocal result
        try:
            result = context.run(function)
        except BaseException as error:
            raised.append(error)
        busy_for.remove(context.get(owner))
        with suppress(RuntimeError):  # the loop closed while it ran
            loop.call_soon_threadsafe(ended.set)

    busy_for.append(owner.get())
    _pool.submit(run)
    while not ended.is_set():
        try:
            await ended.wait()
        except asyncio.CancelledError as cancel:
            if cancel.args != (STOP,):
                raise
    if raised:
        raise raised.pop()
    return result


class _Pool:
    """Grows as needed, with daemons. In the standard pool a hung call starves others and blocks the exit."""

    IDLE_SECONDS = 5

    def __init__(self) -> None:
        self._work: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, work: Callable[[], None]) -> None:
        self._work.put(work)
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="midwatch-tool", daemon=True).start()

    def _serve(self) -> None:
        while True:
            try:
                self._work.get(timeout=self.IDLE_SECONDS)()
                self._idle.release()
            except queue.Empty:
                if self._idle.acquire(blocking=False):  # or work was promised to this thread just now
                    return


_pool = _Pool()


def stopped() -> bool:
    """Whether the current task has been told to stop, and outlived that in a thread."""
    task = asyncio.current_task()
    return bool(task and task.cancelling())
