"""Scaled coordinates for a table in raw units, estimated from the rows seen so far.

Agents work on x, and the user's model (coefficients, then the intercept) is `matrix @ x + offset`.
Whitening makes the loss equally curved in all directions, so that one step size suits any table,
and it keeps the least-squares optimum inside the unit ball.
"""

from dataclasses import dataclass

import numpy as np

from protocol.arrays import Array
from protocol.settings.files import TableProblem

# The scaling is estimated again once any column's sum of squared deviations has grown by this
# factor: in every round at first, then ever more rarely, and at once after an outlier.
GROWTH = 1.05


@dataclass(frozen=True)
class Scaling:
    starts: Array  # the first round of each stretch with one scaling
    matrices: Array  # (stretches, dimension, dimension)
    offsets: Array  # (stretches, dimension)
    inputs: Array  # the scaled features, with a last column of ones for the intercept
    targets: Array

    def stretch(self, rounds: Array) -> Array:
        """Rounds before the first usable row take the first scaling."""
        return np.maximum(np.searchsorted(self.starts, rounds, side="right") - 1, 0)


def scale(table: TableProblem, values: Array, rounds: Array) -> Scaling:
    """Scale each row (features, then target) using no row of a later round. `rounds` ascends."""
    features = values.shape[1] - 1
    dimension = features + table.intercept
    inputs, targets = np.ones((len(values), dimension)), values[:, -1].copy()
    if table.scaling == "none":
        inputs[:, :features] = values[:, :-1]
        return Scaling(
            rounds[:1], np.eye(dimension)[None], np.zeros((1, dimension)), inputs, targets
        )

    # Sums are taken about the first row, lest a large offset swamp a small spread.
    origin = values[0] * table.intercept
    shifted = values - origin
    firsts = np.flatnonzero(np.diff(rounds, prepend=0))
    ends = np.append(firsts[1:], len(rounds))
    renewals = _renewals(shifted, firsts, ends, table.intercept)
    matrices = np.zeros((len(renewals), dimension, dimension))
    offsets = np.zeros((len(renewals), dimension))
    sums, products, seen = np.zeros(features + 1), np.zeros((features + 1,) * 2), 0
    stops = [*firsts[renewals[1:]], len(rounds)]
    for renewal, stop, matrix, offset in zip(renewals, stops, matrices, offsets, strict=True):
        new, seen = shifted[seen : ends[renewal]], ends[renewal]
        sums += new.sum(axis=0) * table.intercept
        products += np.einsum("ri,rj->ij", new, new)
        mean = sums / seen
        covariance = products / seen - np.outer(mean, mean)
        transform = _transform(covariance[:-1, :-1], seen, table.scaling == "whiten")
        rows = slice(firsts[renewal], stop)
        centred = shifted[rows] - mean
        inputs[rows, :features] = np.einsum("ri,ij->rj", centred[:, :-1], transform)
        level, unit = 0.0, 1.0
        if table.loss == "squared":
            level, unit = origin[-1] + mean[-1], np.sqrt(max(covariance[-1, -1], 0))
            targets[rows] = centred[:, -1] / (unit or 1)
        matrix[:features, :features] = unit * transform
        if table.intercept:
            matrix[-1, :-1] = -np.einsum("i,ij->j", (origin + mean)[:-1], unit * transform)
            matrix[-1, -1], offset[-1] = unit, level
    return Scaling(rounds[firsts[renewals]], matrices, offsets, inputs, targets)


def _renewals(shifted: Array, firsts: Array, ends: Array, centre: bool) -> list[int]:
    """Which of the rounds that have rows start a new stretch."""
    growing = [ends.astype(np.float64)]
    for column in shifted.T:
        squares = np.add.reduceat(column**2, firsts).cumsum()
        squares -= centre * np.add.reduceat(column, firsts).cumsum() ** 2 / ends
        growing.append(np.maximum.accumulate(np.maximum(squares, 0)))
    renewals, following = [], 0
    while following < len(firsts):
        renewals.append(following)
        following = min(int(g.searchsorted(GROWTH * g[following], side="right")) for g in growing)
    return renewals


def _transform(covariance: Array, seen: int, whiten: bool) -> Array:
    """Centred features times this matrix have unit variance. A constant column gets no weight."""
    spread = np.sqrt(np.maximum(covariance.diagonal(), 0))
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    if not whiten:
        return np.diag(inverse)
    variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
    # Few rows understate the smallest variances, and collinear columns have none to restore.
    gains = (variances > 1e-10) / np.sqrt(np.abs(variances) + len(spread) / seen)
    whitening: Array = np.einsum("i,ik,jk->ij", inverse, axes * gains, axes)
    return whitening
