"""Random numbers addressed by position.

Every draw uses a fixed number of raw words at a fixed place in its stream. So the adversary, graphs
and faults stay the same after a restart, or with another batch size or algorithm. Only the bit
generator's raw output is used, because NumPy's distributions may change between versions.
"""

import zlib

import numpy as np

from hushnet.protocol.arrays import Array

_WORD = 2.0**-32


class Stream:
    """The 32-bit words of one seed and purpose, as a table of rows of equal width."""

    def __init__(self, seed: int, purpose: str, width: int) -> None:
        self._generator = _bit_generator(seed, purpose)
        self._width = width
        self._pairs = (width + 1) // 2
        self._position = 0

    def words(self, first_row: int, rows: int) -> Array:
        """Rows of words, each padded to an even width."""
        start, count = first_row * self._pairs, rows * self._pairs
        self._generator.advance((start - self._position) % 2**128)
        self._position = start + count
        return self._generator.random_raw(count).view(np.uint32).reshape(rows, 2 * self._pairs)

    def uniform(
        self, first_row: int, rows: int, low: Array | float = 0.0, high: Array | float = 1.0
    ) -> Array:
        """Uniform on the open interval."""
        step = (high - low) * _WORD
        values = self.words(first_row, rows)[:, : self._width].astype(np.float64)
        values *= step
        values += low + step / 2
        return values

    def normal(self, first_row: int, rows: int) -> Array:
        """Standard normal, by Box-Muller."""
        words = self.words(first_row, rows).reshape(-1, 2)
        radius = np.sqrt(-2.0 * np.log((words[:, 0] + 0.5) * _WORD))
        # One tangent of the half angle gives both the cosine and the sine, at a third of the cost.
        tangent = np.tan((words[:, 1] + 0.5) * (np.pi * _WORD))
        squared = tangent * tangent
        radius /= 1.0 + squared
        values = np.empty(words.shape)
        np.multiply(radius, 1.0 - squared, out=values[:, 0])
        np.multiply(radius + radius, tangent, out=values[:, 1])
        return np.ascontiguousarray(values.reshape(rows, 2 * self._pairs)[:, : self._width])

    def sphere(self, first_row: int, rows: int) -> Array:
        """Uniform on the unit sphere."""
        values = self.normal(first_row, rows)
        values /= np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]
        return values


class Directions:
    """The directions u_t of a range of agents."""

    # An agent's rows for this many rounds are adjacent, so one call draws them all.
    BLOCK = 16

    def __init__(self, seed: int, population: int, dimension: int, agents: range) -> None:
        self._stream = Stream(seed, "directions", dimension)
        self._population = population
        self._agents = agents
        self._index = -1
        self._block = np.empty(0)

    def at(self, t: int) -> Array:
        index, offset = divmod(t - 1, self.BLOCK)
        if index != self._index:
            first_row = (index * self._population + self._agents.start) * self.BLOCK
            rows = self._stream.sphere(first_row, len(self._agents) * self.BLOCK)
            by_agent = rows.reshape(len(self._agents), self.BLOCK, -1)
            self._index, self._block = index, np.ascontiguousarray(by_agent.swapaxes(0, 1))
        directions: Array = self._block[offset]
        return directions


class KeyedDraws:
    """One uniform number for each time and key. The cost does not depend on the unused keys."""

    def __init__(self, seed: int, purpose: str) -> None:
        self._offset = Stream(seed, purpose, 2).words(0, 1).view(np.uint64)[0]

    def uniform(self, time: int | Array, keys: Array) -> Array:
        # SplitMix64's output at the position (time, key). Keys are below 2**32.
        position = (np.asarray(time, np.uint64) << np.uint64(32)) | keys.astype(np.uint64)
        word = position * np.uint64(0x9E3779B97F4A7C15) + self._offset
        word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        values: Array = ((word ^ (word >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
        return values


def generator(seed: int, purpose: str, agent: int, t: int) -> np.random.Generator:
    """A generator for a plugin, which may draw any amount of numbers from it."""
    return np.random.Generator(_bit_generator(seed, purpose, agent, t))


def _bit_generator(seed: int, purpose: str, *place: int) -> np.random.PCG64DXSM:
    key = (zlib.crc32(purpose.encode()), *place)
    return np.random.PCG64DXSM(np.random.SeedSequence(seed, spawn_key=key))


def checksum(seed: int) -> str:
    """A digest of raw words from four positions in a stream. It is the same on every platform."""
    stream = Stream(seed, "checksum", 64)
    sample = b"".join(stream.words(row, 1).tobytes() for row in (0, 1, 2**20, 2**40))
    return f"{zlib.crc32(sample):08x}"
