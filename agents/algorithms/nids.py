"""NIDS, which is also known as exact diffusion."""

from typing import Any

from hushnet.agents.parts.baselines import ConstantStep
from hushnet.protocol.arrays import Array
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class Nids(ConstantStep, kind="nids"):
    """ψ' = x − α·g and x' = V(ψ' + x − ψ), with V = (I + W)/2. It sends the bracket."""

    citation = "Li, Shi and Yan, 2019"

    def start(self, me: AgentState) -> Array:
        me.psi = me.bracket = me.x
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Any:
        x = (me.bracket + now.mix(me.bracket)) / 2
        psi = x - self.step_size * self.normal_map(now, x)
        # Round 1 mixes the starting points, and the rule starts from there with ψ = x.
        me.bracket, me.psi = psi + x - (me.psi if now.t > 1 else x), psi
        me.x = now.project(x)
        return me.bracket
