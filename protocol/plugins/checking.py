"""Checks what a plugin returns, and reports its errors with the agent and the round."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.plugins.loading import users_traceback

# The key of an array that is added to a plugin's data. It has each row's agent and round.
WHOSE = "_whose"


@contextmanager
def users_code(agent: int | range, t: int) -> Iterator[None]:
    """If the plugin raises an error, stop the run and report the agent, round and traceback."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise agent_error(error, agent, t) from None


def agent_error(error: BaseException, agent: int | range, t: int) -> RunError:
    if isinstance(error, RunError) and str(error).startswith(("agent ", "round ")):
        return error
    what = str(error) if isinstance(error, RunError) else f"\n{users_traceback(error)}"
    first, last = (agent[0], agent[-1]) if isinstance(agent, range) else (agent, agent)
    who = f"agent {first}" if first == last else f"agents {first} to {last}"
    return RunError(f"{who}, round {t}: {what}")


def checked(value: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    """A plugin's result as floats. Raises RunError unless it has this shape and is finite."""
    if value is None:
        raise RunError(f"{what} is None; is a return missing?")
    array = np.array(value, float, order="C")
    if array.shape != shape and (array.size != 1 or np.prod(shape) != 1):
        raise RunError(f"{what} has the shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise RunError(f"{what} is not finite (NaN or infinity)")
    return array.reshape(shape)


def numeric_arrays(found: object, method: str) -> Arrays:
    """The dictionary that a plugin's method returned, with arrays as its values."""
    if not hasattr(found, "items"):
        raise RunError(f"{method} must return a dictionary of numbers and arrays")
    arrays = {str(name): np.asarray(value) for name, value in found.items()}
    for name, values in arrays.items():
        if values.dtype.kind not in "biuf":
            raise RunError(f"{method} gave {name!r}, which is not a number or an array of numbers")
    return arrays
