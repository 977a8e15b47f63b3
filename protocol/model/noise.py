"""The noise in the loss values that agents measure. Metrics and regret never include it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.model.streams import KeyedDraws


@dataclass(frozen=True, slots=True)
class MeasurementNoise:
    """Independent normal errors, addressed by round, agent and query."""

    deviation: float
    draws: KeyedDraws
    agents: Array
    t: int = 0

    @classmethod
    def of(cls, deviation: float, seed: int, agents: range) -> Self | None:
        if not deviation:
            return None
        return cls(deviation, KeyedDraws(seed, "measurement noise"), np.array(agents))

    def at(self, t: int) -> Self:
        return replace(self, t=t)

    def of_rows(self, rows: slice) -> Self:
        return replace(self, agents=self.agents[rows])

    def of_queries(self, first: int, count: int) -> Array:
        """The errors in each agent's queries from number `first` on: (k, count)."""
        # An agent's number has 16 bits, and so does each of a query's two uniform numbers.
        keys = self.agents[:, None] * 2**16 + 2 * np.arange(first, first + count) % 2**16
        radius = np.sqrt(-2.0 * np.log1p(-self.draws.uniform(self.t, keys)))
        angle = 2.0 * np.pi * self.draws.uniform(self.t, keys + 1)
        return np.asarray(self.deviation * radius * np.cos(angle))
