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
from hushnet.protocol.model.domains import Domain, lengths
from hushnet.protocol.plugins.contexts import AgentState, Proposal, StepContext
from hushnet.protocol.plugins.interface import NO_CONSTRAINTS, Algorithm, IdleKeys

# The constants are dimensionless. They set how fast the agents settle, and not where.

# A running mean over w rounds gives the newest value a weight of about MEAN_RATE/w.
MEAN_RATE = 4.0
WINDOW = 55

# (T1) A squared distance below this many times the codec's squared error is mostly rounding.
ROUNDING = 20.0

# (T2) The share of a disagreement that is corrected in one delay, and the share of the neighbours'
# potential that is passed on. The delay grows by SETTLING in each round, so that noise fades.
GAIN = 1.3
RELAY, CHANGING_RELAY = 0.88, 0.8
SETTLING = 0.03
# A disagreement travels round one-way cycles. The usual gain, or momentum, would make it grow.
DIRECTED_GAIN = 0.3
# Early disagreement comes from the starting points, so the gain takes this many rounds to rise.
WARM_UP = 400

# (T3) The step length, as a share of the distance recently moved, and the distance that is assumed
# at the start, as a share of the radius.
STEP_FACTOR = 0.75
INITIAL_DISTANCE = 0.125
# The weight of the uncorrected gradient in the gradient's size.
RAW_SHARE = 1 / 3
# An agent's scale is at least this share of its neighbours'.
SCALE_SHARE = 0.8
MOMENTUM = 0.7

# (T4) The violation that is tolerated, for the radius and for the step length.
TOLERANCE = 0.4
DAMPING = 0.3
# A constraint is tightened by these multiples of the neighbours' excess over this agent's, and of
# the change in it over the distance recently moved, without and with Slater's condition.
NEIGHBOUR_MARGIN = 2.0
NOISE_MARGIN = 0.43
SLATER_NOISE_MARGIN = 1.8

# Added to a divisor, so that a flat function or an agent without neighbours gives no 0/0.
_TINY = 1e-100
_GOLDEN = (math.sqrt(5) - 1) / 2


