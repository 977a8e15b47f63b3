"""Least squares over a region: the one problem to which every built-in comparator reduces."""

from contextlib import suppress

import clarabel
import numpy as np
from scipy.optimize import nnls
from scipy.sparse import csc_array

from hushnet.comparators.region import Region, largest
from protocol.arrays import Array

# A point counts as feasible within this share of the problem's scale of length.
TOLERANCE = 1e-9
# Smaller singular values, as a share of the largest, count as zero.
_FLAT = 1e-11


class Empty(Exception):
    """No point meets the constraints."""


class Unsolved(Exception):
    """The solver gave neither an optimum nor a proof that there is none."""


def condense(rows: Array) -> Array:
    """At most p + 1 rows [A θ] with the same ‖Ax − θ‖ as these, for every x."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def misfit(rows: Array, x: Array) -> float:
    residuals = rows[:, :-1] @ x - rows[:, -1]
    return float(residuals @ residuals) / 2


def minimise(rows: Array, region: Region, near: Array, radius: float) -> Array:
    """The minimiser of ‖Ax − θ‖ for rows [A θ]. Of several, the one closest to `near`."""
    left, gains, right = np.linalg.svd(rows[:, :-1])
    rank = np.count_nonzero(gains > _FLAT * gains[0])
    gains, steep, flat = gains[:rank], right[:rank], right[rank:]
    free = (rows[:, -1] @ left[:, :rank] / gains) @ steep + (flat @ near) @ flat
    excess = region.excess(free)
    if excess == 0:
        return np.asarray(free)
    unit = min(radius, max(float(np.abs(free).max()), excess))
    if not rank:
        return minimise(np.column_stack((flat, flat @ near)), region, near, radius)
    x = None if len(flat) else _over_half_spaces(free, steep.T * (gains[-1] / gains), region, unit)
    if x is None:
        x = _over_cones(free, gains[:, None] * steep, region, unit)
    if len(flat):
        ties = region.through(x, flat.T, TOLERANCE * unit)
        wanted = flat @ (near - x)
        distance = np.column_stack((np.eye(len(flat)), wanted))
        # This can fail only where the minimisers are a single point, within rounding.
        with suppress(Empty, Unsolved):
            x = x + minimise(distance, ties, wanted, radius) @ flat
    return x


def _over_half_spaces(free: Array, axes: Array, region: Region, unit: float) -> Array | None:
    """The fast path: with x = free + axes·y, the shortest y, found by non-negative least squares.

    This is Lawson and Hanson's reduction. None means that the answer failed the optimality
    conditions, which is what happens when a norm binds or the region is empty.
    """
    if not len(region.limits):
        return None
    beyond = (region.normals @ free - region.limits) / unit
    system = np.vstack((-(region.normals @ axes).T, beyond))
    target = np.zeros(len(system))
    target[-1] = 1.0
    try:
        multipliers = nnls(system, target)[0]
    except RuntimeError:
        return None
    residual = system @ multipliers - target
    if residual[-1] >= 0:
        return None
    x: Array = free - axes @ residual[:-1] * (unit / residual[-1])
    excesses = region.excesses(x) / unit
    slack = -excesses[: len(multipliers)][multipliers > 0]
    return x if max(excesses.max(), slack.max(initial=0.0)) <= TOLERANCE else None


def _over_cones(free: Array, matrix: Array, region: Region, unit: float) -> Array:
    """Clarabel gets only the constraints found to matter: far ones cost time and accuracy."""
    x, chosen = free, np.empty(0, np.intp)
    while True:
        excesses = region.excesses(x)
        excesses[chosen] = 0.0
        worst = largest(excesses, 4 * len(x))
        worst = worst[excesses[worst] > TOLERANCE * unit]
        if not len(worst):
            return x
        chosen = np.append(chosen, worst)
        x = _clarabel(free, matrix, region.only(chosen), unit)


def _clarabel(free: Array, matrix: Array, region: Region, unit: float) -> Array:
    """The variables are x / unit, the residuals, and a bound on each term of each 1-norm."""
    rank, p = matrix.shape
    width = p + rank + sum(len(norm.matrix) for norm in region.norms if norm.order == 1)
    parts: list[Array] = []
    bounds: list[Array] = []
    cones = []

    def constrain(cone: type, slopes: Array, limits: Array) -> Array:
        """limits − slopes·x lies in the cone. The caller fills in the other variables' columns."""
        parts.append(np.zeros((len(slopes), width)))
        parts[-1][:, :p] = slopes
        bounds.append(limits / unit)
        cones.append(cone(len(slopes)))
        return parts[-1]

    # Residuals are measured against their size at the origin, lest a tolerance swamp them.
    size = np.linalg.norm(matrix @ free) / unit or np.linalg.norm(matrix)
    residuals = np.arange(p, p + rank)
    constrain(clarabel.ZeroConeT, matrix / size, matrix @ free / size)[:, residuals] = -np.eye(rank)
    if len(region.limits):
        constrain(clarabel.NonnegativeConeT, region.normals, region.limits)
    column = p + rank
    for order, slopes, offset, limit in region.norms:
        if order == 2:
            constrain(
                clarabel.SecondOrderConeT, np.vstack((np.zeros(p), -slopes)), np.r_[limit, offset]
            )
            continue
        terms = slice(column, column := column + len(slopes))
        for sign in (1, -1):
            constrain(clarabel.NonnegativeConeT, sign * slopes, -sign * offset)[:, terms] = -np.eye(
                len(slopes)
            )
        constrain(clarabel.NonnegativeConeT, np.zeros((1, p)), np.array([limit]))[:, terms] = 1.0

    curvature = np.zeros((width, width))
    curvature[residuals, residuals] = 1.0
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = 1e-13, 1e-10, 1e-10
    # "Almost solved" then means what "solved" does by default.
    settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = settings.reduced_tol_feas = 1e-7
    problem = (
        csc_array(curvature),
        np.zeros(width),
        csc_array(np.vstack(parts)),
        np.concatenate(bounds),
    )
    solution = clarabel.DefaultSolver(*problem, cones, settings).solve()
    status = str(solution.status).removeprefix("Almost")
    if status == "PrimalInfeasible":
        raise Empty
    if status != "Solved":
        raise Unsolved(f"Clarabel ended with {status}")
    return np.asarray(unit * np.array(solution.x[:p]))
