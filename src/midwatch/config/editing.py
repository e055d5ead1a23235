"""Adds keys to a config file. Every byte that was there stays, which loading and dumping it would not ensure."""

import io
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode

from midwatch.errors import MidwatchError


def with_entries(file: Path, block: str, entries: dict[str, Any]) -> bytes:
    """The content of `file` with `entries` at the end of its top-level `block`, which is added if need be."""
    content = file.read_bytes()
    encoding = yaml.reader.Reader(content).encoding or "utf-8"
    text = content.decode(encoding)
    wanted = yaml.safe_load(text) or {}
    wanted[block] = (wanted.get(block) or {}) | yaml.safe_load(_dumped(entries))
    try:
        start, end, new = _splice(re.sub(r"\r(?!\n)", "\n", text), block, entries)
        newline = next((each for each in ("\r\n", "\r") if each in text), "\n")
        edited = text[:start] + new.replace("\n", newline) + text[end:]
        if yaml.safe_load(edited) == wanted:
            return edited.encode(encoding)
    except (YAMLError, yaml.YAMLError):
        pass
    fix = f"Add this by hand:\n{_dumped({block: entries})}"
    raise MidwatchError("CONFIG_NOT_EDITABLE", f"{file} cannot be added to without changing what it says.", fix)


def _splice(text: str, block: str, entries: dict[str, Any]) -> tuple[int, int, str]:
    """The span to replace, and what goes there."""
    root = YAML().compose(text)
    if not isinstance(root, MappingNode):
        return len(text), len(text), "\n" + _dumped({block: entries})
    key, node = next(((key, node) for key, node in root.value if key.value == block), (None, None))
    if key is None or node is None:
        return _at_the_end(text, root, {block: entries})
    if isinstance(node, MappingNode) and (node.value or root.flow_style):
        return _at_the_end(text, node, entries)
    # The block is empty: `{}`, `null` or nothing. A comment on its line stays there.
    start = text.index(":", key.end_mark.index) + 1
    after = node.end_mark.index if node.value != "" else start
    end = after + len(text[after:].partition("\n")[0].rstrip("\r"))
    return start, end, f"{text[after:end]}\n{_dumped(entries, key.start_mark.column + 2).rstrip()}"


def _at_the_end(text: str, mapping: MappingNode, entries: dict[str, Any]) -> tuple[int, int, str]:
    if mapping.flow_style:
        at = (mapping.value[-1][1].end_mark if mapping.value else mapping.start_mark).index + (not mapping.value)
        return at, at, ", " * bool(mapping.value) + _dumped(entries, flow=True).strip()[1:-1]
    column = mapping.value[0][0].start_mark.column
    lines = text[: mapping.end_mark.index].split("\n")
    while column and (not lines[-1].strip() or lines[-1].startswith("#")):
        lines.pop()  # they lead up to the next key
    at = min(len("\n".join(lines)) + bool(column), len(text))
    gap = "\n" * (text[at - 1] != "\n") + "\n" * (not column)
    return at, at, gap + _dumped(entries, column)


def _dumped(entries: dict[str, Any], indent: int = 0, flow: bool = False) -> str:
    writer, out = YAML(), io.StringIO()
    writer.width, writer.default_flow_style = sys.maxsize, flow
    writer.version = (1, 1)  # as the config is read, so that "no" and "on" get their quotes
    writer.dump(entries, out)
    return textwrap.indent(out.getvalue().split("---", 1)[1].lstrip(), " " * indent)
