"""Minimises a convex function under convex constraints, given only their values.

SLSQP is quick on smooth functions, but stops early at a kink and still reports success. So its
answer is only the start of a level method, which either confirms it or improves on it.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from hushnet.analysis.comparators.enclosure import enclose
from hushnet.analysis.comparators.least_squares import Empty, Unsolved, nearest
from hushnet.analysis.comparators.region import Region, largest
from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import Box, Domain, lengths

# From s points to their values: (s, p) to (s, outputs).
Function = Callable[[Array], Array]

# These are in the units of `Scaled`. A smaller improvement or violation counts as zero.
_TOLERANCE = 1e-6
# A smaller slope counts as zero.
_LEAST_SLOPE = 1e-5
_DIFFERENCE = 3e-8
# Slopes to the left and right that differ by more than this have a kink between them.
_KINK = 1e-5
_JITTER = 3e-6
# SLSQP may try two points for each step, and this many more in total. At a kink it would try
# hundreds.
_SPARE_TRIES = 12


class _Stalled(Exception):
    pass


class Tangents(NamedTuple):
    """Each output as slope·y + height near a point, and whether it is free of kinks there."""

    slopes: Array
    heights: Array
    smooth: Array


class Coordinates:
    """y = (x − the box's centre) / unit, in which the box is |y| ≤ radius, and radius ≥ 1."""

    def __init__(self, box: Box) -> None:
        self._box = box
        half_widths = np.broadcast_to((box.upper - box.lower) / 2, box.dimension)
        self.unit, self.radius = np.minimum(half_widths, 1.0), np.maximum(half_widths, 1.0)

    def to_x(self, y: Array) -> Array:
        return self._box.nearest(self._box.centre + self.unit * y)

    def to_y(self, x: Array) -> Array:
        return np.asarray(
            (self._box.nearest(x) - self._box.centre) / np.where(self.unit, self.unit, 1)
        )


class Scaled:
    """A function of y, with outputs that change by about 1 over a step of 1."""

    def __init__(
        self, function: Function, coordinates: Coordinates, slopes: Function | None = None
    ) -> None:
        """With `slopes`, the outputs are distances, and it gives their slopes at one point."""
        self._function, self._coordinates, self._slopes = function, coordinates, slopes
        self._radius, dimension = coordinates.radius, len(coordinates.radius)
        self._stencil = np.vstack((np.zeros(dimension), np.eye(dimension), -np.eye(dimension)))
        probes = self._raw(self._stencil)
        sizes = np.abs(probes[1:] - probes[0]).mean(axis=0)
        self.sizes: Array = np.where(sizes > 0, sizes, np.where(probes[0], np.abs(probes[0]), 1.0))
        if slopes:
            self.sizes = np.full_like(sizes, coordinates.unit.max() or 1.0)
        self._last_values: tuple[bytes, Array] | None = None
        self._last_tangents: tuple[Array, Tangents] | None = None

    def values(self, y: Array) -> Array:
        if self._last_values is None or self._last_values[0] != y.tobytes():
            self._last_values = y.tobytes(), self._raw(y[None])[0] / self.sizes
        return self._last_values[1]

    def rough_slopes(self, y: Array) -> Array:
        """One-sided differences, at half the cost of `tangents`.

        Steps go towards the origin, to stay in the box.
        """
        steps = -np.copysign(_DIFFERENCE * max(np.abs(y).max(), 1.0), y)
        changes = self._raw(y + np.diag(steps)) / self.sizes - self.values(y)
        return np.ascontiguousarray(changes.T / steps)

    def tangents(self, y: Array) -> Tangents:
        if self._slopes:
            unit = self._coordinates.unit / self.sizes[:, None]
            slopes = self._slopes(self._coordinates.to_x(y)) * unit
            return Tangents(slopes, self.values(y) - slopes @ y, np.ones(len(slopes), bool))
        if self._last_tangents:
            # If the last tangent also touches the function here, reuse it. This makes linear
            # functions cheap.
            place, last = self._last_tangents
            gaps = np.abs(last.slopes @ y + last.heights - self.values(y))
            if last.smooth.all() and (gaps <= 1e-7 * lengths(y - place) + 1e-13).all():
                return last
        step = _DIFFERENCE * max(np.abs(y).max(), 1.0)
        y = np.clip(y, step - self._radius, self._radius - step)
        values = self._raw(y + step * self._stencil) / self.sizes
        right, left = np.split((values[1:] - values[0]).T / step, 2, axis=1)
        slopes = np.ascontiguousarray(right - left) / 2
        rounding = 20 * np.spacing(np.abs(values[0])) / step
        bend = np.abs(right + left).max(axis=1)
        smooth = bend <= _KINK * np.maximum(lengths(slopes), 1) + rounding
        self._last_tangents = y, Tangents(slopes, values[0] - slopes @ y, smooth)
        return self._last_tangents[1]

    def _raw(self, y: Array) -> Array:
        values = self._function(self._coordinates.to_x(y))
        if not np.isfinite(values).all():
            raise Unsolved("the problem's functions are not finite at a point that was tried")
        return values


class BlackBox:
    def __init__(self, loss: Function, constraints: Function, domain: Domain) -> None:
        box, excesses, slopes = enclose(domain)
        self._coordinates = coordinates = Coordinates(box)
        self._radius = coordinates.radius
        self._f = Scaled(loss, coordinates)
        self._limits = Scaled(constraints, coordinates), Scaled(excesses, coordinates, slopes)
        self._jitter = np.random.default_rng(0)

    def guess(self, x: Array, gradient: Callable[[Array], Array] | None = None) -> Array:
        """A first answer from SLSQP. `gradient` only saves time: `settle` does not rely on it."""
        f, unit, to_x = self._f, self._coordinates.unit, self._coordinates.to_x
        start = reached = self._coordinates.to_y(x)
        tries = _SPARE_TRIES

        def loss(y: Array) -> float:
            nonlocal tries
            if (tries := tries - 1) < 0:
                raise _Stalled
            return self._loss(y)

        def slope(y: Array) -> Array:
            nonlocal tries, reached
            tries, reached = tries + 2, y.copy()
            return np.asarray(
                gradient(to_x(y)) * (unit / f.sizes) if gradient else f.rough_slopes(y)[0]
            )

        settings: dict[str, Any] = {
            "method": "SLSQP",
            "jac": slope,
            "bounds": np.column_stack((-self._radius, self._radius)),
            "constraints": {
                "type": "ineq",
                "fun": lambda y: -self._excesses(y),
                "jac": lambda y: -np.vstack([g.tangents(y).slopes for g in self._limits]),
            },
            "options": {"ftol": 1e-13, "maxiter": 20 + 4 * len(x)},
        }
        with suppress(_Stalled):
            reached = minimize(loss, start, **settings).x
        # A failed search can end anywhere.
        return to_x(min([start, reached], key=self._merit))

    def settle(self, x: Array) -> tuple[Array, float]:
        """The minimiser and the minimum, from a guess.

        Tangents lie below convex functions. So if no point has every loss tangent under a level
        and every constraint tangent under zero, no feasible point has its loss under that level.
        """
        centre = candidate = self._coordinates.to_y(x)
        p = len(centre)
        box = Region(np.vstack((np.eye(p), -np.eye(p))), np.tile(self._radius, 2))
        losses = constraints = np.empty((0, p + 1))
        best, drop = np.inf, _TOLERANCE
        for _ in range(2_000 + 200 * p):
            excess, value = self._merit(candidate)
            if not excess and value < best - drop / 2:
                drop *= 1 if best == np.inf else 4
                centre, best = candidate, value
            losses = np.vstack((losses, self._cuts(self._f, candidate)))
            constraints = np.vstack(
                (constraints, *(self._cuts(g, candidate) for g in self._limits))
            )
            allowed = box & _below(constraints, _TOLERANCE / 10)
            if best == np.inf:
                candidate = nearest(allowed, centre, self._radius.max())
                continue
            while (
                found := self._step(allowed & _below(losses, best - drop), centre, drop)
            ) is None:
                if drop <= _TOLERANCE:
                    return self._coordinates.to_x(centre), float(best * self._f.sizes[0])
                drop /= 4
            candidate = found
        raise Unsolved("the search did not settle; are the problem's functions convex?")

    def _loss(self, y: Array) -> float:
        return float(self._f.values(y)[0])

    def _excesses(self, y: Array) -> Array:
        return np.concatenate([g.values(y) for g in self._limits])

    def _merit(self, y: Array) -> tuple[float, float]:
        excess = self._excesses(y).max(initial=0.0)
        return (excess if excess > _TOLERANCE else 0.0), self._loss(y)

    def _cuts(self, function: Scaled, y: Array) -> Array:
        """Rows [slope height] of the tangents of the largest outputs.

        A finite difference across a kink does not give a tangent, so the point is then moved a
        little.
        """
        point = y
        for _ in range(10):
            slopes, heights, smooth = function.tangents(point)
            rows = largest(slopes @ y + heights, 4 * len(y))
            if smooth[rows].all():
                break
            point = y + _JITTER * max(np.abs(y).max(), 1.0) * self._jitter.uniform(-1, 1, len(y))
        return np.column_stack((slopes[rows], heights[rows]))

    def _step(self, region: Region, centre: Array, drop: float) -> Array | None:
        try:
            y = nearest(region, centre, self._radius.max())
        except (Empty, Unsolved):
            return None
        return y if lengths(y - centre) * _LEAST_SLOPE < drop else None


def _below(cuts: Array, level: float) -> Region:
    return Region.of_half_spaces(cuts[:, :-1], level - cuts[:, -1])
