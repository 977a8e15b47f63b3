"""BanSaP, the bandit saddle-point method, reference [15] of the paper."""

import numpy as np

from hushnet.agents.parts.baselines import (
    Centralised,
    Diminishing,
    Positive,
)
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.algorithms import FeedbackModel
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, StepContext
from hushnet.protocol.plugins.interface import NO_CONSTRAINTS, IdleKeys


class BanSaP(Centralised, kind="bansap"):
    """x' = P(x − α·(ĝ + Jᵀq)) and q' = [q + μ·(g(x) + J(x' − x))]₊, with the true Jacobian J."""

    citation = "Chen and Giannakis, 2019"
    ranges = {**Diminishing.ranges, "dual_step": Range(1e-3, 10)}

    constraint_feedback: FeedbackModel | None = "gradient"
    # μ is dual_step/t^decay.
    dual_step: Positive = 0.1

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        if not constrained:
            yield "algorithm.dual_step", NO_CONSTRAINTS

    def step(self, me: AgentState, now: StepContext) -> Array:
        gradient, level, jacobian = now.estimate(clip=False, symmetric=True)
        x, me.x = (
            me.x,
            now.project(me.x - self.alpha(now.t) * (gradient + np.vecmat(me.q, jacobian))),
        )
        mu = self.dual_step / now.t**self.decay
        me.q = np.maximum(me.q + mu * (level + np.matvec(jacobian, me.x - x)), 0.0)
        return me.x
