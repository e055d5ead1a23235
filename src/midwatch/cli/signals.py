"""Stopping a server."""

import asyncio
import signal


def on_signal() -> asyncio.Event:
    """Set by the first SIGINT or SIGTERM. A second cancels the calling task."""
    stop, task = asyncio.Event(), asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: task.cancel() if stop.is_set() else stop.set()
        )
    return stop
