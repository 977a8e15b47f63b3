"""Comparators for any convex problem. It needs only values, and gradients make it faster."""

import logging
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from hushnet.analysis.comparators import large
from hushnet.analysis.comparators.black_box import BlackBox, Function
from hushnet.analysis.comparators.diagnosis import is_gradient, require_convex
from hushnet.analysis.comparators.function_cache import FunctionCache, length
from hushnet.analysis.comparators.large import Gradient, Smooth
from hushnet.analysis.comparators.multipliers import Stalled
from hushnet.analysis.comparators.region import largest
from hushnet.analysis.comparators.sums import Batches, Sums
from hushnet.protocol.arrays import Array, Arrays, merge_rounds
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.plugins.families import build_family
from hushnet.protocol.plugins.problem import MissingGradient

log = logging.getLogger("hushnet")

# The level method needs no smoothness, but its time grows with about the fourth power of the
# dimension. It is the first choice up to one dimension, and the last resort up to another.
_SMALL, _MOST_WITH_KINKS = 30, 200
_REPORT_SECONDS = 10.0

_Term = tuple[Function, Gradient | None]


class GeneralSolver:
    def __init__(self, spec: ProblemSpec, agents: int, cache: FunctionCache) -> None:
        self._domain, self._cache, self._m = spec.decision_set(), cache, spec.constraints
        self._sums = Sums(build_family(spec), agents, self._report)
        self._without_gradient: set[str] = set()
        # The static problem keeps only the agents and rounds whose constraints were found to
        # matter: their indices among all rows, and their functions.
        self._working: tuple[list[int], list[Arrays]] = [], []
        self._t, self._task, self._passes, self._reported = 0, "", 0, time.monotonic()

    def dynamic(self, functions: Arrays, near: Array) -> tuple[Array, float]:
        self._t += 1
        self._task, self._passes = f"the dynamic comparator of round {self._t:,}", 0
        loss, constraints = self._loss(lambda: [functions]), self._constraints([functions])
        require_convex(loss[0], lambda _: "the agents' mean loss", self._domain, self._t)
        require_convex(constraints[0], self._constraint_name, self._domain, self._t)
        return self._minimise(loss, constraints, near)

    def static(self, horizon: int, near: Array) -> tuple[Array, float]:
        self._task, self._passes = f"the static comparator of rounds 1 to {horizon:,}", 0
        return self._over_rounds(horizon, self._loss(partial(self._batches, horizon)), near)

    def require_feasible(self, horizon: int, near: Array) -> None:
        def distance(points: Array) -> Array:
            return np.asarray(((points - near) ** 2).sum(axis=1, keepdims=True))

        self._over_rounds(horizon, (distance, lambda x: 2 * (x - near)[None]), near)

    def _over_rounds(self, horizon: int, loss: _Term, x: Array) -> tuple[Array, float]:
        """Constraint generation: solve, add the violated constraints of all rounds, and repeat."""
        rows, working = list(self._working[0]), list(self._working[1])
        self._add_violated(rows, working, horizon, x)
        while True:
            x, value = self._minimise(loss, self._constraints(working), x)
            if not self._add_violated(rows, working, horizon, x):
                self._working = rows, working
                return x, value

    def _minimise(self, loss: _Term, constraints: _Term, x: Array) -> tuple[Array, float]:
        domain = self._domain
        if len(x) > _SMALL:
            try:
                return large.minimise(
                    Smooth(*loss, domain), Smooth(*constraints, domain), domain, x
                )
            except Stalled:
                if len(x) > _MOST_WITH_KINKS:
                    raise Stalled(
                        f". Above {_MOST_WITH_KINKS} dimensions, the only kinks that it can pass "
                        "are those of a 1-norm, on a box"
                    ) from None
        problem, gradient = BlackBox(loss[0], constraints[0], domain), loss[1]
        return problem.settle(problem.guess(x, gradient and (lambda x: gradient(x)[0])))

    def _loss(self, batches: Batches) -> _Term:
        def loss(points: Array) -> Array:
            self._passes += len(points)
            return self._sums.loss(batches, points)

        return self._term("loss_gradient", loss, partial(self._sums.loss_gradient, batches))

    def _constraints(self, batches: list[Arrays]) -> _Term:
        values = partial(self._sums.constraints, lambda: batches)
        gradient = partial(self._sums.constraint_gradient, lambda: batches)
        return self._term("constraint_gradient", values, gradient)

    def _term(self, name: str, function: Function, gradient: Gradient) -> _Term:
        """The function, with the problem's own gradient if it has one that is right."""
        if name not in self._without_gradient:
            try:
                if is_gradient(gradient, function, self._domain):
                    return function, gradient
                log.warning("The problem's %s does not match its values, so it is not used.", name)
            except MissingGradient:
                if self._domain.dimension > _SMALL:
                    log.info("A %s method in the problem would make this faster.", name)
            self._without_gradient.add(name)
        return function, None

    def _add_violated(self, rows: list[int], working: list[Arrays], horizon: int, x: Array) -> bool:
        if not self._m:
            return False
        values = self._sums.constraints(partial(self._batches, horizon), x[None])
        excesses = values.reshape(-1, self._m).max(axis=1)
        excesses[rows] = 0.0
        violated, first = largest(excesses, 2 * len(x)), 0
        violated = np.sort(violated[excesses[violated] > 0])
        for batch in self._batches(horizon) if len(violated) else ():
            chosen = violated[(first <= violated) & (violated < first + length(batch))] - first
            if len(chosen):
                working.append({name: values[chosen] for name, values in batch.items()})
            first += length(batch)
        rows += violated.tolist()
        return bool(len(violated))

    def _batches(self, horizon: int) -> Iterator[Arrays]:
        return map(merge_rounds, self._cache.blocks(horizon))

    def _constraint_name(self, output: int) -> str:
        return "agent {}'s constraint {}".format(*divmod(output, self._m))

    def _report(self) -> None:
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            log.info("Solving for %s: %s points tried.", self._task, f"{self._passes:,}")
