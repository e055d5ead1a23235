"""The package's source, and what an expression in it reads as."""

import ast
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef
Given = Mapping[str, list[str]]
"""What a function's parameters read as, for one of its callers."""

MOST_READINGS = 8
_SUMS = {
    ast.Mult: operator.mul,
    ast.Pow: operator.pow,
    ast.FloorDiv: operator.floordiv,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.Div: operator.truediv,
}
_UNKNOWN = re.compile("⟨[^⟩]*⟩")
_VAGUE = {"self", "it", "each", "found", "row", "given", "text", "value", "str", "s"}


@dataclass
class Module:
    path: Path
    tree: ast.Module
    package: "Package" = field(repr=False)

    @cached_property
    def constants(self) -> dict[str, ast.expr]:
        return {name: value for node in self.tree.body for name, value in _assigned(node)}

    def constant(self, name: str) -> "tuple[Module, ast.expr] | None":
        """Its own, or else the one of that name in the package."""
        owners = [self] if name in self.constants else self.package.constants[name] * name.isupper()
        return (owners[0], owners[0].constants[name]) if len(owners) == 1 else None


@dataclass(frozen=True)
class Place:
    module: Module
    function: Function | None = None
    owner: str = ""
    """The class of a method."""

    def read(self, node: ast.expr | None, given: Given) -> list[str]:
        """Each text that it may be. What only a run can tell stands as ⟨name⟩."""
        match node:
            case None | ast.Constant(None):
                return [""]
            case ast.Constant(value):
                return [str(value)]
            case ast.JoinedStr(parts):
                return _joined([self.read(part, given) for part in parts])
            case ast.FormattedValue(value, format_spec=spec):
                if (number := self._number(value)) is not None:
                    return [format(number, self.read(spec, given)[0])]
                texts = self.read(value, given)
                return [*filter(_UNKNOWN.fullmatch, texts)][:1] or ([""] if "" in texts else texts)
            case ast.BinOp(left, ast.Add(), right) if self._number(right) is None:
                return _joined([self.read(left, given), self.read(right, given)])
            case ast.BinOp(ast.Constant(str()) | ast.JoinedStr(), ast.Mult()):
                return ["s"] if ast.unparse(node.left) == "'s'" else [""]
            case ast.IfExp(_, one, other) | ast.BoolOp(ast.Or(), [one, other]):
                return [*self.read(one, given), *self.read(other, given)]
            case ast.Call(ast.Name("suggest"), [_, _, *otherwise]):
                return self.read(otherwise[0], given) if otherwise else ["Check the spelling."]
            case ast.Call(ast.Attribute(_, "command"), words):  # of a terminal
                return [" ".join(["midwatch", *(self.read(word, given)[0] for word in words)])]
            case ast.Call(ast.Attribute(table, "get"), [_, otherwise]):
                return [f"⟨{_name(table)}⟩", *self.read(otherwise, given)]
            case ast.Call(ast.Attribute(text, "strip" | "rstrip")) | ast.Subscript(
                ast.Call(ast.Attribute(text, "split"))
            ):
                return self.read(text, given)
            case ast.Name(name) if values := self._local(name, node.lineno):
                return [text for value in values for text in self._told(value, name, given)]
            case ast.Name(name) if name in given:
                return given[name]
            case ast.Name(name) | ast.Attribute(ast.Name(), name) if name.isupper():
                if found := self.module.constant(name):
                    return Place(found[0])._told(found[1], name, {})
        return [f"⟨{_name(node)}⟩"]

    def _told(self, value: ast.expr, name: str, given: Given) -> list[str]:
        """A variable that holds no text of ours is best called by its own name."""
        counts = self.function and self._number(value) is not None
        texts = ["⟨⟩"] if counts else self.read(value, given)
        return [f"⟨{_name(ast.Name(name))}⟩" if _UNKNOWN.fullmatch(it) else it for it in texts]

    def _local(self, name: str, line: int) -> list[ast.expr]:
        """What it was last given before `line`: one value, or one for each branch."""
        return _reaching(self.function.body, name, line)[0] if self.function else []

    def _number(self, node: ast.expr) -> float | None:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name) | ast.Attribute(ast.Name(), name) if found := self.module.constant(name):
                return Place(found[0])._number(found[1])
            case ast.BinOp(left, sign, right) if type(sign) in _SUMS:
                sides = self._number(left), self._number(right)
                return None if None in sides else _SUMS[type(sign)](*sides)
        return None


