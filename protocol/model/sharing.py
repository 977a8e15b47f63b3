"""Shared constraints: each agent has its own decision, and only Σ_i g_i(x_i) is constrained."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.problems import Relation
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.model.functions import Family


class Sharing(BaseModel):
    """What every agent knows about the shared constraints. Each tuple has m entries."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    # How each sum compares with zero.
    relations: tuple[Relation, ...]
    # The size of a typical agent's term, in the constraint's own units.
    scales: tuple[float, ...]

    def clip(self, values: Array) -> Array:
        """[·]₊ for an inequality, and no change for an equality.

        It turns a sum into its violation, and a price into the nearest that is allowed.
        """
        floors = [0.0 if relation == "<=" else -np.inf for relation in self.relations]
        return np.maximum(values, floors)

    def outcome(self, family: Family, functions: Arrays, x: Array) -> tuple[Array, Array]:
        """The total cost and the violation in consecutive rounds. x is (rounds, n, p)."""
        rounds, n, p = x.shape
        data = {name: rows.reshape(rounds * n, *rows.shape[2:]) for name, rows in functions.items()}
        points = x.reshape(rounds * n, 1, p)
        cost = family.loss(data, points).reshape(rounds, n).sum(axis=1)
        sums = family.constraints(data, points).reshape(rounds, n, -1).sum(axis=1)
        return cost, lengths(self.clip(sums))
