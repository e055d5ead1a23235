"""Conditions, and other expressions, in CEL."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from midwatch.plumbing import bounds

if TYPE_CHECKING:
    from celpy import Environment

MOST_CHARS = 10_000
MOST_STEPS = 200_000
"""Counted and not timed, so that a condition has the same answer on a busy machine and in a replay."""


class Unknown(Exception):
    """The condition has no answer for these facts. Its text says why."""


class Condition:
    """Raises `ValueError` for text that is not CEL, or that uses a name which is not in `names`.

    `fields` has all the keys of those names whose keys are fixed.
    """

    def __init__(self, text: str, names: tuple[str, ...], fields: Mapping[str, Sequence[str]] = {}) -> None:
        from celpy.celparser import CELParseError

        if len(text) > MOST_CHARS:
            raise ValueError(f"is over {MOST_CHARS:,} characters")
        try:
            tree = _environment().compile(text)
        except CELParseError as error:
            raise ValueError(f"is not CEL, from column {error.column} of its line {error.line}") from None
        calls = (each for each in tree.find_data("member_dot_arg") if len(each.children) > 2)
        bound = {
            str(name.children[0]) for call in calls if call.children[1] in _MACROS for name in _first_name(call)
        }
        used = {str(each.children[0]) for each in tree.find_data("ident")}
        if strange := sorted(used - bound - {*names, *_TYPES}):
            raise ValueError(f'uses "{strange[0]}", and knows only {", ".join(names)}')
        if mistake := next(_mistakes(tree, fields), None):
            raise ValueError(mistake)
        self._program, self._used = _environment().program(tree), used

    def holds(self, facts: Mapping[str, Any]) -> bool:
        if not isinstance(answer := self.value(facts), bool):
            raise Unknown("it gives neither true nor false")
        return answer

    def value(self, facts: Mapping[str, Any]) -> Any:
        """As JSON would hold it."""
        values = {name: converted(it) for name, it in facts.items() if name in self._used}
        try:
            evaluator = _bounded()(self._program.ast, self._program.new_activation(), [MOST_STEPS])
            return _plain(evaluator.evaluate(values))
        except Exception as error:
            raise _unknown(error) from None


def converted(fact: Any) -> Any:
    """As CEL holds it. Do it beforehand for a large fact that many expressions see."""
    from celpy import celtypes
    from celpy.adapter import json_to_cel

    if isinstance(fact, celtypes.MapType | celtypes.ListType | celtypes.BoolType):
        return fact
    try:
        return celtypes.TimestampType(fact) if isinstance(fact, datetime) else json_to_cel(fact)
    except Exception as error:
        raise _unknown(error) from None


def _plain(value: Any) -> Any:
    from celpy import celtypes

    match value:
        case Exception():  # a list or a map holds the error of its member
            raise value
        case celtypes.BoolType() | bool():
            return bool(value)
        case dict():
            return {str(name): _plain(it) for name, it in value.items()}
        case list():
            return list(map(_plain, value))
        case int():
            return int(value)
        case float():
            return float(value)
    return None if value is None else str(value)


def _unknown(error: Exception) -> Unknown:
    said = str(error.args[0] if error.args else error)
    if "overload" in said:  # it goes on with Python's classes
        return Unknown("a key is missing, or two values are of different types")
    return Unknown(said.replace("no such member in mapping:", "there is no")[:100])


def _mistakes(tree: Any, fields: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """What parses, and would then never have an answer, or always the same."""
    from celpy.celtypes import TimestampType
    from celpy.evaluation import base_functions

    for node in tree.iter_subtrees():
        if node.data in _ORDERINGS and node.children[0].children[0].data in _ORDERINGS:
            yield "chains comparisons, which CEL does not read as a range. Write a <= b && b < c"
        elif node.data == "member_dot" and (keys := fields.get(name := _word(node.children[0]))):
            if node.children[1] not in keys:
                yield f'uses "{name}.{node.children[1]}", and {name} has only {", ".join(keys)}'
        elif node.data in ("member_dot_arg", "ident_arg"):
            function, *arguments = node.children[node.data == "member_dot_arg" :]
            if function not in (*base_functions, *_MACROS, "has", "dyn"):
                yield f'calls "{function}", which CEL does not have'
            elif function.startswith("get") and arguments and (zone := _word(arguments[0]))[:1] in ("'", '"'):
                try:
                    TimestampType.tz_parse(zone[1:-1])
                except (ValueError, OSError):
                    yield f"has {zone}, which is no time zone"


def _word(node: Any) -> str:
    """The name or the literal that is all of `node`, or else nothing."""
    while not isinstance(node, str):
        if len(node.children) != 1:
            return ""
        node = node.children[0]
    return node


_ORDERINGS = ("relation_lt", "relation_le", "relation_gt", "relation_ge")
_MACROS = ("all", "exists", "exists_one", "filter", "map")
_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")


def _first_name(call: Any) -> Any:
    return call.children[2].children[0].find_data("ident")


@cache
def _environment() -> "Environment":
    from celpy import Environment

    return Environment()


@cache
def _bounded() -> Any:
    from celpy.evaluation import Evaluator

    class Bounded(Evaluator):
        def __init__(self, ast: Any, activation: Any, steps: list[int]) -> None:
            super().__init__(ast, activation)
            self.steps = steps  # shared with the evaluators of its loops

        def sub_evaluator(self, ast: Any) -> Evaluator:
            return Bounded(ast, self.activation, self.steps)

        def visit_children(self, tree: Any) -> Any:
            self.spend(1)
            return super().visit_children(tree)

        def addition(self, tree: Any) -> Any:
            value = super().addition(tree)
            if len(tree.children) > 1 and isinstance(value, str | bytes | list):
                self.spend(len(value) // (10 if isinstance(value, list) else 100))
            return value

        def member_dot_arg(self, tree: Any) -> Any:
            if excess := bounds.excess(value := super().member_dot_arg(tree)):
                raise Unknown(f"it makes a list that {excess}")
            return value

        def spend(self, steps: int) -> None:
            self.steps[0] -= steps
            if self.steps[0] < 0:
                raise Unknown(f"it takes over {MOST_STEPS:,} steps")

    return Bounded
