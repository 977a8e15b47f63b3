"""Push-pull, or the AB method: gradient tracking on a directed graph."""

from typing import Any

import numpy as np

from hushnet.agents.parts.baselines import (
    EXACT,
    ConstantStep,
)
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class PushPull(ConstantStep, kind="push-pull"):
    """x' = P(Rx − α·y) and y' = C(y + g' − g). It sends x and the bracket.

    R is W, whose rows sum to 1. The columns of C sum to 1.
    """

    citation = "Pu, Shi, Xu and Nedić, 2021"
    assumptions = ("a fixed graph", "reliable links", "its own trigger", "no constraints", *EXACT)

    def start(self, me: AgentState) -> Any:
        me.bracket, me.g = np.zeros_like(me.x), np.zeros_like(me.x)
        return me.x, me.bracket

    def step(self, me: AgentState, now: StepContext) -> Any:
        own = me.x, me.bracket
        (pulled, _), (_, y) = now.mix(own), now.push(own)
        me.x = now.project(pulled - self.step_size * y)
        g = self.gradient(now, me.x)
        me.bracket, me.g = y + g - me.g, g
        return me.x, me.bracket
