"""Comparators for the built-in family: squared or logistic loss, linear and norm constraints."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import expit

from hushnet.analysis.comparators.function_cache import FunctionCache
from hushnet.analysis.comparators.least_squares import (
    TOLERANCE,
    Unsolved,
    condense,
    distance_rows,
    minimise,
    misfit,
)
from hushnet.analysis.comparators.region import Region
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.model.functions import LinearModel

_NEWTON_STEPS = 200


class LinearSolver:
    def __init__(
        self, model: LinearModel, spec: ProblemSpec, agents: int, cache: FunctionCache
    ) -> None:
        self._model, self._agents, self._cache = model, agents, cache
        self._domain, domain = Region.of_domain(spec), spec.decision_set()
        # No coordinate of a point of X is larger than this.
        self._radius = float(np.abs(domain.centre).max()) + domain.outer_radius
        # The static problem keeps only the constraints that come near to binding.
        self._working, self._working_size = self._domain, 20 * spec.dimension + 100
        # The squared loss of the first `_summed` rounds, as condensed rows.
        self._summed, self._rows = 0, np.zeros((1, spec.dimension + 1))

    def dynamic(self, functions: Arrays, near: Array) -> tuple[Array, float]:
        region = self._domain & self._region(functions)
        if self._model.kind == "logistic":
            return self._newton(
                lambda: [functions], lambda *given: self._over(region, *given), near
            )
        rows = condense(_rows(functions, self._model.scale))
        x = self._over(region, rows, near)
        return x, self._model.scale * misfit(rows, x) / self._agents

    def static(self, horizon: int, near: Array) -> tuple[Array, float]:
        if self._model.kind == "logistic":
            return self._newton(
                lambda: self._cache.blocks(horizon),
                lambda *given: self._over_rounds(horizon, *given),
                near,
            )
        for block in self._cache.blocks(horizon, self._summed + 1):
            self._rows = condense(np.vstack((self._rows, _rows(block, self._model.scale))))
        self._summed = horizon
        x = self._over_rounds(horizon, self._rows, near)
        return x, self._model.scale * misfit(self._rows, x) / self._agents

    def require_feasible(self, horizon: int, near: Array) -> None:
        self._over_rounds(horizon, distance_rows(near), near)

    def _region(self, functions: Arrays) -> Region:
        return Region.of_functions(functions, self._model.norms)

    def _over(self, region: Region, rows: Array, near: Array) -> Array:
        return minimise(rows, region, near, self._radius)

    def _over_rounds(self, horizon: int, rows: Array, near: Array) -> Array:
        """Constraint generation: solve, add the violated constraints of all rounds, and repeat."""
        working, size = self._working, self._working_size
        while True:
            x = self._over(working, rows, near)
            found = self._domain.only(np.empty(0, np.intp))
            for block in self._cache.blocks(horizon):
                found = (found & self._region(block).tightest(x, size)).tightest(x, size)
            if found.excess(x) <= working.excess(x) + TOLERANCE * np.abs(x).max():
                # Later calls have the same or a longer horizon, so these constraints stay valid.
                self._working = self._domain & found
                return x
            working &= found

    def _newton(
        self,
        blocks: Callable[[], Iterable[Arrays]],
        over: Callable[[Array, Array], Array],
        near: Array,
    ) -> tuple[Array, float]:
        """Damped Newton steps for the logistic loss, each a constrained least-squares problem."""
        scale = self._model.scale
        x = over(_logistic(blocks(), near, scale)[2], near)
        value, gradient, rows = _logistic(blocks(), x, scale)
        for _ in range(_NEWTON_STEPS):
            step = over(rows, x) - x
            while (decrease := -float(gradient @ step)) > 1e-10 * value + 1e-12:
                candidate = _logistic(blocks(), x + step, scale)
                if candidate[0] <= value - decrease / 10:
                    break
                step /= 2
            else:
                return x, scale * value / self._agents
            x, (value, gradient, rows) = x + step, candidate
        raise Unsolved(f"Newton's method took over {_NEWTON_STEPS} steps")


def _rows(functions: Arrays, scale: float) -> Array:
    features = functions["A"]
    rows = np.column_stack((features.reshape(-1, features.shape[-1]), functions["theta"].ravel()))
    return np.vstack((rows, _ridge_rows(functions, scale)))


def _ridge_rows(functions: Arrays, scale: float) -> Array:
    """Rows whose misfit, times the scale, is the sum of the ridge penalties."""
    p = functions["A"].shape[-1]
    if "ridge" not in functions:
        return np.empty((0, p + 1))
    weights = functions["ridge"].reshape(-1, p).sum(axis=0) / scale
    return np.asarray(np.sqrt(weights)[:, None] * np.eye(p, p + 1))


def _logistic(blocks: Iterable[Arrays], x: Array, scale: float) -> tuple[float, Array, Array]:
    """The loss at x, its gradient, and rows whose misfit has that gradient and its curvature."""
    value, gradient, rows = 0.0, np.zeros_like(x), np.zeros((1, len(x) + 1))
    for block in blocks:
        labels = block["theta"].ravel()
        signed = (block["A"].reshape(-1, len(x)) * labels[:, None])[labels != 0]
        margins = signed @ x
        # At a very negative margin the curvature is near zero, and a Newton step would be huge.
        slope = expit(-margins)
        curvature_ratio = np.maximum(expit(margins), 1e-4)
        weighted = np.column_stack((signed, margins + 1 / curvature_ratio))
        weighted *= np.sqrt(slope * curvature_ratio)[:, None]
        ridge = _ridge_rows(block, scale)
        value += float(np.logaddexp(0.0, -margins).sum()) + misfit(ridge, x)
        gradient += (ridge[:, :-1] @ x) @ ridge[:, :-1] - slope @ signed
        rows = condense(np.vstack((rows, weighted, ridge)))
    return value, gradient, rows
