"""Checks on a user's functions, which say what a solver could only run into."""

from collections.abc import Callable

import numpy as np

from hushnet.analysis.comparators.black_box import Function
from hushnet.analysis.comparators.enclosure import enclose
from hushnet.analysis.comparators.least_squares import Unsolved
from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import Domain

# Convexity is tested on these segments, each of which is this share of a random chord of X.
_SEGMENTS = np.array([1.0, 1.0, 0.3, 0.1, 0.03, 0.01])[:, None]


def require_convex(function: Function, name: Callable[[int], str], domain: Domain, t: int) -> None:
    """Each round is tested at other points. `name` describes an output, given its index."""
    count = len(_SEGMENTS)
    one, other = np.split(domain.draw(t, range(2 * count), domain.dimension), 2)
    offsets = _SEGMENTS * (other - one)
    values = np.array(np.split(function(np.vstack((one, one + offsets / 2, one + offsets))), 3))
    start, middle, end = values
    # On X, an output may be zero but for rounding, as Σx − 1 is on the simplex.
    beyond = function(enclose(domain).box.draw(t, range(1), domain.dimension))
    sizes = np.abs(np.vstack((*values, beyond))).max(axis=0)
    bulges = middle - (start + end) / 2 > 1e-6 * sizes
    if bulges.any():
        segment, output = np.argwhere(bulges)[0]
        raise Unsolved(
            f"{name(output)} is not convex. It is {start[segment, output]:.7g} and "
            f"{end[segment, output]:.7g} at two points, and {middle[segment, output]:.7g} "
            "halfway between them"
        )


def is_gradient(gradient: Callable[[Array], Array], function: Function, domain: Domain) -> bool:
    """Whether it predicts the function's change over a short random step."""
    point, other = domain.draw(0, range(2), domain.dimension)
    step = 1e-6 * (other - point)
    slopes, values = gradient(point + step), function(np.array([point, point + 2 * step]))
    margins = 1e-3 * np.linalg.norm(slopes * step, axis=1) + 100 * np.spacing(np.abs(values[0]))
    return bool((np.abs(values[1] - values[0] - 2 * slopes @ step) <= margins).all())
