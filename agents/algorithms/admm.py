"""Decentralised ADMM."""

import numpy as np

from hushnet.agents.parts.baselines import (
    EXACT,
    PENALTIES,
    STEADY_LINKS,
    Penalised,
    Positive,
)
from hushnet.agents.parts.local_solver import minimise
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, StepContext
from hushnet.protocol.plugins.interface import IdleKeys


class Admm(Penalised, kind="admm"):
    """λ' = λ + c·Σ(x_i − x_j) and x' = argmin f(v) + ⟨v, λ' − c·Σ(x_i + x_j)⟩ + c·d·‖v‖².

    The sums are over the d neighbours, and use the published values. It sends x. The argmin needs
    full feedback. With less, f is linearised at x, and (ρ/2)·‖v − x‖² is added.
    """

    citation = "Shi, Ling, Yuan, Wu and Yin, 2014"
    assumptions = (*STEADY_LINKS[1:], *EXACT)
    ranges = {"penalty": Range(0.01, 100), "constraint_penalty": PENALTIES}

    # c
    penalty: Positive = 1.0
    # ρ. Without it, ρ is the mean curvature that the agent has seen between its gradients.
    proximal_weight: Positive | None = None

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        yield from super().idle_keys(constrained=constrained, no_threshold=no_threshold)
        yield "graph.weights", f"{self.kind} gives every neighbour the same weight"
        if self.allowed_feedback() == ("full", "full"):
            yield "algorithm.proximal_weight", "with full feedback, f is not linearised"

    def start(self, me: AgentState) -> Array:
        me.multiplier, me.last_g, me.last_x = np.zeros_like(me.x), np.zeros_like(me.x), me.x
        me.rho = np.full((len(me.x), 1), self.proximal_weight or self.penalty)
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Array:
        (others, degree), c = now.sum(), self.penalty
        own = degree * now.sent
        me.multiplier = me.multiplier + c * (own - others)
        linear, quadratic = me.multiplier - c * (own + others), 2 * c * degree

        if self.allowed_feedback() == ("full", "full"):
            me.x = minimise(
                lambda v: self.gradient(now, v) + linear + quadratic * v,
                now.project,
                me.x,
                1 / (quadratic + c),
            )
        else:
            g = self.gradient(now)
            if self.proximal_weight is None:
                _update_curvature(me, g, now.t)
            me.x = now.project(me.x - (g + linear + quadratic * me.x) / (quadratic + me.rho))
        return me.x


def _update_curvature(me: AgentState, g: Array, t: int) -> None:
    """Noise in g looks like curvature, so under noise the steps shorten, as they should."""
    moved = lengths(me.x - me.last_x)[:, None]
    seen = np.where(moved > 0, lengths(g - me.last_g)[:, None] / moved, me.rho)
    me.rho, me.last_g, me.last_x = me.rho + (seen - me.rho) / t, g, me.x
