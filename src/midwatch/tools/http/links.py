"""What must hold between the tools of a file: dependencies, navigation and references."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from midwatch.config.document import Key
from midwatch.errors import suggest
from midwatch.tools.http import paths
from midwatch.tools.http.checks import Fault, undeclared
from midwatch.tools.http.definition import Definition
from midwatch.tools.http.inputs import Inputs
from midwatch.tools.http.values import is_credential

_DEPENDENCY, _NAVIGATION = "CONFIG_DEPENDENCY_INVALID", "CONFIG_NAVIGATION_INVALID"
_REFERENCES, _MAPPING = "CONFIG_REFERENCES_INVALID", "CONFIG_MAPPING_INVALID"


def of_file(sound: Mapping[str, Definition], ids: Collection[str]) -> Iterator[tuple[str, Fault]]:
    """`ids` has those of broken tools too, whose own faults are reported and not those of links to them."""
    published = {it.name for each in sound.values() if (it := each.declared.references.publish)}
    for id, tool in sound.items():
        faults = [*_dependencies(tool, sound, ids), *_navigation(tool, sound, ids)]
        faults += _references(tool, published if len(sound) == len(ids) else None)
        yield from ((id, fault) for fault in faults)
    graph = {id: [it.tool for it in tool.declared.depends_on] for id, tool in sound.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        cause = f"leads in a circle: {' -> '.join(cycle)}."
        yield cycle[0], Fault("CONFIG_DEPENDENCY_CYCLE", ("depends_on",), cause, "Remove one of these.")


def _unknown(id: str, ids: Collection[str], key: Key, code: str) -> Iterator[Fault]:
    if id not in ids:
        yield Fault(code, key, f'names no tool: "{id}".', suggest(id, ids, "Name the id of a tool in this file."))


def _targets(targets: list[tuple[Key, paths.Steps]], inputs: Inputs, code: str, of: str) -> Iterator[Fault]:
    for at, (key, steps) in enumerate(targets):
        if not steps or any(paths.overlap(steps, other) for _, other in targets[:at]):
            fix = "Write `$.input: $.path.in.the.answer`, once for each input."
            yield Fault(code, key, "fills the whole input, or one that is already filled.", fix)
        for fault in undeclared(inputs, steps, key, code, of):
            yield fault._replace(
                fix=f"The input to fill goes on the left, and the answer's path on the right. {fault.fix}"
            )


def _dependencies(tool: Definition, sound: Mapping[str, Definition], ids: Collection[str]) -> Iterator[Fault]:
    needs = tool.declared.depends_on
    for at, need in enumerate(needs):
        key = ("depends_on", at, "tool")
        yield from _unknown(need.tool, ids, key, _DEPENDENCY)
        if any(each.tool == need.tool for each in needs[:at]):
            yield Fault(_DEPENDENCY, key, "is a dependency twice.", "Put both maps in one entry.")
        if other := sound.get(need.tool):
            if not other.declared.read_only:
                yield Fault(_DEPENDENCY, key, "names a tool with an effect.", "Depend only on read-only tools.")
            for name in need.arguments:
                yield from undeclared(
                    other.inputs, (name,), (*key[:2], "arguments", name), _MAPPING, f"{other.id}'s"
                )
    filled: list[tuple[Key, paths.Steps]] = [
        (("depends_on", at, "map", paths.spell(steps)), steps) for at, it in enumerate(needs) for steps in it.map
    ]
    yield from _targets(filled, tool.inputs, _MAPPING, "its")


def _navigation(tool: Definition, sound: Mapping[str, Definition], ids: Collection[str]) -> Iterator[Fault]:
    if not (link := tool.declared.navigates_to):
        return
    yield from _unknown(link.tool, ids, ("navigates_to", "tool"), _NAVIGATION)
    if not tool.declared.selection:
        yield Fault(_NAVIGATION, ("navigates_to",), "has nothing to choose from.", "Add `selection` beside it.")
    if other := sound.get(link.tool):
        filled: list[tuple[Key, paths.Steps]] = [
            (("navigates_to", "arguments", it), (it,)) for it in link.arguments
        ]
        filled += [(("navigates_to", "map", paths.spell(steps)), steps) for steps in link.map]
        yield from _targets(filled, other.inputs, _NAVIGATION, f"{other.id}'s")


def _references(tool: Definition, published: set[str] | None) -> Iterator[Fault]:
    references = tool.declared.references
    if (it := references.publish) and any(map(is_credential, (it.name, *it.path))):
        yield Fault(_REFERENCES, ("references", "publish"), "would keep a credential.", "Publish an id instead.")
    for steps, name in references.consume.items():
        key = ("references", "consume", steps[0] if len(steps) == 1 else paths.spell(steps))
        yield from undeclared(tool.inputs, steps, key, _REFERENCES)
        if not steps or (published is not None and name not in published):
            fix = suggest(name, published or (), "Add references.publish to the tool that lists them.")
            yield Fault(_REFERENCES, key, f'takes "{name}", which no tool publishes for it.', fix)
