"""hushnet's own method for shared constraints. docs/shared-constraints.md explains it."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hushnet.agents.parts.baselines import Positive
from hushnet.agents.parts.price_response import PriceResponse, own_size
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.algorithms import Threshold
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.config.sending import AutoCodec, CodecSettings, Float32Codec
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, Proposal, StepContext

# A price is drawn this share of the way to the agent's last publication, and to its neighbours'.
_PULL = 0.4
# Until about this round, prices move fast and a lost message matters most, so more is forgotten.
_EARLY_ROUNDS = 200
# An agent that has missed a message publishes at least this often, for a while.
_REPEAT_EVERY = 3
# A level is positive even if nothing has a cost. float32 can hold this.
_LOWEST_LEVEL = 1e-30


class SharedPrimalDual(PriceResponse, kind="shared-primal-dual"):
    """Each agent buys from its cheaper neighbours, and prices the rest of its own constraint term.

    It publishes its price q and its price level, the recent size of q. Prices are compared as
    shares of that level, so no setting has a unit.
    """

    citation = "hushnet, after the dual consensus ADMM of Chang, Hong and Wang, 2015"
    assumptions = ("an undirected graph", "its own trigger")
    ranges = {"tau0": Range(0.01, 10), "inertia": Range(2, 200), "forgetting": Range(0.01, 3)}

    tau0: Threshold = 0.3
    # With more inertia, prices move more slowly, and agents buy more for the same gap in price.
    inertia: Positive = 13.5
    # What has been bought fades like 1/t^forgetting, and so does the error from a lost message.
    forgetting: Annotated[float, Field(ge=0, le=5)] = 0.4

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        return Float32Codec() if isinstance(chosen, AutoCodec) else chosen

    def threshold(self, t: int) -> float:
        return self.tau0 / math.sqrt(t)

    def start(self, me: AgentState) -> Any:
        super().start(me)
        me.level, me.bought = np.zeros_like(me.q), np.zeros_like(me.q)
        me.memory, me.repeat_until = np.ones_like(me.q), np.zeros(len(me.q), int)
        return me.q, me.level

    def step(self, me: AgentState, now: StepContext) -> Proposal:
        t, sharing, (sent, _) = now.t, me.spec.sharing, now.sent
        g = self.observe(me, now)
        marginal = _marginal_cost(me, now)
        if t == 1:
            # From this price the agent stays where it is, so the run starts without a jolt.
            me.q = sharing.clip(-np.sign(np.matvec(me.jacobian, me.gradient)) * marginal)
        me.level = _level(me, now, marginal)
        inertia = self.inertia * now.agents**0.1 / t**0.3 * np.array(sharing.scales)

        # Both ends of a link find the same gap, so the agents' purchases add up to zero.
        trade = inertia * _price_gap(now)
        # An agent that was down forgets as much as the others did meanwhile.
        kept, me.memory = self._memory(t) / me.memory, np.full(me.q.shape, self._memory(t))
        # In a larger network purchases travel further, and lost messages cancel out better.
        me.bought = kept * me.bought + min(0.035 * math.sqrt(now.agents), _PULL) * trade

        # The primal and the dual step, on the agent's augmented Lagrangian.
        rho, anchor = me.level / inertia, me.q + _PULL * (sent - me.q)

        def price(g: Array) -> Any:
            return sharing.clip(anchor + rho * (g - me.bought - _PULL * trade))

        me.q = price(self.respond(me, now, g, price, rho))
        threshold = np.where(_due(me, now), 0.0, self.threshold(t + 1))
        return Proposal((me.q, me.level), lengths((me.q - sent) / me.level), threshold)

    def _memory(self, t: int) -> float:
        """The share of round 1's purchases that is left. Early on, it falls six times as fast."""
        return math.pow(t * (t**3 / (1 + (t / _EARLY_ROUNDS) ** 3)) ** (5 / 3), -self.forgetting)


def _price_gap(now: StepContext) -> Array:
    """Σ_j W_ij·(q̂_i − q̂_j)/max(level_i, level_j), over the links whose ends both have a level."""
    price, level = (own[:, None] for own in now.sent)
    prices, levels = now.neighbours.value
    units = np.where(np.minimum(level, levels) > 0, np.maximum(level, levels), np.inf)
    return np.asarray(np.vecmat(now.neighbours.weight, (price - prices) / units))


def _marginal_cost(me: AgentState, now: StepContext) -> Array:
    """‖∇f‖/‖∇g‖ for each constraint. It stays finite where g is flat."""
    size, scales = own_size(me, now), np.array(me.spec.sharing.scales)
    reach = lengths(me.jacobian) * size + scales / 100
    return np.asarray(lengths(me.gradient)[:, None] * size / reach)


def _level(me: AgentState, now: StepContext, marginal: Array) -> Array:
    """It follows |q|, within bounds that keep it useful if q passes zero or grows without end."""
    t, heard = now.t, now.neighbours.value[1].max(axis=1, initial=0.0)
    falling = np.where(me.q == 0, me.level, 0.99 * t / (t + 2) * me.level)
    highest = np.maximum(np.maximum(2 * marginal, heard), me.level)
    lowest = np.maximum(np.maximum(marginal / t**2, 0.3 * heard), _LOWEST_LEVEL)
    return np.asarray(np.maximum(np.abs(me.q).clip(falling, highest), lowest))


def _due(me: AgentState, now: StepContext) -> Array:
    """Everyone publishes in rounds 1, 4, 9, …, so an older copy shows that a message was lost."""
    t, others = now.t, now.neighbours
    missed = ((others.agent >= 0) & (others.round < math.isqrt(t) ** 2)).any(axis=1)
    me.repeat_until = np.where(missed, 4 * t + 100, me.repeat_until)
    repeating = (t < me.repeat_until) & (t % _REPEAT_EVERY == 0)
    return np.asarray(repeating | (math.isqrt(t + 1) ** 2 == t + 1))