class Thrifty(Algorithm, kind="thrifty"):
    """Local steps along a corrected gradient. It sends its position, potential and scale.

    An agent's correction is the difference between its potential and its neighbours'. So the
    corrections add up to zero, whatever was lost before, and agents that rest together are at the
    minimiser of the sum.
    """

    vectorised = True
    revision = 2
    citation = "hushnet"
    assumptions = ("doubly stochastic weights",)

    schedule: Literal["adaptive", "strongly-convex"] = "adaptive"
    # Whether a strictly feasible point is known to exist.
    slater: bool = False

    def trigger_for(self, chosen: TriggerSettings) -> TriggerSettings:
        return BudgetTrigger() if isinstance(chosen, AutoTrigger) else chosen

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        return QuantisedCodec() if isinstance(chosen, AutoCodec) else chosen

    def probe_schedule(self, t: int, radius: float) -> tuple[float, float]:
        # With one point, the estimate's noise grows as 1/δ, so δ must shrink slowly.
        xi = math.pow(t + 1, -0.25 if "one-point" in self.feedback_models() else -1.0)
        return xi, super().probe_schedule(t, radius)[1] if self.probe_width else radius * xi

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        yield "graph.weights", "thrifty gives equal weight to every neighbour"
        yield "algorithm.tau0", "thrifty's trigger has a budget, and no threshold"
        if not constrained:
            yield "algorithm.slater", NO_CONSTRAINTS

    def threshold(self, t: int) -> float:
        return 0.0

    def start(self, me: AgentState) -> tuple[Array, Array, Array]:
        (k, p), m = me.x.shape, me.q.shape[1]
        shapes = {
            "publications": (1,),
            "traffic": (6,),
            "heard": (p + 3,),
            "own_potential": (p,),
            "mixing_weight": (1,),
            "squares": (2,),
            "jacobian_squared": (m,),
            "jacobian": (m, p),
            "excess": (m,),
            "margin": (m,),
            "unsent_steps": (p,),
        }
        vars(me).update({name: np.zeros((k, *shape)) for name, shape in shapes.items()})
        domain = me.spec.decision_set()
        me.x_mean = me.x_mean_mean = position = (me.x - domain.centre) / _units(domain)
        return position, me.own_potential, np.zeros((k, 1))

    def step(self, me: AgentState, now: StepContext) -> Proposal:
        # In these coordinates a box is a cube about the origin, which suits steps and codecs.
        domain, t, p = now.domain, now.t, me.x.shape[1]
        units, radius = _units(domain), max(now.radius, domain.outer_radius / math.sqrt(p))
        x, axis = (me.x - domain.centre) / units, _axis(now)
        found = now.estimate(direction=axis, clip=False, symmetric=self.probe_width > 0)
        gradient, level, jacobian = found[0] * domain.stretch, found[1], found[2] * domain.stretch
        # An estimate along one axis has p times the mean square of the gradient itself.
        loss_noise, constraint_noise = (1 if f == "gradient" else p for f in self.feedback_models())
        window = min(t, max(WINDOW, loss_noise)) if self.schedule == "adaptive" else t

        # (T1) the move towards this round's messages, as far as they differ by more than rounding
        (positions, _, _), received = now.sum(fresh=True)
        gap, weight = positions - received * x, received / (1 + received)
        (position_error, potential_error, _), (ages, links) = now.encoding_error, now.ages()
        me.publications += now.triggered[:, None]
        rounding = _squares(position_error) * (me.publications > 0)
        traffic = np.hstack((ages, links, received, weight, _squares(gap), rounding))
        means = _mean(me, "traffic", traffic, t) + _TINY
        mean_ages, degree, mean_received, mean_weight, gaps, rounding = means.T[..., None]
        pull = gap * (gaps / (gaps + ROUNDING * rounding * mean_received) / (1 + received))

        # (T2) the correction, from the potentials that were last heard
        delay = 0.5 * t / np.maximum(me.publications, 1) + mean_ages / degree + SETTLING * t
        (_, potentials, roots), copies = now.sum()
        listeners = copies * now.out_degree[:, None] / np.maximum(links, 1)
        # Neighbours that change are only a sample, so they are averaged longer and trusted less.
        memory, relay = (delay, CHANGING_RELAY) if now.changing else (delay / 3, RELAY)
        heard = _mean(me, "heard", np.hstack((potentials, roots, copies, listeners)), memory + 1)
        potentials, (roots, copies, listeners) = heard[:, :p], heard[:, p:].T[..., None]
        correction = listeners * now.sent[1] - potentials
        if loss_noise > 1:
            # Measured along the same axis, the correction cancels the estimate's noise as well.
            along = domain.directions(axis) / units
            correction = along * (domain.plane_dimension * np.vecdot(along, correction))[:, None]
        corrected = gradient + correction

        # (T3) the step length follows the distance recently moved, and `scale` is 1/step size
        before = me.x_mean
        velocity = _mean(me, "x_mean", x, 2 * window) - before
        trend = me.x_mean - me.x_mean_mean
        _mean(me, "x_mean_mean", me.x_mean, 2 * window)
        size = RAW_SHARE * _squares(gradient) + (1 - RAW_SHARE) * _squares(corrected)
        moved, size = _mean(me, "squares", np.hstack((_squares(trend), size)), window).T[..., None]
        # With shorter steps, rounding would move an agent more than its gradient does.
        initial = (INITIAL_DISTANCE * radius) ** 2
        distance_squared = moved + initial / t + np.minimum(ROUNDING * rounding, initial / WINDOW)
        # The noise of many dimensions also moves x, so it shortens the steps.
        step_length = STEP_FACTOR * np.sqrt(distance_squared / (window + loss_noise**2 / 8))
        # An agent that hears many messages at once gives each less weight, so it steps less too.
        crowd = mean_received / mean_weight
        scale = np.maximum(
            np.sqrt(size / loss_noise + _TINY) / step_length,
            SCALE_SHARE * crowd * (roots / (copies + _TINY)) ** 2,
        )
        gain = (DIRECTED_GAIN if now.directed else GAIN) * t**2 / (t**2 + WARM_UP**2)
        me.own_potential -= pull * (gain * scale / ((delay + 3) * (degree + 0.3)))

        # (T4) the dual variable: the mean excess over the tightened constraints
        if m := level.shape[1]:
            squared = _mean(me, "jacobian_squared", np.vecdot(jacobian, jacobian), window)
            noise_margin = SLATER_NOISE_MARGIN if self.slater else NOISE_MARGIN
            level = level + np.maximum(me.margin, 0.0)
            level += noise_margin * np.sqrt(squared * distance_squared / (p * constraint_noise))
            theirs = NEIGHBOUR_MARGIN * np.matvec(_mean(me, "jacobian", jacobian, window), pull)
            # Round 1's messages are the starting points, which say nothing about the problem.
            me.margin += (received > 0) * (t > 1) * (theirs - me.margin) / 3
            violated = level > 0
            count = m if m <= 2 else np.maximum(violated.sum(axis=1, keepdims=True), 2)
            tolerance = TOLERANCE * radius / math.sqrt(t) / constraint_noise
            me.q = _mean(me, "excess", level * violated, window) * (
                scale * step_length / (tolerance + DAMPING * count * step_length)
            )
            # While all of a constraint's gradients have been zero, its dual variable stays zero.
            me.q /= np.where(squared > _TINY, squared, np.inf)
            corrected += np.vecmat(me.q * violated, jacobian)

        # (T5) the step. An agent that hears nobody cannot tell drift from noise: no momentum.
        own_step = corrected / scale
        mixing_weight = _mean(me, "mixing_weight", weight, window)
        momentum = (0.0 if now.directed else MOMENTUM) * (t / (t + 20)) ** 2 * mixing_weight
        momentum /= mixing_weight + loss_noise / 1500
        me.x = now.project(domain.centre + units * (x + pull - own_step + momentum * velocity))
        me.unsent_steps = np.where(now.triggered[:, None], 0.0, me.unsent_steps) + own_step

        # Add the codec's last error. Otherwise a constant would always be rounded the same way.
        potential = me.own_potential + relay * potentials / np.where(listeners, listeners, np.inf)
        position = (me.x - domain.centre) / units
        # The scale itself could be too large for a codec with a short exponent.
        message = position + position_error, potential + potential_error, np.sqrt(scale / crowd)
        return Proposal(message, change=lengths(me.unsent_steps))


def _mean(me: AgentState, name: str, sample: Array, rounds: Array | int) -> Any:
    """Add a sample to the running mean with this name, and return the mean."""
    state = vars(me)
    state[name] = state[name] + MEAN_RATE / (rounds + MEAN_RATE - 1) * (sample - state[name])
    return state[name]


def _squares(vectors: Array) -> Array:
    return np.asarray(np.vecdot(vectors, vectors)[:, None])


def _units(domain: Domain) -> Array:
    return np.where(domain.stretch, domain.stretch, 1.0)


def _axis(now: StepContext) -> Array:
    """Choose each axis once in p rounds, with a random sign. That has less noise than u_t has."""
    p = now.direction.shape[1]
    # Each pass through the axes starts at a different one. Otherwise, data with a period of p
    # would always be measured along the same axis.
    shift = int((now.t - 1) // p * _GOLDEN % 1 * p)
    chosen = (now.agent[:, None] + now.t + shift) % p
    axis: Array = np.copysign(np.arange(p) == chosen, now.direction)
    return axis
