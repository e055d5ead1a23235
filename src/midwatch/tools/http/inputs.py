"""A tool's input schema: whole for the request, and without the server's own fields for every caller."""

import copy
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import jsonschema_rs

from midwatch.errors import MidwatchError
from midwatch.plumbing import pointer
from midwatch.tools.asking import InputNeeded
from midwatch.tools.http import paths
from midwatch.tools.http.paths import ABSENT, Steps
from midwatch.tools.schemas import DRAFT_7, validator


def checker(schema: dict[str, Any]) -> jsonschema_rs.Validator:
    """Its messages quote no value, which might be private."""
    return validator({"$schema": DRAFT_7, **schema}, validate_formats=True, mask="the value")


def violations(errors: Iterator[jsonschema_rs.ValidationError]) -> str:
    return "; ".join(f"{paths.spell(each.instance_path)}: {each.message[:300]}" for each in islice(errors, 5))


class Inputs:
    """Raises `ValueError` for a schema that is not one."""

    def __init__(self, schema: dict[str, Any], hidden: Sequence[Steps]) -> None:
        if schema.get("type") != "object":
            raise ValueError('its "type" must be "object"')
        self.schema, self.hidden = (
            {**schema, "additionalProperties": schema.get("additionalProperties", False)},
            hidden,
        )
        self._whole = checker(self.schema)
        if hidden:
            checker(self.visible)  # a `$ref` may point into what is hidden

    @cached_property
    def visible(self) -> dict[str, Any]:
        schema = self.schema
        for steps in self.hidden:
            schema = self._without(schema, steps)
        return schema

    def declared(self, steps: Steps) -> dict[str, Any] | None:
        node = self.schema
        for step in steps:
            listed = node.get("items") if step.isdecimal() and node.get("type") == "array" else None
            if (inner := node.get("properties", {}).get(step, listed)) is None:
                return None
            node = self._followed(inner)
        return node

    def is_hidden(self, steps: Steps) -> bool:
        return any(paths.overlap(steps, each) for each in self.hidden)

    def requires(self, steps: Steps) -> bool:
        return all(step in (self.declared(steps[:at]) or {}).get("required", ()) for at, step in enumerate(steps))

    def tidy(self, input: dict[str, Any]) -> dict[str, Any]:
        """With defaults, and without the nulls that models send for what they leave out."""
        return dict(self._tidied(input, self.schema))

    def admit(self, input: dict[str, Any], tool: str) -> None:
        """Refuses what a caller got wrong. What it left out may still come from elsewhere."""
        for steps in self.hidden:
            if paths.read(input, steps) not in (ABSENT, None):
                cause = f"{tool} takes no {'.'.join(steps)}: it looks that up itself."
                raise MidwatchError("INPUT_SCHEMA_VIOLATION", cause, "Nothing ran. Leave it out.")
        try:
            wrong = violations(it for it in self._whole.iter_errors(self.tidy(input)) if it.kind.name != "required")
        except (ValueError, RecursionError) as error:
            wrong = str(error)
        if wrong:
            cause = f"The input for {tool} is invalid: {wrong}."
            known = ", ".join(self.visible.get("properties", ())) or "none"
            raise MidwatchError(
                "INPUT_SCHEMA_VIOLATION", cause, f"Nothing ran. Correct it; its fields are {known}."
            )

    def missing(self, input: dict[str, Any]) -> list[Steps]:
        """The fields that only the asker can give."""
        lacking = (
            (*map(str, each.instance_path), each.kind.as_dict()["property"])
            for each in self._whole.iter_errors(input)
            if each.kind.name == "required"
        )
        return [steps for each in lacking for steps in self._leaves(each)]

    def needed(self, missing: Sequence[Steps]) -> InputNeeded:
        def named(steps: Steps) -> str:
            title = (self.declared(steps) or {}).get("title")
            return f"{title} ({'.'.join(steps)})" if title else ".".join(steps)

        return InputNeeded(f"It needs: {', '.join(map(named, missing))}.", [".".join(each) for each in missing])

    def finished(self, input: dict[str, Any], tool: str) -> dict[str, Any]:
        whole = self.tidy(input)
        if wrong := violations(self._whole.iter_errors(whole)):
            cause = f"What was looked up for {tool} does not fit its input_schema: {wrong}."
            raise MidwatchError("DEPENDENCY_UNRESOLVED", cause, "Check each `map` against the API's answer.")
        return whole

    def _leaves(self, steps: Steps) -> Iterator[Steps]:
        if any(steps[: len(each)] == each for each in self.hidden):
            return
        inner = (self.declared(steps) or {}).get("required", ()) if len(steps) < 20 else ()
        for name in inner:
            yield from self._leaves((*steps, name))
        if not inner and not self.is_hidden(steps):
            yield steps

    def _followed(self, node: Any) -> dict[str, Any]:
        for _ in range(20):
            target = node.get("$ref") if isinstance(node, dict) else None
            if not (isinstance(target, str) and target.startswith("#")):
                break
            node = pointer.follow(self.schema, target)
        return node if isinstance(node, dict) else {}

    def _without(self, node: dict[str, Any], steps: Steps) -> dict[str, Any]:
        name, properties = steps[0], dict(node.get("properties", {}))
        if name not in properties:
            return node
        inner = self._without(self._followed(properties[name]), steps[1:]) if steps[1:] else {}
        if inner.get("properties"):
            properties[name] = inner
        else:
            del properties[name]
        required = [each for each in node.get("required", ()) if each != name or inner.get("required")]
        rest = {key: value for key, value in node.items() if key != "required"}
        return {**rest, "properties": properties, **({"required": required} if required else {})}

    def _tidied(self, value: Any, schema: Any) -> Any:
        node = self._followed(schema)
        if isinstance(value, list):
            return [self._tidied(each, node.get("items")) for each in value]
        if not isinstance(value, dict):
            return value
        fields = {name: self._followed(each) for name, each in node.get("properties", {}).items()}
        kept = {
            name: self._tidied(each, fields.get(name))
            for name, each in value.items()
            if each is not None or _takes_null(fields.get(name, {}))
        }
        defaults = {name: it["default"] for name, it in fields.items() if "default" in it and name not in kept}
        return kept | copy.deepcopy(defaults)


def _takes_null(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return bool(schema)
    options = schema.get("anyOf") or schema.get("oneOf") or [True]
    by_type = "null" in schema.get("type", "null") and None in schema.get("enum", [None])
    return by_type and any(map(_takes_null, options))
