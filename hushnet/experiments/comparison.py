"""`compare`: would triggering pay on this network?"""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice

import pandas as pd

from hushnet.experiments.answer import answer, percent
from hushnet.experiments.candidates import (
    NEVER,
    OWN,
    REFERENCE,
    STEPS,
    TOLERANCE,
    Candidate,
    CandidateSearch,
    excess,
    relevant_measures,
    shortfall,
)
from hushnet.experiments.execution.runner import PathLike, TrialRunner
from hushnet.experiments.findings import Findings
from hushnet.experiments.idle import check_keys
from hushnet.experiments.sample import (
    BARS,
    QUALITY,
    TITLES,
    Sample,
    Seeds,
    list_seeds,
    points,
    spans_decades,
)
from hushnet.experiments.style import Style
from hushnet.experiments.tables import about_means, latex_table, with_margin
from hushnet.plotting.charts import Chart, Series, panels, scatter
from hushnet.protocol.formatting import size
from hushnet.results.text import Rows, text_table
from hushnet.runtime.simulator import ScenarioLike, as_scenario

_TUNING_SEEDS = 2
# The zoomed panels leave out candidates that are worse than the reference by more than this share.
_CLOSE = 0.5


@dataclass(repr=False, eq=False)
class Comparison(Findings):
    """`table` has a row for each candidate, and `answer` says what it shows."""

    answer: str


def compare(
    scenario: ScenarioLike = None,
    out: PathLike | None = None,
    *,
    seeds: Seeds = 5,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Comparison:
    """Compare the scenario with always sending, triggers, thrifty, a clock and never sending."""
    scenario = as_scenario(scenario)
    chosen = list_seeds(seeds, scenario.seed)
    unused = (seed for seed in count(1000) if seed not in chosen)
    tuning = list(islice(unused, _TUNING_SEEDS))
    idle = check_keys([scenario])
    with TrialRunner(
        "compare", [scenario], out, workers=workers, scheduler=scheduler, progress=progress
    ) as runner:
        candidates = CandidateSearch(runner, scenario, chosen, tuning).candidates()
        tuned = next(one for one in candidates if one.family == REFERENCE)
        reference = tuned.sample
        sentences, rows = answer(candidates), _rows(candidates, reference)
        lines = [
            *(textwrap.fill(sentence, 100) for sentence in sentences),
            "",
            *text_table(rows, left=2),
            f"  {about_means(len(chosen))} Delivery is {scenario.network.delivery}.",
            f"  Percentages are against always sending; * stays within {TOLERANCE:.0%} of it in "
            f"both. Tuning used seeds {' and '.join(map(str, tuning))}.",
        ]
        if tuned.changes["algorithm"]["alpha0"] in (STEPS[0], STEPS[-1]):
            lines.append("  The best α0 is at one end of those tried, so a better one may exist.")
        lines += [f"  {OWN}: {sentence}" for sentence in idle]
        return Comparison(
            "Would triggering pay?",
            "\n".join(lines),
            {"table": _frame(candidates, reference)},
            latex_table(rows, left=2),
            {"compare": _chart(candidates, reference)},
            " ".join(sentences),
        ).published(runner)


def _rows(candidates: Sequence[Candidate], reference: Sample) -> Rows:
    header = (cell for measure in QUALITY for cell in (TITLES[measure], ""))
    rows = [["Sending", "Settings", "Bytes", "", *header, ""]]
    for family, detail, _, one in candidates:
        sent, always = one.mean("bytes"), reference.mean("bytes")
        row = [family, detail, size(sent), percent(sent / always) if always else ""]
        for measure in QUALITY:
            above = f"{excess(one, reference, measure):+.1%}".replace("-", "−")
            row += [with_margin(one.estimate(measure)), "" if one is reference else above]
        rows.append([*row, "*" * (shortfall(one, reference) <= TOLERANCE)])
    return rows


def _frame(candidates: Sequence[Candidate], reference: Sample) -> pd.DataFrame:
    rows = []
    for family, detail, changes, one in candidates:
        row: dict[str, object] = {"sending": family, "settings": detail}
        for measure in ("bytes", *QUALITY):
            found, paired = one.estimate(measure), one.minus(reference, measure)
            row |= {measure: found.mean, f"{measure}_margin": found.margin}
            row[f"{measure}_difference"] = paired.mean
            row[f"{measure}_difference_margin"] = paired.margin
        row |= {name: one.mean(name) for name in ("triggers", "messages")}
        row["keeps_quality"] = shortfall(one, reference) <= TOLERANCE
        rows.append(row | {"changes": json.dumps(changes)})
    return pd.DataFrame(rows)


def _chart(candidates: Sequence[Candidate], reference: Sample) -> Chart:
    near = [one for one in candidates if shortfall(one.sample, reference) <= _CLOSE]
    views = {"": candidates}
    if 1 < len(near) < len(candidates):
        views = {
            "Every candidate": candidates,
            f"Those within {_CLOSE:.0%} of always sending": near,
        }
    charts = [
        _panel(some, reference, measure, title)
        for title, some in views.items()
        for measure in relevant_measures(candidates)
    ]
    return panels(
        charts, "Quality against traffic: lower and further left is better", subtitle=BARS
    )


def _panel(candidates: Sequence[Candidate], reference: Sample, measure: str, title: str) -> Chart:
    sent = [one.sample.mean("bytes") for one in candidates if one.sample.mean("bytes")] or [1.0]
    span = [min(sent), max(sent)]
    series = []
    for family in dict.fromkeys(one.family for one in candidates):
        samples = [one.sample for one in candidates if one.family == family]
        samples.sort(key=lambda one: one.mean("bytes"))
        if family == NEVER:  # A logarithmic axis cannot show 0, so draw a horizontal line.
            series.append(Series(f"{family} (0 bytes)", span, [samples[0].mean(measure)] * 2))
        else:
            series.append(points(family, [one.mean("bytes") for one in samples], samples, measure))
    limit = reference.mean(measure) + TOLERANCE * abs(reference.mean(measure))
    series.append(Series(f"Always send + {TOLERANCE:.0%}", span, [limit] * 2, reference=True))
    log = spans_decades([one.sample.mean(measure) for one in candidates])
    return scatter(
        series, Style().axis("bytes", log=True), Style().axis(measure, log=log), title, joined=True
    )
