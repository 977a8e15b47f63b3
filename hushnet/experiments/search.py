"""Chooses the settings to try, so as to find the best quality for each number of bytes.

The first settings fill the space evenly. After that, a model of the results so far picks the most
promising of many small changes to the best settings. The choices depend on nothing but the results,
so a repeated search asks for the same trials, and a longer one starts with them.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.stats import qmc, rankdata

from hushnet.experiments.sample import Sample
from hushnet.experiments.space import Setting, Space
from hushnet.experiments.target import Target
from hushnet.protocol.arrays import Array

# The numbers of settings in the first step, and in each later one.
FIRST_STEP, STEP = 16, 4
_VARIATIONS = 600
# The sizes of a change, as shares of a range.
_SPREADS = (0.03, 0.1, 0.3)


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
            sent, shortfall = self._predict(points, target)
            for budget in self._budgets(best, target)[:count]:
                order = np.lexsort((shortfall, np.maximum(sent - budget, 0)))
                chosen += self._new((variations[at] for at in order), 1)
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
        return [self.space.at(point) for point in moved.clip(0, 1)]

    def _predict(self, points: Array, target: Target) -> tuple[Array, Array]:
        known = np.array([one.setting.point for one in self.tried])
        finished = np.array([one.sample.finished for one in self.tried])
        sent = np.array([_log_bytes(one) for one in self.tried])
        ranks = rankdata([target.shortfall(one.sample) for one in self.tried])
        return (
            RBFInterpolator(known[finished], sent[finished], kernel="linear", smoothing=0.01)(
                points
            ),
            RBFInterpolator(known, ranks, kernel="linear", smoothing=0.01)(points),
        )

    def _budgets(self, best: Sequence[Tried], target: Target) -> list[float]:
        reaching = [_log_bytes(one) for one in best if target.reached_by(one.sample)]
        edge = min(reaching, default=math.inf)
        anywhere = self._random.uniform(_log_bytes(best[0]), _log_bytes(best[-1]) + 1, 2)
        return [edge - 0.2, edge - 0.7, *anywhere]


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
