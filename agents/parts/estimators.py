"""Subgradient estimators (Section III-A), with the feedback model and delay as settings."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from hushnet.agents.state import State, StepInputs
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.agent_config import AgentConfig
from hushnet.protocol.model.domains import Domain
from hushnet.protocol.plugins.contexts import Estimates


class Probes(NamedTuple):
    x: Array
    # The two points of two-point feedback, and (p/δ)·u.
    points: Array
    scaled: Array
    symmetric: bool

    @classmethod
    def about(
        cls, x: Array, u: Array, domain: Domain, delta: float, shrink: float | None, symmetric: bool
    ) -> Self:
        """Points of X. Without `shrink`, x must be far enough from the edge already."""
        step = delta * u
        if shrink is None:
            ends: tuple[Array, ...] = (x - step if symmetric else x), x + step
        else:
            ends = tuple(domain.probe(x, np.array((-step * symmetric, step)), shrink))
        points = np.concatenate(ends, axis=1).reshape(len(x), 2, -1)
        return cls(x, points, domain.slopes(u, delta), symmetric)

    def measure(self, query: Callable[[Array], Array], model: str) -> tuple[Array, Array]:
        """Estimates of a function's value at x, and of its change from there to x + δu."""
        if model == "one-point":
            value = query(self.points[:, 1:])[:, 0]
            return value, value
        values = query(self.points)
        first, change = values[:, 0], values[:, 1] - values[:, 0]
        return (first + change / 2, change / 2) if self.symmetric else (first, change)


class Estimator:
    """With h standing for f or [g]₊, and u uniform on the sphere:

    two-point   (p/δ)·(h(x + δu) − h(x))·u
    symmetric   (p/2δ)·(h(x + δu) − h(x − δu))·u, and their mean stands in for [g(x)]₊
    one-point   (p/δ)·h(x + δu)·u, and [g(x + δu)]₊ stands in for [g(x)]₊
    gradient    ∂h(x)

    With a delay of d, round t uses the estimates of round t − d, and zeros before there are any.
    """

    def __init__(self, config: AgentConfig) -> None:
        self._loss_model, self._constraint_model = config.algorithm.feedback_models()
        loss_delay, constraint_delay = config.algorithm.delays()
        p, m = config.spec.dimension, config.spec.constraints
        queues = {
            "loss_gradient": (loss_delay, p),
            "violation": (constraint_delay, m),
            "violation_gradient": (constraint_delay, m, p),
        }
        # The shape of each estimate's queue, if it is delayed.
        self.delays = {name: shape for name, shape in queues.items() if shape[0]}

    def start(self, agents: int) -> State:
        return {name: np.zeros((agents, *shape)) for name, shape in self.delays.items()}

    def estimate(
        self,
        state: State,
        now: StepInputs,
        probes: Probes,
        *,
        clip: bool = True,
    ) -> tuple[Estimates, State]:
        """Return the estimates at x, and the state that queues the delayed estimates.

        Without `clip`, the estimates are of g itself.
        """
        estimates = Estimates(self._loss(now, probes), *self._constraints(now, probes, clip))
        if not self.delays:
            return estimates, {}
        waiting = {
            name: np.concatenate((state[name][:, 1:], getattr(estimates, name)[:, None]), axis=1)
            for name in self.delays
        }
        due = {name: state[name][:, 0].copy() for name in self.delays}
        return estimates._replace(**due), waiting

    def _loss(self, now: StepInputs, probes: Probes) -> Array:
        if self._loss_model == "gradient":
            return now.oracle.loss_gradient(probes.x)
        _, change = probes.measure(now.oracle.loss, self._loss_model)
        gradient: Array = change[:, None] * probes.scaled
        return gradient

    def _constraints(self, now: StepInputs, probes: Probes, clip: bool) -> tuple[Array, Array]:
        def query(points: Array) -> Array:
            values = now.oracle.constraints(points)
            return np.maximum(values, 0.0) if clip else values

        if self._constraint_model == "gradient":
            level, gradient = (
                query(probes.x[:, None])[:, 0],
                now.oracle.constraint_gradient(probes.x),
            )
            return level, gradient * (level > 0)[..., None] if clip else gradient.copy()
        level, change = probes.measure(query, self._constraint_model)
        return level, change[:, :, None] * probes.scaled[:, None]
