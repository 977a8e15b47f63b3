"""Subgradient-push, for directed graphs that may change."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from hushnet.agents.parts.baselines import (
    Descent,
)
from hushnet.protocol.arrays import Array
from hushnet.protocol.plugins.contexts import AgentState, StepContext
from hushnet.protocol.plugins.interface import Assumption, IdleKeys


class PushSum(Descent, kind="push-sum"):
    """w' = Cw, z = P(Cx/w') and x' = w'·z − α·∇f(z). The decision is z, and it sends x and w."""

    citation = "Nedić and Olshevsky, 2015"
    assumptions: ClassVar[Sequence[Assumption]] = (
        "reliable links",
        "its own trigger",
        "exact messages",
        "no constraints",
    )

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        yield from super().idle_keys(constrained=constrained, no_threshold=no_threshold)
        yield "graph.weights", f"{self.kind} weights each message by its sender's out-degree"

    def start(self, me: AgentState) -> Any:
        me.mass, me.weight = me.x, np.ones((len(me.x), 1))
        return me.mass, me.weight

    def step(self, me: AgentState, now: StepContext) -> Any:
        self.descend(me, now, *now.push((me.mass, me.weight)))
        return me.mass, me.weight

    def descend(self, me: AgentState, now: StepContext, mass: Array, weight: Array) -> None:
        # An agent that hears nobody keeps giving its weight away, until none is left.
        me.weight = np.maximum(weight, 1e-100)
        me.x = now.project(mass / me.weight)
        me.mass = me.weight * me.x - self.alpha(now.t) * self.gradient(now, me.x)
