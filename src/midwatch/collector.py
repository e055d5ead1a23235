"""Keeps Python's garbage collector out of work that only builds."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

YOUNG_OBJECTS = 20_000
"""Python's own threshold is 700, which a few requests in flight pass without leaving any garbage."""


def own_process() -> None:
    """For a process that is midwatch's alone. Until `started`, nothing is collected, and at its exit nothing is."""
    gc.disable()
    collect_less_often()
    atexit.register(gc.freeze)


def collect_less_often() -> None:
    """A threshold that is higher already, or that turns collection off, stays."""
    if 0 < gc.get_threshold()[0] < YOUNG_OBJECTS:
        gc.set_threshold(YOUNG_OBJECTS)


def started() -> None:
    """What `own_process` has imported by now stays, so the collector need never look at it."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


@contextmanager
def without_collection() -> Iterator[None]:
    """The collector would walk what is being built again and again: a quarter of an import, most of a parse."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def import_for_good(name: str) -> ModuleType:
    """For a large library. Each full collection would walk it, which under load took a third of all CPU.

    The collector also stops looking at whatever else exists by then, so cycles among that are never freed.
    """
    if name in sys.modules:
        return import_module(name)
    with without_collection():
        module = import_module(name)
        gc.freeze()
    return module
