"""Codecs: a publication as bytes. Every message stands alone, so a loss corrupts nothing."""

from collections.abc import Sequence

import numpy as np

from protocol.arrays import Array
from protocol.settings.sending import CodecSettings, Float32Codec


class Codec:
    """Encoding is a pure function of the value, so that a publication can be sent again."""

    exact = False

    def encode(self, values: Array) -> list[bytes]:
        """(k, width) to k payloads."""
        raise NotImplementedError

    def decode(self, payloads: Sequence[bytes], width: int) -> Array:
        """k payloads to (k, width). Raises ValueError if one is malformed."""
        raise NotImplementedError

    def round_trip(self, values: Array) -> tuple[Array, Array | int]:
        """The values as receivers will see them, and the length of each payload."""
        payloads = self.encode(values)
        return self.decode(payloads, values.shape[1]), np.array([len(p) for p in payloads])


class FixedSizeCodec(Codec):
    """A codec whose payloads are the rows of one array of bytes."""

    def payload_size(self, width: int) -> int:
        raise NotImplementedError

    def pack(self, values: Array) -> Array:
        """(k, width) floats to (k, payload_size) bytes."""
        raise NotImplementedError

    def unpack(self, packed: Array, width: int) -> Array:
        raise NotImplementedError

    def encode(self, values: Array) -> list[bytes]:
        return [row.tobytes() for row in self.pack(values)]

    def decode(self, payloads: Sequence[bytes], width: int) -> Array:
        size = self.payload_size(width)
        if set(map(len, payloads)) != {size}:
            raise ValueError(f"a payload is not {size} bytes long")
        return self.unpack(np.frombuffer(b"".join(payloads), np.uint8).reshape(-1, size), width)

    def round_trip(self, values: Array) -> tuple[Array, Array | int]:
        width = values.shape[1]
        decoded = values if self.exact else self.unpack(self.pack(values), width)
        return decoded, self.payload_size(width)


class Floats(FixedSizeCodec):
    def __init__(self, size: int) -> None:
        self._dtype = np.dtype(f"<f{size}")
        self.exact = size == 8

    def payload_size(self, width: int) -> int:
        return width * self._dtype.itemsize

    def pack(self, values: Array) -> Array:
        return np.ascontiguousarray(values, self._dtype).view(np.uint8)

    def unpack(self, packed: Array, width: int) -> Array:
        return packed.view(self._dtype).astype(np.float64)


def build_codec(settings: CodecSettings) -> Codec:
    match settings:
        case Float32Codec():
            return Floats(4)
    return Floats(8)
