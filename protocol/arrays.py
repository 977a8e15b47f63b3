"""Array types, and the encoding of arrays in messages."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import msgpack
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]

_ARRAY_EXTENSION = 1
_TUPLE_EXTENSION = 2
_NUMERIC_KINDS = "biufc"


def pack(value: object) -> bytes:
    """Encode plain values and numeric arrays, with any nesting, as msgpack."""
    packed: bytes = msgpack.packb(value, default=_pack_extension, strict_types=True)
    return packed


def unpack(packed: bytes) -> Any:
    return msgpack.unpackb(packed, ext_hook=_unpack_extension, strict_map_key=False)


def all_finite(values: Array) -> bool:
    """Whether all values are finite. One fast dot product shows it, unless that overflows."""
    return math.isfinite(np.vdot(values, values)) or bool(np.isfinite(values).all())


def numeric_dtype(code: str) -> np.dtype[Any]:
    """The dtype for a code from another process. Only numeric types are accepted."""
    if code not in _NUMERIC_DTYPES:
        raise ValueError(f"{code!r} is not a numeric type")
    return _NUMERIC_DTYPES[code]


def to_records(columns: Mapping[str, Array], dtype: np.dtype[Any] | None = None) -> Array:
    """One record for each row, so that any range of rows is contiguous in memory."""
    if dtype is None:
        dtype = np.dtype([(k, v.dtype, v.shape[1:]) for k, v in columns.items()], align=True)
    records = np.zeros(len(next(iter(columns.values()))), dtype)
    for name, column in columns.items():
        records[name] = column
    return records


def merge_rounds(block: Arrays) -> Arrays:
    """Arrays that begin with (rounds, agents), with one row for each agent in each round."""
    return {k: v.reshape(v.shape[0] * v.shape[1], *v.shape[2:]) for k, v in block.items()}


def to_columns(records: Array) -> Arrays:
    return {name: records[name] for name in records.dtype.names or ()}


_NUMERIC_DTYPES = {
    dtype.str: dtype for dtype in map(np.dtype, np.typecodes["All"]) if dtype.kind in _NUMERIC_KINDS
}


def _pack_extension(value: object) -> Any:
    if type(value) is tuple:
        return msgpack.ExtType(_TUPLE_EXTENSION, pack(list(value)))
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in _NUMERIC_KINDS:
            is_scalar = isinstance(value, np.generic)
            parts = [value.dtype.str, None if is_scalar else value.shape, value.tobytes()]
            return msgpack.ExtType(_ARRAY_EXTENSION, msgpack.packb(parts))
        if value.dtype.kind == "O":
            return value.tolist()
    raise TypeError(f"cannot store a value of type {type(value).__name__}")


def _unpack_extension(code: int, packed: bytes) -> Any:
    if code == _TUPLE_EXTENSION:
        return tuple(unpack(packed))
    if code != _ARRAY_EXTENSION:
        raise ValueError(f"unknown msgpack extension {code}")
    dtype, shape, content = msgpack.unpackb(packed)
    values = np.frombuffer(content, numeric_dtype(dtype))
    return values[0] if shape is None else values.reshape(shape).copy()
