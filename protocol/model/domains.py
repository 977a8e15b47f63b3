"""The decision set X: a box, a ball or the simplex.

The paper's X contains a ball about the origin, and its algorithm shrinks X towards the origin.
Here an inner point takes the origin's place, and the ball lies in the smallest plane that holds X.
Points lie along the last axis. A batch and one of its rows give the same bits.
"""

import copy
import math
from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array
from hushnet.protocol.model.streams import Stream

# A point that is this far outside X, as a share of the set's size, is outside only by rounding.
ROUNDING = 1e-6


class Domain(ABC):
    """A step of ξ·radius along one of its `directions`, from a point of (1 − ξ)·X, stays in X."""

    name = "decision set"
    dimension: int
    # The inner point towards which X shrinks. It broadcasts against points.
    centre: Array
    # r(X), and R(X): no point of X is further than this from the centre.
    radius: float
    outer_radius: float
    # The dimension of the smallest plane that holds X.
    plane_dimension: int
    # Each coordinate's width, as a share of the largest. Only a box has unequal widths.
    stretch: Array | float = 1.0
    # Whether this is a cube or a ball about the origin, as in the paper.
    about_origin = False

    @abstractmethod
    def nearest(self, points: Array) -> Array:
        """The nearest points of X."""

    @abstractmethod
    def draw(self, seed: int, agents: range, dimension: int) -> Array:
        """One random point of X for each agent."""

    def of_agents(self, rows: slice | int) -> Self:
        """The sets of these agents, if each agent has its own."""
        return self

    def shrunk(self, points: Array, shrink: float) -> Array:
        """The points, moved this share of the way to the centre."""
        return np.asarray(self.centre + (1.0 - shrink) * (points - self.centre))

    def project(self, points: Array, shrink: float = 0.0) -> Array:
        """The nearest points of (1 − shrink)·X."""
        if not 0 < shrink < 1:
            return self.shrunk(points, 1.0) if shrink else self.nearest(points)
        enlarged = self.centre + (points - self.centre) / (1.0 - shrink)
        return self.shrunk(self.nearest(enlarged), shrink)

    def outside(self, points: Array) -> Array:
        """Whether each point is outside X by more than rounding."""
        distances = np.abs(self.nearest(points) - points).max(axis=-1)
        return np.asarray(distances > ROUNDING * self.outer_radius)

    def directions(self, units: Array) -> Array:
        """Directions to probe in, from unit vectors that are uniform on the sphere."""
        return units

    def slopes(self, directions: Array, delta: float) -> Array:
        """A function's change over delta·direction, times this, estimates its gradient."""
        return (self.plane_dimension / delta) * directions

    def probe(self, points: Array, offsets: Array, shrink: float) -> Array:
        """Points + offsets. A point outside (1 − shrink)·X is moved there first, to make room.

        Each of k points has s offsets: (k, p) and (s, k, p) to (s, k, p).
        """
        # Rounding alone can carry the sum over an edge, where a function may be undefined.
        return self.nearest(self.project(points, shrink) + offsets)


