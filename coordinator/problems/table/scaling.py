"""Scaled coordinates for a table in raw units, estimated from the rows seen so far.

Whitening makes the loss equally curved in all directions, so that one step size suits any table,
and it keeps the least-squares optimum near the unit ball.
"""

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import TableProblem

# The scaling is estimated again once any column's sum of squared deviations has grown by this
# factor: in every round at first, then ever more rarely, and at once after an outlier.
GROWTH = 1.05


class Scaling:
    """Each round's scaling, which uses no row of a later round.

    `values` has the features and then the target. `rounds` has each row's round, and ascends.
    """

    def __init__(self, table: TableProblem, values: Array, rounds: Array) -> None:
        self._intercept, width = table.intercept, values.shape[1]
        self._starts = rounds[:1]
        self._centres, self._units = np.zeros((1, width)), np.ones(1)
        self._transforms = np.eye(width - 1)[None]
        if table.scaling != "none":
            self._estimate(values, rounds, whiten=table.scaling == "whiten")
        if table.loss != "squared":
            self._centres[:, -1], self._units[:] = 0, 1

    def apply(self, rounds: Array, values: Array) -> tuple[Array, Array]:
        """The inputs and targets that agents see, for values of shape (rounds, rows, columns)."""
        period = self._period(rounds)
        centred = values - self._centres[period, None]
        inputs = np.ones((*values.shape[:2], values.shape[2] - 1 + self._intercept))
        inputs[..., : values.shape[2] - 1] = centred[..., :-1] @ self._transforms[period]
        units = self._units[period, None]
        return inputs, centred[..., -1] / np.where(units > 0, units, 1)

    def to_model(self, rounds: Array) -> tuple[Array, Array]:
        """Each round's M and m: decision x is the user's coefficients and intercept Mx + m."""
        period = self._period(rounds)
        centres, units = self._centres[period], self._units[period]
        p = centres.shape[1] - 1
        matrices = np.zeros((len(rounds), p + 1, p + 1))
        matrices[:, :p, :p] = units[:, None, None] * self._transforms[period]
        matrices[:, p, :p] = -np.vecmat(centres[:, :p], matrices[:, :p, :p])
        matrices[:, p, p] = units
        offsets = np.zeros((len(rounds), p + 1))
        offsets[:, p] = centres[:, p]
        return matrices[..., : p + self._intercept], offsets

    def _period(self, rounds: Array) -> Array:
        period: Array = np.maximum(self._starts.searchsorted(rounds, side="right") - 1, 0)
        return period

    def _estimate(self, values: Array, rounds: Array, whiten: bool) -> None:
        # The first row is subtracted, so that a large offset does not hide a small variance in
        # rounding errors.
        origin = values[0] * self._intercept
        shifted, width = values - origin, values.shape[1]
        firsts = np.flatnonzero(np.diff(rounds, prepend=0))
        ends = np.append(firsts[1:], len(rounds))
        updates = _update_rounds(shifted, firsts, ends, self._intercept)
        self._starts = rounds[firsts[updates]]
        self._centres, self._units = np.empty((len(updates), width)), np.empty(len(updates))
        self._transforms = np.empty((len(updates), width - 1, width - 1))
        sums, products, seen = np.zeros(width), np.zeros((width, width)), 0
        for period, end in enumerate(ends[updates]):
            new, seen = shifted[seen:end], end
            sums += new.sum(axis=0) * self._intercept
            products += new.T @ new
            mean = sums / seen
            covariance = products / seen - np.outer(mean, mean)
            self._centres[period] = origin + mean
            self._units[period] = np.sqrt(max(covariance[-1, -1], 0))
            self._transforms[period] = _transform(covariance[:-1, :-1], seen, whiten)
        if self._starts[0] > 1:  # Earlier rounds must not use the first row's values.
            self._starts = np.append(1, self._starts)
            self._centres, self._units, self._transforms = (
                np.insert(part, 0, 0, axis=0)
                for part in (self._centres, self._units, self._transforms)
            )


def _update_rounds(shifted: Array, firsts: Array, ends: Array, centre: bool) -> list[int]:
    """The indices of the rounds, among those with rows, in which the scaling is estimated again."""
    growing = [ends.astype(np.float64)]
    for column in shifted.T:
        squares = np.add.reduceat(column**2, firsts).cumsum()
        squares -= centre * np.add.reduceat(column, firsts).cumsum() ** 2 / ends
        growing.append(np.maximum.accumulate(np.maximum(squares, 0)))
    updates, following = [], 0
    while following < len(firsts):
        updates.append(following)
        following = min(int(g.searchsorted(GROWTH * g[following], side="right")) for g in growing)
    return updates


def _transform(covariance: Array, seen: int, whiten: bool) -> Array:
    """Centred features times this matrix have unit variance. A constant column gets no weight."""
    spread = np.sqrt(np.maximum(covariance.diagonal(), 0))
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    if not whiten:
        return np.diag(inverse)
    variances, axes = np.linalg.eigh(covariance * np.outer(inverse, inverse))
    # With few rows, the smallest variances are underestimated, so a term is added to them. A
    # direction without variance comes from collinear columns, and gets no weight.
    gains = (variances > 1e-10) / np.sqrt(np.abs(variances) + len(spread) / seen)
    whitening: Array = np.einsum("i,ik,jk->ij", inverse, axes * gains, axes)
    return whitening
