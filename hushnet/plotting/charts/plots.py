"""Line charts, scatter plots and panels of them."""

import copy
import json
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushnet.plotting.charts.theme import ALARM, COLOURS, MUTED, VERMILION, Chart
from hushnet.plotting.charts.thinning import extremes, stretches
from hushnet.protocol.arrays import Array

WIDTH, HEIGHT = 420, 240
# A long line is split into this many stretches. Only the least and the greatest value of each are
# drawn.
STRETCHES = 600
# The least share of a chart's width that a mark's label gets.
_LABEL_ROOM = 0.15

# Series also differ in shape and dash, so that they can be told apart when printed in grey.
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
_SOLID, _REFERENCE = [1, 0], [4, 5]
_DASHES = (_SOLID, [8, 4], [1, 3], [8, 4, 1, 4])


@dataclass(frozen=True)
class Axis:
    """`title` names the unit. A logarithmic axis leaves out values that are not positive."""

    title: str
    _: KW_ONLY
    log: bool = False
    zero: bool = False
    # A d3-format specifier: "~s" gives 1.5k, and "%" percentages.
    format: str | None = None
    limits: tuple[float, float] | None = None
    whole: bool = False

    def encoding(self, field: str, *, nice: bool = True, padded: bool = False) -> Chart:
        scale: Chart = {"type": "log"} if self.log else {"zero": self.zero}
        scale["nice"] = nice and not self.log
        if padded or (self.log and nice):
            scale |= {"padding": 10, "nice": False}
        if self.limits:
            scale["domain"] = list(self.limits)
        axis: Chart = {"title": as_text(self.title), "tickCount": 5, "labelOverlap": "greedy"}
        axis["format"] = self.format or ",.7~g"
        if self.format:
            # An axis would give every label the same prefix, as in 0k and 0.5k.
            axis["labelExpr"] = f"datum.label && format(datum.value, {json.dumps(self.format)})"
        if self.log:
            axis["gridOpacity"] = {"condition": {"test": "datum.label", "value": 1}, "value": 0}
        if self.whole:
            axis["tickMinStep"] = 1
        return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}

    def drawable(self, values: ArrayLike) -> Array:
        numbers = np.asarray(values, float)
        return np.where(np.isfinite(numbers) & ((numbers > 0) | (not self.log)), numbers, np.nan)


@dataclass(frozen=True)
class Series:
    """`low` and `high` give a line a band, and a point an error bar."""

    name: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    _: KW_ONLY
    # Something to compare with, drawn grey and dashed.
    reference: bool = False
    # In a scatter plot, the text beside each point.
    labels: Sequence[str] | None = None


@dataclass(frozen=True)
class Mark:
    """A stretch of the x axis that is shaded and labelled, such as a fault."""

    start: float
    stop: float
    label: str


def lines(
    series: Sequence[Series],
    x: Axis,
    y: Axis,
    title: str = "",
    *,
    marks: Sequence[Mark] = (),
    size: tuple[int, int] = (WIDTH, HEIGHT),
) -> Chart:
    """x ascends in each series. Long ones are thinned, and keep their peaks."""
    drawn = [_thinned(columns, geometric=x.log) for columns in _drawn(series, x, y)]
    across, clip = x.encoding("x", nice=False), bool(x.limits or y.limits)
    layers = [_line(across, y.encoding("y"), clip)]
    if any(one.low is not None for one in series):
        band = {"x": across, "y": y.encoding("low"), "y2": {"field": "high"}, "color": _BY_NAME}
        layers.insert(
            0, {"mark": {"type": "area", "opacity": 0.18, "clip": clip}, "encoding": band}
        )
    beneath = []
    if marks:
        places = np.concatenate([[marks[0].start], *(columns["x"] for columns in drawn)])
        beneath = shading(marks, across, (np.nanmin(places), np.nanmax(places)))
    return _chart(series, drawn, layers, title, size, beneath)