class Box(Domain):
    """Each bound is one number, one for each coordinate, or a row of these for each agent."""

    name = "box"

    def __init__(self, lower: ArrayLike, upper: ArrayLike, dimension: int) -> None:
        self.dimension = dimension
        self._bound(*np.broadcast_arrays(np.asarray(lower, float), np.asarray(upper, float)))
        half_widths = np.full((*self.lower.shape[:-1], dimension), self._half_widths)
        self.radius = float(half_widths.max()) or 1.0
        self.outer_radius = float(lengths(half_widths).max()) or 1.0
        self.plane_dimension = int(np.count_nonzero(half_widths, axis=-1).max())
        self._is_cube = bool((half_widths == self.radius).all())
        self.stretch = self._half_widths / self.radius
        self.about_origin = self._is_cube and not self.centre.any()

    def _bound(self, lower: Array, upper: Array) -> None:
        self.lower, self.upper = lower, upper
        self.centre, self._half_widths = (lower + upper) / 2, (upper - lower) / 2
        margin = ROUNDING * (self._half_widths + ROUNDING * np.abs(self.centre))
        self._lowest, self._highest = lower - margin, upper + margin

    def of_agents(self, rows: slice | int) -> Self:
        if self.lower.ndim < 2:
            return self
        own = copy.copy(self)
        own._bound(self.lower[rows], self.upper[rows])
        own.stretch = own._half_widths / self.radius
        return own

    def nearest(self, points: Array) -> Array:
        return np.asarray(points.clip(self.lower, self.upper))

    def project(self, points: Array, shrink: float = 0.0) -> Array:
        if self.about_origin:
            # Plain numbers as bounds save a third of the time, which counts with one agent.
            bound = (1.0 - shrink) * self.radius
            return np.asarray(points.clip(-bound, bound))
        if not shrink:
            return self.nearest(points)
        reach = (1.0 - shrink) * self._half_widths
        return np.asarray(points.clip(self.centre - reach, self.centre + reach))

    def outside(self, points: Array) -> Array:
        wrong = (points < self._lowest) | (points > self._highest)
        # A reduction along a short axis is slow, and it is rarely needed.
        return np.asarray(wrong.any(axis=-1) if np.count_nonzero(wrong) else wrong[..., 0])

    def draw(self, seed: int, agents: range, dimension: int) -> Array:
        stream = Stream(seed, "start", dimension)
        return stream.uniform(agents.start, len(agents), self.lower, self.upper)

    def directions(self, units: Array) -> Array:
        """They lie on an ellipsoid, so that a narrow coordinate does not shorten every probe."""
        if self._is_cube:
            return units
        return normalised(units * (self._half_widths > 0)) * self.stretch

    def slopes(self, directions: Array, delta: float) -> Array:
        if self._is_cube:
            return super().slopes(directions, delta)
        free = np.broadcast_to(self._half_widths > 0, directions.shape)
        squares = np.where(free, self.stretch, 1.0) ** 2
        return np.asarray((free.sum(axis=-1, keepdims=True) / delta) * directions / squares)


class Ball(Domain):
    name = "ball"

    def __init__(self, centre: ArrayLike, radius: float, dimension: int) -> None:
        self.centre = np.asarray(centre, float)
        self.radius = self.outer_radius = radius
        self.dimension = self.plane_dimension = dimension
        self.about_origin = not self.centre.any()

    def nearest(self, points: Array) -> Array:
        return self.project(points)

    def project(self, points: Array, shrink: float = 0.0) -> Array:
        bound, offsets = (1.0 - shrink) * self.radius, points - self.centre
        shares = bound / np.maximum(lengths(offsets), bound or 1.0)
        return np.asarray(self.centre + offsets * shares[..., None])

    def outside(self, points: Array) -> Array:
        return np.asarray(lengths(points - self.centre) > (1.0 + ROUNDING) * self.radius)

    def draw(self, seed: int, agents: range, dimension: int) -> Array:
        direction = Stream(seed, "start", dimension).sphere(agents.start, len(agents))
        volume = Stream(seed, "start length", 1).uniform(agents.start, len(agents))
        return np.asarray(self.centre + direction * (self.radius * volume ** (1 / dimension)))


class Simplex(Domain):
    """Weights that are at least zero and add up to one."""

    name = "simplex"

    def __init__(self, dimension: int) -> None:
        self.dimension, self.plane_dimension = dimension, dimension - 1
        self.centre = np.full(dimension, 1 / dimension)
        self.radius = 1 / math.sqrt(dimension * self.plane_dimension or 1)
        self.outer_radius = math.sqrt(self.plane_dimension / dimension) or 1.0

    def nearest(self, points: Array) -> Array:
        """Subtract the one level that leaves positive parts with a sum of one."""
        # With the largest coordinate at zero, a distant point loses no digits.
        points = points - points.max(axis=-1, keepdims=True)
        sums = np.sort(points)[..., ::-1].cumsum(axis=-1)
        level = ((sums - 1.0) / np.arange(1, self.dimension + 1)).max(axis=-1, keepdims=True)
        return np.asarray(np.maximum(points - level, 0.0))

    def draw(self, seed: int, agents: range, dimension: int) -> Array:
        weights = -np.log(Stream(seed, "start", dimension).uniform(agents.start, len(agents)))
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def directions(self, units: Array) -> Array:
        return normalised(units - units.mean(axis=-1, keepdims=True))


def lengths(vectors: Array) -> Array:
    """Euclidean norms over the last axis. A batch and one of its rows give the same bits."""
    norms: Array = np.sqrt(np.vecdot(vectors, vectors))
    return norms


def normalised(vectors: Array) -> Array:
    """Unit vectors, except that zero stays zero."""
    return np.asarray(vectors / np.maximum(lengths(vectors), np.finfo(float).tiny)[..., None])
