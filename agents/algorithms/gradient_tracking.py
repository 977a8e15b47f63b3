"""Gradient tracking, in the form that is called DIGing."""

from typing import Any

import numpy as np

from hushnet.agents.parts.baselines import ConstantStep, Descent
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class GradientTracking(ConstantStep, kind="gradient-tracking"):
    """y = W·y_prev + g − g_prev and x' = Wx − α·y. It sends x and y."""

    citation = "Nedić, Olshevsky and Shi, 2017"
    assumptions = (*Descent.assumptions, "exact gradients")

    def start(self, me: AgentState) -> Any:
        me.iterate, me.y, me.g = me.x, np.zeros_like(me.x), np.zeros_like(me.x)
        return me.iterate, me.y

    def step(self, me: AgentState, now: StepContext) -> Any:
        mixed_x, mixed_y = now.mix((me.iterate, me.y))
        # Without smoothing, neighbours outside X would overshoot each other at any step size.
        g = self.normal_map(now, me.iterate, smoothed=(me.iterate + mixed_x) / 2)
        me.y, me.g = mixed_y + g - me.g, g
        me.iterate = mixed_x - self.step_size * me.y
        me.x = now.project(me.iterate)
        return me.iterate, me.y
