"""Converts between the arrays of a publication and one flat vector."""

import math
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import RunError


class Layout:
    """A publication is an array, or a tuple or dict of arrays, in the form that `start` gave."""

    def __init__(self, example: Any, leading: tuple[int, ...] = ()) -> None:
        """`leading` are the axes that count agents and neighbours."""
        self._names = tuple(example) if isinstance(example, dict) else None
        self._several = isinstance(example, tuple | dict)
        self._count = len(example) if self._several else 1
        self._shapes = [np.shape(part)[len(leading) :] for part in self._parts(example)]
        self.widths = [math.prod(shape) for shape in self._shapes]
        self._spans = [slice(*ends) for ends in pairwise(accumulate(self.widths, initial=0))]
        if not sum(self.widths):
            raise RunError("start must return at least one number to publish")

    def join(self, publication: Any, leading: tuple[int, ...] = ()) -> Array:
        """One vector for each of `leading`. It may share memory with the publication."""
        if not self._several:
            array = shaped(publication, leading + self._shapes[0], "its publication")
            return array.reshape(*leading, self.widths[0])
        flat = [
            shaped(part, leading + shape, "its publication").reshape(*leading, width)
            for part, shape, width in zip(
                self._parts(publication), self._shapes, self.widths, strict=True
            )
        ]
        return np.concatenate(flat, axis=-1)

    def split(self, vectors: Array) -> Any:
        """The inverse of `join`. It may share memory with the vectors."""
        leading = vectors.shape[:-1]
        if not self._several:
            return vectors.reshape(leading + self._shapes[0])
        parts = (
            vectors[..., span].copy().reshape(leading + shape)
            for span, shape in zip(self._spans, self._shapes, strict=True)
        )
        return dict(zip(self._names, parts, strict=True)) if self._names else tuple(parts)

    def _parts(self, publication: Any) -> tuple[Any, ...]:
        if not self._several:
            return (publication,)
        if self._names is not None:
            if not isinstance(publication, dict) or publication.keys() != set(self._names):
                raise RunError(f"expected a dict with the keys {self._names}, as start returned")
            return tuple(publication[name] for name in self._names)
        if not isinstance(publication, tuple) or len(publication) != self._count:
            raise RunError(f"expected a tuple of {self._count} arrays, as start returned")
        return publication


def shaped(value: Any, shape: tuple[int, ...], what: str) -> Array:
    """An algorithm's result as floats in C order. Raises RunError unless it has this shape."""
    if value is None:
        raise RunError(f"{what} is None; is a return missing?")
    array = np.asarray(value, float, order="C")
    if array.shape == shape:
        return array
    if array.size != 1 or math.prod(shape) != 1:
        raise RunError(f"{what} has the shape {array.shape}, not {shape}")
    return array.reshape(shape)
