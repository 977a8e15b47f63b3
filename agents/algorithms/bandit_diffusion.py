"""Distributed bandit mirror descent with the Euclidean map, reference [19] of the paper."""

from hushnet.agents.parts.baselines import Descent
from hushnet.protocol.arrays import Array
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class BanditDiffusion(Descent, kind="bandit-diffusion"):
    """y = P(x − α·ĝ) and x' = Wy, where ĝ comes from f(x + δu) and f(x − δu). It sends y."""

    citation = "Yuan, Hong, Ho and Xu, 2021"

    def step(self, me: AgentState, now: StepContext) -> Array:
        x = now.mix(me.x)
        me.x = now.project(x - self.alpha(now.t) * self.gradient(now, x, symmetric=True))
        return me.x
