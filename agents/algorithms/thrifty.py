"""Thrifty: a primal-dual method that sends few messages. docs/thrifty.md has the equations."""

import math
from typing import Any, Literal

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.sending import (
    AutoCodec,
    AutoTrigger,
    BudgetTrigger,
    CodecSettings,
    QuantisedCodec,
    TriggerSettings,
)
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, Proposal, StepContext
from hushnet.protocol.plugins.interface import NO_CONSTRAINTS, Algorithm, IdleKeys

# All these constants are dimensionless, so they do not depend on the problem's units.

# The running means cover about WINDOW rounds. The two rates set how much weight the newest value
# gets, in the running means and in x̄, the moving average of x.
WINDOW = 25
MEAN_RATE = 4.0
X_MEAN_RATE = 1.35
# The step length is this factor times the distance that x has recently moved.
STEP_FACTOR = 0.35
# MOMENTUM is the largest share of its recent velocity that an agent keeps. The share is halved when
# the neighbours' mean weight is HALF_MOMENTUM_WEIGHT times the dimension.
MOMENTUM = 0.85
HALF_MOMENTUM_WEIGHT = 0.0005
# As shares of the radius: the distance moved that is assumed at the start, and the constraint
# violation that is tolerated.
INITIAL_DISTANCE = 0.2
TOLERANCE = 0.3
# Long steps tolerate more violation. Otherwise the constraint term would overshoot.
DAMPING = 0.375
# A constraint is tightened by MARGIN times the amount by which the neighbours exceed it more than
# this agent does. MARGIN_RATE is the weight of the newest messages in that amount.
MARGIN = 1.8
MARGIN_RATE = 1 / 3
# A constraint is also tightened to allow for the noise in the agent's own steps. These are the
# factors without and with Slater's condition.
NOISE_MARGIN = 0.35
SLATER_NOISE_MARGIN = 1.5

# Added to a mean square, so that a flat function gives no step rather than 0/0.
_TINY = 1e-200
_GOLDEN = (math.sqrt(5) - 1) / 2


