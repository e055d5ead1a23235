"""Finds metrics, their labels, and a label's values."""

import asyncio
import re
from collections import defaultdict
from difflib import get_close_matches
from urllib.parse import quote

import msgspec

from midwatch.errors import MidwatchError
from midwatch.plumbing.times import DAY
from midwatch.secrets import Redactor
from midwatch.showing import as_json, clip, exact
from midwatch.skills.prometheus.client import Answer, Api
from midwatch.skills.prometheus.labels import Labels, cut
from midwatch.tools import Result

MOST_NAMES, MOST_EXPLAINED, MOST_LABELS, MOST_EXAMPLES, MOST_SERIES = 60, 15, 30, 5, 20_000


class _Metadata(msgspec.Struct):
    type: str = ""
    help: str = ""


async def find(api: Api, search: str, selector: str, label: str, now: float) -> Result:
    redactor = api.config.redactor
    params = {"start": int(now) - DAY, "end": int(now) + 1, **({"match[]": selector} if selector else {})}
    if selector and not search and not label:
        series = await api.get("/api/v1/series", Answer[list[Labels]], {**params, "limit": MOST_SERIES})
        return Result("\n".join([*await asyncio.to_thread(_labels, series.data, redactor), *series.notes]))
    if not re.fullmatch(r"(\w[\w.:-]{,200})?", label):
        raise MidwatchError("TOOL_BAD_INPUT", f'"{clip(label, 60)}" is not the name of a label.', "Give one name.")
    answer = await api.get(f"/api/v1/label/{quote(label or '__name__')}/values", Answer[list[str] | None], params)
    found, near = await asyncio.to_thread(_search, answer.data or [], search[:200])
    what = f"values of {label}" if label else "metrics"
    lines = [f"{len(found):,} {what} in the last day" + f", of {len(answer.data or ()):,}" * bool(search)]
    if near:
        lines.append(f"Near: {_listed(near, redactor)}")
    if found and not label and len(found) <= MOST_EXPLAINED:
        lines += await _explained(api, found)
    elif found:
        lines.append(_listed(found, redactor, MOST_NAMES))
    return Result("\n".join([*lines, *answer.notes]))


def _search(names: list[str], search: str) -> tuple[list[str], list[str]]:
    """The names that hold every word, or else a few that are spelt much like it."""
    words = re.findall(r"[^\W_]+", search.casefold())
    found = [name for name in names if all(word in name.casefold() for word in words)]
    if len(found) > MOST_NAMES and words:
        found.sort(key=len)
    return found, [] if found else get_close_matches(search, names[:MOST_SERIES], n=5)


async def _explained(api: Api, names: list[str]) -> list[str]:
    try:
        known = (await api.get("/api/v1/metadata", Answer[dict[str, list[_Metadata]]])).data
    except MidwatchError as error:  # not every compatible server has it
        return [*(clip(name, 200) for name in names), f"Their types are unknown: {error.cause}"]
    lines = []
    for name in names:
        about = known.get(name) or known.get(re.sub(r"_(bucket|count|sum|total)$", "", name))
        help = f" ({about[0].type}) {clip(api.config.redactor.text(about[0].help), 100)}" if about else ""
        lines.append(f"{clip(name, 200)}{help}".rstrip())
    return lines


def _labels(series: list[Labels], redactor: Redactor) -> list[str]:
    values: dict[str, set[str]] = defaultdict(set)
    for labels in series:
        for name, value in labels.items():
            values[name].add(value)
    names = sorted(values)
    return [
        f"{len(series):,} series in the last day",
        *(f"{clip(it, 60)}: {_listed(sorted(values[it]), redactor)}" for it in names[:MOST_LABELS]),
        *[f"More labels: {_listed(names[MOST_LABELS:], redactor, MOST_NAMES)}"] * (len(names) > MOST_LABELS),
    ]


def _listed(values: list[str], redactor: Redactor, most: int = MOST_EXAMPLES) -> str:
    shown = (cut(redactor.text(value)) for value in values[:most])
    text = exact(", ".join(it if re.fullmatch(r"[^\s,]+", it) else as_json(it) for it in shown))
    return text + f" and {len(values) - most:,} more" * (len(values) > most)
