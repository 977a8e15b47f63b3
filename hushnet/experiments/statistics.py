"""Means over seeds, with confidence intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from hushnet.protocol.arrays import Array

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
    count, mean = len(values), float(values.mean())
    sd = float(values.std(ddof=1)) if count > 1 else np.nan
    margin = _margin_per_sd(count) * sd
    return Estimate(count, mean, sd, mean - margin, mean + margin)


def band(samples: Array) -> tuple[Array, Array, Array]:
    """The mean along the first axis, and the ends of its confidence interval."""
    mean = samples.mean(axis=0)
    sd = samples.std(axis=0, ddof=1) if len(samples) > 1 else np.nan
    margin = _margin_per_sd(len(samples)) * sd
    return mean, mean - margin, mean + margin


def _margin_per_sd(count: int) -> float:
    return float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) / count**0.5)
