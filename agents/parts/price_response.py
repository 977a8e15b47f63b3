"""How an agent with a decision of its own responds to the prices of the shared constraints."""

from collections.abc import Callable
from typing import Self

import numpy as np
from pydantic import model_validator

from hushnet.agents.parts.local_solver import minimise
from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, StepContext
from hushnet.protocol.plugins.interface import Algorithm

# Without noise, probes are this share of the set apart, so they give the gradient almost exactly.
_PROBE_SHARE = 1e-6


class PriceResponse(Algorithm):
    """A method whose primal step is an argmin of the agent's own Lagrangian.

    The argmin needs full feedback. With less, the agent takes one gradient step towards it.
    """

    vectorised = True
    shared = True

    @model_validator(mode="after")
    def _refuse_poor_feedback(self) -> Self:
        if "one-point" in self.allowed_feedback():
            raise ValueError(f"{self.kind} needs more than one-point feedback")
        if any(self.delays()):
            raise ValueError(f"{self.kind} cannot use delayed feedback")
        return self

    def probe_schedule(self, t: int, radius: float) -> tuple[float, float]:
        if self.probe_width:
            return super().probe_schedule(t, radius)
        return _PROBE_SHARE, _PROBE_SHARE * radius

    def start(self, me: AgentState) -> Array:
        me.gradient, me.jacobian = np.zeros_like(me.x), np.zeros(me.q.shape + me.x.shape[1:])
        me.variation = np.zeros((len(me.x), 1))
        return me.q

    def observe(self, me: AgentState, now: StepContext) -> Array:
        """Update the estimates of ∇f and of g's Jacobian at x, and return g(x)."""
        gradient, g, jacobian = now.estimate(me.x, clip=False, symmetric=True)
        loss_model, constraint_model = self.feedback_models()
        if loss_model == "two-point":
            gradient = _corrected(now, me.gradient[:, None], gradient[:, None])[:, 0]
        if constraint_model == "two-point":
            jacobian = _corrected(now, me.jacobian, jacobian)
            # The decision may be at the edge of X, where the probes had to move inwards.
            g = g + np.matvec(jacobian, me.x - now.domain.project(me.x, now.delta / now.radius))
        if now.t > 1:
            change = gradient - me.gradient + np.vecmat(me.q, jacobian - me.jacobian)
            me.variation += np.vecdot(change, change)[:, None]
        me.gradient, me.jacobian = gradient, jacobian
        return g

    def respond(
        self,
        me: AgentState,
        now: StepContext,
        g: Array,
        prices: Callable[[Array], Array],
        steepness: Array | float = 0.0,
    ) -> Array:
        """Move x to where ∇f + Jᵀ·prices(g) allows no descent in X, and return g there.

        `steepness` is how fast each price rises with its own g.
        """
        if self.allowed_feedback() == ("full", "full"):

            def slope_at(v: Array) -> Array:
                gradient, g, jacobian = now.estimate(v, clip=False)
                return np.asarray(gradient + np.vecmat(prices(g), jacobian))

            me.x = minimise(slope_at, now.domain.nearest, me.x, np.ones_like(me.variation))
            return now.constraints(me.x)
        slope = me.gradient + np.vecmat(prices(g), me.jacobian)
        # A step that overshoots makes the gradient vary, and so does noise. Both shorten the steps.
        size = own_size(me, now)
        from_prices = size * (steepness * lengths(me.jacobian) ** 2).sum(axis=1, keepdims=True)
        # Probes renew a gradient in about p rounds, so a step may go only 1/p of the way.
        lag = now.domain.plane_dimension if "two-point" in self.feedback_models() else 1
        bend = np.maximum(lag * np.sqrt(me.variation) + from_prices, lengths(slope)[:, None] / 2)
        x, me.x = me.x, now.domain.nearest(me.x - size * slope / np.where(bend > 0, bend, 1.0))
        return np.asarray(g + np.matvec(me.jacobian, me.x - x))


def own_size(me: AgentState, now: StepContext) -> Array:
    """About half the diameter of each agent's set, as a column."""
    return now.radius * lengths(np.full(me.x.shape, now.domain.stretch))[:, None]


def _corrected(now: StepContext, known: Array, estimates: Array) -> Array:
    """Gradients that are corrected along the direction probed, and kept in all others.

    Unlike a two-point estimate, they have no variance once x rests. After SEGA, by Hanzely,
    Mishchenko and Richtárik (2018).
    """
    u = now.direction
    expected = np.matvec(known, u)[..., None] * now.domain.slopes(u, 1.0)[:, None]
    return np.asarray(known + (estimates - expected) / max(now.domain.plane_dimension, 1))
