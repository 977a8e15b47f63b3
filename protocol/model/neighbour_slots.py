"""Gives each of an agent's possible neighbours a fixed place, for a message of its own."""

from collections.abc import Sequence

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import InputError

MAX_SLOTS = 4_000_000


def require_few_slots(agents: int, neighbours: int) -> None:
    if agents * neighbours > MAX_SLOTS:
        raise InputError(
            f"a message for each neighbour needs {agents:,} × {neighbours:,} places on this "
            f"graph, and the limit is {MAX_SLOTS:,}; choose a fixed graph with smaller degrees"
        )


class NeighbourSlots:
    def __init__(self, agents: int, possible_links: Sequence[int] | Array) -> None:
        """A link's key is receiver·n + sender. Its two ends are neighbours of each other."""
        links, self._agents = np.array(possible_links, np.intp), agents
        outward = links % agents * agents + links // agents
        self._keys = np.union1d(links, outward)
        self._starts = self._keys.searchsorted(np.arange(agents + 1) * agents)
        degrees = np.diff(self._starts)
        self.count = max(int(degrees.max()), 1)
        require_few_slots(agents, self.count)
        used = np.arange(self.count) < degrees[:, None]
        # Each agent's neighbours, with −1 in its unused slots, and which of them can hear it.
        self.table, self.listening = np.full(used.shape, -1), used.copy()
        self.table[used], self.listening[used] = self._keys % agents, np.isin(self._keys, outward)

    def of(self, agents: Array, others: Array) -> Array:
        """The slot that each agent has for the other."""
        slots: Array = (
            self._keys.searchsorted(agents * self._agents + others) - self._starts[agents]
        )
        return slots
