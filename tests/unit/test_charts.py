import io
import json
from xml.etree import ElementTree

import numpy as np
import png
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushnet.plotting.charts import Axis, Mark, Series, lines, panels, render, scatter
from hushnet.plotting.charts.plots import STRETCHES
from hushnet.plotting.charts.thinning import extremes, stretches
from hushnet.protocol.errors import InputError

NAMES = ['<b>&"x\\</script>', "constructor", "datum.label + '", "=1+1"]


def texts(chart):
    svg = ElementTree.fromstring(render(chart, "svg"))
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def drawn(chart):
    return chart["layer"][-1]["data"]["values"]


def test_one_chart_gives_pdf_svg_and_png():
    chart = lines([Series("a", [1, 2, 3], [3, 1, 2])], Axis("Round"), Axis("Loss"), "Title")
    assert {"Title", "Round", "Loss", "a"} <= set(texts(chart))
    assert render(chart, "pdf").startswith(b"%PDF")
    assert png.Reader(io.BytesIO(render(chart, "png"))).read()[0] > 1500
    with pytest.raises(InputError, match="pdf, svg, png"):
        render(chart, "gif")


def test_names_are_drawn_as_they_are_written():
    series = [Series(name, [1, 2], [k, k]) for k, name in enumerate([*NAMES, "bell\x07!"])]
    chart = lines(series, Axis(NAMES[0]), Axis("y"), NAMES[2], marks=[Mark(1, 2, "<i>cut</i>")])
    found = texts(chart)
    assert {*NAMES, "bell !", "<i>cut</i>"} <= set(found)
    assert found.count(NAMES[0]) == found.count(NAMES[2]) == 2


def test_only_labelled_points_get_a_label():
    series = [Series("a", [1], [1], labels=["here"]), Series("b", [2], [2])]
    found = texts(scatter(series, Axis("x", log=True), Axis("y")))
    assert "here" in found
    assert "null" not in found


def test_a_long_line_keeps_its_peaks():
    x = np.arange(1, 200_001)
    y = np.random.default_rng(0).random(len(x))
    y[77_777], y[77_778] = 50, -50
    high = y + 1
    high[123] = 99
    (row,) = drawn(lines([Series("", x, y, y - 1, high)], Axis("x"), Axis("y")))
    assert len(row["x"]) <= 2 * STRETCHES + 2
    points = dict(zip(row["x"], row["y"], strict=True))
    assert (points[77_778], points[77_779], max(row["high"])) == (50, -50, 99)
    assert (row["x"][0], row["x"][-1]) == (1, 200_000)


@settings(max_examples=50, deadline=None)
@given(st.lists(st.floats(), min_size=1, max_size=60), st.integers(1, 20), st.booleans())
def test_every_stretch_keeps_its_extremes(numbers, count, geometric):
    values = np.array(numbers)
    starts = stretches(len(values), count, geometric=geometric)
    kept = extremes(values, starts)
    for start, stop in zip(starts, [*starts[1:], len(values)], strict=True):
        inside = values[kept[(start <= kept) & (kept < stop)]]
        for extreme in (np.fmin, np.fmax):
            np.testing.assert_equal(
                extreme.reduce(inside) + 0, extreme.reduce(values[start:stop]) + 0
            )


def test_what_an_axis_cannot_show_is_a_gap():
    series = Series("", range(5), [1, 0, np.nan, np.inf, 2])
    chart = lines([series], Axis("x"), Axis("y", log=True))
    assert drawn(chart)[0]["y"] == [1, None, None, None, 2]
    json.dumps(chart, allow_nan=False)


def test_an_interval_that_reaches_zero_runs_to_the_bottom_of_a_logarithmic_axis():
    wide, lowest = Series("a", [1, 2], [5, 5], [4, -1], [6, 11]), Series("b", [1], [0.5])
    for draw in lines, scatter:
        assert drawn(draw([wide, lowest], Axis("x"), Axis("y", log=True)))[0]["low"] == [4, 0.5]


def test_panels_share_one_legend():
    a, b = (Series(name, [1, 2], [1, 2]) for name in ("first", "second"))
    found = texts(panels([lines(s, Axis("x"), Axis("y")) for s in ([a], [b, a])]))
    assert found.count("first") == found.count("second") == 1
