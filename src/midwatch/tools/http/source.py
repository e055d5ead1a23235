"""A file of HTTP tools, as a source of the toolbox."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midwatch.collector import without_collection
from midwatch.config import Config, agento, checks
from midwatch.config.document import Document, read_tool_file
from midwatch.errors import ConfigError, MidwatchError, PermanentError
from midwatch.records import Level
from midwatch.store import Store
from midwatch.tools import Choose, Context, Needs, Plan, Tool
from midwatch.tools.catalogue import Source
from midwatch.tools.http.breaker import Circuit
from midwatch.tools.http.compiling import compile_document
from midwatch.tools.http.definition import LONGEST_PAUSE, Definition, ToolFile
from midwatch.tools.offers import RESERVED

if TYPE_CHECKING:
    from midwatch.tools.http.wire import Wire

logger = logging.getLogger(__name__)


def http_sources(config: Config, taken: Collection[str]) -> list[Source]:
    """Raises a `ConfigError` with the problems of all the files. `taken` has the names of other sources."""
    sources: list[Source] = []
    problems: list[MidwatchError] = []
    names = set(taken)
    for at, path in enumerate(config.tool_files):
        key = ("http_tools", at)
        try:
            sources.append(source := HttpSource(config, path))
        except ConfigError as error:
            problems += error.problems
        except MidwatchError as error:
            problems.append(error)
        else:
            if (stem := source.file.stem) in names:
                cause = f"would name its tools {stem}__…, as a skill, a server or another file does."
                problems.append(config.document.problem("CONFIG_TOOL_DUPLICATE", key, cause, "Rename the file."))
            names.add(stem)
    if problems:
        hide = config.redactor.text
        raise ConfigError(MidwatchError(each.code, hide(each.cause), each.fix) for each in problems)
    return sources


class HttpSource(Source):
    def __init__(self, config: Config, path: Path) -> None:
        self.config, self.path = config, path
        self._circuits: dict[str, Circuit] = defaultdict(Circuit)
        self._written: Any = None
        self._load(config.alone or self._read())

    @cached_property
    def wire(self) -> "Wire":
        from midwatch.tools.http.wire import Wire

        return Wire()

    async def start(self, store: Store, clock: Callable[[], float]) -> None:
        self._clock = clock

    async def refresh(self) -> None:
        """A file that has become faulty leaves the tools as they were."""
        try:
            await asyncio.to_thread(lambda: self._load(self._read()))
            self.trouble = None
        except MidwatchError as error:
            cause = f"{self.path} was not loaded again:\n{self.config.redactor.text(str(error))}"
            self.trouble = MidwatchError(error.code, cause)
            logger.warning("%s", self.trouble)

    async def aclose(self) -> None:
        if "wire" in vars(self):
            await self.wire.aclose()

    def diagnostics(self) -> dict[str, dict[str, Any]]:
        circuits = self._circuits.items()
        return {
            "circuits": {name: {"failures": it.failures, "state": it.state(self._clock())} for name, it in circuits}
        }

    def _read(self) -> Document:
        try:
            return read_tool_file(self.path)
        except OSError as error:
            key = ("http_tools", self.config.tool_files.index(self.path))
            cause = f"names {self.path}, which cannot be read: {error.strerror}."
            fix = "A relative path starts at the config file's folder."
            raise self.config.document.problem("CONFIG_MISSING", key, cause, fix) from None

    def _load(self, document: Document) -> None:
        if self.tools and document.data == self._written:
            return
        file = compile_document(document, self.config.env)
        self.config.redactor.keep({secret for each in file.definitions.values() for secret in _secrets(each)})
        with without_collection():
            tools = tuple(self._tool(file, each) for each in file.definitions.values())
        self.file, self.names, self.tools, self._written = file, (f"{file.stem}__",), tools, document.data
        why = "it counts only when this file is itself the config"
        idle = () if self.config.alone else (name for name in agento.BLOCKS if name in document.data)
        self.warnings = tuple(checks.no_effect(document, (name,), why) for name in idle)

    def _tool(self, file: ToolFile, tool: Definition) -> Tool:
        declared, name = tool.declared, file.name_of(tool.id)

        async def prepare(input: dict[str, Any], ctx: Context) -> Plan | Needs | Choose:
            from midwatch.tools.http import calling

            return await calling.prepare(file, tool, input, ctx)

        async def run(input: dict[str, Any], ctx: Context) -> Any:
            if not ctx.plan.precondition:  # `prepare` crashed, and the gate let a person decide
                raise PermanentError("INTERNAL_FAILURE", f"Nothing was sent: {ctx.plan.reason}", "Report this.")
            return await ctx.plan.precondition.run(self.wire, self._circuits[name])

        aliases = {f"{file.stem}__{tool.id}", *([tool.id] if self.config.alone else ())} - {name} - RESERVED
        return Tool(
            name,
            declared.tool.description.strip(),
            tool.inputs.visible,
            file.stem,
            run,
            prepare,
            lambda input: tool.inputs.admit(input, name),
            level=_level(tool),
            read_only=declared.read_only,
            timeout=_longest(tool),
            aliases=tuple(sorted(aliases)),
            title=declared.tool.title,
            hints=declared.trigger_hints,
            keywords=declared.keywords,
        )


def _secrets(tool: Definition) -> Iterator[str]:
    if len(tool.secret) >= 4:
        yield tool.secret.removeprefix("Bearer ")
    if tool.username:
        yield tool.basic


def _level(tool: Definition) -> Level:
    behavior = tool.declared.behavior
    return (
        "confirm" if behavior.effect == "destructive" else "approve" if behavior.confirmation.required else "auto"
    )


def _longest(tool: Definition) -> float:
    """Past its own time-outs, which know more of what happened than the engine's does."""
    request = tool.declared.request
    attempts, pages = request.retry.attempts, request.paging.max_pages if request.paging else 1
    return pages * ((attempts + 1) * request.timeout_ms / 1000 + attempts * LONGEST_PAUSE)
