"""What the published baselines share: their step sizes, and their treatment of constraints."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.algorithms import Exponent
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.config.sending import AutoTrigger, NeverTrigger, TriggerSettings
from hushnet.protocol.model.domains import Domain
from hushnet.protocol.plugins.contexts import StepContext
from hushnet.protocol.plugins.interface import (
    NO_CONSTRAINTS,
    NOISY_STEP_DECAY,
    Algorithm,
    Assumption,
    IdleKeys,
)

Positive = Annotated[float, Field(gt=0, le=1e12)]
Share = Annotated[float, Field(gt=0, le=1)]
Rounds = Annotated[int, Field(ge=1, le=10**8)]

STEP_SIZES = Range(1e-4, 10)
PENALTIES = Range(0.01, 100)
# What a method needs if it adds up its messages, so that one missing message is never corrected.
STEADY_LINKS: tuple[Assumption, ...] = (
    *("doubly stochastic weights", "an undirected graph", "a fixed graph", "reliable links"),
    *("its own trigger", "no constraints"),
)
EXACT: tuple[Assumption, ...] = ("exact messages", "exact gradients")

# An iterate outside X moves this share of the way back in a round.
_RETURN_SHARE = 0.1


class Penalised(Algorithm):
    """A method with no rule for g ≤ 0. It minimises f + (constraint_penalty/2)·‖[g]₊‖²."""

    vectorised = True

    constraint_penalty: Annotated[float, Field(ge=0, le=1e12)] = 1.0

    def gradient(self, now: StepContext, at: Array | None = None, symmetric: bool = False) -> Array:
        gradient, violation, violation_gradient = now.estimate(at, symmetric=symmetric)
        penalty = np.vecmat(self.constraint_penalty * violation, violation_gradient)
        return np.asarray(gradient + penalty)

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        if not constrained:
            yield "algorithm.constraint_penalty", NO_CONSTRAINTS


class Diminishing(Algorithm):
    """A method whose step is α_t = step_size/t^decay."""

    vectorised = True
    ranges = {"step_size": STEP_SIZES, "decay": (0.0, 0.5)}

    step_size: Positive = 0.1
    decay: Exponent = 0.5

    def alpha(self, t: int) -> float:
        return float(self.step_size / t**self.decay)

    def defaults_for(self, domain: Domain, *, noisy: bool) -> dict[str, Any]:
        defaults = super().defaults_for(domain, noisy=noisy)
        return defaults | {"decay": NOISY_STEP_DECAY} if noisy else defaults


class Descent(Penalised, Diminishing):
    assumptions: ClassVar[Sequence[Assumption]] = (
        "doubly stochastic weights",
        "reliable links",
        "its own trigger",
        "exact messages",
        "no constraints",
    )
    ranges = {**Diminishing.ranges, "constraint_penalty": PENALTIES}


class Centralised(Diminishing):
    """A method for one agent. Several agents each run it alone."""

    assumptions: ClassVar[Sequence[Assumption]] = ("a single agent",)
    reads_old_copies = False

    def trigger_for(self, chosen: TriggerSettings) -> TriggerSettings:
        return NeverTrigger() if isinstance(chosen, AutoTrigger) else chosen


class ConstantStep(Penalised):
    """A method that is exact with a constant step."""

    assumptions: ClassVar[Sequence[Assumption]] = (*STEADY_LINKS, *EXACT)
    ranges = {"step_size": STEP_SIZES, "constraint_penalty": PENALTIES}

    step_size: Positive = 0.01

    def normal_map(self, now: StepContext, iterate: Array) -> Array:
        """The gradient at the nearest point of X, plus a multiple of the way from there.

        Where the agents' maps sum to zero, that nearest point minimises the sum over X. It is for
        the methods that a projection of the iterate would spoil.
        """
        nearest = now.project(iterate)
        outward = _RETURN_SHARE / self.step_size * (iterate - nearest)
        return np.asarray(self.gradient(now, nearest) + outward)


def gossip(now: StepContext, own: Array) -> Array:
    """Σ_j W_ij·(m_j − own), over the messages m_j of this round."""
    received, weight = now.sum(weighted=True, fresh=True)
    return np.asarray(received - weight * own)


def increments(now: StepContext) -> tuple[Array, Array]:
    """The agent's own message m of this round, and Wm − m. A silent agent's m is zero."""
    own = now.sent * now.triggered[:, None]
    received, _ = now.sum(weighted=True, fresh=True)
    _, weight = now.sum(weighted=True)
    return own, received - weight * own
