"""Subgradient-push with running sums, which survives lost messages."""

from typing import Any

import numpy as np

from hushnet.agents.algorithms.push_sum import PushSum
from hushnet.protocol.arrays import Array
from hushnet.protocol.plugins.contexts import AgentState, StepContext

# An agent with less weight than this keeps it, because its step is divided by its weight.
LEAST_SHARED_WEIGHT = 0.1


class RobustPushSum(PushSum, kind="robust-push-sum"):
    """Each link carries σ, the total of all shares so far. A receiver adds σ − ρ, and keeps ρ = σ.

    So the next message that arrives also delivers the shares of those that did not.
    """

    citation = "Hadjicostis, Vaidya and Domínguez-García, 2016"
    per_neighbour = True
    assumptions = ("exact messages", "no constraints")

    def start(self, me: AgentState) -> Any:
        super().start(me)
        # The last column is the weight.
        me.sigma = me.rho = np.zeros((*me.neighbours.shape, me.x.shape[1] + 1))
        return self._share(me, np.ones(len(me.x), bool))

    def step(self, me: AgentState, now: StepContext) -> Any:
        heard = now.neighbours
        rho = np.where(heard.round[..., None] > 0, heard.value, me.rho)
        arrived, me.rho = (rho - me.rho).sum(axis=1), rho
        self.descend(me, now, me.mass + arrived[:, :-1], me.weight + arrived[:, -1:])
        # While a trigger holds one share back, the agent sets no more aside.
        return self._share(me, now.triggered & (me.weight[:, 0] >= LEAST_SHARED_WEIGHT))

    def _share(self, me: AgentState, sharing: Array) -> Any:
        listening = me.listening & sharing[:, None]
        parts = 1 + listening.sum(axis=1, keepdims=True)
        me.mass, me.weight = me.mass / parts, me.weight / parts
        me.sigma = me.sigma + listening[..., None] * np.hstack((me.mass, me.weight))[:, None]
        return me.sigma
