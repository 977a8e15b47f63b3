"""The tables and the figure of a comparison of ways to send."""

import json
from collections.abc import Iterator, Sequence

import pandas as pd

from hushnet.experiments.candidates import REFERENCE, Candidate
from hushnet.experiments.frontier_chart import frontier_figure
from hushnet.experiments.sample import QUALITY, curve_frame
from hushnet.experiments.style import Style
from hushnet.experiments.tables import percent, with_margin
from hushnet.experiments.target import TOLERANCE, Target
from hushnet.plotting.charts import Chart
from hushnet.protocol.formatting import size
from hushnet.results.text import Rows


class CandidatesReport:
    def __init__(self, candidates: Sequence[Candidate], style: Style) -> None:
        self._candidates, self._style = candidates, style
        self._reference = next(one.sample for one in candidates if one.family == REFERENCE)
        self._target = Target.near(self._reference)

    def rows(self) -> Rows:
        text, reference = self._style.text, self._reference
        header = (cell for measure in QUALITY for cell in (text(measure), ""))
        rows = [["Sending", "Settings", "Bytes", "", *header, ""]]
        for family, detail, _, one in self._candidates:
            sent, always = one.mean("bytes"), reference.mean("bytes")
            row = [text(family), detail, size(sent), percent(sent / always) if always else ""]
            for measure in QUALITY:
                above = f"{one.excess(reference, measure):+.1%}".replace("-", "−")
                row += [with_margin(one.estimate(measure)), "" if one is reference else above]
            rows.append([*row, "*" * self._target.reached_by(one)])
        return rows

    def tables(self) -> dict[str, pd.DataFrame]:
        named = (({"sending": c.family, "settings": c.detail}, c.sample) for c in self._candidates)
        return {"table": pd.DataFrame(self._table()), "curves": curve_frame(named)}

    def charts(self) -> dict[str, Chart]:
        frontiers = {
            family: [one.sample for one in self._candidates if one.family == family]
            for family, *_ in self._candidates
        }
        return frontier_figure(
            frontiers, self._target, f"Always send + {TOLERANCE:.0%}", self._style
        )

    def _table(self) -> Iterator[dict[str, object]]:
        for family, detail, changes, one in self._candidates:
            row: dict[str, object] = {"sending": family, "settings": detail}
            for measure in ("bytes", *QUALITY):
                found, paired = one.estimate(measure), one.minus(self._reference, measure)
                row |= {measure: found.mean, f"{measure}_margin": found.margin}
                row[f"{measure}_difference"] = paired.mean
                row[f"{measure}_difference_margin"] = paired.margin
            row |= {name: one.mean(name) for name in ("triggers", "messages")}
            row["keeps_quality"] = self._target.reached_by(one)
            yield row | {"changes": json.dumps(changes)}
