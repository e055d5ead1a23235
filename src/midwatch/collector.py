"""Keeps Python's garbage collector out of work that only builds."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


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
