"""Codecs encode a publication as bytes.

No message depends on an earlier one, so a lost message does not corrupt later ones.
"""

import math
from collections.abc import Sequence

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.sending import (
    CodecSettings,
    Float32Codec,
    QuantisedCodec,
    StochasticCodec,
    TopKCodec,
)
from hushnet.protocol.errors import InputError


class BatchCodec:
    """Encoding is a pure function of its arguments, so that a publication can be sent again."""

    exact = False
    # If true, `noise` has a uniform number for each of the values. Otherwise it is None.
    random = False

    def encode(self, values: Array, noise: Array | None = None) -> list[bytes]:
        """Encode a (k, width) array as k payloads."""
        raise NotImplementedError

    def decode(self, payloads: Sequence[bytes], width: int) -> Array:
        """Decode k payloads to a (k, width) array. Raises ValueError if one is malformed."""
        raise NotImplementedError

    def for_arrays(self, widths: Sequence[int]) -> "BatchCodec":
        """The codec for a publication that is several arrays of these sizes, end to end."""
        return self

    def round_trip(self, values: Array, noise: Array | None = None) -> tuple[Array, Array | int]:
        """The values as receivers will see them, and the length of each payload."""
        payloads = self.encode(values, noise)
        return self.decode(payloads, values.shape[1]), np.array([len(p) for p in payloads])


class FixedSizeCodec(BatchCodec):
    """A codec whose payloads are the rows of one array of bytes."""

    def payload_size(self, width: int) -> int:
        raise NotImplementedError

    def pack(self, values: Array, noise: Array | None = None) -> Array:
        """(k, width) floats to (k, payload_size) bytes."""
        raise NotImplementedError

    def unpack(self, packed: Array, width: int) -> Array:
        raise NotImplementedError

    def encode(self, values: Array, noise: Array | None = None) -> list[bytes]:
        return [row.tobytes() for row in self.pack(values, noise)]

    def decode(self, payloads: Sequence[bytes], width: int) -> Array:
        size = self.payload_size(width)
        if set(map(len, payloads)) != {size}:
            raise ValueError(f"a payload is not {size} bytes long")
        return self.unpack(np.frombuffer(b"".join(payloads), np.uint8).reshape(-1, size), width)

    def round_trip(self, values: Array, noise: Array | None = None) -> tuple[Array, Array | int]:
        width = values.shape[1]
        decoded = values if self.exact else self.unpack(self.pack(values, noise), width)
        return decoded, self.payload_size(width)


class Floats(FixedSizeCodec):
    def __init__(self, size: int) -> None:
        self._dtype = np.dtype(f"<f{size}")
        self.exact = size == 8

    def payload_size(self, width: int) -> int:
        return width * self._dtype.itemsize

    def pack(self, values: Array, noise: Array | None = None) -> Array:
        return np.ascontiguousarray(values, self._dtype).view(np.uint8)

    def unpack(self, packed: Array, width: int) -> Array:
        return packed.view(self._dtype).astype(np.float64)


class Quantised(FixedSizeCodec):
    """A bfloat16 scale, then each number as the nearest of 2**bits − 1 evenly spaced levels."""

    def __init__(self, bits: int, *, random: bool = False) -> None:
        self._bits, self.random = bits, random
        # The levels are −top, …, top, so zero is exact.
        self._top = 2 ** (bits - 1) - 1
        self._places = 1 << np.arange(bits)

    def payload_size(self, width: int) -> int:
        return 2 + (width * self._bits + 7) // 8

    def pack(self, values: Array, noise: Array | None = None) -> Array:
        scale, levels = self._quantise(values, noise)
        digits = ((levels + self._top).astype(np.intp)[..., None] & self._places) > 0
        body = np.packbits(digits.reshape(len(values), -1), axis=1)
        return np.concatenate((scale.view(np.uint8)[:, 2:], body), axis=1)

    def unpack(self, packed: Array, width: int) -> Array:
        scale = (packed[:, :2].copy().view("<u2").astype("<u4") << 16).view("<f4")
        digits = np.unpackbits(packed[:, 2:], axis=1, count=width * self._bits)
        levels = digits.reshape(len(packed), width, self._bits) @ self._places - self._top
        if not np.isfinite(scale).all() or (levels > self._top).any():
            raise ValueError("a payload is not a quantised vector")
        return self._restore(scale, levels)

    def round_trip(self, values: Array, noise: Array | None = None) -> tuple[Array, Array | int]:
        return self._restore(*self._quantise(values, noise)), self.payload_size(values.shape[1])

    def for_arrays(self, widths: Sequence[int]) -> BatchCodec:
        return PerArray.of(self, widths)

    def _quantise(self, values: Array, noise: Array | None) -> tuple[Array, Array]:
        largest = np.abs(values).max(axis=1, keepdims=True)
        # Rounded up, so that no number lies beyond the last level and the scale is never zero.
        scale = ((largest.astype("<f4").view("<u4") | 0xFFFF) + 1).view("<f4")
        levels = values / scale * self._top
        # Adding zero turns −0.0 into the 0.0 that a receiver decodes.
        return scale, (np.rint(levels) if noise is None else np.floor(levels + noise)) + 0.0

    def _restore(self, scale: Array, levels: Array) -> Array:
        values: Array = levels / self._top * scale
        return values


