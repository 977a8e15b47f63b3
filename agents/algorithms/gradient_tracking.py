"""Gradient tracking, in the form that is called DIGing."""

from typing import Any

import numpy as np

from hushnet.agents.parts.baselines import ConstantStep, Descent
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class GradientTracking(ConstantStep, kind="gradient-tracking"):
    """y = W·y_prev + g − g_prev and x' = P(Wx − α·y). It sends x and y."""

    citation = "Nedić, Olshevsky and Shi, 2017"
    assumptions = (*Descent.assumptions, "exact gradients")

    def start(self, me: AgentState) -> Any:
        me.y, me.g = np.zeros_like(me.x), np.zeros_like(me.x)
        return me.x, me.y

    def step(self, me: AgentState, now: StepContext) -> Any:
        (mixed_x, mixed_y), g = now.mix((me.x, me.y)), self.gradient(now)
        me.y, me.g = mixed_y + g - me.g, g
        me.x = now.project(mixed_x - self.step_size * me.y)
        return me.x, me.y
