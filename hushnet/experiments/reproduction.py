"""`reproduce`: the paper's Section IV, its claims and its growth rates."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from hushnet.experiments.claims import NAMES, THRESHOLDS, Claim, judge
from hushnet.experiments.execution.runner import PathLike, TrialRunner
from hushnet.experiments.execution.trial import Trial
from hushnet.experiments.findings import Findings
from hushnet.experiments.growth import FIT_SPAN, Growth
from hushnet.experiments.sample import (
    BANDS,
    QUALITY,
    TITLES,
    Sample,
    Seeds,
    curve_frame,
    list_seeds,
    sample,
)
from hushnet.experiments.statistics import band
from hushnet.experiments.style import Style
from hushnet.experiments.tables import about_means, beside, column, latex_table, with_margin
from hushnet.plotting.charts import Axis, Chart, lines, panels
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.formatting import counted
from hushnet.results.text import Rows, text_table

# Under catch-up delivery (8) holds exactly. On-trigger delivery sends less.
_EXACT = "catch-up"
_DELIVERIES = (_EXACT, "on-trigger")
_MEASURES = (*QUALITY, "triggers", "messages", "bytes")
# Growth is fitted on runs this many times as long, with at most this many seeds.
_LONGER, _GROWTH_SEEDS = 4, 3

# By feedback, τ0 and delivery.
Samples = dict[tuple[str, int, str], Sample]


class Reproduction(Findings):
    """`table` has Section IV's figures, `claims` the verdicts and `growth` the exponents."""

    @property
    def claims(self) -> pd.DataFrame:
        return self.tables["claims"]

    @property
    def growth(self) -> pd.DataFrame:
        return self.tables["growth"]


def reproduce(
    out: PathLike | None = None,
    *,
    seeds: Seeds = 10,
    rounds: int = 1000,
    agents: int = 100,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reproduction:
    """Run the paper's example, draw Figs. 2 to 4 and judge what the paper says of them."""
    base = Scenario(agents=agents, rounds=rounds, network={"delivery": _EXACT})
    longer = base.with_settings({"rounds": _LONGER * rounds})
    chosen = list_seeds(seeds, base.seed)
    cases = list(product(NAMES, THRESHOLDS, _DELIVERIES))
    keys = "algorithm.feedback", "algorithm.tau0", "network.delivery"
    trials = [Trial.of(base.with_settings(dict(zip(keys, case, strict=True)))) for case in cases]
    with TrialRunner(
        "reproduce", [], out, workers=workers, scheduler=scheduler, progress=progress
    ) as runner:
        samples = dict(zip(cases, sample(runner, trials, chosen), strict=True))
        growth = Growth.measure(runner, longer, chosen[:_GROWTH_SEEDS])
        claims = list(judge({case[:2]: one for case, one in samples.items() if case[2] == _EXACT}))
        rows = _rows(samples)
        return Reproduction(
            f"The paper's example: {counted(agents, 'agent')}, {counted(rounds, 'round')}",
            "\n".join([about_means(len(chosen)), *_text(rows, claims, growth)]),
            {
                "table": _frame(samples),
                "curves": curve_frame((_columns(*case), one) for case, one in samples.items()),
                "claims": pd.DataFrame(claims),
                "growth": growth.frame(),
            },
            latex_table(rows, left=3),
            {**_charts(samples), "growth": growth.chart()},
        ).published(runner)


def _rows(samples: Samples) -> Rows:
    columns = [column(TITLES[m], [one.estimate(m) for one in samples.values()]) for m in _MEASURES]
    cases = [list(map(str, case)) for case in samples]
    return beside([["Feedback", "τ0", "Delivery"], *cases], columns)


def _columns(feedback: str, tau0: int, delivery: str) -> dict[str, object]:
    return {"feedback": feedback, "tau0": tau0, "delivery": delivery}


def _frame(samples: Samples) -> pd.DataFrame:
    return pd.DataFrame(
        _columns(*case) | {"measure": measure} | one.estimate(measure)._asdict()
        for case, one in samples.items()
        for measure in _MEASURES
    )


def _text(rows: Rows, claims: list[Claim], growth: Growth) -> Iterator[str]:
    yield from text_table(rows, left=3)
    yield "  Gradient feedback is full information: the paper's comparison, its reference [8]."
    yield ""
    yield f"The claims of Section IV, under {_EXACT} delivery. Differences are paired by seed."
    for claim in claims:
        yield f"  {claim.verdict.upper():<15}{claim.claim}"
        yield f"  {'':<17}{claim.evidence}"
    yield ""
    end = growth.horizons[-1]
    yield (
        f"Powers of T, fitted from T = {max(1, end // FIT_SPAN):,} to {end:,} "
        f"on {counted(len(growth.path_length), 'seed')}, beside each bound's."
    )
    yield from text_table(growth.rows())
    yield f"  The dynamic bounds take the path length's fitted power, {with_margin(growth.path)}."
    yield "  ! is above the bound's power. A finite run can neither prove nor refute an O(·) bound."
    if growth.frame()["exponent"].isna().any():
        yield "  none: no power fits, since the quantity is not positive or the run is too short."


def _charts(samples: Samples) -> dict[str, Chart]:
    def panel(measure: str, feedback: str, delivery: str, title: str, y: Axis) -> Chart:
        series = [samples[feedback, t, delivery].series(f"τ0 = {t}", measure) for t in THRESHOLDS]
        return lines(series, Axis("T", whole=True, zero=True), y, title)

    def shared(measure: str) -> Axis:
        top = max(float(np.nanmax(band(one.curves(measure)))) for one in samples.values())
        return replace(Style().axis(measure), limits=(0, 1.05 * top))

    charts = {}
    for number, measure in enumerate(_MEASURES[:3], 2):
        both = [panel(measure, f, _EXACT, name, shared(measure)) for f, name in NAMES.items()]
        title = f"Fig. {number}. {TITLES[measure]} up to round T, under {_EXACT} delivery"
        charts[f"fig{number}"] = panels(both, title, subtitle=BANDS)
    sent = [
        panel("bytes", feedback, delivery, f"{name}, {delivery} delivery", shared("bytes"))
        for delivery in _DELIVERIES
        for feedback, name in NAMES.items()
    ]
    return {**charts, "bytes": panels(sent, "Bytes sent up to round T", subtitle=BANDS)}