class TopK(FixedSizeCodec):
    """The numbers of largest size, each as its index and a float32. The others become zero."""

    def __init__(self, share: float) -> None:
        self._share = share

    def payload_size(self, width: int) -> int:
        return self._count(width) * self._entry(width).itemsize

    def pack(self, values: Array, noise: Array | None = None) -> Array:
        width = values.shape[1]
        entries = np.empty((len(values), self._count(width)), self._entry(width))
        entries["index"] = np.argsort(-np.abs(values), kind="stable")[:, : entries.shape[1]]
        entries["value"] = np.take_along_axis(values, entries["index"], axis=1)
        return entries.view(np.uint8)

    def unpack(self, packed: Array, width: int) -> Array:
        entries = np.ascontiguousarray(packed).view(self._entry(width))
        if (entries["index"] >= width).any():
            raise ValueError("a payload has an index beyond its vector")
        values = np.zeros((len(packed), width))
        np.put_along_axis(values, entries["index"], entries["value"], axis=1)
        return values

    def for_arrays(self, widths: Sequence[int]) -> BatchCodec:
        return PerArray.of(self, widths)

    def _count(self, width: int) -> int:
        # Without the rounding, 0.07 × 100 would keep 8 numbers.
        return max(math.ceil(round(self._share * width, 9)), 1)

    def _entry(self, width: int) -> np.dtype[np.void]:
        return np.dtype([("index", np.min_scalar_type(width - 1)), ("value", "<f4")])


class PerArray(FixedSizeCodec):
    """Encodes each array by itself. Otherwise a small one beside a large one would become zero."""

    def __init__(self, codec: FixedSizeCodec, widths: Sequence[int]) -> None:
        self._codec, self._widths, self.random = codec, widths, codec.random
        self._sizes = [codec.payload_size(width) for width in widths]

    @classmethod
    def of(cls, codec: FixedSizeCodec, widths: Sequence[int]) -> FixedSizeCodec:
        widths = [width for width in widths if width]
        return cls(codec, widths) if len(widths) > 1 else codec

    def payload_size(self, width: int) -> int:
        return sum(self._sizes)

    def pack(self, values: Array, noise: Array | None = None) -> Array:
        ends = np.cumsum(self._widths[:-1])
        noises = [None] * len(self._widths) if noise is None else np.hsplit(noise, ends)
        return np.hstack(list(map(self._codec.pack, np.hsplit(values, ends), noises)))

    def unpack(self, packed: Array, width: int) -> Array:
        parts = np.hsplit(packed, np.cumsum(self._sizes[:-1]))
        return np.hstack(list(map(self._codec.unpack, parts, self._widths)))


class PerNeighbour(BatchCodec):
    """Encodes a publication that is several messages, end to end. Its size is that of one."""

    def __init__(self, codec: BatchCodec, messages: int) -> None:
        self._codec, self._messages = codec, messages
        self.exact, self.random = codec.exact, codec.random
        self._size = 0

    def encode(self, values: Array, noise: Array | None = None) -> list[bytes]:
        payloads = self._codec.encode(*self._apart(values, noise))
        firsts = range(0, len(payloads), self._messages)
        return [b"".join(payloads[first : first + self._messages]) for first in firsts]

    def message(self, payload: bytes, slot: int) -> bytes:
        return payload[slot * self._size : (slot + 1) * self._size]

    def decode(self, payloads: Sequence[bytes], width: int) -> Array:
        """A payload is all the messages, or only the receiver's, which then fills every slot."""
        slots, rows = range(self._messages), []
        for payload in payloads:
            whole = len(payload) == self._size * self._messages
            messages = [self.message(payload, slot) for slot in slots] if whole else [payload]
            rows.append(np.resize(self._codec.decode(messages, width // self._messages), width))
        return np.array(rows)

    def round_trip(self, values: Array, noise: Array | None = None) -> tuple[Array, Array | int]:
        decoded, sizes = self._codec.round_trip(*self._apart(values, noise))
        self._size = self._size or int(np.max(sizes))
        if np.any(sizes != self._size):
            raise InputError("a message for each neighbour needs a codec whose size never changes")
        return decoded.reshape(values.shape), self._size

    def _apart(self, values: Array, noise: Array | None) -> tuple[Array, Array | None]:
        rows = len(values) * self._messages
        return values.reshape(rows, -1), None if noise is None else noise.reshape(rows, -1)


def build_codec(settings: CodecSettings) -> BatchCodec:
    match settings:
        case Float32Codec():
            return Floats(4)
        case QuantisedCodec():
            return Quantised(settings.bits, random=isinstance(settings, StochasticCodec))
        case TopKCodec():
            return TopK(settings.share)
    return Floats(8)
