"""How regret and violation grow with T under each theorem's schedule, beside its bound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from hushnet.agents.algorithms.primal_dual import PrimalDual
from hushnet.experiments.execution.runner import TrialRunner
from hushnet.experiments.execution.trial import Trial
from hushnet.experiments.sample import BANDS, sample
from hushnet.experiments.statistics import Estimate, band, estimate
from hushnet.experiments.tables import number, with_margin
from hushnet.plotting.charts import Axis, Chart, Series, lines, panels
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.scenario import Scenario
from hushnet.results.text import Rows

SCHEDULES: dict[str, dict[str, Any]] = {
    "Theorem 1, τ = 1/√t": {"schedule": "theorem1", "tau0": 1, "theta3": 0.5},
    "Corollary 1, τ = 1/t": {"schedule": "corollary1", "theta": 1},
    "Corollary 2, τ = 1/1.01^t": {"schedule": "corollary2", "c": 1.01},
    "Theorem 2, τ = 400/t": {"schedule": "theorem2", "tau0": 400},
}
# The fit is over horizons from T divided by this to T.
FIT_SPAN = 10


class Exponents(NamedTuple):
    static_regret: float
    dynamic_regret: float
    violation: float


_TITLES = ("Static regret", "Dynamic regret", "Cumulative violation")


def bounds(settings: PrimalDual, path: float) -> Exponents:
    """The powers of T in (11) to (19), logarithms apart, if P_T grows as T to the power `path`."""
    if settings.schedule == "theorem2":
        step, dual = settings.theta1, settings.theta2
        decay = settings.theta3 if settings.tau0 else np.inf
        static = max(1 - step, dual, 1 + step - decay, step)
        violation = max(1 - step / 2, 1 - dual / 2, 1 - min(decay, 1) / 2)
        return Exponents(static, np.maximum(static, step + path), violation)
    decays = {"theorem1": settings.theta3, "corollary1": settings.theta, "corollary2": np.inf}
    psi = max(0, 1 - decays[settings.schedule])  # Ψ_T grows as T to this power.
    static = max(settings.kappa, (1 + psi) / 2)
    violation = max(1 - settings.kappa / 2, (3 + psi) / 4)
    # P_T stands outside the root, as in (13) and in the proof of Theorem 1.
    return Exponents(static, np.maximum(static, (1 - psi) / 2 + path), violation)


def fit(horizons: Array, curves: Array) -> Estimate:
    """Fit the slope of log(curve) against log(T) for each seed. The curves must be positive."""
    late = horizons * FIT_SPAN >= horizons[-1]
    if late.sum() < 2 or not (curves[:, late] > 0).all():
        return estimate([])
    return estimate(np.polyfit(np.log(horizons[late]), np.log(curves[:, late]).T, 1)[0])


@dataclass(frozen=True)
class Growth:
    horizons: Array
    path_length: Array
    # By schedule and then by quantity, with a row for each seed.
    curves: dict[str, dict[str, Array]]

    @classmethod
    def measure(cls, runner: TrialRunner, base: Scenario, seeds: Sequence[int]) -> Self:
        # The comparators depend on the seed alone, so only the first schedule solves for them.
        trials = [
            Trial.of(base.with_settings({"algorithm": settings}), regret=number == 0)
            for number, settings in enumerate(SCHEDULES.values())
        ]
        samples = sample(runner, trials, seeds, "long trial")
        solved = samples[0]
        horizons = solved.curves("horizon")[0]
        rows = np.searchsorted(solved.curves("round")[0], horizons)
        curves = {}
        for name, one in zip(SCHEDULES, samples, strict=True):
            extra = (one.curves("average_loss") - solved.curves("average_loss"))[:, rows] * horizons
            curves[name] = {
                "static_regret": solved.curves("static_regret") + extra,
                "dynamic_regret": solved.curves("dynamic_regret") + extra,
                "violation": one.curves("average_violation")[:, rows] * horizons,
            }
        return cls(horizons, solved.curves("path_length"), curves)

    @property
    def path(self) -> Estimate:
        return fit(self.horizons, self.path_length)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"schedule": name, "quantity": quantity, "exponent": found.mean, "low": found.low}
            | {"high": found.high, "bound": bound}
            for name in self.curves
            for quantity, found, bound in self._fits(name)
        )

    def rows(self) -> Rows:
        rows = [["Schedule", *(cell for title in _TITLES for cell in (title, "Bound"))]]
        for name in self.curves:
            rows.append([name])
            for _, found, bound in self._fits(name):
                rows[-1] += [
                    with_margin(found, 3) + (" !" if found.low > bound else "  "),
                    number(bound, 3),
                ]
        return rows

    def chart(self) -> Chart:
        charts = [
            lines(
                [
                    Series(name, self.horizons, *band(c[quantity]))
                    for name, c in self.curves.items()
                ],
                Axis("T", log=True),
                Axis(title, log=True, format="~s"),
                size=(290, 240),
            )
            for quantity, title in zip(Exponents._fields, _TITLES, strict=True)
        ]
        return panels(charts, "Growth with T under each schedule", subtitle=BANDS, columns=3)

    def _fits(self, name: str) -> Iterator[tuple[str, Estimate, float]]:
        limits = bounds(PrimalDual(**SCHEDULES[name]), self.path.mean)
        for quantity, bound in limits._asdict().items():
            yield quantity, fit(self.horizons, self.curves[name][quantity]), bound
