"""A decision set in the form that a general solver takes: a box, and constraints within it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import ROUNDING, Ball, Box, Domain, Simplex, lengths, normalised
from hushnet.protocol.model.projected_domain import ProjectedDomain


class Enclosure(NamedTuple):
    box: Box
    # From s points to convex constraints' values (s, m), and from one point to their slopes (m, p).
    excesses: Callable[[Array], Array]
    slopes: Callable[[Array], Array]


def enclose(domain: Domain) -> Enclosure:
    p = domain.dimension
    match domain:
        case Box():
            return _in_plane(domain, domain, np.empty((0, p)))
        case Simplex():
            return _in_plane(domain, Box(0.0, 1.0, p), normalised(np.ones((1, p))))
        case Ball(centre=centre, radius=radius):
            return Enclosure(
                Box(centre - radius, centre + radius, p),
                lambda points: (lengths(points - centre) - radius)[:, None],
                lambda x: normalised(x - centre)[None],
            )
        case ProjectedDomain():
            return _by_distance(domain)
    raise NotImplementedError(type(domain))


def _in_plane(domain: Domain, box: Box, normals: Array) -> Enclosure:
    both = np.vstack((normals, -normals))
    return Enclosure(box, lambda points: (points - domain.centre) @ both.T, lambda x: both)


def _by_distance(domain: ProjectedDomain) -> Enclosure:
    """The set's plane, and the distance from the set within that plane."""
    normals = domain.normals
    plane = _in_plane(domain, Box(domain.lower, domain.upper, domain.dimension), normals)

    def along(vectors: Array) -> Array:
        return np.asarray(vectors - vectors @ normals.T @ normals)

    def gaps(points: Array) -> Array:
        points = domain.centre + along(points - domain.centre)
        found = points - domain.nearest(points)
        # A gap that comes from rounding has no meaningful direction.
        return np.asarray(found * (lengths(found) > ROUNDING**2 * domain.outer_radius)[:, None])

    return Enclosure(
        plane.box,
        lambda points: np.column_stack((plane.excesses(points), lengths(gaps(points)))),
        lambda x: np.vstack((plane.slopes(x), along(normalised(gaps(x[None]))))),
    )
