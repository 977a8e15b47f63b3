"""Distributed online mirror descent."""

import numpy as np

from hushnet.agents.parts.baselines import (
    Descent,
)
from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import Simplex
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class MirrorDescent(Descent, kind="mirror-descent"):
    """x' ∝ (Wx)·exp(−α·g) on the simplex. On other sets the map is Euclidean, as in dgd."""

    citation = "Shahrampour and Jadbabaie, 2018"

    def step(self, me: AgentState, now: StepContext) -> Array:
        mixed, step = now.mix(me.x), self.alpha(now.t) * self.gradient(now)
        if isinstance(now.domain, Simplex):
            # A codec can round a weight to zero or below, and it could then never grow.
            exponents = np.log(np.maximum(mixed, 1e-300)) - step
            weights = np.exp(exponents - exponents.max(axis=1, keepdims=True))
            me.x = now.project(weights / weights.sum(axis=1, keepdims=True))
        else:
            me.x = now.project(mixed - step)
        return me.x
