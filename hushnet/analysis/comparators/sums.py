"""The loss and the constraints of many agents and rounds, as functions of one common decision."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from hushnet.analysis.comparators.function_cache import length
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.model.functions import Family

# Gives batches of functions, in which each row is one agent in one round.
Batches = Callable[[], Iterable[Arrays]]
# One call of the problem gets points with about this many coordinates, counted once for each row.
_PIECE = 2_000_000


class Sums:
    def __init__(self, family: Family, agents: int, visit: Callable[[], None]) -> None:
        """`visit` is called before each call of the problem."""
        self._family, self._agents, self._visit = family, agents, visit

    def loss(self, batches: Batches, points: Array) -> Array:
        """(s, p) to (s, 1): the sum over the rounds of the mean over the agents."""
        total = np.zeros(len(points))
        for data in self._pieces(batches, points.shape[1]):
            total += self._at(self._family.loss, data, points).sum(axis=0)
        return total[:, None] / self._agents

    def constraints(self, batches: Batches, points: Array) -> Array:
        """(s, p) to (s, rows·m)."""
        parts = (
            self._at(self._family.constraints, data, points).swapaxes(0, 1)
            for data in self._pieces(batches, points.shape[1])
        )
        return np.hstack([points[:, :0], *(part.reshape(len(points), -1) for part in parts)])

    def loss_gradient(self, batches: Batches, x: Array) -> Array:
        """(1, p)."""
        parts = self._gradients(self._family.loss_gradient, batches, x)
        return np.asarray(sum(part.sum(axis=0, keepdims=True) for part in parts) / self._agents)

    def constraint_gradient(self, batches: Batches, x: Array) -> Array:
        """(rows·m, p)."""
        parts = self._gradients(self._family.constraint_gradient, batches, x)
        return np.vstack([np.empty((0, len(x))), *(part.reshape(-1, len(x)) for part in parts)])

    def _gradients(
        self, gradient: Callable[[Arrays, Array], Array], batches: Batches, x: Array
    ) -> Iterator[Array]:
        for data in self._pieces(batches, len(x)):
            self._visit()
            yield gradient(data, np.broadcast_to(x, (length(data), len(x))))

    def _at(self, function: Callable[[Arrays, Array], Array], data: Arrays, points: Array) -> Array:
        parts, step = [], max(1, _PIECE // (length(data) * points.shape[1]))
        for first in range(0, len(points), step):
            self._visit()
            some = points[first : first + step]
            parts.append(function(data, np.broadcast_to(some, (length(data), *some.shape))))
        return np.concatenate(parts, axis=1)

    def _pieces(self, batches: Batches, dimension: int) -> Iterator[Arrays]:
        # A matrix product is efficient only if each row gets many points at once.
        step = max(1, _PIECE // (100 * dimension))
        for data in batches():
            for first in range(0, length(data), step):
                yield {name: values[first : first + step] for name, values in data.items()}
