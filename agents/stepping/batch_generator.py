"""Random numbers for a vectorised algorithm."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.streams import Stream

Size = int | tuple[int, ...] | None


class BatchGenerator:
    """Draws as a NumPy generator does, but an agent's numbers do not depend on its batch.

    A `size` starts with the number of agents. Without one, it is the parameters' shape, or else
    each agent gets one number.
    """

    def __init__(self, seed: int, population: int, agents: range, t: int) -> None:
        self._seed, self._first_row, self._rows = seed, t * population + agents.start, len(agents)
        self._draws = 0

    def random(self, size: Size = None) -> Array:
        stream, shape = self._next(size)
        return stream.uniform(self._first_row, self._rows).reshape(shape)

    def standard_normal(self, size: Size = None) -> Array:
        stream, shape = self._next(size)
        return stream.normal(self._first_row, self._rows).reshape(shape)

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Size = None) -> Array:
        return np.asarray(np.add(low, np.subtract(high, low) * self.random(_size(size, low, high))))

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Size = None) -> Array:
        return np.asarray(
            np.add(loc, np.multiply(scale, self.standard_normal(_size(size, loc, scale))))
        )

    def integers(self, low: ArrayLike, high: ArrayLike | None = None, size: Size = None) -> Array:
        if high is None:
            low, high = 0, low
        return np.floor(self.uniform(low, high, size)).astype(np.int64)

    def _next(self, size: Size) -> tuple[Stream, tuple[int, ...]]:
        shape = (self._rows,) if size is None else tuple(np.atleast_1d(size).tolist())
        if shape[:1] != (self._rows,):
            raise RunError(f"a size must start with len(me.x), which is {self._rows}, not {size}")
        self._draws += 1
        width = math.prod(shape[1:])
        return Stream(self._seed, f"own algorithm, draw {self._draws} of {width}", width), shape


def _size(size: Size, first: ArrayLike, second: ArrayLike) -> Size:
    return (np.broadcast(first, second).shape or None) if size is None else size
