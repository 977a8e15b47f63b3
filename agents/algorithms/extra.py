"""EXTRA, the exact first-order algorithm."""

from typing import Any

from hushnet.agents.parts.baselines import ConstantStep
from hushnet.protocol.arrays import Array
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class Extra(ConstantStep, kind="extra"):
    """x' = x + Wx − V·x_prev − α·(g − g_prev), with V = (I + W)/2. It sends x."""

    citation = "Shi, Ling, Wu and Yin, 2015"

    def start(self, me: AgentState) -> Array:
        # `previous` is V·x_prev − α·g_prev. This start makes the first step Wx − α·g.
        me.iterate = me.previous = me.x
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Any:
        x, mixed = me.iterate, now.mix(me.iterate)
        step = self.step_size * self.normal_map(now, x)
        me.iterate = x + mixed - step - me.previous
        me.previous = (x + mixed) / 2 - step
        me.x = now.project(me.iterate)
        return me.iterate
