"""The cheapest way for generators to meet a demand, exactly."""

import numpy as np

from hushnet.protocol.arrays import Array


class MeritOrder:
    """Between two prices at which some generator reaches a limit, every output is linear."""

    def __init__(self, quadratic: Array, linear: Array, minimum: Array, maximum: Array) -> None:
        self._quadratic, self._linear = quadratic, linear
        self._minimum, self._maximum = minimum, maximum
        self._starting, self._full = (linear + 2 * quadratic * x for x in (minimum, maximum))
        # Each price is a corner twice: before and after the linear costs at that price are used.
        self._corners = np.unique([self._starting, self._full]).repeat(2)

    def solve(self, demands: Array) -> tuple[Array, Array, Array]:
        """For each demand: the outputs, their cost, and the marginal price."""
        demands, repeats = np.unique(demands, return_inverse=True)
        low, high = np.zeros(len(demands), int), np.full(len(demands), len(self._corners) - 1)
        while (open_ := high - low > 1).any():
            middle = (low + high) // 2
            short = self._outputs(middle).sum(axis=1) < demands
            low, high = np.where(short, middle, low), np.where(open_ & ~short, middle, high)
        below, above = self._outputs(low), self._outputs(high)
        room = (above - below).sum(axis=1)
        part = (demands - below.sum(axis=1)) / np.where(room > 0, room, np.inf)
        x = below + part[:, None] * (above - below)
        cost = ((self._quadratic * x + self._linear) * x).sum(axis=1)
        price = self._corners[low] + part * (self._corners[high] - self._corners[low])
        return x[repeats], cost[repeats], price[repeats]

    def _outputs(self, corners: Array) -> Array:
        price, after = self._corners[corners, None], corners[:, None] % 2 == 1
        span = self._full - self._starting
        used = np.where(
            span > 0,
            ((price - self._starting) / np.where(span > 0, span, 1.0)).clip(0, 1),
            (price > self._full) | (after & (price == self._full)),
        )
        return np.asarray(self._minimum + used * (self._maximum - self._minimum))
