"""Text as a person may be shown it: nothing in it can move a cursor, or hide or reorder what stands there."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from midwatch.messages import Usage

GRANT_NOTES = {
    "offered": 'Approved often before. "Always" stops asking for this exact call for 30 days.',
    "automatic": "Approving also stops the asking for this exact call for 30 days (approval_auto_promote).",
}
MARKS = {"ok": "✓", "note": "·", "warning": "!", "problem": "✗"}

_UNUSUAL = re.compile(r"[^ -~]")
_MARKUP = re.compile(r"<(?=[@!#]|[A-Za-z]{1,20}:)|\](?=\()")
_NEEDED_IN_PROSE = "\n\t\u200c\u200d"  # the joiners spell emoji, Persian and Indic words


def visible(text: str) -> str:
    """Prose, with control and bidirectional characters written as escapes."""

    def spell(match: re.Match[str]) -> str:
        harmless = match[0] in _NEEDED_IN_PROSE or unicodedata.category(match[0]) == "Zs"
        return match[0] if harmless else _escape(match)

    return _UNUSUAL.sub(spell, text.replace("\r\n", "\n"))


def exact(text: str) -> str:
    """One line, in which every character can be seen."""
    return _UNUSUAL.sub(_escape, text)


def _escape(match: re.Match[str]) -> str:
    return match[0] if match[0].isprintable() else ascii(match[0])[1:-1]


def cut(text: str, most: int) -> str:
    """Its start, as it is. `clip` also makes it one line that is safe to show."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def clip(text: str, width: int) -> str:
    """The start of `text`, on one line."""
    line = exact(" ".join(text[: width * 10].split()))
    return line if len(line) <= width and len(text) <= width * 10 else f"{line[: width - 1]}…"


def code(text: str, width: int) -> str:
    """Other people's words within a line of Markdown."""
    return f"`{_inert(clip(text, width)) or ' '}`"


def fenced(text: str, most: int) -> str:
    """Other people's words as a block of Markdown."""
    return f"```\n{_inert(visible(text[:most].strip()))}{'…' * (len(text) > most)}\n```"


def _inert(text: str) -> str:
    """A platform may read its own markup even in code, and a notification shows the text with no code in it."""
    return _MARKUP.sub(r"\g<0> ", text.replace("`", "'"))


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def named_call(tool: str, input: Mapping[str, Any], width: int) -> str:
    return clip(f"{tool} {as_json(input)}", width)


def pairs(values: Mapping[str, Any]) -> list[str]:
    """A line for each value, and more for one that has several. No value can pass for another."""
    shown = []
    for name, value in values.items():
        if isinstance(value, str) and "\n" in value:
            shown += [f"{exact(name)}:", *(f"  ┆ {exact(line)}" for line in value.split("\n"))]
        else:
            plain = isinstance(value, str) and value and value == value.strip()
            shown.append(exact(f"{name}: {value if plain else as_json(value)}"))
    return shown


def numbered(labels: Iterable[str]) -> list[str]:
    return [f"{number}. {exact(label)}" for number, label in enumerate(labels, 1)]


def table(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    """One line a row, in columns."""
    cells = [[exact(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def dollars(cost: float) -> str:
    return f"${cost:.4f}" if 0 < cost < 1 else f"${cost:.2f}"


def spent(usage: Usage) -> str:
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    sent = usage.tokens - usage.output_tokens
    return f"{dollars(usage.cost)} · {sent:,} tokens in{cached}, {usage.output_tokens:,} out"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
