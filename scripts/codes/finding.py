"""Every place where the package makes a failure, with its code, cause and fix."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from source import Given, Module, Package, Place

CODE = re.compile(r"[A-Z][A-Z0-9]+(_[A-Z0-9]+)*(_\*)?")
_OPEN_ENDED = re.compile("(?<=_)⟨[^⟩]*⟩$")
_PARTS = {"code": "code", "cause": "cause", "message": "cause", "text": "cause", "fix": "fix"}
_WORDS = ("code", "cause", "fix", "why", "problem", "what", "amount")
"""A parameter of such a name holds a part of the message, which its callers write."""
MOST_DEPTH = 3


@dataclass
class Found:
    said: dict[str, dict[tuple[str, str], str]] = field(default_factory=dict)
    """By code: each cause and fix, and where it stands."""

    def add(self, code: str, where: str, causes: list[str], fixes: list[str]) -> None:
        known = self.said.setdefault(code, {})
        paired = len(causes) == len(fixes)
        for at, cause in enumerate(causes):
            known.setdefault(
                (cause, fixes[at] if paired else " Or: ".join(filter(None, dict.fromkeys(fixes)))), where
            )


def find(package: Package) -> Found:
    found = Found()
    carriers = _carriers(package)
    for name, fields in carriers.items():
        for place, call in package.calls[name]:
            if name != "__init__" or place.owner not in carriers:
                _record(found, place, call, fields)
    for place, call in package.calls["cls"]:
        if place.owner in carriers:
            _record(found, place, call, carriers[place.owner])
    return found


def _record(found: Found, place: Place, call: ast.Call, fields: list[str]) -> None:
    arguments = {_PARTS.get(name): value for name, value in _bound(call, fields).items()}
    where, code = f"{place.module.path}:{call.lineno}", arguments.get("code")
    if isinstance(code, ast.Attribute) and code.attr == "code":  # it passes another failure on
        return
    for given in _callers(place, MOST_DEPTH):
        causes, fixes = (place.read(arguments.get(part), given) for part in ("cause", "fix"))
        for each in (_OPEN_ENDED.sub("*", it) for it in place.read(code, given)):
            if CODE.fullmatch(each):
                found.add(each, where, causes, fixes)
            elif each or any(isinstance(it, ast.Starred) for it in call.args):
                for tabled in _tabled(place.module):
                    found.add(tabled, where, [""], [""])


def _carriers(package: Package) -> dict[str, list[str]]:
    """The classes that take a code, each with the names of its arguments."""
    carriers = {"__init__": ["code", "cause", "fix"]}
    for _ in range(MOST_DEPTH):
        for _, it in package.classes:
            init = next((f for f in it.body if isinstance(f, ast.FunctionDef) and f.name == "__init__"), None)
            own = [ast.unparse(node.target) for node in it.body if isinstance(node, ast.AnnAssign)]
            inherited = next((carriers[name] for name in map(ast.unparse, it.bases) if name in carriers), [])
            fields = [arg.arg for arg in init.args.args[1:]] if init else own or inherited
            if "code" in fields and len({_PARTS.get(name) for name in fields} & {"code", "cause"}) == 2:
                carriers[it.name] = fields
    return carriers


def _bound(call: ast.Call, names: list[str]) -> dict[str, ast.expr]:
    placed = takewhile(lambda it: not isinstance(it, ast.Starred), call.args)
    return dict(zip(names, placed, strict=False)) | {it.arg: it.value for it in call.keywords if it.arg}


def _callers(place: Place, depth: int) -> Iterator[Given]:
    """Where a function only wraps what its callers say, what each of them says."""
    function = place.function
    names = [it.arg for it in function.args.args if it.arg not in ("self", "cls")] if function else []
    wanted = [name for name in names if name in _WORDS]
    if not (function and wanted and depth):
        yield {}
        return
    defaults = dict(zip(names[::-1], function.args.defaults[::-1], strict=False))
    name, any_found = place.owner if function.name == "__init__" else function.name, False
    for caller, call in place.module.package.calls[name]:
        if _reaches(caller.module, call, place, name):
            arguments = defaults | _bound(call, names)
            for given in _callers(caller, depth - 1):
                any_found = True
                yield {
                    each: caller.read(value, given) for each, value in arguments.items() if _is_ours(each, value)
                }
    if not any_found:
        yield {}


def _is_ours(name: str, value: ast.expr) -> bool:
    return name in _WORDS or isinstance(value, ast.Constant | ast.JoinedStr)


def _reaches(caller: Module, call: ast.Call, target: Place, name: str) -> bool:
    if caller is target.module:
        return True
    if name.startswith("_"):
        return False
    if target.owner and name != target.owner:
        return True
    stem = target.module.path.stem
    imports = (it for it in caller.tree.body if isinstance(it, ast.ImportFrom) and str(it.module).endswith(stem))
    return ast.unparse(call.func) == f"{stem}.{name}" or any(
        name == each.name for it in imports for each in it.names
    )


def _tabled(module: Module) -> Iterator[str]:
    """The codes of a module that picks them from a table of its own."""
    for value in module.constants.values():
        for node in ast.walk(value) if isinstance(value, ast.Dict) else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                words = node.value.split()
                yield from words if all(map(CODE.fullmatch, words)) else ()
