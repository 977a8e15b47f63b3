"""Thrifty: a primal-dual method for agents that seldom speak. docs/thrifty.md has the equations."""

import math
from dataclasses import replace

import numpy as np

from agents.algorithm import Round, State
from agents.broadcaster import Broadcaster
from agents.estimators import Estimator
from agents.triggers import Proposal
from protocol.arrays import Array
from protocol.brief import Brief
from protocol.domains import lengths
from protocol.settings.algorithms import ThriftySettings

# None of these has the units of the loss, of a constraint or of a decision.
# The rounds that the running means remember, and how fast x̄ follows within them.
WINDOW = 50
TRAIL = 1.3
# The step's length, against the distance lately travelled.
STRIDE = 0.45
# The part of its recent velocity that an agent keeps.
MOMENTUM = 0.67
# As parts of the radius: the travel that is assumed at first, and the violation that is borne.
FIRST_TRAVEL = 0.3
TOLERANCE = 0.22
# How far a constraint is tightened for the neighbours' excess, and the newest message's weight.
MARGIN = 1.2
MARGIN_RATE = 0.2
T0P = 1.5
SL = 1.0

# Added to a mean square, so that a flat function gives no step rather than 0/0.
_TINY = 1e-200
_GOLDEN = (math.sqrt(5) - 1) / 2


class Thrifty:
    """Steps from its own decision, and averages only with the messages of this round."""

    def __init__(
        self, settings: ThriftySettings, brief: Brief, agents: range, broadcaster: Broadcaster
    ) -> None:
        task, models = brief.task, settings.feedback_models()
        self._task, self._domain, self._agents = task, task.decision_set(), np.array(agents)
        self._estimator = Estimator(brief, clip=False)
        self._broadcaster = broadcaster
        self._slater = settings.slater
        p = task.dimension
        self._window = max(WINDOW, p) if settings.schedule == "adaptive" else math.inf
        # An estimate along one axis has p times the mean square of the gradient itself.
        self._loss_noise, self._constraint_noise = (1 if m == "gradient" else p for m in models)
        # With one point, the estimate's noise grows as 1/δ, so δ must shrink slowly.
        self._exploration = 0.25 if "one-point" in models else 1.0

    def start(self, x: Array) -> State:
        x = (1.0 - self._xi(1)) * x
        (k, p), m = x.shape, self._task.constraints
        shapes = {
            "q": (m,),
            "travel": (1,),
            "loss_slope": (1,),
            "constraint_slope": (m,),
            "normals": (m, p),
            "neighbours_excess": (m,),
            "excess": (m,),
            "untold": (p,),
        }
        memory = {name: np.zeros((k, *shape)) for name, shape in shapes.items()}
        parts = self._estimator.start(k) | self._broadcaster.start(x)
        return {"x": x, "trail": x, **memory, **parts}

    def step(self, state: State, now: Round) -> State:
        x, t, radius = state["x"], now.t, self._domain.radius
        (gradient, level, jacobian), delayed = self._estimator.estimate(
            state, replace(now, direction=self._axis(now)), x, radius * self._xi(t)
        )
        window = min(t, self._window)
        after: State = {}

        def mean(name: str, sample: Array, rate: Array | float = 3 / (window + 2)) -> Array:
            after[name] = state[name] + rate * (sample - state[name])
            return after[name]

        # (T1) the step: the distance lately travelled, over the gradient's usual size
        ahead = x - state["trail"]
        trail_rate = TRAIL / (window + TRAIL - 1)
        velocity = trail_rate * ahead
        after["trail"] = state["trail"] + velocity
        travel = mean("travel", _squares(ahead)) + (FIRST_TRAVEL * radius) ** 2 / t
        stride = np.sqrt(travel * (STRIDE**2 / (window + 10 * (self._loss_noise / 10) ** T0P)))
        slope = np.sqrt(mean("loss_slope", _squares(gradient) / self._loss_noise) + _TINY)

        # (T2) consensus with whoever spoke in this round
        sums, heard = now.inbox.weighted_sums(now.inbox.fresh.astype(np.float64))
        gaps = sums - heard * x

        # (T3) each constraint, tightened by how much further outside it the neighbours are
        steepness = mean("constraint_slope", np.vecdot(jacobian, jacobian) / self._constraint_noise)
        margin = MARGIN * np.maximum(state["neighbours_excess"], 0.0)
        theirs = np.matvec(mean("normals", jacobian), gaps) / np.maximum(heard, 1.0)
        mean("neighbours_excess", theirs, (heard > 0) * (MARGIN_RATE if t > 1 else 0.0))
        if self._slater:
            margin += SL * np.sqrt(steepness * travel / x.shape[1])
        excess = np.maximum(level + margin, 0.0)
        violated = excess > 0

        # (T4) the dual variable: the usual excess, in units of the loss
        crowd = np.maximum(violated.sum(axis=1, keepdims=True), 2)
        give = TOLERANCE * radius / math.sqrt(t) + (self._constraint_noise / 4) * crowd * stride
        q = mean("excess", excess) * (slope / give) / np.where(steepness > 0, steepness, np.inf)

        # (T5) the primal step
        own_step = (gradient + np.vecmat(q * violated, jacobian)) * (-stride / slope)
        momentum = MOMENTUM * (t / (t + WINDOW)) ** 2
        x_next = x + gaps / (1.0 + heard) + own_step + momentum * velocity
        x_next = self._domain.project(x_next, self._xi(t + 1))

        # (T6) the trigger check. News is what the agent found out itself, not what it was told.
        untold = state["untold"] + own_step
        broadcast = self._broadcaster.check(state, Proposal(now, x_next, 0.0, lengths(untold)))
        after["untold"] = untold * ~broadcast["triggered"][:, None]
        return {"x": x_next, "q": q, **after, **broadcast, **delayed}

    def _xi(self, t: int) -> float:
        return math.pow(t + 1, -self._exploration)

    def _axis(self, now: Round) -> Array:
        """Every axis once in p rounds, with a random sign: less noise than random directions."""
        p = self._task.dimension
        # Each sweep starts elsewhere, lest data with a period of p always meet the same axis.
        shift = int((now.t - 1) // p * _GOLDEN % 1 * p)
        chosen = (self._agents[:, None] + (now.t + shift)) % p == np.arange(p)
        axis: Array = np.copysign(chosen, now.direction)
        return axis


def _squares(vectors: Array) -> Array:
    squares: Array = np.vecdot(vectors, vectors)[:, None]
    return squares
