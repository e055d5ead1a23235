"""The tools that someone can call at one moment, and the sources other than skills that they come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from midwatch.errors import MidwatchError, suggest
from midwatch.records import Conversation, Principal
from midwatch.store import Store
from midwatch.tools.contract import Tool


class Source(ABC):
    """An MCP server, or a file of HTTP tools. Making one connects to nothing.

    It hands out the same tuple for as long as the tools are the same, and a new one when they change.
    """

    names: tuple[str, ...]
    """What its tools' names begin with."""
    tools: tuple[Tool, ...] = ()
    """Those that everyone has."""
    trouble: MidwatchError | None = None
    """Why some of its tools are missing or cannot work at the moment."""
    warnings: tuple[MidwatchError, ...] = ()
    complete: bool = True
    """False while it may have tools that are not in `tools`."""
    outside: bool = False
    """Someone outside the team wrote its tools' descriptions."""

    @abstractmethod
    async def start(self, store: Store, clock: Callable[[], float]) -> None:
        """Sets `trouble` where it would raise."""

    async def personal(self, asker: Principal, conversation: Conversation) -> tuple[Tool, ...]:
        """Those that only the asker's own credentials show."""
        return ()

    def may_have(self, name: str) -> bool:
        """Whether a name that is not in `tools` could still be one of its own."""
        return not self.complete and name.startswith(self.names)

    async def await_tools(self, asker: Principal, conversation: Conversation) -> None:
        """A call names a tool that it `may_have`: wait for its tools, or raise why the asker has none."""
        return

    @abstractmethod
    async def refresh(self) -> None: ...

    @abstractmethod
    async def aclose(self) -> None: ...

    @abstractmethod
    def diagnostics(self) -> dict[str, dict[str, Any]]:
        """Its entries under `circuits` or `servers`."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """It never changes, so what is derived from it can be cached by its identity."""

    tools: Mapping[str, Tool]
    """Sorted by name."""
    excuse: Callable[[str], MidwatchError | None]
    """Why the source of a name is not there."""
    unlisted: Callable[[str], Tool | None] = lambda name: None
    """Finds a tool that can be called, but is neither listed nor searched for."""

    @cached_property
    def by_any_name(self) -> Mapping[str, Tool]:
        return {name: tool for tool in self.tools.values() for name in tool.names}

    def get(self, name: str) -> Tool:
        if name in self.by_any_name:
            return self.by_any_name[name]
        if tool := self.unlisted(name):
            return tool
        if why := self.excuse(name):
            raise MidwatchError("TOOL_UNKNOWN", f"The source of {name} is not available:", str(why))
        fix = suggest(name, self.tools, "`midwatch tools list` shows the tools.")
        raise MidwatchError("TOOL_UNKNOWN", f'There is no tool "{name}".', fix)
