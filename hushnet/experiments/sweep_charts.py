"""A sweep's figures."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hushnet.experiments.grid import Cell, Grid
from hushnet.experiments.sample import BANDS, BARS, LATE, QUALITY, Sample, points, spans_decades
from hushnet.experiments.style import Style
from hushnet.plotting.charts import Chart, Series, lines, scatter

FIGURES = ("tradeoff", "measures", "curves")
# A legend with more entries than this cannot be read.
_MOST_SERIES = 14
_MOST_LABELS = 12


def sweep_charts(
    grid: Grid, samples: dict[Cell, Sample], shown: Sequence[str], style: Style
) -> dict[str, Chart]:
    if not samples:
        return {}
    key = grid.numeric_key()
    families: dict[str, list[Cell]] = defaultdict(list)
    for cell in sorted(samples, key=lambda cell: grid.columns(cell)[key] if key else 0):
        families[grid.label(cell, key, style)].append(cell)
    if len(families) > _MOST_SERIES:
        key, families = None, {"": list(samples)}

    def tradeoff(measure: str) -> Chart:
        series = []
        for name, cells in families.items():
            chosen = [samples[cell] for cell in cells]
            few = key and len(samples) <= _MOST_LABELS
            labels = [f"{grid.columns(cell)[key]:g}" for cell in cells] if key and few else None
            series.append(
                points(name, [one.mean("bytes") for one in chosen], chosen, measure, labels)
            )
        sent = [one.mean("bytes") for one in samples.values()]
        across = style.axis("bytes", log=spans_decades(sent))
        return scatter(series, across, style.axis(measure), joined=bool(key))

    def against(key: str, measure: str) -> Chart:
        series: list[Series] = []
        for name, cells in families.items():
            values = [grid.columns(cell)[key] for cell in cells]
            series.append(points(name, values, [samples[cell] for cell in cells], measure))
        across = style.axis(key, log=spans_decades([grid.columns(cell)[key] for cell in samples]))
        return scatter(series, across, style.axis(measure), joined=True)

    def in_time(measure: str) -> Chart:
        series = [
            one.series(grid.label(cell, style=style), measure) for cell, one in samples.items()
        ]
        log = measure in QUALITY and spans_decades(np.concatenate([one.y for one in series]))
        return lines(series, style.axis("round"), style.axis(measure, log=log))

    title = "Quality against traffic"
    if key and len(samples) <= _MOST_LABELS:
        title += f", by {style.text(key)}"
    charts = style.figure("tradeoff", [tradeoff(measure) for measure in QUALITY], title, BARS)
    if key:
        title = f"The effect of {style.text(key)}"
        charts |= style.figure("measures", [against(key, m) for m in shown], title, BARS)
    if len(samples) <= _MOST_SERIES:
        title = "From round 1 to each round"
        curves = [in_time(measure) for measure in shown if measure not in LATE]
        charts |= style.figure("curves", curves, title, BANDS)
    return charts
