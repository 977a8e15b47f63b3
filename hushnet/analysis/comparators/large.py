"""Minimises a convex function of many variables, in a time that grows only with its evaluations.

The functions must be smooth, except for terms c·|x_i|, which make up a 1-norm.
"""

from collections.abc import Callable

import numpy as np

from hushnet.analysis.comparators import multipliers
from hushnet.analysis.comparators.black_box import Function
from hushnet.analysis.comparators.enclosure import enclose
from hushnet.analysis.comparators.multipliers import Linearisation
from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import Box, Domain, lengths

# From one point to the outputs' slopes: (p,) to (outputs, p).
Gradient = Callable[[Array], Array]
# The step of a central difference, in units.
_DIFFERENCE = 1e-5


class Smooth:
    """A function less its terms c·|x_i|. Without a gradient, it is differentiated numerically."""

    def __init__(self, function: Function, gradient: Gradient | None, domain: Domain) -> None:
        self._function, self._gradient, self._box = function, gradient, enclose(domain).box
        self._step = _DIFFERENCE * _unit(domain)
        self._tangent: tuple[Array, Array, Array] | None = None
        # The c of each output and coordinate, if there are any.
        self.kinks = self._measure_kinks() if isinstance(domain, Box) else None

    def at(self, x: Array) -> tuple[Array, Array]:
        """The outputs and their slopes."""
        values = self._values(x[None])[0]
        if self._tangent:
            # If the last tangent also touches the function here, reuse it. This makes linear
            # functions cheap.
            place, heights, slopes = self._tangent
            gaps = np.abs(heights + slopes @ (x - place) - values)
            if (gaps <= 1e-9 * lengths(slopes) * lengths(x - place)).all():
                return values, slopes
        if self._gradient:
            slopes = self._gradient(x) - (0 if self.kinks is None else self.kinks * np.sign(x))
        else:
            above, below = (self._box.nearest(x + step) for step in (self._step, -self._step))
            changes = self._values(_each(x, above)) - self._values(_each(x, below))
            slopes = changes.T / np.where(above > below, above - below, np.inf)
        self._tangent = x, values, slopes
        return values, slopes

    def _values(self, points: Array) -> Array:
        values = self._function(points)
        return values if self.kinks is None else values - np.abs(points) @ self.kinks.T

    def _measure_kinks(self) -> Array | None:
        box, step = self._box, self._step
        # The point is random, so that it is not at a kink of another kind.
        point = box.shrunk(box.draw(0, range(1), box.dimension)[0], 0.5)
        crossing = np.broadcast_to((box.lower < -step) & (box.upper > step), point.shape)
        for half in np.arange(2)[:, None] == np.arange(len(point)) % 2:
            line = np.where(crossing & half, np.array([[-step], [0], [step]]), point)
            left, right = np.diff(self._function(line), axis=0)
            if (right - left > 1e-3 * (np.abs(left) + np.abs(right))).any():
                break
        else:
            return None
        left, middle, right = (
            self._function(_each(point, np.where(crossing, to, point))) for to in (-step, 0, step)
        )
        return np.asarray(np.maximum(left + right - 2 * middle, 0).T / (2 * step))


def minimise(loss: Smooth, constraints: Smooth, domain: Domain, x: Array) -> tuple[Array, float]:
    """The minimiser and the minimum."""

    def clip(values: Array) -> Array:
        return np.asarray(np.maximum(values, 0.0))

    def linearise(x: Array) -> Linearisation:
        (cost,), (gradient,) = loss.at(x)
        return Linearisation(cost, gradient, *constraints.at(x))

    if not isinstance(domain, Box) or (loss.kinks is None and constraints.kinks is None):
        return multipliers.minimise(linearise, clip, domain, x, _unit(domain))

    # With x = u − v and u, v ≥ 0, the terms c·|x| become the linear terms c·(u + v).
    def with_kinks(function: Smooth, parts: Array) -> tuple[Array, Array]:
        values, slopes = function.at(parts[0] - parts[1])
        kinks = np.zeros_like(slopes) if function.kinks is None else function.kinks
        return values + kinks @ parts.sum(axis=0), np.stack((kinks + slopes, kinks - slopes), 1)

    def linearise_parts(parts: Array) -> Linearisation:
        (cost,), (gradient,) = with_kinks(loss, parts)
        return Linearisation(cost, gradient, *with_kinks(constraints, parts))

    lower, upper = np.broadcast_arrays(domain.lower, domain.upper, x)[:2]
    box = Box(clip(np.array([lower, -upper])), clip(np.array([upper, -lower])), len(x))
    start = clip(np.array([x, -x]))
    parts, cost = multipliers.minimise(linearise_parts, clip, box, start, _unit(domain))
    return parts[0] - parts[1], cost


def _unit(domain: Domain) -> float:
    return min(domain.outer_radius / domain.dimension**0.5, 1.0)


def _each(x: Array, values: Array) -> Array:
    """p copies of x, in each of which one coordinate has its value from `values`."""
    points = np.tile(x, (len(x), 1))
    np.fill_diagonal(points, values)
    return points
