"""Comparators for a plugin's convex problem, from the values of its functions alone."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from hushnet.analysis.comparators.black_box import BlackBox, Function
from hushnet.analysis.comparators.function_cache import FunctionCache, rounds_of
from hushnet.analysis.comparators.region import largest
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.errors import InputError
from hushnet.protocol.plugins.families import build_family

Rounds = Callable[[], Iterable[Arrays]]


class GeneralSolver:
    def __init__(self, spec: ProblemSpec, agents: int, cache: FunctionCache) -> None:
        self._domain, self._agents, self._cache = spec.decision_set(), agents, cache
        self._family = build_family(spec)
        self._has_gradient = True
        # The static problem keeps only the rounds whose constraints have been found to matter.
        self._working: dict[int, Arrays] = {}

    def dynamic(self, functions: Arrays, near: Array) -> tuple[Array, float]:
        problem = BlackBox(
            partial(self._loss, functions), partial(self._constraints, functions), self._domain
        )
        return problem.settle(self._guess(problem, near, lambda: [functions]))

    def static(self, horizon: int, near: Array) -> tuple[Array, float]:
        def loss(points: Array) -> Array:
            return np.asarray(sum(self._loss(each, points) for each in self._rounds(horizon)))

        return self._over_rounds(horizon, loss, near, lambda: self._rounds(horizon))

    def require_feasible(self, horizon: int, near: Array) -> None:
        self._over_rounds(horizon, lambda points: ((points - near) ** 2).sum(1)[:, None], near)

    def _over_rounds(
        self, horizon: int, loss: Function, x: Array, terms: Rounds | None = None
    ) -> tuple[Array, float]:
        """Constraint generation: solve, add the violated constraints of all rounds, and repeat."""
        working = dict(self._working)

        def constraints(points: Array) -> Array:
            values = [self._constraints(each, points) for each in working.values()]
            return np.hstack([points[:, :0], *values])

        while True:
            problem = BlackBox(loss, constraints, self._domain)
            x = self._guess(problem, x, terms) if terms else problem.guess(x)
            if self._add_violated(working, horizon, x):
                continue
            x, value = problem.settle(x)
            if not self._add_violated(working, horizon, x):
                self._working = working
                return x, value

    def _guess(self, problem: BlackBox, x: Array, terms: Rounds) -> Array:
        """A first answer. It uses the plugin's gradient of the loss, if the plugin has one."""

        def gradient(x: Array) -> Array:
            shared = np.broadcast_to(x, (self._agents, len(x)))
            return np.asarray(
                sum(self._family.loss_gradient(each, shared).mean(axis=0) for each in terms())
            )

        if self._has_gradient:
            try:
                return problem.guess(x, gradient)
            except InputError:
                self._has_gradient = False
        return problem.guess(x)

    def _add_violated(self, working: dict[int, Arrays], horizon: int, x: Array) -> bool:
        rounds = self._rounds(horizon)
        excesses = np.array([self._constraints(each, x[None]).max(initial=0.0) for each in rounds])
        excesses[list(working)] = 0.0
        violated = {row for row in largest(excesses, 2 * len(x)).tolist() if excesses[row] > 0}
        for row, functions in enumerate(self._rounds(max(violated, default=-1) + 1)):
            if row in violated:
                working[row] = {name: values.copy() for name, values in functions.items()}
        return bool(violated)

    def _rounds(self, horizon: int) -> Iterator[Arrays]:
        return (
            functions for block in self._cache.blocks(horizon) for functions in rounds_of(block)
        )

    def _loss(self, functions: Arrays, points: Array) -> Array:
        shared = np.broadcast_to(points, (self._agents, *points.shape))
        return np.asarray(self._family.loss(functions, shared).mean(axis=0)[:, None])

    def _constraints(self, functions: Arrays, points: Array) -> Array:
        shared = np.broadcast_to(points, (self._agents, *points.shape))
        return self._family.constraints(functions, shared).swapaxes(0, 1).reshape(len(points), -1)
