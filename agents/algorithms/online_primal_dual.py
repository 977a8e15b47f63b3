"""The online primal-dual method for shared constraints that change, in its Euclidean form."""

from typing import Any

import numpy as np

from hushnet.agents.parts.baselines import STEP_SIZES, Diminishing, Positive
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class OnlinePrimalDual(Diminishing, kind="online-primal-dual"):
    """ℓ = Wq, x' = P(x − α(∇f + Jᵀℓ)) and q' = [(1 − βγ)·ℓ + γ(g(x) + J(x' − x))]₊. It sends q.

    α, β and γ are step_size, damping and dual_step_size, each over t^decay.
    """

    shared = True
    citation = "Yi, Li, Xie and Johansson, 2020"
    assumptions = ("doubly stochastic weights", "reliable links", "its own trigger")
    ranges = {
        "step_size": Range(1e-2, 100),
        "dual_step_size": STEP_SIZES,
        "damping": Range(1e-3, 1),
    }

    step_size: Positive = 1.0
    dual_step_size: Positive = 1.0
    damping: Positive = 1.0

    def start(self, me: AgentState) -> Array:
        return me.q

    def step(self, me: AgentState, now: StepContext) -> Any:
        beta, gamma = np.array([self.damping, self.dual_step_size]) / now.t**self.decay
        gradient, g, jacobian = now.estimate(clip=False)
        mixed = now.mix(me.q)
        direction = gradient + np.vecmat(mixed, jacobian)
        x, me.x = me.x, now.project(me.x - self.alpha(now.t) * direction)
        predicted = g + np.matvec(jacobian, me.x - x)
        me.q = me.spec.sharing.clip((1 - beta * gamma) * mixed + gamma * predicted)
        return me.q
