"""A decision set that is known only by its projection, from which its shape is measured."""

from collections.abc import Callable

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import InputError
from hushnet.protocol.model.domains import ROUNDING, Domain, lengths, normalised
from hushnet.protocol.model.streams import Stream

_LARGEST = 1e13


class ProjectedDomain(Domain):
    def __init__(self, projection: Callable[[Array], Array], dimension: int) -> None:
        """`projection` takes one point in each row."""
        self._projection, self.dimension = projection, dimension
        known = self.nearest(np.zeros(dimension))
        extremes, size = self._extremes(known)
        self.lower, self.upper = extremes.min(axis=0), extremes.max(axis=0)
        axes, self.normals, tried, found = self._plane(known, size)
        points = np.vstack((extremes, found))
        self.centre, self.plane_dimension = points.mean(axis=0), len(axes)
        self._require_nearest(tried, found, points, size)
        self.radius = self.outer_radius = size
        if self.plane_dimension:
            self.outer_radius = float(lengths(points - self.centre).max())
            self.radius = self._inner_radius(axes)

    def nearest(self, points: Array) -> Array:
        return self._projection(points.reshape(-1, self.dimension)).reshape(points.shape)

    def draw(self, seed: int, agents: range, dimension: int) -> Array:
        stream = Stream(seed, "start", dimension)
        return self.nearest(stream.uniform(agents.start, len(agents), self.lower, self.upper))

    def directions(self, units: Array) -> Array:
        along = units - np.vecmat(np.matvec(self.normals, units), self.normals)
        return normalised(along) if self.plane_dimension else np.zeros_like(units)

    def _extremes(self, known: Array) -> tuple[Array, float]:
        """The points of X that lie furthest along each axis, and their greatest distance."""
        axes, reach = np.vstack((np.eye(self.dimension), -np.eye(self.dimension))), 1.0
        while reach < 1000 * _LARGEST:
            extremes = self.nearest(known + reach * axes)
            size = float(lengths(extremes - known).max())
            if 1000 * size <= reach:
                return extremes, size or 1.0
            reach = 2000 * size
        raise InputError("the problem's projection must be onto a bounded set; add bounds to it")

    def _plane(self, known: Array, size: float) -> tuple[Array, Array, Array, Array]:
        """Orthonormal axes along X and across it, the points tried, and their nearest points.

        Each step tries a direction that is at right angles to all earlier ones. X has a chord with
        a part in that direction, or else it is flat in that direction.
        """
        p = self.dimension
        basis, along = Stream(0, "plane", p).sphere(0, p), np.zeros(p, bool)
        tried, found = np.empty((2, p, 2, p))
        for k in range(p):
            direction = _across(basis[:k], basis[k])
            tried[k] = known + 10 * size * np.array([direction, -direction])
            found[k] = self.nearest(tried[k])
            chord = found[k, 0] - found[k, 1]
            along[k] = chord @ direction > ROUNDING * size
            basis[k] = _across(basis[:k], chord) if along[k] else direction
        return basis[along], basis[~along], tried.reshape(-1, p), found.reshape(-1, p)

    def _require_nearest(self, tried: Array, found: Array, points: Array, size: float) -> None:
        """A convex set lies behind its nearest point, and each of its points is its own nearest."""
        outward = normalised(tried - found)
        beyond = (outward @ (points - self.centre).T).max(axis=1)
        beyond -= np.vecdot(outward, found - self.centre)
        if max(beyond.max(), lengths(self.nearest(found) - found).max()) > size / 1000:
            raise InputError(
                "the problem's projection must give the nearest point of a convex set, and it "
                "does not. Clipping and then rescaling, for example, gives another point"
            )

    def _inner_radius(self, axes: Array) -> float:
        """X holds a step each way along each axis, so it holds the ball inside their hull."""
        steps = np.full(len(axes), self.outer_radius)
        for sign in (1.0, -1.0):
            rows = np.arange(len(axes))
            while len(rows):
                rows = rows[self.outside(self.centre + sign * steps[rows, None] * axes[rows])]
                steps[rows] *= 0.8
                if steps.min() < ROUNDING**2 * self.outer_radius:
                    raise InputError("the problem's projection must be onto a convex set")
        return float((steps**-2).sum() ** -0.5)


def _across(basis: Array, vector: Array) -> Array:
    """The unit vector along the part of `vector` that is at right angles to the basis."""
    # A second pass removes the rounding errors of the first.
    for _ in range(2):
        vector = vector - (basis @ vector) @ basis
    return normalised(vector)
