"""Loads one skill folder: its prompt file, and the tools in its `tools.py`."""

import importlib
import importlib.util
import itertools
import json
import re
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from midwatch.config import Config
from midwatch.config.mcp import SkillMcpTools
from midwatch.config.section import Section
from midwatch.errors import MidwatchError, suggest
from midwatch.records import LEVELS, highest
from midwatch.tools import faults, threads
from midwatch.tools.asking import Choose, Needs
from midwatch.tools.contract import Context, Plan, Tool
from midwatch.tools.decorator import Declared

BUNDLED = Path(__file__).parent.parent / "skills"
PROMPT_FILES = ("SKILL.md", "skill.md", "prompt.md")

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n.*?^---[ \t]*$", re.DOTALL | re.MULTILINE)
_KEYS = ("name", "description", "input_schema", "human", "read_only", "timeout")

_loads = itertools.count()
_roots: list[str] = []
"""The folders of skills that were put on `sys.path`, that of the latest skill first."""


@dataclass(frozen=True)
class Skill:
    name: str
    folder: Path
    prompt: str = ""
    tools: tuple[Tool, ...] = ()
    startup: Callable[..., Any] | None = None
    bind: Callable[..., Any] | None = None
    examine: Callable[..., Any] | None = None
    """For `doctor`: given the config, it returns a line for each thing that works and an error for each other."""
    settings: type[Section] | None = None
    """What its block under `skills.config` is checked against."""
    mcp_tools: tuple[SkillMcpTools, ...] = ()
    warnings: list[MidwatchError] = field(default_factory=list)

    @property
    def partial(self) -> bool:
        """It has more tools than `tools`, from MCP servers."""
        return bool(self.mcp_tools)


def load_skill(folder: Path) -> Skill:
    """Raises a `MidwatchError` that names file and line."""
    file = folder / "tools.py"
    prompt = next((folder / name for name in PROMPT_FILES if (folder / name).is_file()), None)
    if not prompt and not file.is_file():
        fix = "Add one, or start the folder's name with _ to skip it."
        raise MidwatchError("SKILL_BROKEN", f"{folder} has no SKILL.md, prompt.md or tools.py.", fix)
    skill = Skill(folder.name, folder, _read_prompt(prompt) if prompt else "")
    return _Exports(skill, _import(folder)).read() if file.is_file() else skill


def lacks(folder: Path, config: Config) -> str | None:
    """Why the skill is of no use with this config, by its `needs.py`. Its tools are then not even imported."""
    if not (folder / "needs.py").is_file():
        return None
    module = _import(folder, "needs")
    try:
        why = module.lacks(config)
    except Exception as error:
        raise MidwatchError("SKILL_BROKEN", f"{faults.place(error, folder)}: {faults.describe(error)}") from None
    return str(why) if why else None


def _read_prompt(file: Path) -> str:
    try:
        return _FRONT_MATTER.sub("", file.read_text(encoding="utf-8-sig")).strip()
    except (OSError, UnicodeDecodeError) as error:
        raise MidwatchError("SKILL_BROKEN", f"{file}: {faults.describe(error)}", "Save it as UTF-8.") from None


def _import(folder: Path, file: str = "tools") -> ModuleType:
    if folder.parent == BUNDLED:
        return importlib.import_module(f"midwatch.skills.{folder.name}.{file}")
    _offer_afresh(folder)
    name = f"midwatch_skill_{folder.name}_{next(_loads)}"  # so that each agent has its own `from . import helper`
    spec = importlib.util.spec_from_file_location(
        name, folder / f"{file}.py", submodule_search_locations=[str(folder)]
    )
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise MidwatchError("SKILL_BROKEN", f"{faults.place(error, folder)}: {faults.describe(error)}") from None
    return module


