"""Distributed gradient descent."""

from hushnet.agents.parts.baselines import Descent
from hushnet.protocol.arrays import Array
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class DistributedGradientDescent(Descent, kind="dgd"):
    """x' = P(Wx − α·g). It sends x."""

    citation = "Nedić and Ozdaglar, 2009"

    def step(self, me: AgentState, now: StepContext) -> Array:
        me.x = now.project(now.mix(me.x) - self.alpha(now.t) * self.gradient(now))
        return me.x
