"""Where each value of a request, a preview or another tool's arguments comes from."""

import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from midwatch.config.document import Key
from midwatch.errors import MidwatchError, suggest
from midwatch.showing import as_text
from midwatch.tools.http import paths
from midwatch.tools.http.paths import ABSENT, Steps

_KEYS = {
    "tool-input": {"path"},
    "session": {"path"},
    "dependency": {"tool", "path"},
    "selection": {"path"},
    "constant": {"value"},
    "generated": {"generator"},
}
_CREDENTIAL = re.compile(
    r"(proxy_)?authorization|bearer|(set_)?cookie|session|token|(x_)?api_?key|(x_)?(access|refresh|id|auth|session)_?token"
    r"|(.*_)?(password|secret|credentials?)"
)


def is_credential(name: str) -> bool:
    """`slot_token` and `token_count` are none."""
    return bool(_CREDENTIAL.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", name).lower()))


@dataclass(frozen=True, slots=True)
class Origin:
    source: str
    path: Steps = ()
    tool: str = ""
    value: Any = None
    join: str | None = None


def parse(written: Any, within: str = "") -> Any:
    """An `Origin`, or a dict or list with those as its leaves."""
    at = f"has {within.lstrip('.')}, which " if within else ""
    match written:
        case {"source": str(source), **rest} if source in _KEYS or (not source.startswith("$") and source):
            if source not in _KEYS:
                fix = suggest(source, _KEYS, f"The sources are {', '.join(_KEYS)}.")
                raise ValueError(f'{at}names no source: "{source}". {fix}')
            if rest.keys() - {"join"} != _KEYS[source] or rest.get("generator", "uuid") != "uuid":
                keys = " and ".join(sorted(_KEYS[source])).replace("generator", "generator: uuid")
                raise ValueError(f"{at}is wrong: the source {source} takes {keys}, and no other key but join.")
            path, join = _path(rest.get("path", "$"), at), rest.get("join")
            return Origin(source, path, str(rest.get("tool", "")), rest.get("value"), str(join) if join else None)
        case dict():
            return {name: parse(each, f"{within}.{name}") for name, each in written.items()}
        case list():
            return [parse(each, f"{within}.{place}") for place, each in enumerate(written)]
        case str():
            return Origin("tool-input", _path(written, at, " For fixed text, write {source: constant, value: …}."))
    return Origin("constant", value=written)


def _path(text: Any, at: str, more: str = "") -> Steps:
    try:
        return paths.parse(text)
    except ValueError as error:
        raise ValueError(f"{at}{error}{more}") from None


def origins(tree: Any, key: Key = ()) -> Iterator[tuple[Key, Origin]]:
    if isinstance(tree, Origin):
        yield key, tree
    else:
        for name, each in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from origins(each, (*key, name))


def generated(call_id: str, place: str = "") -> str:
    """The same however often a call is prepared or tried, and in any process."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"midwatch:{call_id}{place}"))


def text_of(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():  # a schema's integer may come as 3.0
        value = int(value)
    return as_text(value)


@dataclass
class Scope:
    """All that a call's values can be read from."""

    call_id: str
    input: dict[str, Any]
    session: Any
    dependencies: dict[str, Any] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)

    def fill(self, tree: Any, place: str) -> Any:
        """What is absent is left out, and so is a block or list that nothing is left of."""
        if isinstance(tree, dict):
            block = {name: self.fill(each, f"{place}.{name}") for name, each in tree.items()}
            return {name: it for name, it in block.items() if it is not ABSENT} or (ABSENT if tree else {})
        if isinstance(tree, list):
            items = [self.fill(each, f"{place}.{at}") for at, each in enumerate(tree)]
            return [it for it in items if it is not ABSENT] or (ABSENT if tree else [])
        value = self._value(tree, place)
        return tree.join.join(map(text_of, value)) if tree.join and isinstance(value, list) else value

    def block(self, tree: dict[str, Any], place: str) -> dict[str, Any]:
        return {} if (filled := self.fill(tree, place)) is ABSENT else dict(filled)

    def _value(self, origin: Origin, place: str) -> Any:
        match origin.source:
            case "constant":
                return origin.value
            case "generated":
                return generated(self.call_id, f":{place}")
            case "tool-input":
                return paths.read(self.input, origin.path)
            case "selection":
                return paths.read(self.facts, origin.path)
            case "session":
                root, what = self.session, "the conversation's context"
                fix = "The program that calls midwatch must pass it as `context`."
            case _:
                root, what = self.dependencies.get(origin.tool, ABSENT), f"the result of {origin.tool}"
                fix = "Check the path against that API's answer."
        if (value := paths.read(root, origin.path)) is ABSENT:
            raise MidwatchError(
                "INPUT_MAPPING_MISSING", f"{place} needs {paths.spell(origin.path)} in {what}.", fix
            )
        return value
