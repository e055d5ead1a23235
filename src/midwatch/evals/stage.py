"""The tools of a run. They look like the real ones, and answer from the scenario."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from midwatch.config import Config
from midwatch.errors import MidwatchError
from midwatch.evals.patterns import fits, named
from midwatch.evals.shapes import DeclaredTool, Recorded
from midwatch.showing import as_json, clip
from midwatch.store import Store
from midwatch.tools import Context, Plan, Result, Tool
from midwatch.tools.catalogue import Source
from midwatch.tools.skill import BUNDLED, Skill
from midwatch.tools.toolbox import Toolbox

NOT_RECORDED = "RESULT_NOT_RECORDED"

CONTAINED = ("memory", "render", "results", "sessions")
"""The bundled skills that run, since they reach nothing but the run's own store and its copy of memory."""
SELF_JUDGING = (*CONTAINED, "shell")
"""Those whose own `prepare` gives a call its level. Any other's may ask a cluster or a server."""


def _bundled(project: Toolbox, names: Sequence[str]) -> dict[str, Skill]:
    return {name: it for name, it in project.skills.items() if name in names and it.folder.parent == BUNDLED}


def offered(project: Toolbox, all: bool) -> dict[str, Tool]:
    """The project's tools, or only the contained ones, cut off from the code that would reach anything real."""
    contained, judging = _bundled(project, CONTAINED), _bundled(project, SELF_JUDGING)
    return {
        name: tool
        if tool.source in contained
        else replace(tool, run=_unrecorded, prepare=tool.prepare if tool.source in judging else None)
        for name, tool in project.tools.items()
        if all or tool.source in contained
    }


def declared(name: str, tool: DeclaredTool) -> Tool:
    schema, source = {"type": "object", **tool.input_schema}, f"scenario {name.rpartition('__')[0]}"
    return Tool(name, tool.description, schema, source, _unrecorded, level=tool.level, read_only=tool.read_only)


async def _unrecorded(input: dict[str, Any], ctx: Context) -> Any:
    raise MidwatchError(NOT_RECORDED, "It has no result for this input.")


@dataclass
class Playback:
    """The first result that fits a call is its answer."""

    results: list[Recorded]
    _ran: list[str] = field(default_factory=list)

    def stub(self, tool: Tool) -> Tool:
        async def prepare(input: dict[str, Any], ctx: Context) -> Plan:
            found = self._find(tool, input)
            return Plan(found.level, read_only=found.read_only, target=found.target) if found else Plan()

        async def run(input: dict[str, Any], ctx: Context) -> Any:
            if not (found := self._find(tool, input)):
                if tool.run is _unrecorded and tool.read_only and (others := self._of(tool)):
                    inputs = clip(", ".join(dict.fromkeys(as_json(it.input) for it in others)), 1000)
                    raise MidwatchError(NOT_RECORDED, "It has no result for this input.", f"It has for: {inputs}")
                return await tool.run(input, ctx)
            if found.once:
                self.results = [it for it in self.results if it is not found]
            if found.failed:
                return Result(found.result if isinstance(found.result, str) else as_json(found.result), failed=True)
            self._ran += tool.names
            return found.result

        return replace(tool, run=run, prepare=tool.prepare or prepare)

    def _of(self, tool: Tool) -> list[Recorded]:
        own = (it for it in self.results if named(it.tool, tool.name, *tool.aliases))
        return [it for it in own if not it.after or named([it.after], *self._ran)]

    def _find(self, tool: Tool, input: dict[str, Any]) -> Recorded | None:
        return next((it for it in self._of(tool) if fits(it.input, input)), None)


class _Stubs(Source):
    """It is never complete, since the config's rules may name tools that are not on stage."""

    names, complete = ("",), False

    def __init__(self, tools: tuple[Tool, ...], outside: bool) -> None:
        self.tools, self.outside = tools, outside

    async def start(self, store: Store, clock: Callable[[], float]) -> None: ...

    async def refresh(self) -> None: ...

    async def aclose(self) -> None: ...

    def diagnostics(self) -> dict[str, dict[str, Any]]:
        return {}


class Stage(Toolbox):
    @classmethod
    def of(
        cls, config: Config, project: Toolbox, tools: Mapping[str, Tool], all: bool, results: list[Recorded]
    ) -> "Stage":
        """The skills keep their prompts, and lose their code."""
        stubs = {stub.name: stub for stub in map(Playback(results).stub, tools.values())}
        skills = {
            name: Skill(
                name,
                skill.folder,
                skill.prompt,
                tuple(stubs.pop(it.name) for it in skill.tools if it.name in stubs),
                mcp_tools=skill.mcp_tools,
            )
            for name, skill in (project.skills if all else _bundled(project, CONTAINED)).items()
        }
        return cls(config, project.folders, skills, [_Stubs(tuple(stubs.values()), all and project.outside)])

    async def start(self, store: Store, clock: Callable[[], float]) -> None:
        """The config's names of tools have been held against the project's own."""
        self.finder.start(store, clock)
