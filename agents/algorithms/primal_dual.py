"""Algorithm 1 of Zhang et al., arXiv:2406.14060."""

import numpy as np

from hushnet.agents.parts.schedules import Scheduled
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class PrimalDual(Scheduled, kind="primal-dual"):
    """The paper's event-triggered primal-dual method."""

    vectorised = True
    citation = "Zhang, Yi, Wen, Cao, Johansson, Chai and Yang, arXiv:2406.14060"
    assumptions = ("doubly stochastic weights", "its own trigger", "exact messages")
    ranges = {"alpha0": Range(1e-3, 10), "tau0": Range(0.1, 1e4)}

    def step(self, me: AgentState, now: StepContext) -> Array:
        alpha, beta, gamma = self.sequences.at(now.t + 1)
        loss_gradient, violation, violation_gradient = now.estimate()
        # (8) consensus on the last publications
        z = now.mix()
        # (9a) the direction
        omega = loss_gradient + np.vecmat(me.q, violation_gradient)
        # (9b) the primal step
        x, me.x = me.x, now.project(z - alpha * omega)
        # (9c) the dual step
        predicted_violation = violation + np.matvec(violation_gradient, me.x - x)
        me.q = np.maximum((1.0 - beta * gamma) * me.q + gamma * predicted_violation, 0.0)
        # The event-triggering check follows, against `threshold`.
        return me.x
