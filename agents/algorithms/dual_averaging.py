"""Distributed dual averaging."""

from typing import Any

import numpy as np

from hushnet.agents.parts.baselines import (
    Descent,
)
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class DualAveraging(Descent, kind="dual-averaging"):
    """z' = Wz + g and x' = P(c − α·z'), where c is the centre of X. It sends z."""

    citation = "Duchi, Agarwal and Wainwright, 2012"
    ranges = {**Descent.ranges, "decay": (0.5, 0.75)}

    def start(self, me: AgentState) -> Any:
        me.z = np.zeros_like(me.x)
        return me.z

    def step(self, me: AgentState, now: StepContext) -> Any:
        me.z = now.mix(me.z) + self.gradient(now)
        me.x = now.project(now.domain.centre - self.alpha(now.t) * me.z)
        return me.z
