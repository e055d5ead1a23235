"""All the skills and tools of a project."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from midwatch.config import Config
from midwatch.errors import ConfigError, MidwatchError
from midwatch.records import Conversation, Principal
from midwatch.store import Store
from midwatch.tools import faults, references, threads
from midwatch.tools.catalogue import Catalogue, Source
from midwatch.tools.contract import Tool
from midwatch.tools.finder import Finder
from midwatch.tools.skill import BUNDLED, Skill, lacks, load_skill

logger = logging.getLogger(__name__)

MOST_CATALOGUES = 64


@dataclass
class Toolbox:
    config: Config
    folders: dict[str, Path] = field(default_factory=dict)
    """Those of all skills, loaded or not."""
    skills: dict[str, Skill] = field(default_factory=dict)
    sources: list[Source] = field(default_factory=list)
    broken: dict[str, MidwatchError] = field(default_factory=dict)
    idle: dict[str, MidwatchError] = field(default_factory=dict)
    """The skills that lack what they work on, such as a cluster."""
    warnings: list[MidwatchError] = field(default_factory=list)
    finder: Finder = field(init=False)
    _catalogues: dict[tuple[int, ...], tuple[Catalogue, object]] = field(default_factory=dict)
    _checked: Catalogue | None = None
    """The last that the config's names of tools were held against."""

    def __post_init__(self) -> None:
        self.finder = Finder(self.config, self.skills, self.catalogue)

    @property
    def tools(self) -> Mapping[str, Tool]:
        """Those that everyone has, sorted by name."""
        return self.shared.tools

    @property
    def shared(self) -> Catalogue:
        return self._of([source.tools for source in self.sources])

    async def catalogue(self, asker: Principal, conversation: Conversation) -> Catalogue:
        """What `asker` can call there now: the same object, for as long as that stays the same."""
        own = await asyncio.gather(*(source.personal(asker, conversation) for source in self.sources))
        if self._checked and self._checked is not self.shared:
            self._checked = self.shared
            for problem in references.unmatched_tools(self):
                if problem.code != references.NO_EFFECT:
                    logger.error("%s", problem)
        return self._of([*(source.tools for source in self.sources), *own])

    async def find(self, name: str, asker: Principal, conversation: Conversation) -> Tool:
        """The tool for a call. Only a call to one of its own tools waits for a source that is slow to start."""
        catalogue = await self.catalogue(asker, conversation)
        if name not in catalogue.by_any_name and (late := [it for it in self.sources if it.may_have(name)]):
            failures = await asyncio.gather(
                *(source.await_tools(asker, conversation) for source in late), return_exceptions=True
            )
            catalogue = await self.catalogue(asker, conversation)
            if name not in catalogue.by_any_name and (failure := next(filter(None, failures), None)):
                raise failure
        return catalogue.get(name)

    @property
    def outside(self) -> bool:
        """Whether the descriptions of its tools put text from outside in every conversation."""
        return any(source.outside for source in self.sources)

    def get(self, name: str) -> Tool:
        return self.shared.get(name)

    async def refresh(self) -> None:
        await asyncio.gather(*(source.refresh() for source in self.sources))

    async def aclose(self) -> None:
        await asyncio.gather(self.finder.aclose(), *(source.aclose() for source in self.sources))

    def diagnostics(self) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {"circuits": {}, "servers": {}}
        for source in self.sources:
            for kind, entries in source.diagnostics().items():
                found[kind].update(entries)
        return found

    def _of(self, lists: list[tuple[Tool, ...]]) -> Catalogue:
        if (key := tuple(id(tools) for tools in lists if tools)) not in self._catalogues:
            every = chain(*(skill.tools for skill in self.skills.values()), *reversed(lists))
            tools = {tool.name: _configured(tool, self.config) for tool in _under_free_names(every)}
            if len(self._catalogues) >= MOST_CATALOGUES:
                del self._catalogues[next(iter(self._catalogues))]
            # The lists are kept, so that their ids are not used again.
            self._catalogues[key] = (
                Catalogue(dict(sorted(tools.items())), self._excuse, self.finder.unlisted),
                lists,
            )
        return self._catalogues[key][0]

    def _excuse(self, name: str) -> MidwatchError | None:
        troubles = (source.trouble for source in self.sources if name.startswith(source.names))
        return (self.broken | self.idle).get(name.partition("__")[0]) or next(filter(None, troubles), None)

    async def start(self, store: Store, clock: Callable[[], float]) -> None:
        """Connect the sources, and run each skill's `startup`. What fails or hangs is reported.

        Raises a `ConfigError` if the config names a tool that its source turns out not to have.
        """
        config, known = self.config, set(map(str, self.warnings))
        self.finder.start(store, clock)
        await asyncio.gather(*(source.start(store, clock) for source in self.sources))
        found = [warning for source in self.sources for warning in source.warnings]
        unmatched, self._checked = list(references.unmatched_tools(self)), self.shared
        if errors := [problem for problem in unmatched if problem.code != references.NO_EFFECT]:
            raise ConfigError(errors)
        self.warnings += [warning for warning in (*found, *unmatched) if str(warning) not in known]
        for skill in self.skills.values():
            if skill.startup:
                try:
                    async with asyncio.timeout(config.settings.limits.tool_seconds):
                        await threads.call(skill.startup, config.settings.skills.config.get(skill.name, {}))
                except Exception as error:
                    cause = f"{faults.place(error, skill.folder)}: startup() failed: {faults.describe(error)}"
                    self.warnings.append(MidwatchError("SKILL_STARTUP_FAILED", cause, "Its tools may fail too."))


