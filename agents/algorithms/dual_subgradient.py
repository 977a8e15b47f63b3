"""The distributed dual subgradient method, for shared constraints."""

from typing import Any

from hushnet.agents.parts.baselines import Diminishing, Positive
from hushnet.agents.parts.price_response import PriceResponse
from hushnet.protocol.config.algorithms import Exponent
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class DualSubgradient(PriceResponse, Diminishing, kind="dual-subgradient"):
    """ℓ = Wλ, x' = argmin f(v) + ℓᵀg(v) and λ' = [ℓ + α_t·g(x')]₊. It sends λ.

    The decision is x itself. The paper's output is the average of x, weighted by α.
    """

    citation = "Falsone, Margellos, Garatti and Prandini, 2017"
    assumptions = ("doubly stochastic weights", "reliable links", "its own trigger")
    ranges = {"step_size": Range(1e-3, 100), "decay": (0.51, 0.75, 1.0)}

    step_size: Positive = 1.0
    decay: Exponent = 1.0

    def step(self, me: AgentState, now: StepContext) -> Any:
        mixed = now.mix(me.q)
        g = self.respond(me, now, self.observe(me, now), lambda _: mixed)
        me.q = me.spec.sharing.clip(mixed + self.alpha(now.t) * g)
        return me.q
