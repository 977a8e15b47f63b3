"""Minimises a convex function under convex constraints, given only their values.

SLSQP is quick on smooth functions, but stops early at a kink and still reports success. So its
answer is only the start of a level method, which either confirms it or improves on it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from hushnet.comparators.least_squares import Empty, Unsolved, nearest
from hushnet.comparators.region import Region, largest
from protocol.arrays import Array
from protocol.brief import Task
from protocol.domains import lengths

# From s points to their values: (s, p) to (s, outputs).
Function = Callable[[Array], Array]

# These are in the units of `Scaled`. A smaller gain or violation counts as none.
_TOLERANCE = 1e-6
# So does a gentler slope.
_LEVEL_GROUND = 1e-5
_DIFFERENCE = 3e-8
# Slopes to the left and right that differ by more than this have a kink between them.
_KINK = 1e-5
_JITTER = 3e-6


class Scaled:
    """A function of y = x / unit, with outputs that change by about 1 over a step of 1."""

    def __init__(self, function: Function, dimension: int, unit: float, reach: float) -> None:
        self._function, self._unit, self._reach = function, unit, reach
        self._star = np.vstack((np.zeros(dimension), np.eye(dimension), -np.eye(dimension)))
        probes = self._raw(self._star)
        sizes = np.abs(probes[1:] - probes[0]).mean(axis=0)
        self.sizes: Array = np.where(sizes > 0, sizes, np.where(probes[0], np.abs(probes[0]), 1.0))

    def values(self, y: Array) -> Array:
        return np.asarray(self._raw(y[None])[0] / self.sizes)

    def tangents(self, y: Array) -> tuple[Array, Array, Array]:
        """Each output as slope·y + height near y, and whether it is free of kinks there."""
        step = _DIFFERENCE * max(np.abs(y).max(), 1.0)
        y = np.clip(y, step - self._reach, self._reach - step)
        values = self._raw(y + step * self._star) / self.sizes
        right, left = np.split((values[1:] - values[0]).T / step, 2, axis=1)
        slopes = np.ascontiguousarray(right - left) / 2
        rounding = 20 * np.spacing(np.abs(values[0])) / step
        bend = np.abs(right + left).max(axis=1)
        smooth = bend <= _KINK * np.maximum(lengths(slopes), 1) + rounding
        return slopes, values[0] - slopes @ y, smooth

    def _raw(self, y: Array) -> Array:
        values = self._function(self._unit * y)
        if not np.isfinite(values).all():
            raise Unsolved("the problem's functions are not finite at a point that was tried")
        return values


class BlackBox:
    def __init__(self, loss: Function, constraints: Function, task: Task) -> None:
        def with_ball(points: Array) -> Array:
            beyond = (lengths(points) - task.radius)[:, None]
            return np.hstack((constraints(points), beyond))

        self._unit = min(task.radius, 1.0)
        self._reach = task.radius / self._unit
        self._f, self._g = (
            Scaled(function, task.dimension, self._unit, self._reach)
            for function in (loss, with_ball if task.domain == "ball" else constraints)
        )
        self._jitter = np.random.default_rng(0)

    def guess(self, x: Array) -> Array:
        f, g = self._f, self._g
        settings: dict[str, Any] = {
            "method": "SLSQP",
            "jac": lambda y: f.tangents(y)[0][0],
            "bounds": [(-self._reach, self._reach)] * len(x),
            "constraints": {
                "type": "ineq",
                "fun": lambda y: -g.values(y),
                "jac": lambda y: -g.tangents(y)[0],
            },
            "options": {"ftol": 1e-13, "maxiter": 20 + 4 * len(x)},
        }
        result = minimize(self._loss, x / self._unit, **settings)
        # A failed search can end anywhere.
        best = min((result.x, x / self._unit), key=self._merit)
        return np.asarray(self._unit * best)

    def settle(self, x: Array) -> tuple[Array, float]:
        """The minimiser and the minimum, from a guess.

        Tangents lie below convex functions. So if no point has every loss tangent under a level
        and every constraint tangent under zero, no feasible point has its loss under that level.
        """
        centre = trial = x / self._unit
        p = len(centre)
        box = Region(np.vstack((np.eye(p), -np.eye(p))), np.full(2 * p, self._reach))
        losses = constraints = np.empty((0, p + 1))
        best, drop = np.inf, _TOLERANCE
        for _ in range(2_000 + 200 * p):
            excess, value = self._merit(trial)
            if not excess and value < best - drop / 2:
                drop *= 1 if best == np.inf else 4
                centre, best = trial, value
            losses = np.vstack((losses, self._cuts(self._f, trial)))
            constraints = np.vstack((constraints, self._cuts(self._g, trial)))
            allowed = box & _below(constraints, _TOLERANCE / 10)
            if best == np.inf:
                trial = nearest(allowed, centre, self._reach)
                continue
            while (
                found := self._step(allowed & _below(losses, best - drop), centre, drop)
            ) is None:
                if drop <= _TOLERANCE:
                    return self._unit * centre, float(best * self._f.sizes[0])
                drop /= 4
            trial = found
        raise Unsolved("the search did not settle; are the problem's functions convex?")

    def _loss(self, y: Array) -> float:
        return float(self._f.values(y)[0])

    def _merit(self, y: Array) -> tuple[float, float]:
        excess = self._g.values(y).max(initial=0.0)
        return (excess if excess > _TOLERANCE else 0.0), self._loss(y)

    def _cuts(self, function: Scaled, y: Array) -> Array:
        """Rows [slope height] for the largest outputs. A difference across a kink is no tangent."""
        point = y
        for _ in range(10):
            slopes, heights, smooth = function.tangents(point)
            rows = largest(slopes @ y + heights, 4 * len(y))
            if smooth[rows].all():
                break
            point = y + _JITTER * max(np.abs(y).max(), 1.0) * self._jitter.uniform(-1, 1, len(y))
        return np.column_stack((slopes[rows], heights[rows]))

    def _step(self, region: Region, centre: Array, drop: float) -> Array | None:
        try:
            y = nearest(region, centre, self._reach)
        except (Empty, Unsolved):
            return None
        return y if lengths(y - centre) * _LEVEL_GROUND < drop else None


def _below(cuts: Array, level: float) -> Region:
    return Region.of_half_spaces(cuts[:, :-1], level - cuts[:, -1])
