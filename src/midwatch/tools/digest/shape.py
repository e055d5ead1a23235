"""The fields of JSON, what each usually holds, and the rows that stand out."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from midwatch.tools.digest import trouble
from midwatch.tools.digest.document import LongText, Path, Visitor, jq_path, jq_step
from midwatch.tools.digest.rows import Rows

MOST_COUNTED = 1_000_000
"""Counting values is slow. Rows after this many are only folded, which still finds their errors."""
_VALUES_OF_A_ROW = 6
"""What a row costs by itself."""
_MOST_FIELDS = 5000
_MOST_KEYS = 48
"""An object with more is a map, whose other members count as the items of a list."""
_MOST_VALUES = 16
_DEEPEST = 12
_RARE = 25
"""A value is unusual if at most one row in this many has it."""
_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null", LongText: "long text"}


@dataclass(slots=True)
class _Value:
    count: int
    row: str
    """The first that has it."""


@dataclass(slots=True)
class _Field:
    count: int = 0
    types: set[type] = field(default_factory=set)
    members: dict[str, "_Field"] = field(default_factory=dict)
    items: "_Field | None" = None
    values: dict[tuple[type, Any], _Value] | None = field(default_factory=dict)
    """None once there are too many to count."""
    least: float = float("inf")
    most: float = float("-inf")


class Shape(Visitor):
    def __init__(self) -> None:
        self.rows = self.counted_rows = 0
        self.partial = False
        self._root, self._fields, self._room = _Field(), 0, MOST_COUNTED
        self._row: tuple[Path, Any] = (), None

    def add(self, path: Path, value: Any) -> None:
        is_row = isinstance(value, dict | list) and bool(value)
        self.rows += is_row
        is_top_field = len(path) == 1 and isinstance(path[0], str) and len(self._root.members) < _MOST_KEYS
        if self._room <= 0 and not is_top_field:
            self.partial = True
            return
        node = self._root
        for step in path:
            node = self._child(node, step)
        self._row, self._room = (path, value), self._room - _VALUES_OF_A_ROW
        self.counted_rows += 1
        self._count(node, value, len(path))

    def add_rows(self, path: Path, rows: Rows) -> None:
        if self._room <= 0:
            self.partial = True
            self.rows += len(rows.values) * bytes(rows.values[0]).startswith((b"[", b"{"))
            return
        for step, value in zip(rows.steps, rows.values, strict=True):
            with suppress(msgspec.DecodeError, RecursionError):  # such as a number out of range
                self.add((*path, step), msgspec.json.decode(value))

    def outline(self, room: int) -> str:
        """As deep as fits."""
        outlines = (_outline(self._root, depth) for depth in range(_DEEPEST, 0, -1))
        return next((text for text in outlines if len(text.encode()) <= room), _outline(self._root, 2))

    def unusual(self) -> list[str]:
        """A line for each row with a value that few rows have, the most alarming first."""
        found = sorted(_unusual(self._root, "", 0), key=lambda it: (-trouble.severity(_bytes(it[1])), it[0].count))
        rows: dict[str, list[str]] = {}
        for value, text in found:
            rows.setdefault(value.row, []).append(text + (f" (x{value.count})" if value.count > 1 else ""))
        return [f"{row}: {', '.join(texts)}" for row, texts in rows.items()]

    def _child(self, node: _Field, step: str | int) -> _Field:
        if isinstance(step, str) and (known := node.members.get(step)):
            return known
        is_member = isinstance(step, str) and len(node.members) < _MOST_KEYS
        if node.items and not is_member:
            return node.items
        child = _Field()
        self._fields += 1
        if self._fields <= _MOST_FIELDS:
            if is_member:
                node.members[str(step)] = child
            else:
                node.items = child
        return child

    def _count(self, node: _Field, value: Any, depth: int) -> None:
        kind = type(value)
        node.count += 1
        self._room -= 1
        node.types.add(kind)
        if kind is dict or kind is list:
            if depth < _DEEPEST:
                parts: Iterable[tuple[Any, Any]] = value.items() if kind is dict else enumerate(value)
                for step, item in parts:
                    self._count(node.members.get(step) or self._child(node, step), item, depth + 1)
            return
        if kind is int or kind is float:
            node.least, node.most = min(node.least, value), max(node.most, value)
        if node.values is not None:
            key = kind, (value[:100] if kind is str else value)
            if seen := node.values.get(key):
                seen.count += 1
            elif len(node.values) < _MOST_VALUES and kind is not LongText:
                node.values[key] = _Value(1, _named(*self._row))
            else:
                node.values = None


def _named(path: Path, row: Any) -> str:
    places = [place for place in (row, row.get("metadata")) if isinstance(place, dict)] if type(row) is dict else []
    names = (place.get(key) for key in ("name", "Name", "id") for place in places)
    name = next((name for name in names if isinstance(name, str | int)), None)
    return jq_path(path)[:200] + ("" if name is None else f" ({str(name)[:60]})")


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _literal(value: Any) -> str:
    short = value[:80] + "…" if isinstance(value, str) and len(value) > 80 else value
    return _bytes(json.dumps(short, ensure_ascii=False)).decode()


def _outline(node: _Field, depth: int) -> str:
    forms = []
    if dict in node.types or node.members:
        members = [
            f"{_literal(key)[1:-1]}{'?' * (member.count < node.count)}:{_outline(member, depth - 1)}"
            for key, member in (node.members.items() if depth else ())
        ]
        if node.items and depth and list not in node.types:
            members[2:] = [f"and {len(members) - 2 + node.items.count} more:{_outline(node.items, depth - 1)}"]
        forms.append("{" + (",".join(members) if depth else "…") + "}")
    if list in node.types or (node.items and not forms):
        length = f"{node.items.count} of " if node.items and node.count <= 1 else ""
        forms.append(f"[{length}{_outline(node.items, depth)}]" if node.items else "[]")
    if node.values and len(node.values) <= 4:
        counted = len(node.values) > 1
        forms += (_literal(value) + f" x{seen.count}" * counted for (_, value), seen in node.values.items())
    else:
        span = f"{node.least}..{node.most}"
        forms += sorted({span if name == "number" else name for kind, name in _TYPES.items() if kind in node.types})
    return "|".join(forms)


def _unusual(node: _Field, path: str, rows: int) -> Iterator[tuple[_Value, str]]:
    """`path` starts at the row, and `rows` is the number of places where the field could be."""
    rows = max(rows, node.count)
    for (_, value), seen in (node.values or {}).items():
        if seen.count * _RARE <= rows:
            yield seen, f"{path.removeprefix('.')}={_literal(value)}".removeprefix("=")
    for key, member in node.members.items():
        yield from _unusual(member, path + jq_step(key[:60]), rows)
    if node.items:
        yield from _unusual(node.items, f"{path}[]" if rows >= _RARE else "", rows)
