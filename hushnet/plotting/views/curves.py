"""Traffic and quality over time, for one run or several."""

from collections.abc import Mapping, Sequence

import numpy as np

from hushnet.plotting.charts import Axis, Chart, Mark, Series, lines
from hushnet.plotting.charts.plots import HEIGHT, WIDTH
from hushnet.plotting.views.timeline import Timeline
from hushnet.protocol.arrays import Array

ROUND = Axis("Round", whole=True)
QUALITIES = {
    "loss": ("Loss", "Loss per round"),
    "violation": ("Constraint violation", "Violation per round"),
    "disagreement": ("Disagreement", "RMS distance"),
}
_BYTES = Axis("Bytes per round", zero=True, format="~s")
# A curve that spans more than this factor gets a logarithmic axis.
_WIDE = 20

# Runs by their labels. A lone run's label may be empty.
Timelines = Mapping[str, Timeline]


def traffic(runs: Timelines, marks: Sequence[Mark] = (), height: int = HEIGHT) -> Chart:
    series = [_banded(label or "sent", run, "total_bytes") for label, run in runs.items()]
    always: dict[str, Series] = {}
    for label, run in runs.items():
        x, y = run.rounds, run.means("always_bytes")
        # Runs on the same network share one line.
        if not any(np.array_equal(y, other.y) for other in always.values()):
            name = f"always sending ({label})" if always else "always sending"
            always[label] = Series(name, x, y, reference=True)
    series += always.values()
    return lines(series, ROUND, _BYTES, "Sent by all agents", marks=marks, size=(WIDTH, height))


def quality(
    runs: Timelines, name: str, marks: Sequence[Mark] = (), height: int = HEIGHT
) -> Chart | None:
    """None if no run could measure it."""
    if not _measured(runs, name):
        return None
    series = [_banded(label, run, name) for label, run in runs.items()]
    title, unit = QUALITIES[name]
    title += _caveat(runs, name)
    axis = Axis(unit, log=_is_wide([np.asarray(one.y) for one in series]))
    return lines(series, ROUND, axis, title, marks=marks, size=(WIDTH, height))


def measure(
    runs: Timelines, name: str, title: str, marks: Sequence[Mark] = (), height: int = HEIGHT
) -> Chart | None:
    """A chart of a measure that the problem defines. `title` includes the unit."""
    series = [
        _banded(label, run, name, np.isfinite(run.means(name)))
        if name in run
        else Series(label, [], [])
        for label, run in runs.items()
    ]
    means = [np.asarray(one.y) for one in series]
    if not np.isfinite(np.concatenate(means)).any():
        return None
    return lines(
        series,
        ROUND,
        Axis(title, log=_is_wide(means)),
        title.partition(" (")[0].capitalize(),
        marks=marks,
        size=(WIDTH, height),
    )


def against_bytes(runs: Timelines, name: str) -> Chart | None:
    """The average up to each round, against the total bytes sent up to that round."""
    if not _measured(runs, name):
        return None
    curves = {
        label: (run.sums("total_bytes").cumsum(), run.sums(name).cumsum() / run.counts.cumsum())
        for label, run in runs.items()
    }
    spent, averages = zip(*curves.values(), strict=True)
    x = Axis("Bytes sent so far", log=_is_wide([total[-1:] for total in spent]), format="~s")
    y = Axis(f"Average {name} so far", log=_is_wide(averages))
    series = [Series(label, *curve) for label, curve in curves.items()]
    return lines(series, x, y, f"{name.capitalize()}{_caveat(runs, name)} against bytes")


def agent_history(
    run: Timeline, agent: int, name: str, marks: Sequence[Mark] = (), height: int = HEIGHT
) -> Chart:
    sent, received = (run.sums(key)[:, agent] / run.counts for key in ("bytes", "received_bytes"))
    series = [
        Series(
            "sent, shaded up to its peaks" if run.width > 1 else "sent",
            run.rounds,
            sent,
            sent,
            run.greatest("bytes")[:, agent],
        ),
        Series("received", run.rounds, received),
    ]
    return lines(series, ROUND, _BYTES, f"Traffic of {name}", marks=marks, size=(WIDTH, height))


def _caveat(runs: Timelines, name: str) -> str:
    estimated = name != "disagreement" and any(run.estimated for run in runs.values())
    return " (estimate)" if estimated else ""


def _is_wide(curves: Sequence[Array]) -> bool:
    values = np.concatenate(curves)
    return bool(0 < _WIDE * np.nanmin(values) < np.nanmax(values))


def _measured(runs: Timelines, name: str) -> bool:
    return any(np.isfinite(run.sums(name)).any() for run in runs.values())


def _banded(label: str, run: Timeline, name: str, bins: Array | slice = slice(None)) -> Series:
    columns = run.rounds, run.means(name), run.least(name), run.greatest(name)
    x, y, low, high = (column[bins] for column in columns)
    return Series(label, x, y, low, high)