def skill_folders(config: Config) -> dict[str, Path]:
    """Each skill's folder by its name. Of two with one name, the later wins."""
    return {
        folder.name: folder
        for root in (BUNDLED, *config.skill_folders)
        if root.is_dir()
        for folder in sorted(root.iterdir())
        if folder.is_dir() and not folder.name.startswith((".", "_"))
    }


def load_toolbox(config: Config) -> Toolbox:
    """A broken skill is set aside. A config that names a tool which cannot exist raises a `ConfigError`."""
    box = Toolbox(config, folders := skill_folders(config))
    for name, folder in sorted(folders.items()):
        if config.settings.skills.has(name):
            try:
                if why := lacks(folder, config):
                    box.idle[name] = MidwatchError("SKILL_IDLE", why)
                    continue
                config.require("skills", "config", name)
                box.skills[name] = load_skill(folder)
            except MidwatchError as error:
                fix = error.fix or f"Mend it, then run `midwatch skill validate {name}`."
                box.broken[name] = MidwatchError(error.code, config.redactor.text(error.cause), fix)
    for skill in box.skills.values():
        box.warnings += skill.warnings
    box.sources = _sources(config, box)
    box.warnings += [warning for source in box.sources for warning in source.warnings]
    box.warnings += references.idle_skill_keys(config, folders)
    unknown = [problem for problem in references.unmatched_tools(box) if problem.code != references.NO_EFFECT]
    if errors := [*unknown, *references.wrong_skill_settings(config, box)]:
        raise ConfigError(errors)
    return box


def _sources(config: Config, box: Toolbox) -> list[Source]:
    sources: list[Source] = []
    if config.settings.mcp_servers or any(skill.mcp_tools for skill in box.skills.values()):
        from midwatch.tools.mcp import servers

        sources += servers(config, box.skills, {name: box.folders[name] for name in box.broken}, box.warnings)
    if config.tool_files:
        from midwatch.tools.http.source import http_sources

        sources += http_sources(config, taken=[*box.skills, *config.settings.mcp_servers])
    return sources


def _under_free_names(tools: Iterable[Tool]) -> Iterator[Tool]:
    """The first to claim a name has it. A later one goes by its other names."""
    taken: set[str] = set()
    for tool in tools:
        names = tool.names
        if free := tuple(name for name in names if name not in taken):
            taken.update(free)
            yield tool if free == names else replace(tool, name=free[0], aliases=free[1:])


def _configured(tool: Tool, config: Config) -> Tool:
    """Where its names disagree, the more careful value holds."""
    named, changes = config.settings.tools.config, dict[str, Any]()
    for settings in (named[name] for name in tool.names if name in named):
        changes |= settings.model_dump(include={"hints", "keywords"}, exclude_none=True)
        for key, value in settings.model_dump(include={"read_only", "timeout"}, exclude_none=True).items():
            changes[key] = min(value, changes.get(key, value))
    return replace(tool, **changes) if changes else tool
