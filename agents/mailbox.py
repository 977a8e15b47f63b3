"""Holds peers' publications until the round that needs them."""

import numpy as np

from agents.codecs import Codec
from protocol.arrays import Array
from protocol.errors import HushnetError, WireError
from protocol.publication import Publication

# A publication is known by its sender and its round.
Key = tuple[int, int]


class Mailbox:
    """A publication may come before its round's plan. After the step, what is left is late."""

    def __init__(self, session: int, population: int, codec: Codec, width: int) -> None:
        self._session, self._population = session, population
        self._codec, self._width = codec, width
        self._payloads: dict[Key, bytes] = {}
        self._expected: set[Key] = set()
        self.awaited: set[Key] = set()
        self.rejected = self.late = 0

    def expect(self, keys: set[Key]) -> None:
        self._expected = keys
        self.awaited = keys.difference(self._payloads)

    def add(self, frame: bytes) -> None:
        try:
            session, sender, published, payload = Publication.decode(frame)
        except WireError:
            self.rejected += 1
            return
        key = sender, published
        if session != self._session or sender >= self._population:
            self.rejected += 1
        elif key in self._payloads:
            self.rejected += 1
            if self._decode([self._payloads[key]]) is None:
                self._payloads[key] = payload
        elif key in self.awaited or len(self._payloads) < 2 * self._population + 1000:
            self._payloads[key] = payload
            self.awaited.discard(key)
        else:
            self.rejected += 1

    def open(self) -> tuple[list[Key], Array]:
        """The expected publications that are here. A malformed one is awaited again."""
        keys = [key for key in self._expected if key in self._payloads]
        values = self._decode([self._payloads[key] for key in keys])
        if values is not None:
            return keys, values
        for key in keys:
            if self._decode([self._payloads[key]]) is None:
                del self._payloads[key]
                self.awaited.add(key)
                self.rejected += 1
        return self.open()

    def close(self, used: list[Key]) -> tuple[int, ...]:
        """End the round, and name the senders that were missed."""
        self.late += len(self._payloads) - len(used)
        missed = () if len(used) == len(self._expected) else self._expected.difference(used)
        self._payloads, self._expected, self.awaited = {}, set(), set()
        return tuple(sorted(sender for sender, _ in missed))

    def _decode(self, payloads: list[bytes]) -> Array | None:
        if not payloads:
            return np.empty((0, self._width))
        try:
            values = self._codec.decode(payloads, self._width)
        except (ValueError, HushnetError):
            return None
        return values if np.isfinite(values).all() else None
