"""The method of multipliers, for a smooth convex problem on a set that has a projection."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hushnet.analysis.comparators.least_squares import Empty, Unsolved
from hushnet.protocol.arrays import Array

# With the variables and functions scaled, a smaller violation or projected gradient counts as zero.
_TOLERANCE = 1e-7
_MOST_UPDATES, _MOST_STEPS, _MOST_HALVINGS = 60, 2_000, 40
# If a penalty this large leaves a violation, no point is feasible.
_LARGEST_PENALTY = 1e9

Map = Callable[[Array], Array]


class Linearisation(NamedTuple):
    cost: float
    gradient: Array
    # The constraints' values, and their gradients along further axes.
    values: Array
    jacobian: Array


def minimise(
    linearise: Callable[[Array], Linearisation], clip: Map, project: Map, x: Array, radius: float
) -> tuple[Array, float]:
    """The minimiser and the minimum. `clip` gives the violations of the constraints' values."""
    x = project(x)
    # The scales come from three points, because the gradients may vanish at one.
    samples = [linearise(project(x + shift * radius)) for shift in (0.0, -0.1, 0.1)]
    cost_scale = radius * np.mean([np.abs(one.gradient).mean() for one in samples]) or 1.0
    scales = radius * np.max([np.abs(one.jacobian) for one in samples], axis=(0, -2, -1))
    scales = np.where(scales > 0, scales, 1.0)
    prices, penalty, violation = np.zeros(scales.shape), 1.0, np.inf

    def lagrangian(y: Array) -> tuple[float, Array]:
        at = linearise(radius * y)
        raised = clip(prices + penalty * at.values / scales)
        value = at.cost / cost_scale + ((raised - prices) * (raised + prices)).sum() / (2 * penalty)
        pull = np.tensordot(raised / scales, at.jacobian, raised.ndim)
        return float(value), radius * (at.gradient / cost_scale + pull)

    for _ in range(_MOST_UPDATES):
        y, slope = _descend(lagrangian, lambda y: project(radius * y) / radius, x / radius)
        at = linearise(x := project(radius * y))
        raised = clip(prices + penalty * at.values / scales)
        before, violation, prices = violation, np.abs(raised - prices).max() / penalty, raised
        if violation <= _TOLERANCE:
            if slope > _TOLERANCE**0.5:
                break
            return x, at.cost
        if violation > before / 4 and (penalty := 10 * penalty) > _LARGEST_PENALTY:
            raise Empty
    raise Unsolved("the solver stalled; with shared constraints, it needs smooth convex functions")


def _descend(
    function: Callable[[Array], tuple[float, Array]], project: Map, x: Array
) -> tuple[Array, float]:
    """Spectral projected gradient (Birgin, Martínez and Raydan, 2000), and the slope at its end."""
    (value, gradient), step, slope = function(x), 1.0, np.inf
    recent = deque([value], 10)
    for _ in range(_MOST_STEPS):
        if (slope := np.abs(project(x - gradient) - x).max()) <= _TOLERANCE:
            break
        move = project(x - step * gradient) - x
        for _ in range(_MOST_HALVINGS):
            value, next_gradient = function(x + move)
            if value < max(recent) + 1e-4 * np.vdot(gradient, move):
                break
            move /= 2
        else:
            break
        curvature = np.vdot(move, next_gradient - gradient) / np.vdot(move, move)
        x, gradient, step = x + move, next_gradient, 1 / max(curvature, 1e-4)
        recent.append(value)
    return x, float(slope)
