"""Chooses the settings to try, so as to find the best quality for each number of bytes.

The first settings fill the space evenly. After that, models of the results so far pick the settings
that are expected to improve the frontier most. The choices depend on nothing but the results, so a
repeated search asks for the same trials, and a longer one starts with them.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from hushnet.experiments.sample import Sample
from hushnet.experiments.space import Setting, Space
from hushnet.experiments.surrogate import Surrogate
from hushnet.experiments.target import Target
from hushnet.protocol.arrays import Array

# The numbers of settings in the first step, and in each later one.
FIRST_STEP, STEP = 16, 4
_VARIATIONS = 800
# The sizes of a change, as shares of a range.
_SPREADS = (0.03, 0.1, 0.3)
# An excess over a limit is modelled on a scale that is linear up to this share, then logarithmic.
_LINEAR = 0.05
# What it costs to miss the target at all, on that scale.
_MISS = 3.0


class Tried(NamedTuple):
    setting: Setting
    sample: Sample


class Search:
    def __init__(self, space: Space, allowed: Callable[[Setting], bool]) -> None:
        self.space, self._allowed = space, allowed
        self.tried: list[Tried] = []
        self._random = np.random.default_rng(0)
        self._proposed: set[str] = set()
        points = qmc.Sobol(space.dimensions or 1, rng=self._random).random(1024)
        self._evenly = map(space.at, points)

    def first(self, count: int) -> list[Setting]:
        start = [self.space.setting(self.space.start)] if self.space.start else []
        chosen = self._new(start, 1)
        return chosen + self._new(self._evenly, count - len(chosen))

    def next(self, count: int, target: Target) -> list[Setting]:
        """Fewer than `count` if the space has no more."""
        chosen: list[Setting] = []
        if best := frontier(self.tried, target):
            variations = self._variations(best)
            points = np.array([one.point for one in variations])
            forecast = _Forecast(self.tried, target, self._random)
            for _ in range(count):
                order = np.argsort(-forecast.gains(points), kind="stable")
                for one in self._new((variations[at] for at in order), 1):
                    forecast.believe(one.point)
                    chosen.append(one)
        return chosen + self._new(self._evenly, count - len(chosen))

    def _new(self, settings: Iterable[Setting], count: int) -> list[Setting]:
        def is_new(setting: Setting) -> bool:
            known = (key := repr(setting.values)) in self._proposed
            self._proposed.add(key)
            return not known and self._allowed(setting)

        return list(islice(filter(is_new, settings), count))

    def _variations(self, best: Sequence[Tried]) -> list[Setting]:
        points = self._random.choice([one.setting.point for one in best], _VARIATIONS)
        spreads = self._random.choice(_SPREADS, (_VARIATIONS, 1))
        moved = points + spreads * self._random.normal(size=points.shape)
        # Small changes would never reach another codec, so a few coordinates are drawn afresh.
        afresh = self._random.random(points.shape) < 1 / (1 + points.shape[1])
        moved = np.where(afresh, self._random.random(points.shape), moved)
        return [self.space.at(point) for point in moved.clip(0, 1)]


class _Forecast:
    """How much a setting may lower the frontier, summed over a logarithmic grid of byte budgets."""

    def __init__(self, tried: Sequence[Tried], target: Target, random: np.random.Generator) -> None:
        points = np.array([one.setting.point for one in tried])
        finished = np.array([one.sample.finished for one in tried])
        sent = np.array([_log_bytes(one) for one in tried])[finished]
        excess = np.arcsinh(np.array([target.excesses(one.sample) for one in tried]) / _LINEAR)
        # A failed setting counts as the worst yet. How far it is beyond tenfold says little.
        worst = min(excess[finished].max() + 1, far := math.asinh(10 / _LINEAR))
        excess = np.where(finished[:, None], excess.clip(-far, far), worst)
        self._models = [Surrogate(points[finished], sent)]
        self._models += [Surrogate(points, one) for one in excess.T]
        self._draws = random.normal(size=(len(self._models), 24, 1))
        self._budgets = np.linspace(sent.min() - 1, sent.max() + 0.5, 64)
        # The lowest cost within each budget. Far from the target, a gain counts for nothing.
        shortfalls = excess[finished].max(axis=1)
        self._lowest = np.full(64, _cost(max(shortfalls.min(), 0) + 2))
        for pair in zip(sent, shortfalls, strict=True):
            self._lowest = self._lowered(*pair)

    def gains(self, points: Array) -> Array:
        mean, deviation = np.stack([model.predict(points) for model in self._models], axis=1)
        sent, *excess = mean[:, None] + deviation[:, None] * self._draws
        lowered = self._lowered(sent[..., None], np.max(excess, axis=0)[..., None])
        return np.asarray((self._lowest - lowered).sum(axis=(0, 2)))

    def believe(self, point: Array) -> None:
        """Assume that the forecast holds, so that the next choice is a different one."""
        sent, *excess = (model.believe(point) for model in self._models)
        self._lowest = self._lowered(sent, max(excess))

    def _lowered(self, sent: Array | float, shortfall: Array | float) -> Array:
        cost = np.where(sent <= self._budgets, _cost(shortfall), np.inf)
        return np.asarray(np.minimum(self._lowest, cost))


def _cost(shortfall: Array | float) -> Array:
    return np.asarray(shortfall + _MISS * (shortfall > 0))


def frontier(tried: Sequence[Tried], target: Target) -> list[Tried]:
    """The settings that come nearer the target than every cheaper one, cheapest first."""
    best: list[Tried] = []
    finished = [one for one in tried if one.sample.finished]
    for one in sorted(finished, key=lambda one: (_log_bytes(one), target.shortfall(one.sample))):
        if not best or target.shortfall(one.sample) < target.shortfall(best[-1].sample):
            best.append(one)
    return best


def landmarks(tried: Sequence[Tried], target: Target, count: int) -> list[Setting]:
    """Some of the frontier: where it meets the target, its best, and others far from those."""
    best = frontier(tried, target)
    if len(best) > count:
        sent = np.array([_log_bytes(one) for one in best])
        meets = min(sum(not target.reached_by(one.sample) for one in best), len(best) - 1)
        # The target may be met one setting earlier or later on other seeds.
        kept = {max(meets - 1, 0), meets, min(meets + 1, len(best) - 1), len(best) - 1}
        while len(kept) < count:
            kept.add(int(np.abs(sent[:, None] - sent[list(kept)]).min(axis=1).argmax()))
        best = [best[at] for at in sorted(kept)]
    return [one.setting for one in best]


def _log_bytes(one: Tried) -> float:
    return math.log1p(one.sample.mean("bytes"))