class Thrifty(Algorithm, kind="thrifty"):
    """Steps from its own decision, and averages only with the messages of this round.

    With one agent in a process, most of the time goes to the overhead of NumPy calls. So work that
    would only add zero is skipped.
    """

    vectorised = True
    reads_old_copies = False
    citation = "hushnet"
    assumptions = ("doubly stochastic weights",)

    schedule: Literal["adaptive", "strongly-convex"] = "adaptive"
    # Whether a strictly feasible point is known to exist.
    slater: bool = False

    def trigger_for(self, chosen: TriggerSettings) -> TriggerSettings:
        return BudgetTrigger() if isinstance(chosen, AutoTrigger) else chosen

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        return QuantisedCodec(bits=6) if isinstance(chosen, AutoCodec) else chosen

    def probe_schedule(self, t: int, radius: float) -> tuple[float, float]:
        # With one point, the estimate's noise grows as 1/δ, so δ must shrink slowly.
        xi = math.pow(t + 1, -0.25 if "one-point" in self.feedback_models() else -1.0)
        return xi, radius * xi

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        yield "graph.weights", "thrifty gives equal weight to every message of a round"
        yield "algorithm.tau0", "thrifty's trigger has a budget, and no threshold"
        if not constrained:
            yield "algorithm.slater", NO_CONSTRAINTS

    def threshold(self, t: int) -> float:
        return 0.0

    def start(self, me: AgentState) -> Array:
        (k, p), m = me.x.shape, me.q.shape[1]
        shapes = {
            # The mean squares of x − x̄, of the loss's gradient and of each constraint's.
            "squares": (2 + m,),
            # The mean weight that the messages of a round get in the consensus step.
            "neighbour_weight": (1,),
            "mean_jacobian": (m, p),
            "excess": (m,),
            "margin": (m,),
            "unsent_steps": (p,),
        }
        vars(me).update({name: np.zeros((k, *shape)) for name, shape in shapes.items()})
        me.x_mean = me.x
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Proposal:
        x, t, radius, p, m = me.x, now.t, now.radius, me.x.shape[1], me.q.shape[1]
        gradient, level, jacobian = now.estimate(direction=_axis(now), clip=False)
        window = min(t, max(WINDOW, p)) if self.schedule == "adaptive" else t
        # An estimate along one axis has p times the mean square of the gradient itself.
        loss_noise, constraint_noise = (1 if f == "gradient" else p for f in self.feedback_models())
        # Noise also moves x. This term shortens the steps to make up for that movement.
        noise_rounds = loss_noise**2 / WINDOW
        margin_factor = SLATER_NOISE_MARGIN if self.slater else NOISE_MARGIN
        margin_factor /= math.sqrt(p * constraint_noise)
        state = vars(me)

        def mean(name: str, sample: Array | float) -> Any:
            rate = MEAN_RATE / (window + MEAN_RATE - 1)
            state[name] = state[name] + rate * (sample - state[name])
            return state[name]

        # (T1) consensus with this round's messages, and the margin for the senders' violation
        mean_jacobian, margin = mean("mean_jacobian", jacobian), me.margin
        mixed = x
        mixing_weight: Array | float = 0.0
        sums, received = now.sum(fresh=True)
        if received.any():
            count = 1.0 + received
            mixed, mixing_weight = (x + sums) / count, received / count
            # Round 1's messages are the starting points, which say nothing about the problem.
            weight = (received > 0) * (MARGIN_RATE if t > 1 else 0.0)
            margin = margin + weight * (MARGIN * np.matvec(mean_jacobian, mixed - x) - margin)

        # (T2) the step size: the distance recently moved, divided by the gradient's mean size.
        # Averaging removes noise, so more messages allow longer steps and more momentum.
        neighbour_weight = mean("neighbour_weight", mixing_weight)
        displacement = x - me.x_mean
        velocity = X_MEAN_RATE / (window + X_MEAN_RATE - 1) * displacement
        vectors = np.concatenate((displacement[:, None], gradient[:, None], jacobian), axis=1)
        squares = mean("squares", np.vecdot(vectors, vectors)) + _TINY
        distance_squared = squares[:, :1] + (INITIAL_DISTANCE * radius) ** 2 / t
        jacobian_squared = squares[:, 2:]
        step_length = np.sqrt(
            distance_squared * (1.0 + neighbour_weight) * (STEP_FACTOR**2 / (window + noise_rounds))
        )
        gradient_size = np.sqrt(squares[:, 1:2] / loss_noise)

        # (T3) the dual variable: the mean excess over the tightened constraints
        noise_margin = np.sqrt(jacobian_squared * distance_squared) * margin_factor
        level = level + np.maximum(me.margin, 0.0) + noise_margin
        violated = level > 0
        violated_count = m if m <= 2 else np.maximum(violated.sum(axis=1, keepdims=True), 2)
        tolerance = (
            TOLERANCE * radius / math.sqrt(t) / constraint_noise
            + DAMPING * violated_count * step_length
        )
        q = mean("excess", level * violated) * (gradient_size / tolerance)
        # While all of a constraint's gradients have been zero, its dual variable stays zero.
        q /= np.where(jacobian_squared > _TINY, jacobian_squared, np.inf)

        # (T4) the primal step
        own_step = (gradient + np.vecmat(q * violated, jacobian)) * (step_length / gradient_size)
        momentum = MOMENTUM * (t / (t + WINDOW)) ** 2 * neighbour_weight
        momentum /= neighbour_weight + HALF_MOMENTUM_WEIGHT * loss_noise
        me.x = now.project(mixed - own_step + momentum * velocity)
        me.q, me.margin, me.x_mean = q, margin, me.x_mean + velocity

        # (T5) the trigger check. Only the agent's own steps count as change. Consensus does not.
        me.unsent_steps = np.where(now.triggered[:, None], 0.0, me.unsent_steps) + own_step
        # Add the codec's last error. Otherwise a constant x would always be rounded the same way.
        return Proposal(me.x + now.encoding_error, change=lengths(me.unsent_steps))


def _axis(now: StepContext) -> Array:
    """Choose each axis once in p rounds, with a random sign. That has less noise than u_t has."""
    p = now.direction.shape[1]
    # Each pass through the axes starts at a different one. Otherwise, data with a period of p
    # would always be measured along the same axis.
    shift = int((now.t - 1) // p * _GOLDEN % 1 * p)
    chosen = (now.agent[:, None] + now.t + shift) % p
    axis: Array = np.copysign(np.arange(p) == chosen, now.direction)
    return axis
