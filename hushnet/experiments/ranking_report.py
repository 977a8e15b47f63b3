"""The tables and figures of a comparison of algorithms."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hushnet.experiments.frontier_chart import frontier_figure
from hushnet.experiments.sample import (
    BANDS,
    curve_frame,
    relevant_measures,
    spans_decades,
)
from hushnet.experiments.search import Tried
from hushnet.experiments.standings import Standing
from hushnet.experiments.style import Style
from hushnet.experiments.tables import with_margin
from hushnet.experiments.target import Target
from hushnet.plotting.charts import Chart, lines
from hushnet.protocol.formatting import size
from hushnet.results.text import Rows

FIGURES = ("compare", "curves")


class RankingReport:
    def __init__(self, standings: Sequence[Standing], target: Target, style: Style) -> None:
        self._standings, self._target, self._style = standings, target, style
        best = {one.name: found for one in standings if (found := one.best(target))}
        self._best = dict(sorted(best.items(), key=lambda pair: target.rank(pair[1].sample)))
        self._frontiers = {
            standing.name: [one.sample for one in standing.frontier if one.sample.finished]
            for standing in standings
        }
        self.measures = relevant_measures(one for some in self._frontiers.values() for one in some)

    def rows(self) -> Rows:
        """An algorithm that misses the target shows the setting that comes nearest."""
        text = self._style.text
        rows = [["Algorithm", "Target", text("bytes"), *map(text, self.measures)]]
        for name, (_, one) in self._best.items():
            reached = "reached" if self._target.reached_by(one) else "missed"
            quality = (with_margin(one.estimate(measure)) for measure in self.measures)
            rows.append([text(name), reached, size(one.mean("bytes")), *quality])
        failed = (name for name in self._frontiers if name not in self._best)
        return rows + [[text(name), "failed", *[""] * (len(rows[0]) - 2)] for name in failed]

    def settings(self) -> Rows:
        rows = [
            [self._style.text(name), str(one.setting) or "as given"]
            for name, one in self._best.items()
        ]
        return [["Algorithm", "Setting"], *rows]

    def tables(self) -> dict[str, pd.DataFrame]:
        limits = {f"{measure}_limit": limit for measure, limit in self._target.limits.items()}
        needs = {one.name: one.needs(self._target) for one in self._standings}
        table = [
            {"algorithm": name, "bytes_needed": needs[name] if needs[name] is not None else np.nan}
            | (self._reported(name, self._best[name]) if name in self._best else {"reached": False})
            | limits
            for name in dict.fromkeys([*self._best, *needs])
        ]
        frontier = [self._reported(s.name, one) for s in self._standings for one in s.frontier]
        return {
            "table": pd.DataFrame(table),
            "frontier": pd.DataFrame(frontier),
            "curves": curve_frame(({"algorithm": n}, one.sample) for n, one in self._best.items()),
            "tuning": pd.DataFrame(_row(s.name, one) for s in self._standings for one in s.tried),
        }

    def charts(self) -> dict[str, Chart]:
        if not self._best:
            return {}
        style = self._style
        frontiers = frontier_figure(self._frontiers, self._target, "Target", style)
        curves = [self._curve(m, across) for across in ("round", "bytes") for m in self.measures]
        return frontiers | style.figure(
            "curves", curves, "Each algorithm's setting in the table, as it runs", BANDS
        )

    def _curve(self, measure: str, across: str) -> Chart:
        series = []
        for name in filter(self._best.__contains__, self._frontiers):
            one = self._best[name].sample
            line = one.series(self._style.text(name), measure)
            series.append(replace(line, x=one.curves(across).mean(axis=0)))
        log = spans_decades(np.concatenate([line.y for line in series]))
        return lines(
            series,
            self._style.axis(across, log=across == "bytes"),
            self._style.axis(measure, log=log),
        )

    def _reported(self, name: str, one: Tried) -> dict[str, Any]:
        return {"algorithm": name, "reached": self._target.reached_by(one.sample)} | _row(name, one)


def _row(name: str, tried: Tried) -> dict[str, Any]:
    setting, one = tried
    row: dict[str, Any] = {"algorithm": name, "settings": str(setting)}
    for measure in dict.fromkeys(name for outcome in one.outcomes for name in outcome.figures):
        found = one.estimate(measure)
        row |= {measure: found.mean, f"{measure}_margin": found.margin}
    return row | {
        "unmet_conditions": "; ".join(one.unmet_conditions()),
        "error": None if one.finished else one.failure(),
        "changes": json.dumps(setting.changes, default=str),
    }
