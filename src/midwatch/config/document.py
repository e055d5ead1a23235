"""Reads a YAML file into plain data, remembering the line of every key."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from midwatch.collector import without_collection
from midwatch.errors import MidwatchError

Key = tuple[str | int, ...]

MAX_BYTES = 2_000_000
MAX_TOOL_FILE_BYTES = 50_000_000
MAX_VALUES = 50_000
MAX_TOOL_FILE_VALUES = 3_000_000
MAX_ALIASED_VALUES = 200_000
"""What aliases may expand a small file to. A larger one gets a value for each byte."""
CHARS_A_VALUE = 64
"""A long text counts as several."""
MAX_DEPTH = 50

_BEGINS = {yaml.ScalarEvent, yaml.SequenceStartEvent, yaml.MappingStartEvent}
_ENDS = {yaml.ScalarEvent, yaml.SequenceEndEvent, yaml.MappingEndEvent}
_NO_BREAK_SPACE = "\xa0"
_RETYPE = "The file has no-break spaces, as text copied from a web page does: replace them with plain ones."
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-((?:\$\{[^{}]*\}|(?!\$\{)[^}])*+))?\}")
_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")
# An escaped backslash, to pass over it; a surrogate pair; and controls that YAML refuses or takes for a break.
_UNLIKE_YAML = re.compile(rb"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\x7f|\xc2[\x80-\x9f]")


def dotted(key: Key) -> str:
    return ".".join(map(str, key))


@dataclass
class Document:
    name: str = "config"
    data: Any = None
    lines: dict[Key, int] = field(default_factory=dict)
    strings: dict[Key, str] = field(default_factory=dict, repr=False)
    unset: dict[Key, str] = field(default_factory=dict)
    """The variable that each key lacks. Such a key is left out of `data`."""
    problems: list[MidwatchError] = field(default_factory=list)

    def problem(self, code: str, key: Key, cause: str, fix: str = "") -> MidwatchError:
        """A problem that reads `config.yaml:14: a.b <cause> <fix>`."""
        nearest = next((key[:size] for size in range(len(key), 0, -1) if key[:size] in self.lines), None)
        place = f"{self.name}:{self.lines[nearest]}" if nearest else self.name
        return MidwatchError(code, f"{place}: {dotted(key) or 'the file'} {cause}", fix)


def read_document(path: Path, env: Mapping[str, str]) -> Document:
    """Parse `path` and fill in `${VAR}` and `${VAR:-default}` in its string values."""
    return _read(path, env, _ConfigLoader, MAX_BYTES)


def read_tool_file(path: Path) -> Document:
    """Parse a file that may be large. Its strings stay as they are, and so do `no`, `09:30` and `2030-01-31`."""
    with without_collection():
        return _read(path, None, _CoreLoader, MAX_TOOL_FILE_BYTES)


def expand(text: str, env: Mapping[str, str]) -> tuple[str, list[str]]:
    """With its variables filled in, and the names of those that are not set."""
    unset: list[str] = []

    def value(match: re.Match[str]) -> str:
        if match[1] not in env and match[2] is None:
            unset.append(match[1])
        return env[match[1]] if match[1] in env else _VARIABLE.sub(value, match[2] or "")

    return _VARIABLE.sub(value, text), unset


class _TooLarge(Exception):
    """Its text follows the name of the file."""


class _Counting(yaml.resolver.BaseResolver):
    """Stops before all of a file has become nodes. PyYAML calls these two around each."""

    most_values = 0
    _values = _depth = 0

    def descend_resolver(self, current_node: Any, current_index: Any) -> None:
        self._values, self._depth = self._values + 1, self._depth + 1
        if self._values > self.most_values:
            raise _TooLarge(f"holds over {self.most_values:,} keys and values")
        if self._depth > MAX_DEPTH + 1:
            raise _TooLarge(f"nests too deeply, over {MAX_DEPTH} levels")

    def ascend_resolver(self) -> None:
        self._depth -= 1


class _ConfigLoader(_Counting, yaml.SafeLoader):
    most_values = MAX_VALUES


class _CoreLoader(_Counting, yaml.CSafeLoader):
    """YAML 1.2's plain scalars, which are JSON's, on libyaml."""

    most_values = MAX_TOOL_FILE_VALUES
    yaml_implicit_resolvers: dict[Any, Any] = {}


for _tag, _pattern, _first in (
    ("null", "~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", "true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", "[-+]?(0|[1-9][0-9]*)|0x[0-9a-fA-F]+", "-+0123456789"),
    ("float", r"[-+]?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]*)?)([eE][-+]?[0-9]+)?", "-+.0123456789"),
    ("merge", "<<", "<"),
):
    _CoreLoader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), _first)


def _read(path: Path, env: Mapping[str, str] | None, kind: Callable[[bytes], Any], most_bytes: int) -> Document:
    document = Document(str(path))
    with path.open("rb") as file:  # a pipe or a device tells no size
        text = file.read(most_bytes + 1)
    if len(text) > most_bytes:
        raise MidwatchError("CONFIG_TOO_LARGE", f"{path} is over {most_bytes:,} bytes.", "Is it the right file?")
    try:
        source = _UNLIKE_YAML.sub(_escaped, text) if _JSON.match(text) else text
        loader = kind(source)
        if 2 * text.count(b":") + text.count(b",") + text.count(b"- ") > loader.most_values:
            _count(kind(source))
        if root := loader.get_single_node():
            most = min(max(MAX_ALIASED_VALUES, len(text)), MAX_TOOL_FILE_VALUES)
            document.data = _Reader(document, loader, env, most).read(root, ())
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, error, text.decode(errors="replace")) from None
    except yaml.YAMLError as error:
        cause = f"{path} is not UTF-8 text: {str(error).splitlines()[0]}."
        raise MidwatchError("CONFIG_SYNTAX", cause, "Save it as UTF-8.") from None
    except _TooLarge as error:
        raise MidwatchError("CONFIG_TOO_LARGE", f"{path} {error}.", "Split it, or flatten it.") from None
    except RecursionError:
        raise MidwatchError("CONFIG_TOO_LARGE", f"{path} nests too deeply.", "Flatten it.") from None
    return document


def _count(loader: Any) -> None:
    """For a file that may hold too much. Its events take a fraction of the time of its nodes, and no memory."""
    descend, ascend = loader.descend_resolver, loader.ascend_resolver
    for kind in map(type, iter(loader.get_event, None)):
        if kind in _BEGINS:
            descend(None, None)
        if kind in _ENDS:
            ascend()


def _escaped(match: re.Match[bytes]) -> bytes:
    return b"\\U%08x" % ord(json.loads(b'"%s"' % match[0]))


def _syntax_error(path: Path, error: yaml.MarkedYAMLError, text: str) -> MidwatchError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    opened = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
    if "\t" in "".join(text.splitlines()[line - 1 : line]):
        fix = "Use spaces, not tabs."
    elif _NO_BREAK_SPACE in text:
        fix = _RETYPE
    else:
        fix = "Check the indentation, and quote a value that holds a colon or starts with a symbol."
    return MidwatchError("CONFIG_SYNTAX", f"{path}:{line}: not valid YAML: {error.problem}{opened}.", fix)


class _Reader:
    def __init__(self, document: Document, loader: Any, env: Mapping[str, str] | None, most: int) -> None:
        self.document, self.loader, self.env, self.most = document, loader, env, most
        self.values = 0
        self.merged: set[int] = set()

    def read(self, node: yaml.Node, key: Key) -> Any:
        self.values += 1 + (len(node.value) // CHARS_A_VALUE if isinstance(node, yaml.ScalarNode) else 0)
        if self.values > self.most or len(key) > MAX_DEPTH:
            cause = f"expands past {self.most:,} values or {MAX_DEPTH} levels."
            raise self.document.problem("CONFIG_TOO_LARGE", key[:1], cause, "Look for aliases that repeat.")
        if isinstance(node, yaml.MappingNode):
            return dict(self._children(key, self._pairs(node, key)))
        if isinstance(node, yaml.SequenceNode):
            items = [(index, item, item) for index, item in enumerate(node.value)]
            return [value for _, value in self._children(key, items)]
        value = self._scalar(node)
        if self.env is None or not isinstance(value, str):
            return value
        self.document.strings[key], unset = expand(value, self.env)
        if unset:
            self.document.unset[key] = unset[-1]
        return self.document.strings[key]

    def _scalar(self, node: yaml.Node) -> Any:
        try:
            return node.value if node.tag.endswith(":str") else self.loader.construct_object(node)
        except (ValueError, LookupError, AttributeError):  # shaped like a date, or tagged as a type, and not one
            self.loader.recursive_objects.clear()
            return node.value

    def _pairs(self, node: yaml.MappingNode, key: Key) -> list[tuple[Any, yaml.Node, yaml.Node]]:
        if id(node) not in self.merged:
            self.merged.add(id(node))
            self._refuse_repeats(node, key)
            self.loader.flatten_mapping(node)
        return [(self._name(name), name, value) for name, value in node.value]

    def _name(self, node: yaml.Node) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            cause = f"{self.document.name}:{node.start_mark.line + 1}: a list or a mapping cannot be a key."
            raise MidwatchError("CONFIG_SYNTAX", cause, "Quote a value that starts with a bracket or a brace.")
        self.values += len(node.value) // CHARS_A_VALUE
        return self._scalar(node) if node.tag.endswith(":int") and self.env is not None else str(node.value)

    def _refuse_repeats(self, node: yaml.MappingNode, key: Key) -> None:
        first: dict[str, int] = {}
        for name, _ in node.value:
            text, line = str(self._name(name)), name.start_mark.line + 1
            if text in first and text != "<<":
                self.document.lines[*key, text] = line
                cause = f"is set twice, first on line {first[text]}."
                problem = self.document.problem("CONFIG_DUPLICATE_KEY", (*key, text), cause, "Keep one.")
                self.document.problems.append(problem)
            first.setdefault(text, line)

    def _children(self, key: Key, items: list[tuple[Any, yaml.Node, yaml.Node]]) -> list[tuple[Any, Any]]:
        children = []
        for name, start, node in items:
            self.document.lines[*key, name] = start.start_mark.line + 1
            if _NO_BREAK_SPACE in str(name):  # it looks indented and is not, so it would land in the wrong block
                raise self.document.problem("CONFIG_SYNTAX", (*key, name), "is not indented as it seems.", _RETYPE)
            value = self.read(node, (*key, name))
            if (*key, name) not in self.document.unset:
                children.append((name, value))
        return children