def scatter(
    series: Sequence[Series],
    x: Axis,
    y: Axis,
    title: str = "",
    *,
    joined: bool = False,
    size: tuple[int, int] = (WIDTH, HEIGHT),
) -> Chart:
    """With `joined`, a line runs through each series' points. A reference is a line alone."""
    drawn = _drawn(series, x, y)
    place = {"x": x.encoding("x", padded=True), "y": y.encoding("y", padded=not y.zero)}
    layers = []
    if joined or any(one.reference for one in series):
        line = _line(place["x"], place["y"], False)
        layers.append(line if joined else {**line, "transform": [{"filter": "datum.reference"}]})
    if any(one.low is not None for one in series):
        bar = {
            **place,
            "y": {**place["y"], "field": "low"},
            "y2": {"field": "high"},
            "color": _BY_NAME,
        }
        layers.append({"mark": "rule", "encoding": bar})
    tip = [
        {"field": "name"},
        *({"field": f, "type": "quantitative", "format": ",.4~g"} for f in "xy"),
    ]
    dots = {**place, "color": _BY_NAME, "shape": _BY_NAME, "tooltip": tip}
    point = {"type": "point", "filled": True, "size": 60, "opacity": 1}
    layers.append({"mark": point, "transform": [{"filter": "!datum.reference"}], "encoding": dots})
    if any(one.labels for one in series):
        text = {"type": "text", "align": "left", "dx": 6, "dy": -8, "fontSize": 10, "color": MUTED}
        labelled = {**place, "text": {"field": "label"}}
        layers.append(
            {"mark": text, "transform": [{"filter": "datum.label"}], "encoding": labelled}
        )
    return _chart(series, drawn, layers, title, size, [])


def panels(
    charts: Sequence[Chart], title: str = "", *, subtitle: str = "", columns: int = 2
) -> Chart:
    """Line charts or scatter plots side by side. A name has one colour and one legend in all."""
    charts = copy.deepcopy(list(charts))
    names = {name: grey for chart in charts for name, grey in chart["usermeta"]["series"]}
    for chart in charts:
        _style(chart, names, chart["width"] * min(columns, len(charts)))
        chart["title"] = {"text": chart["title"], "fontSize": 12, "fontWeight": "normal"}
    heading = {"text": as_text(title), "subtitle": as_text(subtitle), "fontSize": 14, "offset": 12}
    return {"title": heading, "concat": charts, "columns": columns}


def shading(
    marks: Sequence[Mark], across: Chart, span: tuple[float, float], tint: float = 0.06
) -> list[Chart]:
    """The layers that draw marks, with their labels in a strip above the plot."""
    if not marks:
        return []
    text = {
        "type": "text",
        "y": 0,
        "dy": -6,
        "baseline": "bottom",
        "align": "left",
        "limit": {"expr": "datum.room * width - 4"},
        "fontSize": 10,
        "color": ALARM,
    }
    bar = {"type": "rect", "color": VERMILION, "y": -4, "y2": -2}
    stretch = {"x": across, "x2": {"field": "stop"}}
    shapes = [
        {"mark": {"type": "rect", "color": VERMILION, "opacity": tint}, "encoding": stretch},
        {"mark": bar, "encoding": stretch},
    ]
    rule = {
        "type": "rule",
        "color": VERMILION,
        "opacity": 0.6,
        "strokeDash": {"expr": "datum.dash"},
    }
    edges = [{"x": mark.start, "dash": _SOLID} for mark in marks]
    edges += [{"x": mark.stop, "dash": [2, 2]} for mark in marks if mark.stop < span[1]]
    labels = {"mark": text, "encoding": {"x": across, "text": {"field": "label"}}}
    return [
        {"data": {"values": _covered(marks)}, "layer": shapes},
        {"data": {"values": edges}, "mark": rule, "encoding": {"x": across}},
        {"data": {"values": _labels(marks, span)}, **labels},
    ]


def _covered(marks: Sequence[Mark]) -> list[Chart]:
    """Merge marks that overlap. Otherwise their tints would add up and hide the chart."""
    covered: list[Chart] = []
    for mark in sorted(marks, key=lambda mark: mark.start):
        if covered and mark.start <= covered[-1]["stop"]:
            covered[-1]["stop"] = max(covered[-1]["stop"], mark.stop)
        else:
            covered.append({"x": mark.start, "stop": mark.stop})
    return covered


def _labels(marks: Sequence[Mark], span: tuple[float, float]) -> list[Chart]:
    """Marks that start close together share a label, so that no two labels overlap."""
    first, last = span
    closest = _LABEL_ROOM * (last - first) or 1.0
    groups: list[tuple[float, list[str]]] = []
    for mark in sorted(marks, key=lambda mark: mark.start):
        place = min(mark.start, last - closest)
        if not groups or place - groups[-1][0] >= closest:
            groups.append((place, []))
        groups[-1][1].append(as_text(mark.label))
    ends = [*(place for place, _ in groups[1:]), last]
    return [
        {"x": place, "label": "; ".join(labels), "room": _LABEL_ROOM * (end - place) / closest}
        for (place, labels), end in zip(groups, ends, strict=True)
    ]


