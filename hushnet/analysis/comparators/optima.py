"""The dynamic and the static comparator of a run's problem."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hushnet.analysis.comparators.dispatch import DispatchSolver
from hushnet.analysis.comparators.function_cache import FunctionCache, rounds_of
from hushnet.analysis.comparators.general import GeneralSolver
from hushnet.analysis.comparators.least_squares import Empty, Unsolved
from hushnet.analysis.comparators.linear import LinearSolver
from hushnet.analysis.comparators.shared import SharedSolver
from hushnet.coordinator.problems.adversary import Adversary
from hushnet.coordinator.problems.dispatch import DispatchAdversary
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.functions import LinearModel
from hushnet.protocol.plugins.own_domain import has_projection
from hushnet.results.regenerate import Regenerated

# `LinearSolver` factorises dense matrices. Above this dimension, a descent is much faster.
_MOST_DENSE = 200


class Solver(Protocol):
    """Each method raises Empty if no point is feasible. `near` is the last solution."""

    def dynamic(self, functions: Arrays, near: Array) -> tuple[Array, float]:
        """The minimiser of f_t subject to g_t ≤ 0, and the minimum."""

    def static(self, horizon: int, near: Array) -> tuple[Array, float]:
        """The same for f_1 + … + f_T and all those rounds' constraints. Horizons ascend."""

    def require_feasible(self, horizon: int, near: Array) -> None:
        """Check feasibility only. The horizon is longer than each that was found feasible."""


@dataclass
class Comparator:
    """One optimum for each of some rounds or horizons. Rows are NaN once the set is empty."""

    points: Array
    # The comparator's cumulative loss.
    losses: Array
    # The first T for which the set (3) or (4) is empty.
    empty_from: int | None = None


def solve(
    regenerated: Regenerated, horizons: Sequence[int], progress: Callable[[int], None]
) -> tuple[Comparator, Comparator]:
    """The dynamic comparator up to the last horizon, and the static one for each horizon."""
    adversary, cache = regenerated.resolved.adversary, FunctionCache(regenerated)
    spec, solver = adversary.spec, _solver_for(adversary, cache)
    # With shared constraints, a comparator holds every agent's decision, one after another.
    width = spec.dimension * (adversary.agents if spec.sharing else 1)
    dynamic, static = (
        Comparator(np.full((rows, width), np.nan), np.full(rows, np.nan))
        for rows in (horizons[-1], len(horizons))
    )
    row_of = {horizon: row for row, horizon in enumerate(horizons)}
    last_dynamic = last_static = np.zeros(width)
    total, feasible = 0.0, 0
    for first, block in cache.load():
        for t, functions in enumerate(rounds_of(block), first):
            with _solving("dynamic", t):
                try:
                    if dynamic.empty_from is None:
                        last_dynamic, loss = solver.dynamic(functions, last_dynamic)
                        total += loss
                        dynamic.points[t - 1], dynamic.losses[t - 1] = last_dynamic, total
                except Empty:
                    dynamic.empty_from = t
            with _solving("static", t):
                try:
                    if static.empty_from is None and t in row_of:
                        last_static, static.losses[row_of[t]] = solver.static(t, last_static)
                        static.points[row_of[t]], feasible = last_static, t
                except Empty:
                    static.empty_from = _first_empty(solver, range(feasible + 1, t), last_static)
            progress(t)
    return dynamic, static


def _solver_for(adversary: Adversary, cache: FunctionCache) -> Solver:
    spec, agents = adversary.spec, adversary.agents
    if isinstance(adversary, DispatchAdversary):
        return DispatchSolver(adversary)
    if spec.sharing:
        return SharedSolver(spec, spec.sharing, agents, cache)
    if has_projection(spec.own) or (spec.own and spec.dimension > _MOST_DENSE):
        return GeneralSolver(spec, agents, cache)
    if isinstance(spec.model, LinearModel) and spec.model.kind != "softmax":
        return LinearSolver(spec.model, spec, agents, cache)
    return GeneralSolver(spec, agents, cache)


def _first_empty(solver: Solver, candidates: range, near: Array) -> int:
    def is_empty(horizon: int) -> bool:
        try:
            solver.require_feasible(horizon, near)
        except Empty:
            return True
        return False

    return candidates.start + bisect_left(candidates, True, key=is_empty)


@contextmanager
def _solving(comparator: str, t: int) -> Iterator[None]:
    try:
        yield
    except Unsolved as reason:
        raise RunError(f"no {comparator} comparator was found at round {t}: {reason}") from None
