"""Algorithm 1 of Zhang et al., arXiv:2406.14060."""

from typing import Any

import numpy as np

from hushnet.agents.parts.scale_free import normalise, start_scale
from hushnet.agents.parts.schedules import Scheduled
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, Estimates, Proposal, StepContext


class PrimalDual(Scheduled, kind="primal-dual"):
    """The paper's event-triggered primal-dual method."""

    vectorised = True
    citation = "Zhang, Yi, Wen, Cao, Johansson, Chai and Yang, arXiv:2406.14060"
    assumptions = ("doubly stochastic weights", "its own trigger", "exact messages")
    ranges = {"alpha0": Range(1e-3, 10), "tau0": Range(0.1, 1e4)}

    def start(self, me: AgentState) -> Any:
        if self.schedule != "scale-free":
            return me.x
        start_scale(me)
        return me.x, me.scale

    def step(self, me: AgentState, now: StepContext) -> Any:
        if self.schedule == "scale-free":
            return self._scale_free_step(me, now)
        # (8) consensus on the last publications
        self._descend(me, now, now.mix(), self._estimate(now))
        # The event-triggering check follows, against `threshold`.
        return me.x

    def _descend(
        self,
        me: AgentState,
        now: StepContext,
        z: Array,
        estimates: Estimates,
        weights: Array | float = 1.0,
    ) -> None:
        alpha, beta, gamma = self.sequences.at(now.t + 1)
        loss_gradient, violation, violation_gradient = estimates
        # (9a) the direction
        omega = loss_gradient + np.vecmat(me.q, violation_gradient)
        # (9b) the primal step
        x, me.x = me.x, now.project(z - alpha * weights * omega)
        # (9c) the dual step
        predicted_violation = violation + np.matvec(violation_gradient, me.x - x)
        me.q = np.maximum((1.0 - beta * gamma) * me.q + gamma * predicted_violation, 0.0)

    def _estimate(self, now: StepContext) -> Estimates:
        if not self.probe_width:
            return now.estimate()
        # Wide probes go to both sides, so that curvature cancels. They measure g itself, because
        # [g]₊ would keep the decision a whole probe away from a constraint.
        gradient, level, jacobian = now.estimate(clip=False, symmetric=True)
        return Estimates(gradient, np.maximum(level, 0.0), jacobian * (level > 0)[..., None])

    def _scale_free_step(self, me: AgentState, now: StepContext) -> Proposal:
        found, (sent, sent_scale), stretch = self._estimate(now), now.sent, now.domain.stretch
        found = found._replace(loss_gradient=normalise(me, now, found.loss_gradient))
        # Steps add up between messages. With (8) alone, a threshold high enough to ignore noise
        # would also stop the descent.
        pull = now.mix()[0] - sent
        if not now.sends_by_threshold:
            # Old copies could then pull x without end, so a message moves its two ends only once.
            (received, _), weight = now.sum(weighted=True, fresh=True)
            pull = (now.triggered[:, None] * pull + received - weight * sent) / 2
        # Steps and changes are measured in the widths of a box, whatever each coordinate's unit.
        self._descend(me, now, me.x + pull, found, stretch**2)
        change = lengths((me.x - sent) / np.where(stretch, stretch, 1.0))
        # An agent at rest must still tell its scale, or its loss would lose weight.
        threshold = np.where(me.scale > 1.1 * sent_scale, 0.0, self.threshold(now.t + 1))
        return Proposal((me.x, me.scale), change, threshold)
