"""The loss and violation that a setting must reach."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hushnet.experiments.sample import QUALITY, Sample
from hushnet.experiments.statistics import estimate
from hushnet.protocol.arrays import Array

# By default, loss and violation may be this much higher than the reference's.
TOLERANCE = 0.05
# A saving counts if it is at least this share of the bytes.
WORTHWHILE = 0.1
# Two settings are equally good if their means differ by less than this share.
_TIE = 0.01


@dataclass(frozen=True)
class Target:
    # The limit on each measure: one number, or one for each seed.
    by_seed: Mapping[str, Array | float]

    @classmethod
    def near(cls, reference: Sample, tolerance: float = TOLERANCE) -> Self:
        return cls({m: reference[m] + tolerance * abs(reference.mean(m)) for m in QUALITY})

    @cached_property
    def limits(self) -> dict[str, float]:
        """The highest mean that each measure may have."""
        return {measure: float(np.mean(limit)) for measure, limit in self.by_seed.items()}

    def excesses(self, one: Sample) -> list[float]:
        """How far each mean is above its limit, as a share of that limit.

        No violation at all counts as far below any limit, even one of 0.
        """
        return [
            (one.mean(measure) - limit) / (abs(limit) or 1)
            if measure == "average_loss" or one.mean(measure)
            else -1.0
            for measure, limit in self.limits.items()
        ]

    def shortfall(self, one: Sample) -> float:
        """The largest excess, so that a setting cannot buy a low loss with a high violation."""
        return max(self.excesses(one)) if one.finished else math.inf

    def reached_by(self, one: Sample) -> bool:
        return self.shortfall(one) <= 0

    def surely_reached_by(self, one: Sample) -> bool:
        """Whether the whole confidence interval does. Seeds are paired with the reference's."""
        return all(estimate(one[name] - limit).high <= 0 for name, limit in self.by_seed.items())

    def surely_missed_by(self, one: Sample) -> bool:
        margins = (estimate(one[name] - limit) for name, limit in self.by_seed.items())
        return not one.finished or any(margin.low > 0 for margin in margins)

    def rank(self, one: Sample) -> tuple[float, float]:
        """The least is the cheapest that reaches the target, or else the nearest to it."""
        return max(self.shortfall(one), 0), one.mean("bytes")

    def does_as_well(self, rival: Sample, one: Sample) -> bool:
        """Whether `one`, which reaches the target, has no worthwhile advantage over `rival`."""
        tie = Target.near(one, _TIE).limits
        either = Target({name: max(limit, tie[name]) for name, limit in self.limits.items()})
        return either.reached_by(rival) and not saves(one, rival)


def saves(one: Sample, other: Sample) -> bool:
    return one.mean("bytes") < (1 - WORTHWHILE) * other.mean("bytes")
