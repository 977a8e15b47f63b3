"""Checks what a batch problem's functions return."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.plugins.batch_problem import BatchProblem
from hushnet.protocol.plugins.checking import WHOSE
from hushnet.protocol.plugins.loading import users_traceback
from hushnet.protocol.plugins.problem import Data


class BatchFamily:
    def __init__(self, problem: BatchProblem, constraints: int | None) -> None:
        """`constraints` is None while their number is still unknown."""
        self._problem, self._constraints = problem, constraints

    def loss(self, data: Arrays, points: Array) -> Array:
        return _call(self._problem.loss, data, points, points.shape[:2], "the loss")

    def constraints(self, data: Arrays, points: Array) -> Array:
        def values(x: Array, data: Data) -> Array:
            found = np.asarray(self._problem.constraints(x, data), float)
            # A single constraint needs no axis of its own.
            return np.atleast_3d(found) if found.size else np.empty((*x.shape[:2], 0))

        shape = *points.shape[:2], self._constraints
        return _call(values, data, points, shape, "a constraint's value")

    def loss_gradient(self, data: Arrays, x: Array) -> Array:
        return _call(self._problem.loss_gradient, data, x, x.shape, "the loss's gradient")

    def constraint_gradient(self, data: Arrays, x: Array) -> Array:
        if not self._constraints:
            return np.empty((len(x), 0, x.shape[1]))
        shape = len(x), self._constraints, x.shape[1]
        return _call(self._problem.constraint_gradient, data, x, shape, "the constraints' gradient")


@contextmanager
def in_round(t: int) -> Iterator[None]:
    """If the plugin raises an error, stop the run and report the round and the traceback."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        what = error if isinstance(error, RunError) else f"\n{users_traceback(error)}"
        raise RunError(f"round {t}: {what}") from None


def _call(
    function: Callable[[Array, Data], ArrayLike],
    data: Arrays,
    x: Array,
    shape: tuple[int | None, ...],
    what: str,
) -> Array:
    arrays = {name: _read_only(values) for name, values in data.items() if name != WHOSE}
    with in_round(data[WHOSE][0, 1]):
        if (found := function(_read_only(x), arrays)) is None:
            raise RunError(f"{what} is None; is a return missing?")
        # An agent's next steps need its own array in C order. Points that all rows share come from
        # the metrics, for which a copy would only cost time.
        values = np.array(found, float, order="C") if x.strides[0] else np.asarray(found, float)
        wanted = tuple(values.shape[-1] if size is None else size for size in shape)
        if values.shape != wanted:
            raise RunError(f"{what} has the shape {values.shape}, not {wanted}, for x {x.shape}")
    if not math.isfinite(values.sum()) and not (finite := np.isfinite(values)).all():
        agent, t = data[WHOSE][np.argwhere(~finite)[0, 0]]
        raise RunError(f"agent {agent}, round {t}: {what} is not finite (NaN or infinity)")
    return values


def _read_only(values: Array) -> Array:
    """A write would change the functions in the simulator and not on the network."""
    view = values.view()
    view.flags.writeable = False
    return view
