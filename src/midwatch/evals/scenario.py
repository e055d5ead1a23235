"""Finds and reads scenario files. A check that could never fail, or never pass, is an error in its file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from midwatch.config.document import Document, Key, read_tool_file
from midwatch.config.strict import misshapen
from midwatch.errors import MidwatchError, suggest
from midwatch.evals import stage
from midwatch.evals.patterns import named
from midwatch.evals.shapes import Calling, ScenarioFile, ToolFile
from midwatch.tools import Tool
from midwatch.tools.skill import TOOL_NAME
from midwatch.tools.toolbox import Toolbox

BUNDLED = Path(__file__).parent / "scenarios"
FOLDER = "evals"
"""Beside the config: the project's own scenarios."""

F = TypeVar("F", bound=ToolFile)


class ScenarioError(MidwatchError):
    def __init__(self, problems: Sequence[MidwatchError]) -> None:
        lines = (str(problem).removesuffix(" [CONFIG_INVALID]") for problem in problems)
        super().__init__("SCENARIO_INVALID", "\n".join(dict.fromkeys(lines)))


@dataclass(frozen=True)
class Scenario:
    path: Path
    file: ScenarioFile
    document: Document
    tools: Mapping[str, Tool]
    """All that the model is offered, by name."""

    @property
    def name(self) -> str:
        return self.path.stem

    def place(self, key: Key) -> str:
        return f"{self.path}:{self.document.lines.get(key) or self.document.lines.get(key[:-1], 1)}"


def files(given: Sequence[Path]) -> list[Path]:
    """Of each folder, all but those whose names start with _ or a dot. A bundled one can be given by its name."""
    found: list[Path] = []
    for path in given:
        if path.is_dir():
            within = [it for it in sorted(path.rglob("*")) if it.suffix.lower() in (".yaml", ".yml", ".json")]
            if not (within := [it for it in within if not any(p[0] in "._" for p in it.relative_to(path).parts)]):
                fix = "Write one, record one with `midwatch eval record`, or use --bundled."
                raise MidwatchError("SCENARIO_MISSING", f"{path} holds no scenario file.", fix)
            found += within
        elif path.is_file():
            found.append(path)
        elif str(path) in (bundled := {it.stem: it for it in files([BUNDLED])}):
            found.append(bundled[str(path)])
        else:
            fix = suggest(str(path), bundled, "`midwatch eval list --bundled` names the bundled ones.")
            raise MidwatchError("SCENARIO_MISSING", f"{path} is no file, folder or bundled scenario.", fix)
    return list(dict.fromkeys(found))


def load(paths: Sequence[Path], project: Toolbox) -> list[Scenario]:
    """Raises a `ScenarioError` with the problems of all of them."""
    scenarios, problems = list[Scenario](), list[MidwatchError]()
    for path in paths:
        try:
            scenarios.append(scenario := _load(path, project))
            problems += _dead_ends(scenario)
        except MidwatchError as error:
            problems.append(error)
    if problems:
        raise ScenarioError(problems)
    return scenarios


def _load(path: Path, project: Toolbox) -> Scenario:
    file, document = _read(path, ScenarioFile)
    declared = dict(_declared(file, document))
    if file.tools_from:
        if not (shared := path.parent / file.tools_from).is_file():
            fix = "A relative path starts at this file's folder."
            raise document.problem("", ("tools_from",), f"names {shared}, which is no file.", fix)
        declared = dict(_declared(*_read(shared, ToolFile))) | declared
    own = stage.offered(project, file.project_tools)
    taken = {name for tool in own.values() for name in tool.names}
    return Scenario(path, file, document, own | {name: it for name, it in declared.items() if name not in taken})


def _read(path: Path, shape: type[F]) -> tuple[F, Document]:
    try:
        document = read_tool_file(path)
    except OSError as error:
        raise MidwatchError("", f"{path} cannot be read: {error.strerror}.", "Check its owner and mode.") from None
    try:
        file = shape.model_validate({} if document.data is None else document.data)
    except ValidationError as error:
        raise ScenarioError([*document.problems, *misshapen(document, error, shape, ())]) from None
    if document.problems:
        raise ScenarioError(document.problems)
    return file, document


def _declared(file: ToolFile, document: Document) -> Iterator[tuple[str, Tool]]:
    for name, tool in file.tools.items():
        if not TOOL_NAME.fullmatch(name):
            raise document.problem(
                "", ("tools", name), "cannot name a tool.", "Use up to 64 letters, digits, _ and -."
            )
        try:
            yield name, stage.declared(name, tool)
        except ValueError as error:
            key = ("tools", name, "input_schema")
            raise document.problem("", key, f"is invalid: {error}.", "Write a JSON Schema.") from None


def _dead_ends(scenario: Scenario) -> Iterator[MidwatchError]:
    file, problem = scenario.file, scenario.document.problem
    if not any(turn.checks_something for turn in file.turns):
        yield problem("", ("turns",), "check nothing, so any answer would pass.", "Add `expect` or `forbid`.")
    for key, calling in _callings(file):
        tools = list[Tool]()
        for pattern in calling.tool:
            tools += (found := [it for it in scenario.tools.values() if named([pattern], it.name, *it.aliases)])
            if not found:
                fix = suggest(pattern, scenario.tools, "Declare it under `tools`.")
                yield problem("", key, f'names "{pattern}", which is no tool here.', fix)
        if tools and all("properties" in tool.schema for tool in tools):
            fields = sorted({field for tool in tools for field in tool.schema["properties"]})
            for field in (field for field in calling.input if field not in fields):
                fix = suggest(field, fields, f"The fields are {', '.join(fields) or 'none'}.")
                yield problem("", (*key, "input", field), f"is no field of {' or '.join(calling.tool)}.", fix)


def _callings(file: ScenarioFile) -> Iterator[tuple[Key, Calling]]:
    for at, recorded in enumerate(file.results):
        yield ("results", at), recorded
        if recorded.after:
            yield ("results", at, "after"), Calling(tool=[recorded.after])
    for number, turn in enumerate(file.turns):
        lists: dict[Key, Sequence[Calling]] = {
            ("evidence",): [Calling.model_construct(tool=[it.tool], input=it.input) for it in turn.evidence],
            ("approve",): turn.approve,
            ("deny",): turn.deny,
            ("expect", "calls"): turn.expect.calls,
            ("forbid", "calls"): turn.forbid.calls,
        }
        for key, callings in lists.items():
            yield from ((("turns", number, *key, at), calling) for at, calling in enumerate(callings))
