"""Binary files of arrays, from NumPy, SciPy and MATLAB. Nothing in them is ever unpickled."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from hushnet.coordinator.readers.text import read_bytes
from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import InputError


def read_npy(path: Path) -> Array:
    with parsing(path, "a NumPy array") as stream:
        array = np.lib.format.read_array(stream)
    if array.ndim != 2 or array.dtype.kind not in "biufc" or not array.size:
        raise InputError(
            f"{path.name} needs two axes of numbers, and has {array.dtype}{array.shape}."
        )
    return array


def read_npz(path: Path) -> dict[str, Any]:
    with parsing(path, "a NumPy archive") as stream, np.load(stream) as arrays:
        if {"format", "shape", "data"} <= set(arrays):
            return {"matrix": scipy.sparse.load_npz(io.BytesIO(stream.getvalue()))}
        return dict(arrays)


def read_mat(path: Path) -> dict[str, Any]:
    """A field of a struct has a name such as `mpc.bus`."""
    with parsing(path, "a MATLAB file of version 7 or earlier (save -v7)") as stream:
        variables = scipy.io.loadmat(stream, simplify_cells=True)  # type: ignore[arg-type]
    return dict(_fields(variables, ""))


def _fields(struct: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, Mapping):
            yield from _fields(value, f"{prefix}{name}.")
        elif not name.startswith("__"):
            yield prefix + name, value


@contextmanager
def parsing(path: Path, meaning: str) -> Iterator[io.BytesIO]:
    """The file's bytes. A library's complaint about them becomes an InputError."""
    stream = io.BytesIO(read_bytes(path))
    try:
        yield stream
    except Exception as error:  # The libraries raise errors of many types for a malformed file.
        raise InputError(f"{path.name} cannot be read as {meaning}: {error}") from error
