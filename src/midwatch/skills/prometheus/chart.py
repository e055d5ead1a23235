"""The series that the model was told of, as a chart for people."""

import math
from collections.abc import Iterator
from typing import Any

from midwatch.plumbing.times import DAY
from midwatch.records import Chart
from midwatch.showing import clip
from midwatch.skills.prometheus import labels
from midwatch.skills.prometheus.series import Picked, Point
from midwatch.skills.prometheus.times import MOST_POINTS, Window


def of(query: str, picked: Picked, window: Window) -> Chart | None:
    """None if no value can be drawn."""
    common = labels.shared([it.metric for it in picked.shown]) if len(picked.shown) > 1 else {}
    names = [labels.show(it.metric, common, width=80) for it in picked.shown]
    if len(set(names)) < len(names):
        names = [f"{number}. {name}" for number, name in enumerate(names, 1)]
    rows = [
        row for name, it in zip(names, picked.shown, strict=True) for row in _rows(name, it.points(), window.step)
    ]
    if all(row["value"] is None for row in rows):
        return None
    part = f" · {len(names)} of {len(names) + len(picked.rest):,} series" * bool(picked.rest)
    span, largest = window.end - window.start, max(abs(row["value"] or 0) for row in rows)
    legend = {"title": None, "orient": "bottom", "direction": "vertical", "labelLimit": 640}
    encoding = {
        "x": {
            "field": "time",
            "type": "temporal",
            "title": f"{window}{part}",
            "scale": {"type": "utc", "domain": [window.start * 1000, window.end * 1000]},
            "axis": {"format": "%m-%d %H:%M" if span > DAY else "%H:%M" if span > 600 else "%X", "tickCount": 6},
        },
        "y": {
            "field": "value",
            "type": "quantitative",
            "title": None,
            "axis": {"format": "~s" if largest >= 10_000 else "~g"},
        },
        "color": {
            "field": "series",
            "type": "nominal",
            "sort": names,
            "legend": None if names == ["{}"] else legend,
        },
    }
    layers = [
        {"mark": {"type": "line", "strokeWidth": 1.5, "invalid": "break-paths-filter-domains"}},
        {"mark": "circle", "transform": [{"filter": "datum.alone"}]},  # a line through one point draws nothing
    ]
    spec = {"width": 640, "height": 240, "data": {"values": rows}, "encoding": encoding, "layer": layers}
    return Chart(spec, clip(query, 90))


def _rows(name: str, points: list[Point], step: float) -> Iterator[dict[str, Any]]:
    """A null breaks the line, at a gap and at NaN or Inf."""
    finite = [point for point in points if math.isfinite(point[1])]
    stride = math.ceil(len(finite) / (MOST_POINTS + 2)) or 1
    finite = [max(finite[at : at + stride], key=lambda it: abs(it[1])) for at in range(0, len(finite), stride)]
    times, slack = [-math.inf, *(at for at, _ in finite), math.inf], (2 * stride - 0.5) * step
    for (at, value), earlier, later in zip(finite, times, times[2:], strict=False):
        alone = {"alone": True} if min(at - earlier, later - at) > slack else {}
        yield {"time": round(at * 1000), "series": name, "value": value, **alone}
        if slack < later - at < math.inf:
            yield {"time": round((at + step) * 1000), "series": name, "value": None}
