"""Comparators for economic dispatch, from the merit order."""

import numpy as np

from hushnet.analysis.comparators.least_squares import Empty
from hushnet.coordinator.problems.dispatch import DispatchAdversary
from hushnet.protocol.arrays import Array, Arrays


class DispatchSolver:
    def __init__(self, adversary: DispatchAdversary) -> None:
        self._adversary = adversary

    def dynamic(self, functions: Arrays, near: Array) -> tuple[Array, float]:
        return self._cheapest(functions["share"].sum())

    def static(self, horizon: int, near: Array) -> tuple[Array, float]:
        self.require_feasible(horizon, near)
        outputs, cost = self._cheapest(self._adversary.demand(1, 1)[0])
        return outputs, horizon * cost

    def require_feasible(self, horizon: int, near: Array) -> None:
        """No fixed outputs meet two different demands."""
        if np.ptp(self._adversary.demand(1, horizon)):
            raise Empty

    def _cheapest(self, demand: float) -> tuple[Array, float]:
        outputs, costs, _ = self._adversary.merit_order.solve(np.array([demand]))
        return outputs[0], float(costs[0])
