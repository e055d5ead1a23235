"""Which tools another agent is offered, and what it is told of each."""

from functools import lru_cache
from typing import Any

import mcp_types as types

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.records import Level
from midwatch.secrets import Redactor
from midwatch.tools import Tool
from midwatch.tools.catalogue import Catalogue

WAIT, CHOOSE, CANCEL = "midwatch__wait", "midwatch__choose", "midwatch__cancel"
RESULTS = "results"

_CONVERSATIONAL = {
    "render",
    "scheduling",
    "sessions",
    "slack__slack_get_history",
    "slack__slack_get_members",
}
"""Sources and tools that need a conversation, or its audience."""
_TEXT = {"type": "string"}


def _own(name: str, description: str, read_only: bool, **fields: Any) -> types.Tool:
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return types.Tool(name=name, description=description, input_schema=schema, annotations=_hints(read_only))


def _hints(read_only: bool) -> types.ToolAnnotations:
    """Of a tool that may write, nothing says that it only adds, or that a repeat is harmless."""
    return types.ToolAnnotations(
        read_only_hint=read_only, destructive_hint=not read_only, idempotent_hint=read_only
    )


OWN = {
    it.name: it
    for it in (
        _own(WAIT, "Get the outcome of a call that is running or waits for approval.", True, call=_TEXT),
        _own(
            CHOOSE,
            "Answer a selection with an option's id, number or label. Its call then goes on.",
            False,
            selection=_TEXT,
            option={"anyOf": [_TEXT, {"type": "integer"}]},
        ),
        _own(CANCEL, "Withdraw a call of yours that waits.", False, call=_TEXT),
    )
}


class Offer:
    def __init__(self, config: Config) -> None:
        self._human, self._redactor = config.settings.human, config.redactor
        self.listed = lru_cache(8)(self._listed)

    def _listed(self, catalogue: Catalogue) -> list[types.Tool]:
        """Sorted by name, without our own."""
        tools = ((tool, self._level(tool)) for tool in catalogue.tools.values() if _fits(tool, catalogue))
        return [_described(tool, level, self._redactor) for tool, level in tools if level != "deny"]

    def _level(self, tool: Tool) -> Level | None:
        """None if it depends on the input. The gate has the last word on each call."""
        if override := self._human.override(tool.names):
            return override[1]
        return None if tool.dynamic else tool.level


def find(catalogue: Catalogue, name: str) -> Tool:
    tool = catalogue.get(name[:200])
    if not _fits(tool, catalogue):
        raise MidwatchError("TOOL_UNKNOWN", f"{tool.name} is not offered over MCP.", "List the tools again.")
    return tool


def _fits(tool: Tool, catalogue: Catalogue) -> bool:
    from_peer = any(name.startswith(_peers(catalogue)) for name in tool.names)
    return not (from_peer or tool.name in OWN or {tool.source, tool.name} & _CONVERSATIONAL)


@lru_cache(8)
def _peers(catalogue: Catalogue) -> tuple[str, ...]:
    """The prefixes of midwatch servers. Offered on, our own tools would come back under ever longer names."""
    names = (name for tool in catalogue.tools.values() for name in tool.names)
    return tuple(name.removesuffix(WAIT) for name in names if name.endswith(f"__{WAIT}"))


def _described(tool: Tool, level: Level | None, redactor: Redactor) -> types.Tool:
    description, schema = redactor.text(tool.description), redactor.data(tool.schema)
    if tool.source == RESULTS:
        description = f"{description.partition('. ')[0].rstrip('.')}."  # the rest is about a conversation
        schema = {**schema, "required": sorted({*schema.get("required", ()), "handle"})}
    asks = "" if level == "auto" else "A person must approve it." if level else "A person may have to approve it."
    return types.Tool(
        name=tool.name,
        title=redactor.text(tool.title) or None,
        description=f"{description}\n{asks}".strip(),
        input_schema=schema,
        annotations=_hints(bool(tool.read_only)),
    )
