"""Comparators for users' own convex problems, from the values of their functions alone."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.optimize import minimize

from hushnet.comparators.least_squares import Empty, Unsolved
from hushnet.comparators.region import largest
from hushnet.comparators.tape import Tape, rounds_of
from protocol.arrays import Array, Arrays
from protocol.brief import Task
from protocol.families import build_family

# From s points to their values: (s, p) to (s, outputs).
Function = Callable[[Array], Array]

# As a distance, in the unit of `Scaled`.
_TOLERANCE = 1e-6
_DIFFERENCE = 1e-7
_RESTARTS = 20


class GeneralSolver:
    def __init__(self, task: Task, agents: int, tape: Tape) -> None:
        self._task, self._agents, self._tape = task, agents, tape
        self._family = build_family(task, range(agents))
        self._unit = min(task.radius, 1.0)
        # The static problem keeps only the rounds whose constraints have been found to matter.
        self._working: dict[int, Arrays] = {}

    def dynamic(self, functions: Arrays, near: Array) -> tuple[Array, float]:
        return self._minimise(
            lambda points: self._loss(functions, points),
            lambda points: self._constraints(functions, points),
            near,
        )

    def static(self, horizon: int, near: Array) -> tuple[Array, float]:
        def loss(points: Array) -> Array:
            return np.asarray(sum(self._loss(each, points) for each in self._rounds(horizon)))

        return self._over_rounds(horizon, loss, near)

    def require_feasible(self, horizon: int, near: Array) -> None:
        self._over_rounds(horizon, lambda points: ((points - near) ** 2).sum(1)[:, None], near)

    def _over_rounds(self, horizon: int, loss: Function, x: Array) -> tuple[Array, float]:
        """Constraint generation: solve, look through all rounds for what that breaks, repeat."""
        working = dict(self._working)

        def constraints(points: Array) -> Array:
            values = [self._constraints(each, points) for each in working.values()]
            return np.hstack([points[:, :0], *values])

        while True:
            x, value = self._minimise(loss, constraints, x)
            excesses = np.array(
                [
                    self._constraints(each, x[None]).max(initial=0.0)
                    for each in self._rounds(horizon)
                ]
            )
            excesses[list(working)] = 0.0
            broken = [row for row in largest(excesses, 2 * len(x)).tolist() if excesses[row] > 0]
            if not broken:
                self._working = working
                return x, value
            for row, functions in enumerate(self._rounds(max(broken) + 1)):
                if row in broken:
                    working[row] = {name: values.copy() for name, values in functions.items()}

    def _rounds(self, horizon: int) -> Iterator[Arrays]:
        return (functions for block in self._tape.blocks(horizon) for functions in rounds_of(block))

    def _loss(self, functions: Arrays, points: Array) -> Array:
        shared = np.broadcast_to(points, (self._agents, *points.shape))
        return np.asarray(self._family.loss(functions, shared).mean(axis=0)[:, None])

    def _constraints(self, functions: Arrays, points: Array) -> Array:
        shared = np.broadcast_to(points, (self._agents, *points.shape))
        return self._family.constraints(functions, shared).swapaxes(0, 1).reshape(len(points), -1)

    def _minimise(self, loss: Function, constraints: Function, near: Array) -> tuple[Array, float]:
        """SLSQP, started again until it stops improving, since a kink can end it early."""
        task, unit = self._task, self._unit
        f, g = Scaled(loss, task, unit), Scaled(constraints, task, unit)
        y = near / unit
        best = f.values(y)[0] if g.values(y).max(initial=0.0) <= 0 else np.inf
        for _ in range(_RESTARTS):
            found = self._slsqp(
                lambda y: f.values(y)[0], lambda y: f.slopes(y)[0], y, g.values, g.slopes
            )
            if g.values(found).max(initial=0.0) > _TOLERANCE:
                if np.isfinite(best):
                    break
                y = self._deepest(g, found)
                best = f.values(y)[0]
                continue
            gain = best - f.values(found)[0]
            if gain > 0:
                y, best = found, f.values(found)[0]
            if gain <= 1e-9:
                break
        return unit * y, float(best * f.sizes[0])

    def _deepest(self, g: "Scaled", y: Array) -> Array:
        """A feasible point, found by lowering a bound on all the constraints."""
        last_axis = np.eye(len(y) + 1)[-1]
        excess = g.values(y).max()
        for _ in range(_RESTARTS):
            y = self._slsqp(
                lambda z: z[-1],
                lambda z: last_axis,
                np.append(y, excess),
                lambda z: g.values(z[:-1]) - z[-1],
                lambda z: np.column_stack((g.slopes(z[:-1]), -np.ones(len(g.sizes)))),
            )
            before, excess = excess, g.values(y).max()
            if excess <= _TOLERANCE:
                return y
            if excess > 0.999 * before:
                raise Empty
        raise Unsolved("SLSQP could not tell whether the constraints can be met")

    def _slsqp(
        self,
        value: Callable[[Array], Any],
        gradient: Callable[[Array], Array],
        start: Array,
        excesses: Callable[[Array], Array],
        slopes: Callable[[Array], Array],
    ) -> Array:
        """A point of X. Variables after the first p are non-negative, and are not returned."""
        p, reach = self._task.dimension, self._task.radius / self._unit
        in_x = np.arange(len(start)) < p
        constraints: list[Any] = [
            {"type": "ineq", "fun": lambda z: -excesses(z), "jac": lambda z: -slopes(z)}
        ]
        if self._task.domain == "ball":
            constraints.append(
                {
                    "type": "ineq",
                    "fun": lambda z: (reach - z[:p] @ z[:p] / reach) / 2,
                    "jac": lambda z: -z * in_x / reach,
                }
            )
        result = minimize(
            value,
            start,
            jac=gradient,
            method="SLSQP",
            bounds=[(-reach, reach) if inside else (0, None) for inside in in_x],
            constraints=constraints,
            options={"ftol": 1e-11, "maxiter": 100 + 20 * p},
        )
        return self._task.decision_set().project(self._unit * result.x[:p]) / self._unit


class Scaled:
    """A function of y = x / unit, with outputs that change by about 1 over a step of 1."""

    def __init__(self, function: Function, task: Task, unit: float) -> None:
        self._function, self._unit = function, unit
        self._axes = np.eye(task.dimension)
        probes = self._raw(np.vstack((0 * self._axes[0], self._axes, -self._axes)))
        sizes = np.abs(probes[1:] - probes[0]).mean(axis=0)
        self.sizes: Array = np.where(sizes > 0, sizes, np.where(probes[0], np.abs(probes[0]), 1.0))
        self._last = b"", self.sizes

    def values(self, y: Array) -> Array:
        if y.tobytes() != self._last[0]:
            self._last = y.tobytes(), self._raw(y[None])[0] / self.sizes
        return self._last[1]

    def slopes(self, y: Array) -> Array:
        """Differences are taken towards the origin, which keeps them inside X."""
        steps = -np.copysign(_DIFFERENCE * np.maximum(np.abs(y), 1.0), y)
        changes = self._raw(y + steps * self._axes) / self.sizes - self.values(y)
        return np.ascontiguousarray(changes.T / steps)

    def _raw(self, y: Array) -> Array:
        values = self._function(self._unit * y)
        if not np.isfinite(values).all():
            raise Unsolved(
                "the problem's functions are not finite at a point that the solver tried"
            )
        return values
