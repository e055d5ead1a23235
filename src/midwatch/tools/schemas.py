"""Checks a tool's input against its JSON Schema."""

from itertools import islice
from typing import Any

import jsonschema_rs

from midwatch.plumbing import bounds, pointer

_OPEN_ENDED = {
    "additionalProperties",
    "patternProperties",
    "unevaluatedProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "$ref",
}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"
MOST_BRANCHES = 10_000
"""The schemas that one value is held against. References can double them at each step."""
_BRANCHING = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def validator(schema: dict[str, Any], **options: Any) -> jsonschema_rs.Validator:
    """Raises `ValueError` for a schema that is not one."""
    try:
        if "'$ref'" in str(schema):
            _Branches(schema).check(schema)
        return jsonschema_rs.validator_for(schema, offline=True, **options)  # or a `$ref` could read files
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(str(error).splitlines()[0]) from None
    except RecursionError:
        raise ValueError("it nests too deeply") from None


class _Branches:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root, self._counts = root, dict[int, int]()

    def check(self, node: Any) -> None:
        if isinstance(node, dict) and self._count(node) > MOST_BRANCHES:
            raise ValueError(f"its references expand past {MOST_BRANCHES:,} schemas for one value")
        for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            self.check(inner)

    def _count(self, node: Any) -> int:
        if isinstance(node, list):
            return sum(map(self._count, node))
        if not isinstance(node, dict):
            return 0
        if id(node) not in self._counts:
            self._counts[id(node)] = 0  # the validator stops at a circle too
            self._counts[id(node)] = 1 + self._count([self._meant(node.get("$ref")), *map(node.get, _BRANCHING)])
        return self._counts[id(node)]

    def _meant(self, reference: Any) -> Any:
        local = isinstance(reference, str) and reference.startswith("#/")
        return pointer.follow(self._root, reference) if local else None


class InputCheck:
    """Raises `ValueError` for a schema that is not one."""

    def __init__(self, schema: dict[str, Any]) -> None:
        if schema.get("type") != "object":
            raise ValueError('its "type" must be "object"')
        if "properties" in schema and not _OPEN_ENDED & schema.keys():
            # A field that the author never named is a mistake of the model's, and the card would vouch for it.
            schema = {**schema, "additionalProperties": False}
        try:
            self._validator = validator(schema)
        except ValueError:  # many a schema is of draft 7 and does not say so
            self._validator = validator({"$schema": DRAFT_7, **schema})

    def problems(self, input: Any) -> list[str]:
        if excess := bounds.excess(input):  # the validator makes all its errors at once
            return [f"input: it {excess}"]
        try:
            errors = list(islice(self._validator.iter_errors(input), 5))
        except ValueError as error:
            return [str(error)]
        return [f"{'.'.join(map(str, each.instance_path)) or 'input'}: {each.message[:300]}" for each in errors]
