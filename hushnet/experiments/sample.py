"""One setting's outcomes over several seeds."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hushnet.experiments.execution.runner import MAX_TRIALS, TrialRunner
from hushnet.experiments.execution.trial import Outcome, Trial
from hushnet.experiments.statistics import CONFIDENCE, Estimate, band, estimate
from hushnet.plotting.charts import Series
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import InputError

Seeds = int | Iterable[int]

# These judge the final model, so they are means over the last tenth of the run, and have no curves.
HELD_OUT = {
    "late_held_out_accuracy": "Late held-out accuracy",
    "late_held_out_rmse": "Late held-out error",
}
LATE = HELD_OUT | {"late_disagreement": "Late disagreement"}
TITLES = {
    "round": "Round",
    "average_loss": "Average loss",
    "average_violation": "Average violation",
    "triggers": "Triggers",
    "messages": "Messages",
    "bytes": "Bytes sent",
    "dynamic_regret": "Dynamic regret",
    "static_regret": "Static regret",
    "path_length": "Path length",
    **LATE,
}
BANDS = f"Lines are means over seeds, and bands are {CONFIDENCE:.0%} confidence intervals"
BARS = f"Bars are {CONFIDENCE:.0%} confidence intervals over seeds"
QUALITY = ("average_loss", "average_violation")


@dataclass(frozen=True)
class Sample:
    outcomes: Sequence[Outcome]

    def __getitem__(self, measure: str) -> Array:
        """One value for each seed, which is NaN if its trial failed."""
        return np.array([outcome.figures.get(measure, np.nan) for outcome in self.outcomes], float)

    def estimate(self, measure: str) -> Estimate:
        return estimate(self[measure])

    def mean(self, measure: str) -> float:
        return self.estimate(measure).mean

    def minus(self, other: "Sample", measure: str) -> Estimate:
        """The difference, paired by seed.

        Pairing removes the randomness that both samples share.
        """
        return estimate(self[measure] - other[measure])

    def excess(self, other: "Sample", measure: str) -> float:
        """How far the mean is above the other's mean, as a share of the other's mean."""
        gap, scale = self.mean(measure) - other.mean(measure), abs(other.mean(measure))
        return gap / scale if scale else math.copysign(math.inf, gap) if gap else 0.0

    @cached_property
    def finished(self) -> bool:
        """Whether every trial ran to its end with a finite loss and violation."""
        return all(np.isfinite(self[measure]).all() for measure in QUALITY)

    def failure(self) -> str:
        """Why it did not finish, in one line."""
        errors = (outcome.error for outcome in self.outcomes if outcome.error)
        return next(errors, "the loss or the violation is not finite").splitlines()[-1]

    def unmet_conditions(self) -> list[str]:
        return list(dict.fromkeys(text for outcome in self.outcomes for text in outcome.unmet))

    def curves(self, name: str) -> Array:
        """One row for each seed whose trial finished."""
        return np.array([outcome.curves[name] for outcome in self.outcomes if outcome.curves])

    def series(self, label: str, measure: str) -> Series:
        """The mean against the round, in its confidence interval."""
        along = "horizon" if measure.endswith(("regret", "length")) else "round"
        return Series(label, self.curves(along)[0], *band(self.curves(measure)))


def curve_frame(samples: Iterable[tuple[Mapping[str, object], Sample]]) -> pd.DataFrame:
    """A row for each sample, measure and round. Each sample comes with the columns that name it."""
    frames = []
    for columns, one in samples:
        names = dict.fromkeys(name for outcome in one.outcomes for name in outcome.curves)
        for measure in (name for name in names if name not in ("round", "horizon")):
            line, seeds = one.series("", measure), len(one.curves(measure))
            place = {**columns, "measure": measure, "round": line.x, "seeds": seeds}
            frames.append(
                pd.DataFrame(place | {"mean": line.y, "low": line.low, "high": line.high})
            )
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def points(
    name: str,
    x: Sequence[float],
    samples: Sequence[Sample],
    measure: str,
    labels: Sequence[str] | None = None,
) -> Series:
    """Each sample's mean, with its interval as an error bar."""
    _, mean, _, low, high = zip(*(one.estimate(measure) for one in samples), strict=True)
    return Series(name, x, mean, low, high, labels=labels)


def relevant_measures(samples: Iterable[Sample]) -> Sequence[str]:
    """Violation is left out where there never is any."""
    return QUALITY if any(one.mean("average_violation") for one in samples) else QUALITY[:1]


def spans_decades(values: ArrayLike) -> bool:
    """Whether a logarithmic axis would suit them."""
    return bool(0 < 10 * np.min(values) <= np.max(values))


def sample(
    runner: TrialRunner,
    trials: Sequence[Trial],
    seeds: Sequence[int],
    unit: str = "trial",
    *,
    strict: bool = True,
) -> list[Sample]:
    """Run each trial with each seed."""
    check_size(len(trials) * len(seeds))
    seeded = [trial.with_seed(seed) for trial in trials for seed in seeds]
    outcomes = (runner.require if strict else runner.attempt)(seeded, unit)
    return [Sample(outcomes[at : at + len(seeds)]) for at in range(0, len(seeded), len(seeds))]


def check_size(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise InputError(f"that is {trials:,} trials, and the limit is {MAX_TRIALS:,}")


def list_seeds(seeds: Seeds, first: int) -> list[int]:
    """If `seeds` is a number, take that many seeds, starting at `first`."""
    if isinstance(seeds, Integral) and not isinstance(seeds, bool):
        check_size(int(seeds))
        seeds = range(first, first + int(seeds))
    given = listed("seeds", seeds)
    return [Scenario(seed=seed).seed for seed in given]


def listed(name: str, values: object) -> list[object]:
    """Plain values from a list, a range or an array."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"{name} needs a list of values, not {values!r}")
    plain = [
        value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for value in islice(values, MAX_TRIALS + 1)
    ]
    if not 1 <= len(plain) <= MAX_TRIALS:
        raise InputError(f"{name} needs from 1 to {MAX_TRIALS:,} values")
    value, count = Counter(map(repr, plain)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} has {value} twice")
    return plain
