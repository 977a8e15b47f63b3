"""Means over seeds, with confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from protocol.arrays import Array

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    seeds: int
    mean: float
    sd: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    def per(self, unit: float) -> "Estimate":
        return Estimate(self.seeds, *(value / unit for value in self[1:]))


def estimate(samples: ArrayLike) -> Estimate:
    """Student's t interval. NaN marks a missing sample, and an interval needs two."""
    values = np.asarray(samples, float)
    values = values[~np.isnan(values)]
    if not len(values):
        return Estimate(0, np.nan, np.nan, np.nan, np.nan)
    mean, low, high = map(float, band(values))
    sd = float(values.std(ddof=1)) if len(values) > 1 else np.nan
    return Estimate(len(values), mean, sd, low, high)


def band(samples: Array) -> tuple[Array, Array, Array]:
    """The mean along the first axis, and the two ends of its interval."""
    count, mean = len(samples), samples.mean(axis=0)
    if count < 2:
        return mean, mean * np.nan, mean * np.nan
    margin = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * samples.std(axis=0, ddof=1) / count**0.5
    return mean, mean - margin, mean + margin
