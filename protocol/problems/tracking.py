"""Sensors that follow a moving target, of which each sees only one coordinate."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.problems import Dimension, Positive
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.batch_problem import BlockContext, LeastSquares
from hushnet.protocol.plugins.problem import Data

# Each wall moves in and out by this share of its distance.
_WALL_MOVEMENT = 0.1


class Tracking(LeastSquares, kind="tracking"):
    """The decision is where a follower should be: as near the target as the fence allows.

    Sensor i measures the target along one fixed direction, with noise, so alone it cannot locate
    it. It also knows one wall of the fence, which the target crosses and the follower may not.
    Lengths are in metres.
    """

    metrics: ClassVar = {"tracking_error": "distance to the target (m)"}

    dimension: Dimension = 3
    amplitude: Annotated[float, Field(ge=0, le=1e12)] = 3.0
    period: Positive = 2000.0
    noise: Annotated[float, Field(ge=0, le=1e12)] = 0.5
    fence: Positive = 3.5
    constraint_scale: Positive = 1.0

    def draw(self, now: BlockContext) -> Arrays:  # type: ignore[override]
        sight_lines = now.sphere("sight lines", self.dimension, per="agent")
        walls = now.sphere("walls", self.dimension, per="agent")
        phases = now.uniform("wall phases", now.agents, 0, 2 * np.pi, per="run")[0]
        seen = np.matvec(sight_lines[0], self.target(now))
        seen += self.noise * now.normal("noise", now.agents, per="round")[:, 0]
        distances = self.fence * (1 + _WALL_MOVEMENT * np.sin(self._angle(now) + phases))
        return {
            "A": sight_lines[:, :, None],
            "theta": seen[..., None],
            "B": self.constraint_scale * walls[:, :, None],
            "b": self.constraint_scale * distances[..., None],
        }

    def measure(self, now: BlockContext, x: Array, data: Data) -> Arrays:
        return {"tracking_error": lengths(x - self.target(now)[:, None]).mean(axis=1)}

    def target(self, now: BlockContext) -> Array:
        """A Lissajous curve: the coordinates oscillate at rates from 1 to 2 times the slowest."""
        p = self.dimension
        phases = now.uniform("target phases", p, 0, 2 * np.pi, per="run")[0]
        angles = self._angle(now) * (1 + np.arange(p) / p) + phases
        return np.asarray(self.amplitude * np.sin(angles))

    def _angle(self, now: BlockContext) -> Array:
        return 2 * np.pi * now.t / self.period
