"""Minimises each agent's own convex function, for methods whose step is an argmin."""

from collections.abc import Callable

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import lengths

# An agent stops once its projected gradient has fallen by this factor.
_REDUCTION = 1e-10
_MOST_STEPS = 1_000


def minimise(
    gradient: Callable[[Array], Array], project: Callable[[Array], Array], x: Array, step: Array
) -> Array:
    """Projected gradient descent from x, with the adaptive steps of Malitsky and Mishchenko.

    `step` is each agent's first step size, as a column. An agent's result does not depend on the
    others in its batch.
    """
    slope, growth = gradient(x), np.zeros_like(step)
    running, goal = np.ones(step.shape, bool), None
    for _ in range(_MOST_STEPS):
        moved = np.where(running, project(x - step * slope), x)
        distance = lengths(moved - x)[:, None]
        goal = _REDUCTION * distance / step if goal is None else goal
        running &= distance > np.maximum(goal * step, 1e-15 * lengths(x)[:, None])
        if not running.any():
            return moved
        next_slope = gradient(moved)
        curvature = lengths(next_slope - slope)[:, None] / np.where(running, distance, 1.0)
        limit = np.maximum(2 * (step * curvature) ** 2 - 1, 1 / (2 / 3 + growth))
        growth = np.where(running, 1 / np.sqrt(limit), 1.0)
        x, slope, step = moved, next_slope, step * growth
    return x
