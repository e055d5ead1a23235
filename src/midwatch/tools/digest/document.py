"""Lays out one JSON document as lines while it arrives, holding little of it."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from json.encoder import encode_basestring
from typing import Any

from midwatch.tools.digest import rows
from midwatch.tools.digest.rows import Rows

Path = tuple[str | int, ...]

_LONGEST_ROW = 64 * 1024
_LONGEST_FIELD = 1000
_LINES_OF_A_TEXT = 20
_DEEPEST = 32
_SINGLY = 64
"""So many members of a list or an object are taken one by one: at its start, and where many at once failed."""

_decode = json.JSONDecoder().raw_decode
_GAP = re.compile(r"[\s,]*")
_KEY = re.compile(r'("(?:[^"\\]|\\.){,1000}")\s*:\s*')
_INDENT = re.compile(r"\n\s*")


class LongText:
    """Stands for a string that was laid out as lines."""


class Visitor:
    """Is told what a document holds, in its order."""

    def add(self, path: Path, value: Any) -> None:
        pass

    def add_rows(self, path: Path, rows: Rows) -> None:
        pass


def jq_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}" if step.isascii() and step.isidentifier() else f".{encode_basestring(step)}"


def jq_path(path: Path) -> str:
    return "." + "".join(map(jq_step, path)).removeprefix(".")


def starts_a_document(data: bytes) -> bool:
    """Whether this is one JSON value or the start of one. JSON lines are not, nor is `[12:00] a log`."""
    text = data.decode(errors="ignore").strip()
    if not text.startswith(("{", "[", '"')):
        return False
    try:
        return _decode(text)[1] == len(text)
    except json.JSONDecodeError as error:
        return error.pos >= len(text) - len(r"\u0000") or error.msg.startswith("Unterminated")
    except (ValueError, RecursionError):
        return False


@dataclass
class _Open:
    """A list or an object that is too large for one line."""

    path: Path
    shown: str
    is_list: bool
    length: int = 0
    singly_until: int = _SINGLY

    @property
    def longest(self) -> int:
        """Of a member that is one line."""
        return _LONGEST_ROW if self.is_list else _LONGEST_FIELD


class Document:
    """Each row and each short field becomes a line `PATH: JSON`, and a long string becomes its own lines.

    From where the JSON ends or breaks, the text passes as it is.
    """

    def __init__(self, visitor: Visitor) -> None:
        self._visitor = visitor
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._text, self._at = "", 0
        self._open: list[_Open] = []
        self._begun = self._in_string = self._over = False

    def feed(self, chunk: bytes, last: bool) -> bytes:
        self._text, self._at = self._text[self._at :] + self._decoder.decode(chunk, last), 0
        return "".join(self._pieces(0 if last else _LONGEST_ROW)).encode(errors="replace")

    def _pieces(self, ahead: int) -> Iterator[str]:
        while not self._over and self._at + ahead < len(self._text):
            try:
                yield self._string() if self._in_string else self._member()
            except (ValueError, RecursionError):
                self._over = True
        if self._over:
            yield self._text[self._at :]
            self._text, self._at = "", 0

    def _member(self) -> str:
        text, at = self._text, self._at
        if self._begun and not self._open:
            self._at, self._over = len(text) - len(text[at:].lstrip()), True
            return ""
        if (gap := _GAP.match(text, at)) and gap.end() > at:
            self._at = gap.end()
            return self._many(at) if at and self._open else ""
        if not self._open:
            self._begun = True
            return self._value(at, (), ".", 0)
        parent = self._open[-1]
        step: str | int
        if text[at] in "]}":
            self._at += 1
            self._open.pop()
            return ""
        if parent.is_list:
            step = parent.length
        elif key := _KEY.match(text, at):
            step, at = json.loads(key[1]), key.end()
        else:
            raise ValueError("no key")
        parent.length += 1
        return self._value(at, (*parent.path, step), parent.shown + jq_step(step), parent.longest)

    def _many(self, gap: int) -> str:
        """The lines that `_value` would make of the next members, if each of them is one line."""
        text, at, parent = self._text, self._at, self._open[-1]
        if parent.length < parent.singly_until:
            return ""
        joint = text[gap - 1 : at + (10 if text.startswith("{", at) else 1)]
        found = rows.split(text, at, at + _LONGEST_ROW, joint, parent.length if parent.is_list else None)
        long = [bytes(it) for it in found.values if len(it) > _LONGEST_FIELD] if found else []
        if not found or any(len(it) > parent.longest or it.count(rb"\n") >= _LINES_OF_A_TEXT for it in long):
            parent.singly_until = parent.length + _SINGLY
            return ""
        self._visitor.add_rows(parent.path, found)
        self._at, parent.length = found.end, parent.length + len(found.values)
        steps = found.steps if parent.is_list else (jq_step(step).encode() for step in found.steps)
        form = parent.shown.encode(errors="replace").replace(b"%", b"%%") + (b"[%d]" if parent.is_list else b"%b")
        # NUL stands for the end of a line until the indentation is gone.
        lines = b"".join(map((form + b": %b\0").__mod__, zip(steps, found.values, strict=True)))
        return _INDENT.sub("", lines.decode()).replace("\0", "\n")

    def _value(self, at: int, path: Path, shown: str, longest: int) -> str:
        text = self._text
        try:
            value, end = _decode(text, at)
        except json.JSONDecodeError:
            pass  # it goes on past what has arrived
        else:
            size = end - at
            if size <= longest and (size <= _LONGEST_FIELD or text.count("\\n", at, end) < _LINES_OF_A_TEXT):
                self._visitor.add(path, value)
                self._at = end
                return f"{shown}: {_INDENT.sub('', text[at:end])}\n"
        if not text.startswith(('"', "[", "{"), at) or len(path) > _DEEPEST:
            raise ValueError("no value")
        self._at = at + 1
        if text[at] == '"':
            self._in_string = True
            self._visitor.add(path, LongText())
            return f"{shown}:\n"
        self._open.append(_Open(path, shown if path or text[at] == "[" else "", text[at] == "["))
        self._visitor.add(path, [] if text[at] == "[" else {})
        return ""

    def _string(self) -> str:
        """The next stretch of a long string, cut where no escape or surrogate pair is split."""
        piece = self._text[self._at : self._at + _LONGEST_ROW]
        for size in range(len(piece), max(0, len(piece) - len(r"\ud83d\ude00")), -1):
            try:
                value, end = _decode(f'"{piece[:size]}"')
            except json.JSONDecodeError:
                continue
            if end <= size + 1:  # it was closed by its own quote
                self._at, self._in_string = self._at + end - 1, False
                return str(value).removesuffix("\n") + "\n"
            if not "\ud800" <= value[-1] <= "\udbff":
                self._at += size
                return str(value)
        raise ValueError("no string")
