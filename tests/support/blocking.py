"""Fails whatever blocks the event loop."""

import traceback
from contextlib import contextmanager
from unittest.mock import patch

from blockbuster import BlockingError, blockbuster_ctx

import midwatch


@contextmanager
def nothing_blocks():
    """A server catches the error and tries again, so each is also kept, and fails the block at its end."""
    blocked = []

    def keep(error, call):
        Exception.__init__(error, f"Blocking call to {call}")
        blocked.append(f"{call} in\n{''.join(traceback.format_stack(limit=12))}")

    with blockbuster_ctx(midwatch) as guard, patch.object(BlockingError, "__init__", keep):
        for function in guard.functions.values():
            function.can_block_in("midwatch/store/holds.py", {"_acquire", "_let_go"})  # they never wait
            function.can_block_in("logging/__init__.py", "emit")  # stderr is exempt, but not pytest's stand-in
            function.can_block_in("fastapi/routing.py", "_extract_endpoint_context")  # once for each route
        try:
            yield
        finally:
            assert not blocked, blocked[0]
