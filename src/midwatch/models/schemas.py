"""Fits tools to what providers accept. Input is still checked against the tool's own schema, by the gate."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from midwatch.messages import ToolSpec
from midwatch.plumbing import pointer

logger = logging.getLogger(__name__)

Schema = dict[str, Any]

MOST_NODES = 20_000

_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
_CLAUDE_PROPERTY = re.compile(r"[\w.-]{1,64}", re.ASCII)
_UNIONS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = {*_UNIONS, "not", "enum", "const", "$schema"}
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_INNER_SCHEMAS = ("items", "prefixItems", "additionalProperties", *_UNIONS)


def fitted(tools: Sequence[ToolSpec], fit: Callable[[Schema], Schema], model: str) -> Iterator[ToolSpec]:
    """A tool that cannot be fitted would fail every request, so it is left out, with a warning."""
    for tool in tools:
        try:
            if not _NAME.fullmatch(tool.name):
                raise ValueError("its name must be at most 64 letters, digits, _ and -")
            schema = fit(tool.schema)
        except ValueError as error:
            logger.warning("The tool %s is not offered to %s: %s. Change the tool.", tool.name, model, error)
        else:
            yield replace(tool, description=tool.description.strip() or tool.name, schema=schema)


def for_claude(schema: Schema) -> Schema:
    schema = _one_object(schema)
    if wrong := [name for name in schema["properties"] if not _CLAUDE_PROPERTY.fullmatch(name)]:
        raise ValueError(f"the name of its field {wrong[0]!r} must be at most 64 letters, digits, _, . and -")
    return schema


def for_openai(schema: Schema) -> Schema:
    return _rewritten(_one_object(schema), _spelt_out)


def for_ollama(schema: Schema) -> Schema:
    """Ollama drops `$ref` and `oneOf` from what the model sees, and cannot read a schema that is just `true`."""
    nodes = iter(range(MOST_NODES))

    def inline(node: Any, within: tuple[str, ...]) -> Any:
        if next(nodes, None) is None:
            raise ValueError(f"its references expand past {MOST_NODES:,} schemas")
        if not isinstance(node, dict):
            return node
        node = {
            "anyOf" if key == "oneOf" else key: node[key] for key in node if key not in ("$defs", "definitions")
        }
        if reference := node.pop("$ref", None):
            target = {"type": "object"} if reference in within else _target(schema, reference)
            return inline({**target, **node}, (*within, reference))
        if fields := node.get("properties"):
            node["properties"] = {name: each if isinstance(each, dict) else {} for name, each in fields.items()}
        return _with_children(node, lambda child: inline(child, within))

    return for_openai(inline(_one_object(schema), ()))


def _one_object(schema: Schema) -> Schema:
    """No provider takes a union at the top, so its branches' fields are offered side by side."""
    fields, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    for union in _UNIONS:
        for branch in (each for each in schema.get(union, ()) if isinstance(each, dict)):
            branch = _target(schema, branch["$ref"]) if "$ref" in branch else branch
            for name, field in branch.get("properties", {}).items():
                if fields.setdefault(name, field) != field and union != "allOf":
                    fields[name] = {"anyOf": [fields[name], field]}
            if union == "allOf":
                required += [name for name in branch.get("required", ()) if name not in required]
    rest = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    whole = {**rest, "type": "object", "properties": fields, **({"required": required} if required else {})}
    return _rewritten(whole, _current)


def _current(node: Schema) -> Schema:
    """Providers read draft 2020-12, and reject the whole request for what only an older draft allows."""
    node = dict(node)
    if isinstance(node.get("items"), list):
        rest = node.pop("additionalItems", {})
        node["prefixItems"], node["items"] = node["items"], rest if isinstance(rest, dict) else {}
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    return node


def _spelt_out(node: Schema) -> Schema:
    """OpenAI wants `properties` on every object and `items` on every array."""
    kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    return node | {
        key: {} for kind, key in (("object", "properties"), ("array", "items")) if kind in kinds and key not in node
    }


def _rewritten(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    return change(_with_children(node, lambda child: _rewritten(child, change)))


def _with_children(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    def each(value: Any) -> Any:
        if isinstance(value, list):
            return [each(item) for item in value]
        return change(value) if isinstance(value, dict) else value

    named = {key: {name: each(value) for name, value in node[key].items()} for key in _NAMED_SCHEMAS if key in node}
    return node | named | {key: each(node[key]) for key in _INNER_SCHEMAS if key in node}


def _target(root: Schema, reference: str) -> Schema:
    if not isinstance(node := pointer.follow(root, reference), dict):
        raise ValueError(f"its reference {reference} cannot be followed")
    return node