class Package:
    def __init__(self, folder: Path) -> None:
        self.modules = [Module(it, ast.parse(it.read_bytes()), self) for it in sorted(folder.rglob("*.py"))]
        self.constants: dict[str, list[Module]] = defaultdict(list)
        self.calls: dict[str, list[tuple[Place, ast.Call]]] = defaultdict(list)
        """By the last name of what is called."""
        self.classes: list[tuple[Module, ast.ClassDef]] = []
        for module in self.modules:
            for name in module.constants:
                self.constants[name].append(module)
            self._index(Place(module), module.tree)

    def _index(self, place: Place, node: ast.AST) -> None:
        if isinstance(node, ast.ClassDef):
            self.classes.append((place.module, node))
            place = Place(place.module, owner=node.name)
        elif isinstance(node, Function):
            place = Place(place.module, node, "" if place.function else place.owner)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
            self.calls[node.func.id if isinstance(node.func, ast.Name) else node.func.attr].append((place, node))
        for child in ast.iter_child_nodes(node):
            self._index(place, child)


def _assigned(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            yield name, value
        case ast.Assign([ast.Tuple(names)], ast.Tuple(values)):
            yield from (
                (it.id, value) for it, value in zip(names, values, strict=False) if isinstance(it, ast.Name)
            )


def _reaching(block: list[ast.stmt], name: str, line: int) -> tuple[list[ast.expr], bool]:
    """The values of `name` at `line`, or at the end of `block`, and whether they replace any earlier one."""
    values: list[ast.expr] = []
    for statement in reversed([it for it in block if it.lineno <= line]):
        ended = (statement.end_lineno or 0) < line
        if ended and (own := [value for target, value in _assigned(statement) if target == name]):
            return [*own, *values], True
        parts = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
        inner = [it for part in parts for key in ("body", "orelse") if (it := getattr(part, key, None))]
        for branch in reversed(inner):
            within = branch[0].lineno <= line <= (branch[-1].end_lineno or 0)
            if within or (ended and not isinstance(branch[-1], ast.Return | ast.Raise | ast.Continue)):
                found, final = _reaching(branch, name, line)
                values = [*found, *values]
                if within and final:
                    return values, True
    return values, False


def _joined(parts: list[list[str]]) -> list[str]:
    return ["".join(texts) for texts in islice(product(*parts), MOST_READINGS)]


def _name(node: ast.AST) -> str:
    match node:
        case ast.Attribute(ast.Call(ast.Name("type"))):
            return "exception"
        case ast.Attribute(owner, "id" | "name" | "text" | "value") if (whose := _name(owner)) not in (
            "…",
            "server",
        ):
            return whose
        case ast.Name("self"):
            return "server"
        case ast.Name("text" | "given" | "value"):
            return "value"
        case ast.Call(ast.Attribute(inner, "replace" | "get")):
            return _name(inner)
        case ast.Name(name) | ast.Attribute(_, name):
            return "…" if name in _VAGUE else name.strip("_").replace("_", " ").lower()
        case ast.Call(ast.Name("len" | "sum")):
            return "number"
        case ast.Call(ast.Name("when")):
            return "time"
        case ast.Call(_, [inner, *_]) | ast.Call(ast.Attribute(inner)) | ast.Subscript(inner) | ast.BinOp(inner):
            return _name(inner)
    return "…"
