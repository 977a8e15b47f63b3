"""Chooses a problem's function family, and adapts a plugin problem to the `Family` interface."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.functions import Family
from hushnet.protocol.model.measurements import RecordedMeasurements
from hushnet.protocol.plugins.batch_family import BatchFamily
from hushnet.protocol.plugins.batch_problem import BatchProblem
from hushnet.protocol.plugins.checking import WHOSE, checked, users_code
from hushnet.protocol.plugins.problem import Data, Problem


def build_family(spec: ProblemSpec) -> Family:
    if spec.model is not None:
        return spec.model
    if isinstance(spec.own, BatchProblem):
        return BatchFamily(spec.own, spec.constraints)
    return (
        PluginFamily(spec.own, spec.constraints)
        if isinstance(spec.own, Problem)
        else RecordedMeasurements()
    )


class PluginFamily:
    """Calls the user's functions for one agent at a time."""

    def __init__(self, problem: Problem, constraints: int) -> None:
        self._problem, self._constraints = problem, constraints

    def loss(self, data: Arrays, points: Array) -> Array:
        values, loss = np.empty(points.shape[:2]), self._problem.loss
        for row, agent_data, agent_and_round in _agents(data):
            with users_code(*agent_and_round):
                if self._problem.vectorised:
                    values[row] = checked(
                        loss(points[row].copy(), agent_data), values.shape[1:], "the loss"
                    )
                    continue
                found = [loss(point, agent_data) for point in points[row].copy()]
                if not all(isinstance(value, float) and math.isfinite(value) for value in found):
                    found = [float(checked(value, (), "the loss")) for value in found]
                values[row] = found
        return values

    def constraints(self, data: Arrays, points: Array) -> Array:
        values = np.zeros((*points.shape[:2], self._constraints))
        for row, agent_data, agent_and_round in _agents(data) if self._constraints else ():
            with users_code(*agent_and_round):
                found = plugin_constraints(self._problem, points[row].copy(), agent_data)
                values[row, :, : self._count(found.shape[1])] = found
        return values

    def loss_gradient(self, data: Arrays, x: Array) -> Array:
        gradients = np.empty(x.shape)
        for row, agent_data, agent_and_round in _agents(data):
            with users_code(*agent_and_round):
                found = self._problem.loss_gradient(x[row].copy(), agent_data)
                gradients[row] = checked(found, x.shape[1:], "the loss's gradient")
        return gradients

    def constraint_gradient(self, data: Arrays, x: Array) -> Array:
        gradients = np.zeros((len(x), self._constraints, x.shape[1]))
        for row, agent_data, agent_and_round in _agents(data) if self._constraints else ():
            with users_code(*agent_and_round):
                found = np.atleast_2d(self._problem.constraint_gradient(x[row].copy(), agent_data))
                shape = self._count(len(found)), x.shape[1]
                if found.size:
                    gradients[row, : len(found)] = checked(
                        found, shape, "the constraints' gradient"
                    )
        return gradients

    def _count(self, constraints: int) -> int:
        if constraints > self._constraints:
            raise RunError(
                f"it has {constraints} constraints, and no agent had more than "
                f"{self._constraints} in round 1"
            )
        return constraints


def plugin_constraints(problem: Problem, points: Array, data: Data) -> Array:
    """One agent's g at s points, as (s, m_i)."""
    found: Any
    if problem.vectorised:
        found = problem.constraints(points, data)
    else:
        found = [problem.constraints(point, data) for point in points]
    if found is not None:
        found = np.asarray(found, float)
        if not found.size:
            return np.empty((len(points), 0))
    shape = (len(points), *np.shape(found)[1:])
    return checked(found, shape, "a constraint's value").reshape(len(points), -1)


def _agents(data: Arrays) -> Iterator[tuple[int, Data, tuple[int, int]]]:
    # Read-only, since a write would change the functions in the simulator and not on the network.
    arrays = {name: np.broadcast_to(a, a.shape) for name, a in data.items() if name != WHOSE}
    for row, agent_and_round in enumerate(data[WHOSE].tolist()):
        yield row, {name: values[row] for name, values in arrays.items()}, agent_and_round
