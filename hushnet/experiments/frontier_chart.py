"""Loss and violation against bytes, with a line for each method."""

from collections.abc import Mapping, Sequence

from hushnet.experiments.sample import BARS, Sample, points, relevant_measures, spans_decades
from hushnet.experiments.style import Style
from hushnet.experiments.target import Target
from hushnet.plotting.charts import Chart, Series, scatter

# The closer view leaves out settings that miss the target by more than this share.
_CLOSE = 0.25

Frontiers = Mapping[str, Sequence[Sample]]


def frontier_figure(
    frontiers: Frontiers, target: Target, limit: str, style: Style
) -> dict[str, Chart]:
    """`limit` names the target's line. A second row omits any settings that are far from it."""
    near = {
        name: [one for one in some if target.shortfall(one) <= _CLOSE]
        for name, some in frontiers.items()
    }
    views = [("", frontiers)]
    if 1 < len(_all(near)) < len(_all(frontiers)):
        closer = f"Those that miss the dashed line by at most {_CLOSE:.0%}"
        views = [
            (style.text("overview", "All settings"), frontiers),
            (style.text("detail", closer), near),
        ]
    charts = [
        _panel(
            view,
            measure,
            Series(style.text("target", limit), [], [target.limits[measure]] * 2),
            title,
            style,
        )
        for title, view in views
        for measure in relevant_measures(_all(frontiers))
    ]
    title = "Quality against traffic: lower and further left is better"
    return style.figure("compare", charts, title, BARS)


def _panel(frontiers: Frontiers, measure: str, limit: Series, title: str, style: Style) -> Chart:
    sent = [one.mean("bytes") for one in _all(frontiers) if one.mean("bytes")] or [1.0]
    span, across = [min(sent), max(sent)], style.axis("bytes", log=True)
    series = []
    for name, some in frontiers.items():
        samples = sorted(some, key=lambda one: one.mean("bytes"))
        x = [one.mean("bytes") for one in samples]
        if across.log and x == [0]:  # A logarithmic axis cannot show 0, so draw a horizontal line.
            series.append(
                Series(f"{style.text(name)} (0 bytes)", span, [samples[0].mean(measure)] * 2)
            )
        elif samples:
            series.append(points(style.text(name), x, samples, measure))
    series.append(Series(limit.name, span, limit.y, reference=True))
    log = spans_decades([one.mean(measure) for one in _all(frontiers)])
    return scatter(series, across, style.axis(measure, log=log), title, joined=True)


def _all(frontiers: Frontiers) -> list[Sample]:
    return [one for some in frontiers.values() for one in some]