def as_text(text: str) -> str:
    """Replace control characters, which would make an SVG file invalid."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def listed(values: Array) -> list[Any]:
    """A list with None in place of NaN, which JSON cannot hold."""
    if values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
        values = np.where(gaps, np.array(None), values)
    return list(values.tolist())


_BY_NAME = {"field": "name", "type": "nominal"}


def _line(across: Chart, up: Chart, clip: bool) -> Chart:
    mark = {"type": "line", "strokeWidth": 1.5, "order": False, "clip": clip}
    encoding = {"x": across, "y": up, "color": _BY_NAME, "strokeDash": _BY_NAME}
    return {"mark": mark, "encoding": encoding}


def _drawn(series: Sequence[Series], x: Axis, y: Axis) -> list[dict[str, Array]]:
    """On a logarithmic axis, an interval that reaches 0 runs down to the lowest value drawn."""
    drawn = [_columns(one, x, y) for one in series]
    heights = (one[field] for one in drawn for field in ("y", "low") if field in one)
    bottom = np.fmin.reduce(np.concatenate([[np.nan], *heights]))
    for one in drawn:
        if "low" in one:
            one["low"] = np.where(np.isnan(one["low"]) & ~np.isnan(one["high"]), bottom, one["low"])
    return drawn


def _columns(series: Series, x: Axis, y: Axis) -> dict[str, Array]:
    columns = {"x": x.drawable(series.x), "y": y.drawable(series.y)}
    if series.low is not None and series.high is not None:
        columns |= {"low": y.drawable(series.low), "high": y.drawable(series.high)}
    if series.labels:
        columns["label"] = np.array([as_text(label) for label in series.labels], object)
    return columns


def _thinned(columns: dict[str, Array], *, geometric: bool) -> dict[str, Array]:
    if len(columns["x"]) <= 2 * STRETCHES:
        return columns
    starts = stretches(len(columns["x"]), STRETCHES, geometric=geometric)
    kept = extremes(columns["y"], starts)
    thinned = {name: values[kept] for name, values in columns.items()}
    for edge, extreme in (("low", np.fmin), ("high", np.fmax)):
        if edge in columns:
            thinned[edge] = extreme.reduceat(columns[edge], kept)
    return thinned


def _chart(
    series: Sequence[Series],
    drawn: Sequence[dict[str, Array]],
    layers: list[Chart],
    title: str,
    size: tuple[int, int],
    beneath: list[Chart],
) -> Chart:
    # A series is one row of arrays. That is much smaller and faster than one row for each point.
    fields = list(dict.fromkeys(field for columns in drawn for field in columns)) or ["x", "y"]
    rows = [
        {"name": as_text(one.name), "reference": one.reference}
        | {f: listed(columns.get(f, np.empty(0))) for f in fields}
        for one, columns in zip(series, drawn, strict=True)
    ]
    names = {as_text(one.name): one.reference for one in series}
    plot = {"data": {"values": rows}, "transform": [{"flatten": fields}], "layer": layers}
    chart = {
        "title": as_text(title),
        "width": size[0],
        "height": size[1],
        "layer": [*beneath, plot],
        "usermeta": {"series": list(names.items())},
    }
    _style(chart, names, size[0])
    return chart


def _style(chart: Chart, references: dict[str, bool], width: int) -> None:
    """Give each name its colour, dash and shape."""
    ranges: dict[str, list[Any]] = {"color": [], "strokeDash": [], "shape": []}
    number = 0
    for reference in references.values():
        cycle, colour = divmod(number, len(COLOURS))
        ranges["color"].append(MUTED if reference else COLOURS[colour])
        ranges["strokeDash"].append(_REFERENCE if reference else _DASHES[cycle % len(_DASHES)])
        ranges["shape"].append("stroke" if reference else _SHAPES[number % len(_SHAPES)])
        number += not reference
    layers = chart["layer"][-1]["layer"]
    legend: Chart | None = None
    if any(references):
        widest = max(map(len, references))
        legend = {"title": None, "symbolOpacity": 1, "symbolLimit": 0}
        legend["columns"] = max(1, width // (36 + 6 * widest))
        if not any("shape" in layer["encoding"] for layer in layers):
            legend |= {"symbolType": "stroke", "symbolStrokeWidth": 2, "symbolSize": 250}
    for layer in layers:
        for channel in ranges.keys() & layer["encoding"].keys():
            scale = {"domain": list(references), "range": ranges[channel]}
            layer["encoding"][channel] = {**_BY_NAME, "scale": scale, "legend": legend}
