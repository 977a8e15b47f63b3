"""A run's functions, for solvers that pass over them many times in bounded memory."""

from collections.abc import Iterator
from itertools import chain

from hushnet.redraw import Redrawn
from protocol.arrays import Arrays

# The earliest rounds are read most often, so they are the ones kept. The rest are drawn again.
KEPT_BYTES = 64_000_000


class Tape:
    def __init__(self, redrawn: Redrawn) -> None:
        self._redrawn = redrawn
        self._kept: list[tuple[int, Arrays]] = []
        self._kept_rounds = 0

    def load(self) -> Iterator[tuple[int, Arrays]]:
        """The first pass, which checks each block against the record."""
        size = 0
        for first, block in self._redrawn.functions():
            size += sum(values.nbytes for values in block.values())
            if size <= KEPT_BYTES:
                self._kept.append((first, block))
                self._kept_rounds += length(block)
            yield first, block

    def blocks(self, last: int, first: int = 1) -> Iterator[Arrays]:
        """Rounds `first` to `last`, as arrays with the leading axes (rounds, agents)."""
        for start, block in chain(self._kept, self._rest(max(first, self._kept_rounds + 1), last)):
            if start > last:
                return
            if start + length(block) > first:
                rows = slice(max(first - start, 0), last - start + 1)
                yield {name: values[rows] for name, values in block.items()}

    def _rest(self, first: int, last: int) -> Iterator[tuple[int, Arrays]]:
        setting = self._redrawn.setting
        if not setting.adversary.reactive:
            for start in range(first, last + 1, setting.block_length):
                count = min(setting.block_length, last - start + 1)
                yield start, setting.adversary.draw(start, count)
        elif first <= last:
            yield from (pair for pair in self._redrawn.functions() if pair[0] >= first)


def length(block: Arrays) -> int:
    return len(next(iter(block.values())))


def rounds_of(block: Arrays) -> Iterator[Arrays]:
    return ({name: values[row] for name, values in block.items()} for row in range(length(block)))
