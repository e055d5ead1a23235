"""The modules that do the commands' work. Each is imported when a command runs, so that `--help` is quick."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from midwatch.cli import accounts as accounts
    from midwatch.cli import agents as agents
    from midwatch.cli import alerts as alerts
    from midwatch.cli import chat as chat
    from midwatch.cli import demo as demo
    from midwatch.cli import evals as evals
    from midwatch.cli import explaining as explaining
    from midwatch.cli import finding as finding
    from midwatch.cli import health as health
    from midwatch.cli import importing as importing
    from midwatch.cli import init as init
    from midwatch.cli import keys as keys
    from midwatch.cli import learning as learning
    from midwatch.cli import lessons as lessons
    from midwatch.cli import listings as listings
    from midwatch.cli import logs as logs
    from midwatch.cli import mcp as mcp
    from midwatch.cli import memory as memory
    from midwatch.cli import new_agent as new_agent
    from midwatch.cli import openapi as openapi
    from midwatch.cli import oversight as oversight
    from midwatch.cli import run as run
    from midwatch.cli import runs as runs
    from midwatch.cli import schedules as schedules
    from midwatch.cli import service as service
    from midwatch.cli import skills as skills
    from midwatch.cli import store as store
    from midwatch.cli import turns as turns
    from midwatch.cli import ui as ui
else:

    def __getattr__(name: str) -> ModuleType:
        if not find_spec(module := f"midwatch.cli.{name}"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(module)
