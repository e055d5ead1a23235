"""A table as cells, as aligned text and as CSV."""

import csv
import io
import re
from typing import Any

from msgspec.structs import replace

from midwatch import showing
from midwatch.records import Table

# Where the list separator is a semicolon, a spreadsheet finds the start of a cell in the middle of ours.
_FORMULA = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r\n])')

SHOWN_COLUMNS = 10
SHOWN_CELL_CHARS = 120


def cells(table: Table) -> list[list[str]]:
    """The labels, then each row."""
    return [[_text(value) for value in row] for row in _values(table)]


def as_text(table: Table) -> str:
    """For a fixed-width font."""
    return "\n".join(showing.table(cells(table)))


def as_csv(table: Table) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. Numbers stay numbers."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [_FORMULA.sub("'", _text(it)) if isinstance(it, str | list | dict) else _text(it) for it in row]
        for row in _values(table)
    )
    return out.getvalue().encode("utf-8-sig", errors="replace")  # without the mark, Excel guesses the encoding


def start(table: Table, rows: int, room: int, width: int = SHOWN_COLUMNS) -> Table:
    """As much as a message can show: `as_text` of it has at most `room` UTF-16 units, as chats count.

    It is `table` itself if nothing had to be left out.
    """
    columns = tuple(replace(column, label=_cut(column.label)) for column in table.columns[:width])
    kept = tuple({it.key: _cut(row[it.key]) for it in columns if it.key in row} for row in table.rows[:rows])
    part = Table(columns, kept, table.title)
    while part.columns and len(as_text(part).encode("utf-16-le")) > 2 * room:
        part = replace(part, rows=part.rows[:-1]) if part.rows[1:] else replace(part, columns=part.columns[:-1])
    if len(part.rows) == len(table.rows) and cells(part) == cells(table):
        return table
    counts = {"rows": (len(part.rows), len(table.rows)), "columns": (len(part.columns), len(table.columns))}
    note = ", ".join(f"{some} of {all:,} {what}" for what, (some, all) in counts.items() if some < all)
    return replace(part, title=f"{table.title or 'Table'} ({note or 'long cells are cut'})")


def _cut(value: Any) -> Any:
    return value if len(text := _text(value)) <= SHOWN_CELL_CHARS else showing.cut(text, SHOWN_CELL_CHARS)


def _values(table: Table) -> list[list[Any]]:
    labels = [column.label for column in table.columns]
    return [labels, *([row.get(column.key) for column in table.columns] for row in table.rows)]


def _text(value: Any) -> str:
    return "" if value is None else showing.as_text(value)