def _offer_afresh(folder: Path) -> None:
    """Have `from <skill> import helper` run this folder's helper anew, and not give another agent's."""
    root = str(folder.parent)
    sys.path[:] = [entry for entry in sys.path if entry not in _roots]
    if root not in sys.path:
        _roots[:] = dict.fromkeys([root, *_roots])
    sys.path += _roots  # last, so that they hide nothing
    places = getattr(sys.modules.get(folder.name), "__path__", ())
    if any(str(Path(place).parent) in _roots for place in places):
        for name in [name for name in sys.modules if name.partition(".")[0] == folder.name]:
            del sys.modules[name]


def _found(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())


class _Exports:
    """Makes tools of what a `tools.py` defines."""

    def __init__(self, skill: Skill, module: ModuleType) -> None:
        self.skill, self.names = skill, vars(module)

    def read(self) -> Skill:
        declared = {id(value): value for value in self.names.values() if isinstance(value, Declared)}
        tools = [*self._listed(), *map(self._decorated, declared.values())]
        names = [tool.name for tool in tools]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise self._problem(twice.split("__", 1)[-1], f"{twice} is defined twice.", "Rename one.")
        if not tools and not {"TOOLS", "MCP_TOOLS"} & self.names.keys():
            raise self._problem("", "it defines no tools.", "Define TOOLS and handle(), or use @tool.")
        settings = self.names.get("Settings")
        return replace(
            self.skill,
            tools=tuple(tools),
            startup=self.names.get("startup"),
            bind=self.names.get("bind"),
            examine=self.names.get("examine"),
            settings=settings if isinstance(settings, type) and issubclass(settings, Section) else None,
            mcp_tools=tuple(self._from_servers()),
        )

    def _from_servers(self) -> Iterator[SkillMcpTools]:
        entries = self.names.get("MCP_TOOLS", [])
        if not isinstance(entries, list | tuple) or not all(isinstance(entry, dict) for entry in entries):
            raise self._problem("MCP_TOOLS", "MCP_TOOLS must be a list of dicts.")
        for number, entry in enumerate(entries, 1):
            self._check_keys(f"entry {number} of MCP_TOOLS", entry, SkillMcpTools.model_fields, "MCP_TOOLS")
            try:
                yield SkillMcpTools.model_validate(entry)
            except ValidationError as error:
                fix = """Write {"server": NAME, "tools": [...] or "*", "human": LEVEL}."""
                raise self._problem("MCP_TOOLS", f"entry {number} of MCP_TOOLS: {_found(error)}.", fix) from None

    def _check_keys(self, what: str, entry: dict[Any, Any], known: Collection[str], near: str) -> None:
        for key in entry.keys() - set(known):
            problem = self._problem(near, f'{what} has the unknown key "{key}".', suggest(str(key), known))
            if "human" in problem.fix:  # or it would run unasked
                raise problem
            self.skill.warnings.append(problem)

    def _listed(self) -> Iterator[Tool]:
        entries = self.names.get("TOOLS", [])
        if not isinstance(entries, list | tuple) or not all(isinstance(entry, dict) for entry in entries):
            raise self._problem("TOOLS", "TOOLS must be a list of dicts.")
        if entries and not callable(self.names.get("handle")):
            raise self._problem("TOOLS", "TOOLS has no handle() to run it.", "Define handle(name, input, ctx).")
        for number, entry in enumerate(entries, 1):
            name = str(entry.get("name", "TOOLS"))
            if missing := [key for key in _KEYS[:3] if entry.get(key) is None]:
                raise self._problem(name, f"tool {number} has no {' or '.join(missing)}.", "Add it.")
            self._check_keys(name, entry, _KEYS, name)
            if entry.get("human") == "dynamic" and not self.names.get("resolve_human"):
                cause = f"{name} is dynamic and has no resolver, so it always asks."
                fix = "Define resolve_human(name, input, ctx) at the top level of tools.py."
                self.skill.warnings.append(self._problem(name, cause, fix))
            yield self._tool(entry, self._handler(name), self._resolver(name, entry.get("human")))

    def _handler(self, name: str) -> Callable[..., Any]:
        return lambda input, ctx: threads.call(self.names["handle"], name, input, ctx)

    def _resolver(self, name: str, human: Any) -> Callable[..., Any] | None:
        resolve = self.names.get("resolve_human")

        async def prepare(input: dict[str, Any], ctx: Context) -> Plan:
            level = await threads.call(self.names["resolve_human"], name, input, ctx) or "auto"
            if level not in LEVELS:
                raise ValueError(f"resolve_human returned {level!r}")
            return Plan(level if human == "dynamic" else highest(level, human or "auto"))

        return prepare if resolve else None

    def _decorated(self, declared: Declared[..., Any]) -> Tool:
        resolver = self._resolver(declared.name, declared.human)

        async def run(input: dict[str, Any], ctx: Context) -> Any:
            return await threads.call(declared.function, **declared.arguments(input, ctx))

        async def prepare(input: dict[str, Any], ctx: Context) -> Plan | Needs | Choose:
            try:
                arguments = declared.arguments(input, ctx)
            except ValidationError as error:
                raise MidwatchError("TOOL_BAD_INPUT", f"{_found(error)}.", "Correct the input.") from None
            plan: Plan = await threads.call(declared.prepare, **arguments) if declared.prepare else Plan()
            if isinstance(plan, Needs | Choose):
                return plan
            if resolver and (resolved := (await resolver(input, ctx)).level) != "auto":
                return replace(plan, level=highest(resolved, plan.level or "auto"))
            return plan

        entry = {key: getattr(declared, key) for key in _KEYS if key != "input_schema"}
        return self._tool({**entry, "input_schema": declared.schema}, run, prepare)

    def _tool(self, entry: dict[str, Any], run: Callable[..., Any], prepare: Callable[..., Any] | None) -> Tool:
        own, human, timeout = entry["name"], entry.get("human") or "auto", entry.get("timeout")
        bare = self.names.get("BARE_NAMES") and self.skill.folder.parent == BUNDLED
        name = own if bare else f"{self.skill.name}__{own}"
        level: Any = "approve" if human == "dynamic" else human
        if not TOOL_NAME.fullmatch(name):
            raise self._problem(own, f'"{name}" is no valid tool name.', "Use up to 64 letters, digits, _ and -.")
        if level not in LEVELS:
            fix = suggest(str(human), [*LEVELS, "dynamic"], "Use None, approve, confirm, deny or dynamic.")
            raise self._problem(own, f"{own} has the unknown level {human!r}.", fix)
        if not isinstance(entry.get("read_only"), bool | None) or not isinstance(timeout, int | float | None):
            raise self._problem(own, f"{own}: read_only must be True or False, and timeout a number of seconds.")
        try:
            return Tool(
                name=name,
                description=str(entry["description"]),
                schema={"type": "object", **json.loads(json.dumps(entry["input_schema"]))},
                source=self.skill.name,
                run=run,
                prepare=prepare,
                level=level,
                dynamic=human == "dynamic",
                read_only=entry.get("read_only"),
                timeout=timeout,
                sequential=bool(self.names.get("SEQUENTIAL")),
                verify=bool(self.names.get("VERIFY")),
            )
        except (ValueError, TypeError) as error:
            raise self._problem(
                own, f"{own} has an invalid input_schema: {error}.", "Write a JSON Schema."
            ) from None

    def _problem(self, word: Any, cause: str, fix: str = "") -> MidwatchError:
        """A problem placed on the first line that has `word` in it."""
        file = self.skill.folder / "tools.py"
        lines = enumerate(file.read_text(encoding="utf-8", errors="replace").splitlines(), 1)
        line = next((number for number, text in lines if re.search(rf"\b{re.escape(str(word))}\b", text)), 1)
        return MidwatchError("SKILL_BROKEN", f"{file}:{line}: {cause}", fix)
