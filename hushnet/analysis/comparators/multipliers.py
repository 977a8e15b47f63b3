"""The method of multipliers, for a large smooth convex problem on any decision set."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from hushnet.analysis.comparators.enclosure import enclose
from hushnet.analysis.comparators.least_squares import Empty, Unsolved
from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import Domain, lengths

# With the variables and functions scaled, a smaller violation or projected gradient counts as zero.
_VIOLATION, _SLOPE = 1e-7, 1e-6
# Rounding can end a descent at a slope of this size. A descent that ends at a kink has far more.
_STALLED_SLOPE = 1e-3
# A smooth descent is far below this slope after its first stage. One along a kink never is.
_KINK_SLOPE = 0.3
_MOST_UPDATES, _STAGES, _STAGE_STEPS, _LARGEST_PENALTY = 60, 6, 500, 1e10


class Linearisation(NamedTuple):
    cost: float
    gradient: Array
    # The constraints' values, and their gradients along further axes.
    values: Array
    jacobian: Array


class Stalled(Unsolved):
    def __init__(self, advice: str = "") -> None:
        super().__init__(
            "the search stalled, because a function has a kink near the optimum, as abs and max "
            f"do, or its coordinates have very different scales{advice}"
        )


def minimise(
    linearise: Callable[[Array], Linearisation],
    clip: Callable[[Array], Array],
    domain: Domain,
    x: Array,
    unit: float,
) -> tuple[Array, float]:
    """The minimiser and the minimum. `clip` gives the violations of the constraints' values.

    `unit` is a typical change of one coordinate. L-BFGS-B keeps to the box around the decision set,
    and the rest of the set is one more constraint, with a price for each coordinate.
    """
    box, x = enclose(domain).box, domain.nearest(x)
    lower, upper = (np.broadcast_to(bound, x.shape).ravel() for bound in (box.lower, box.upper))
    # The scales come from three points, because the gradients may vanish at one.
    samples = [linearise(box.nearest(x + shift * unit)) for shift in (0.0, -0.1, 0.1)]
    cost_scale = unit * np.mean([np.abs(one.gradient).mean() for one in samples]) or 1.0
    rows = (*samples[0].values.shape, x.size)
    scales = unit * np.max([lengths(one.jacobian.reshape(rows)) for one in samples], axis=0)
    scales = np.where(scales > 0, scales, 1.0)
    prices, pushes, penalty, violation = np.zeros(scales.shape), np.zeros(x.shape), 10.0, 0.1

    def respond(y: Array) -> tuple[Linearisation, Array, Array, Array]:
        """The functions at y, the next prices and pushes, and the gradient that they cause."""
        point = box.nearest(unit * y.reshape(x.shape))
        at, shifted = linearise(point), point + pushes * (unit / penalty)
        raised = clip(prices + penalty * at.values / scales)
        pushed = (shifted - domain.nearest(shifted)) * (penalty / unit)
        pull = unit * np.tensordot(raised / scales, at.jacobian, raised.ndim) + pushed
        return at, raised, pushed, pull.ravel()

    def lagrangian(y: Array) -> tuple[float, Array]:
        at, raised, pushed, pull = respond(y)
        squares = np.vdot(raised - prices, raised + prices)
        squares += np.vdot(pushed - pushes, pushed + pushes)
        value = (at.cost - samples[0].cost) / cost_scale + squares / (2 * penalty)
        return float(value), at.gradient.ravel() * (unit / cost_scale) + pull

    y, bounds = x.ravel() / unit, optimize.Bounds(lower / unit, upper / unit)
    for _ in range(_MOST_UPDATES):
        # While the prices are far from right, a rough descent is enough.
        aim = max(_SLOPE, violation / 10) if prices.size or box is not domain else _SLOPE
        y, slope = _descend(lagrangian, y, bounds, aim)
        at, raised, pushed, pull = respond(y)
        # The constraints, weighted by their prices, lie above their tangent. If that is positive
        # in the whole box, no point meets them.
        weighted = np.vdot(raised, at.values / scales) + np.vdot(pushed, pushed - pushes) / penalty
        least = weighted + np.minimum(pull * (bounds.lb - y), pull * (bounds.ub - y)).sum()
        if least > _VIOLATION * (np.abs(raised).sum() + np.abs(pushed).sum()):
            raise Empty
        changes, before = np.append(raised - prices, pushed - pushes), violation
        violation, prices, pushes = np.abs(changes).max() / penalty, raised, pushed
        if violation <= _VIOLATION and aim == _SLOPE:
            if slope > _STALLED_SLOPE:
                break
            return domain.nearest(unit * y.reshape(x.shape)), at.cost
        if violation > max(before / 4, _VIOLATION) and (penalty := 10 * penalty) > _LARGEST_PENALTY:
            break
    raise Stalled


def _descend(
    function: Callable[[Array], tuple[float, Array]], y: Array, bounds: optimize.Bounds, aim: float
) -> tuple[Array, float]:
    """Where L-BFGS-B ends, and the largest slope there that the bounds do not block."""
    options: Any = {"gtol": aim, "ftol": 0, "maxfun": _STAGE_STEPS, "maxcor": 20}
    for _ in range(_STAGES):
        found = optimize.minimize(
            function, y, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        y = found.x
        slope = float(np.abs((y - found.jac).clip(bounds.lb, bounds.ub) - y).max())
        if found.nfev <= _STAGE_STEPS:
            break
        if slope > _KINK_SLOPE:
            raise Stalled
    return y, slope
