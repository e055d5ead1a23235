"""Shows people tables and charts. The schemas are written out, since every request carries each word of them."""

import asyncio
from typing import Any, TypeGuard

from midwatch.errors import suggest
from midwatch.records import Chart, Column, Table
from midwatch.render import charts, files, specs
from midwatch.showing import clip, counted
from midwatch.skills.render import rows as data
from midwatch.tools import Context, Result

BARE_NAMES = True

_MOST_WARNINGS = 3
_TEXT = {"type": "string"}
_SHARED = {"title": _TEXT, "handle": _TEXT, "jq": _TEXT}
_COLUMN = {"type": "object", "properties": {"key": _TEXT, "label": _TEXT}, "required": ["key"]}

TOOLS = [
    {
        "name": "render_table",
        "description": "Show the user a table.",
        "input_schema": {
            "properties": {
                **_SHARED,
                "columns": {"type": "array", "items": {"anyOf": [_TEXT, _COLUMN]}},
                "rows": {"type": "array", "items": {"type": "object"}},
            }
        },
        "read_only": True,
    },
    {
        "name": "render_chart",
        "description": "Show the user a chart. No URLs.",
        "input_schema": {
            "properties": {**_SHARED, "vegaLiteSpec": {"type": "object"}},
            "required": ["vegaLiteSpec"],
        },
        "read_only": True,
    },
]


async def handle(name: str, input: dict[str, Any], ctx: Context) -> Result:
    title, rows = clip(input.get("title", ""), files.MOST_TITLE_CHARS) or None, input.get("rows")
    if input.get("handle"):
        if rows or _data(input.get("vegaLiteSpec", {})).get("values"):
            raise data.invalid("The rows are given both inline and by a handle.", "Give one of the two.")
        rows = data.checked(await data.of_result(ctx, input["handle"], input.get("jq") or "."))
    elif input.get("jq") not in (None, "", "."):
        raise data.invalid("jq has no result to run on.", "Give a handle too.")
    if name == "render_table":
        return await asyncio.to_thread(_table, title, input.get("columns"), data.checked(rows or []))
    chart = await asyncio.to_thread(_chart, title, input["vegaLiteSpec"], rows)
    warnings = (await charts.draw(chart)).warnings[:_MOST_WARNINGS]
    text = _confirmation(f"A chart of {_count(rows)}" if rows else "A chart")
    return Result(" Warning: ".join([text, *warnings]), renders=(chart,))


def _table(title: str | None, asked: list[Any] | None, rows: data.Rows) -> Result:
    present = data.keys(rows)
    named = [{"key": each} if isinstance(each, str) else each for each in asked or present]
    columns = tuple(Column(each["key"], each.get("label") or each["key"]) for each in named)
    data.limit_shape(len(rows), len(columns))
    if not columns:
        raise data.invalid("The rows have no fields.", "Give each row a field for each column.")
    if missing := next((column.key for column in columns if column.key not in present), None):
        fix = suggest(missing[:200], present, f"They have: {', '.join(present)[:500]}.")
        raise data.invalid(f"No row has the field {missing[:200]!r}.", fix)
    if len(rows) == 1 and not asked and (lists := [key for key, it in rows[0].items() if _are_rows(it)]):
        raise data.invalid(
            "This is one object, with rows inside it.", f"Pick them with jq, such as .{lists[0][:80]}"
        )
    table = Table(columns, tuple({it.key: row.get(it.key) for it in columns} for row in rows), title)
    data.limit_bytes(table)
    labels = clip(", ".join(column.label for column in columns), 200)
    return Result(_confirmation(f"A table of {_count(rows)} ({labels})"), renders=(table,))


def _chart(title: str | None, spec: dict[str, Any], rows: data.Rows | None) -> Chart:
    specs.refuse_outside_data(spec)
    if rows:
        spec = {**spec, "data": {**_data(spec), "values": rows}}
    if _are_rows(values := _data(spec).get("values")):
        data.limit_shape(len(values), len(data.keys(values)))
    data.limit_bytes(spec)
    specs.refuse_unknown_marks(spec)
    specs.refuse_unknown_fields(spec)
    return Chart(spec, title)


def _data(spec: dict[str, Any]) -> dict[str, Any]:
    return spec["data"] if isinstance(spec.get("data"), dict) else {}


def _are_rows(value: Any) -> TypeGuard[data.Rows]:
    return bool(value) and isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _count(rows: data.Rows) -> str:
    return counted(len(rows), "row")


def _confirmation(what: str) -> str:
    return f"{what} is shown below your reply. Do not repeat its data."
