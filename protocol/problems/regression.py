"""Section IV: online linear regression under time-varying linear constraints."""

import warnings
from typing import Annotated

import numpy as np
from pydantic import Field

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.problems import ConstraintCount, Dimension, Magnitude, Positive
from hushnet.protocol.plugins.batch_problem import BlockContext, LeastSquares

Counts = ConstraintCount | Annotated[tuple[ConstraintCount, ...], Field(min_length=1)]

# The key `constraints` has the name of a method that a least-squares problem does not use.
warnings.filterwarnings("ignore", 'Field name "constraints" in "Regression" shadows')


class Regression(LeastSquares, kind="regression"):
    """A is uniform in [−1, 1], θ = A·target + ζ, B is uniform in [0, 2] and b in [0, 1]."""

    dimension: Dimension = 10
    samples: Annotated[int, Field(ge=1, le=10_000)] = 4
    # A list gives each agent's m_i, and repeats if it is short.
    constraints: Counts = 2  # type: ignore[assignment]
    drift: Magnitude = 0.0
    period: Positive = 1000.0
    spread: Magnitude = 0.0
    slack: Magnitude = 0.0
    constraint_scale: Positive = 1.0

    def draw(self, now: BlockContext) -> Arrays:  # type: ignore[override]
        counts = np.resize(self.constraints, now.agents)
        p, q, m, scale = self.dimension, self.samples, int(counts.max()), self.constraint_scale
        features = now.uniform("A", (q, p), -1.0, 1.0)
        theta = now.normal("noise", q)
        theta += self._predictions(now, features)
        slopes = now.uniform("B", (m, p), 0.0, 2 * scale)
        limits = now.uniform("b", m, scale * self.slack, scale * (self.slack + 1))
        if counts.min() < m:
            # An agent with fewer than m constraints has 0·x − 0 ≤ 0 for the rest.
            in_use = np.arange(m) < counts[:, None]
            slopes *= in_use[..., None]
            limits *= in_use
        return {"A": features, "theta": theta, "B": slopes, "b": limits}

    def _predictions(self, now: BlockContext, features: Array) -> Array:
        rounds, n, q, p = features.shape
        target = 1.0 + self.drift * np.cos(2 * np.pi * now.t / self.period + np.arange(p))
        if self.spread:
            offsets = self.spread * now.normal("spread", p, per="agent")
            return np.asarray(np.matvec(features, target[:, None] + offsets))
        together = np.matvec(features.reshape(rounds, n * q, p), target)
        return np.asarray(together.reshape(rounds, n, q))
