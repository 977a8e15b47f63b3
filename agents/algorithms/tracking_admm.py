"""Tracking-ADMM, for shared constraints."""

from typing import Any

import numpy as np

from hushnet.agents.parts.baselines import EXACT, Positive
from hushnet.agents.parts.price_response import PriceResponse
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class TrackingAdmm(PriceResponse, kind="tracking-admm"):
    """With V = (I + W)/2, s = Vd and ℓ = Vλ:

    x' = argmin f(v) + ℓᵀg(v) + (c/2)·‖g(v) − g(x) + s‖², d' = s + g(x') − g(x), λ' = ℓ + c·d'.

    It sends d and λ, and Σd = Σg. For an inequality, g includes the best slack that is at least 0.
    """

    citation = "Falsone, Notarnicola, Notarstefano and Prandini, 2020"
    assumptions = (
        *("doubly stochastic weights", "an undirected graph", "a fixed graph", "reliable links"),
        *("its own trigger", *EXACT),
    )
    ranges = {"penalty": Range(1e-3, 100)}

    # c
    penalty: Positive = 0.1

    def start(self, me: AgentState) -> Any:
        super().start(me)
        me.d, me.last_g = np.zeros_like(me.q), np.zeros_like(me.q)
        return me.d, me.q

    def step(self, me: AgentState, now: StepContext) -> Any:
        g, c = self.observe(me, now), self.penalty
        if now.t == 1:
            # The paper starts from d = g(x), which an agent first sees now.
            me.d = me.last_g = g
            return me.d, me.q
        mixed_d, mixed_q = now.mix((me.d, me.q))
        s, mixed = (me.d + mixed_d) / 2, (me.q + mixed_q) / 2

        def price(g: Array) -> Any:
            return me.spec.sharing.clip(mixed + c * (g - me.last_g + s))

        me.q = price(self.respond(me, now, g, price, c))
        me.d = (me.q - mixed) / c
        me.last_g = me.last_g + me.d - s
        return me.d, me.q
