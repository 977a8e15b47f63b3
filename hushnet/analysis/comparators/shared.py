"""Comparators for a plugin's problem with shared constraints, from its functions' values alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hushnet.analysis.comparators.function_cache import FunctionCache, rounds_of
from hushnet.analysis.comparators.multipliers import Linearisation, minimise
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.model.domains import Box
from hushnet.protocol.model.sharing import Sharing
from hushnet.protocol.plugins.checking import WHOSE
from hushnet.protocol.plugins.families import build_family

# The step of a central difference, as a share of the set's radius.
_DIFFERENCE = 1e-6


class SharedSolver:
    """The functions are sums over the agents, so 2p + 1 points give all n·p derivatives."""

    def __init__(
        self, spec: ProblemSpec, sharing: Sharing, agents: int, cache: FunctionCache
    ) -> None:
        self._sharing, self._cache = sharing, cache
        self._family, self._domain = build_family(spec), spec.decision_set()
        self._shape = agents, spec.dimension
        self._last: tuple[object, Array, float] | None = None

    def dynamic(self, functions: Arrays, near: Array) -> tuple[Array, float]:
        if self._last is None or self._last[0] != _contents(functions):
            self._last = _contents(functions), *self._solve([functions], [1], near)
        return self._last[1:]

    def static(self, horizon: int, near: Array) -> tuple[Array, float]:
        distinct, counts = {}, Counter[object]()
        for block in self._cache.blocks(horizon):
            for functions in rounds_of(block):
                distinct[key := _contents(functions)] = functions
                counts[key] += 1
        return self._solve(list(distinct.values()), list(counts.values()), near)

    def require_feasible(self, horizon: int, near: Array) -> None:
        self.static(horizon, near)

    def _solve(
        self, rounds: Sequence[Arrays], counts: Sequence[int], near: Array
    ) -> tuple[Array, float]:
        def linearise(x: Array) -> Linearisation:
            points, steps = self._stencil(x)
            pairs = zip(counts, rounds, strict=True)
            costs = np.sum([count * self._family.loss(data, points) for count, data in pairs], 0)
            terms = np.array([self._family.constraints(data, points) for data in rounds])
            terms = np.moveaxis(terms, -1, 1)
            return Linearisation(
                float(costs[:, 0].sum()),
                _slopes(costs, steps),
                terms[..., 0].sum(axis=-1),
                _slopes(terms, steps),
            )

        domain, start = self._domain, near.reshape(self._shape)
        x, cost = minimise(linearise, self._sharing.clip, domain, start, domain.radius)
        return x.ravel(), cost

    def _stencil(self, x: Array) -> tuple[Array, Array]:
        """Each agent's decision and 2p points around it, and the p distances between them."""
        axes = _DIFFERENCE * self._domain.radius * np.eye(x.shape[1])
        points = x + np.vstack((np.zeros(x.shape[1]), axes, -axes))[:, None]
        if isinstance(self._domain, Box):
            # A function may be undefined outside its box.
            points = self._domain.nearest(points)
        above, below = np.split(points[1:], 2)
        return np.ascontiguousarray(points.swapaxes(0, 1)), (above - below).sum(axis=-1).T


def _slopes(values: Array, steps: Array) -> Array:
    above, below = np.split(values[..., 1:], 2, axis=-1)
    return np.asarray((above - below) / np.where(steps > 0, steps, np.inf))


def _contents(functions: Arrays) -> object:
    """Equal for two rounds that have the same functions."""
    return tuple((name, rows.tobytes()) for name, rows in functions.items() if name != WHOSE)
