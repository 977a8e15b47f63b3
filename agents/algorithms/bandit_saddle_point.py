"""The saddle-point method with bandit feedback for f and g, reference [16] of the paper."""

import numpy as np

from hushnet.agents.parts.baselines import (
    Centralised,
    Diminishing,
    Positive,
)
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, StepContext
from hushnet.protocol.plugins.interface import NO_CONSTRAINTS, IdleKeys


class BanditSaddlePoint(Centralised, kind="bandit-saddle-point"):
    """x' = P(x − α·(ĝ + Ĵᵀq)) and q' = [q + α·(ḡ − κ·α·q)]₊. ḡ is the mean of the two probes."""

    citation = "Cao and Liu, 2019"
    ranges = {**Diminishing.ranges, "damping": Range(0.01, 100)}

    # κ
    damping: Positive = 1.0

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        if not constrained:
            yield "algorithm.damping", NO_CONSTRAINTS

    def step(self, me: AgentState, now: StepContext) -> Array:
        (gradient, level, jacobian), alpha = (
            now.estimate(clip=False, symmetric=True),
            self.alpha(now.t),
        )
        me.x = now.project(me.x - alpha * (gradient + np.vecmat(me.q, jacobian)))
        me.q = np.maximum(me.q + alpha * (level - self.damping * alpha * me.q), 0.0)
        return me.x
