"""A self-hosted AI agent that an on-call team can trust with production."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from midwatch.agent import Agent as Agent
    from midwatch.app import open as open
    from midwatch.errors import MidwatchError as MidwatchError
    from midwatch.messages import Image as Image
    from midwatch.models import Model as Model
    from midwatch.records import Reply as Reply
    from midwatch.tools import Context as Context
    from midwatch.tools import Plan as Plan
    from midwatch.tools import Result as Result
    from midwatch.tools import tool as tool
    from midwatch.tools.messaging import IncomingMessage as IncomingMessage
    from midwatch.tools.messaging import OutgoingMessage as OutgoingMessage

# Loaded on first use, so that `midwatch --help` pays for none of it.
_HOMES = {
    "Agent": "agent",
    "Context": "tools",
    "Image": "messages",
    "IncomingMessage": "tools.messaging",
    "MidwatchError": "errors",
    "Model": "models",
    "OutgoingMessage": "tools.messaging",
    "Plan": "tools",
    "Reply": "records",
    "Result": "tools",
    "open": "app",
    "tool": "tools",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'midwatch' has no attribute {name!r}")
    from midwatch.collector import import_for_good, without_collection

    load = import_for_good if name == "open" else import_module
    with without_collection():
        return getattr(load(f"midwatch.{_HOMES[name]}"), name)
